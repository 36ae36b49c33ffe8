"""Whatever is done to a term keeps its value, wherever it has one."""

import functools

import numpy as np
import pytest
import sympy as sp

from ppl_mh.algebra.arithmetic import add
from ppl_mh.algebra.calculus import derivative
from ppl_mh.algebra.catalogue import FUNCTIONS
from ppl_mh.algebra.functions import apply
from ppl_mh.algebra.linear import expand
from ppl_mh.algebra.numeric import evaluate, evaluate_batch
from ppl_mh.algebra.sums import apart, replace_array, substitute, total
from ppl_mh.algebra.terms import Array, walk
from tests.algebra.expressions import (
    INDICES,
    POSITIVE,
    REAL,
    UNIT,
    VECTOR,
    Expression,
    Writer,
    state,
    tabulate,
)

SEEDS = range(300)


@functools.cache
def example(seed):
    expression = Writer(seed).real(2 + seed % 3)
    return expression, tabulate(expression, state(seed))


def holds(check):
    """`check` gives a term and its right values, which must often exist."""
    compared = 0
    for seed in SEEDS:
        term, expected = check(*example(seed), seed)
        known = ~np.isnan(expected)
        found = evaluate(term, INDICES, state(seed))
        assert np.allclose(found[known], expected[known], 1e-5, 1e-6), (seed, term)
        compared += known.any()
    assert compared > len(SEEDS) / 4


def test_the_normal_form():
    holds(lambda e, values, _: (e.term, values))


def test_renaming_bound_indices():
    holds(lambda e, values, _: (apart(e.term, INDICES), values))


def test_expansion_into_atoms():
    def expanded(e, values, _):
        parts = expand(e.term, lambda t: VECTOR in t.unknowns, INDICES)
        assert not any(VECTOR in part.weight.unknowns for part in parts)
        return add(*(total(part.weight * part.atom, *part.over) for part in parts)), values

    holds(expanded)


def test_substitution_captures_no_index():
    def substituted(e, _, seed):
        i, j, _ = INDICES
        writer = Writer(-seed)
        x, s, t = writer.real(1), writer.subscript(), writer.subscript()

        def at(values):
            return e.at(values | {REAL: np.array(x.at(values)), i: s.at(values), j: t.at(values)})

        term = substitute(e.term, {REAL[()]: x.term, i: s.term, j: t.term})
        return term, tabulate(Expression(term, at), state(seed))

    holds(substituted)


def test_replacing_an_array():
    def replaced(e, _, seed):
        i, values = INDICES[0], state(seed)
        term = replace_array(e.term, VECTOR, (i,), total(VECTOR[i], i) - i * VECTOR[i])
        a = values[VECTOR]
        return term, tabulate(e, values | {VECTOR: a.sum() - np.arange(len(a)) * a})

    holds(replaced)


def test_derivatives():
    def differentiated(e, _, seed):
        x, values = (REAL, POSITIVE, UNIT)[seed % 7 % 3], state(seed)
        slopes = [
            (tabulate(e, values | {x: values[x] + h}) - tabulate(e, values | {x: values[x] - h}))
            / (2 * h)
            for h in (1e-6, 1e-5)
        ]
        smooth = np.isclose(*slopes, 1e-6, 1e-7)
        smooth &= not any(t.bound and x in t.unknowns for t in walk(e.term))
        return derivative(e.term, x[()]), np.where(smooth, slopes[0], np.nan)

    holds(differentiated)


def test_what_a_term_knows_of_its_values():
    for seed in SEEDS:
        (term, _), values = example(seed)
        values = values[~np.isnan(values)]
        slack = 1e-9 * (1 + abs(values))
        assert ((term.low <= values + slack) & (values - slack <= term.high)).all(), (seed, term)
        assert not term.integer or np.allclose(values, values.round()), (seed, term)
        assert not term.boolean or np.isin(values.round(9), (0, 1)).all(), (seed, term)


def test_a_batch_is_its_states_one_by_one():
    states = [state(0), state(1)]
    stacked = {array: np.stack([s[array] for s in states]) for array in states[0]}
    for seed in SEEDS:
        term = example(seed)[0].term
        singly = [evaluate(term, INDICES, s) for s in states]
        assert np.allclose(evaluate_batch(term, INDICES, stacked, 2), singly, equal_nan=True), seed


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_agrees_with_its_sympy_form_and_its_slopes(name):
    function = FUNCTIONS[name]
    arity = {"betainc": 3}.get(name) or getattr(function.numeric, "nin", 1)
    point = [2.3, 1.7, 1.4 if name == "acosh" else 0.4][-arity:]
    arrays = [Array(f"x{n}") for n in range(arity)]
    term, values = apply(name, *(a[()] for a in arrays)), dict(zip(arrays, point, strict=True))
    assert evaluate(term, (), values) == pytest.approx(
        float(sp.N(function.symbolic(*map(sp.S, point))))
    )
    for a in arrays:
        above, below = (evaluate(term, (), values | {a: values[a] + h}) for h in (1e-6, -1e-6))
        slope = evaluate(derivative(term, a[()]), (), values)
        assert slope == pytest.approx((above - below) / 2e-6, 1e-6, 1e-8)
