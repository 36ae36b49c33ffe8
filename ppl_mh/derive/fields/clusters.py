"""Swendsen–Wang (1987), for potentials of the form Σ J [s_a == s_b] + Σ h_a(s_a).

With two levels every term in two sites has that form, and J may have either sign.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from ppl_mh.algebra.arithmetic import partition
from ppl_mh.algebra.logic import equal
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import fresh, substitute
from ppl_mh.algebra.terms import ZERO, Term, count, index, mentions, number, ordered, walk
from ppl_mh.derive.sites import MOST_LEVELS, level_count, level_value, levels, relevant
from ppl_mh.derive.steps import Step
from ppl_mh.derive.summands import is_constraint
from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Factor, Variable

ROUNDING = 1e-12  # relative to the largest value of a term
MOST_CHECKED = 2**26  # rows × levels² of a term whose form changes from row to row


@dataclass(frozen=True)
class Bond:
    """Σ_over coupling · [first == second]."""

    first: Term
    second: Term
    coupling: Term
    over: tuple[Term, ...]


@dataclass(frozen=True)
class Field:
    """Σ_over term, which names one element of the unknown."""

    site: Term
    term: Term
    over: tuple[Term, ...]

    @property
    def varies(self) -> bool:
        """Whether the term differs from row to row, for one value of the site."""
        return any(t.op == "index" for t in walk(self.term, into=lambda t: t is not self.site))


@dataclass(frozen=True, eq=False)
class SwendsenWang(Step):
    """Each satisfied bond holds with probability 1 - exp(-|J|); each cluster then moves as one."""

    bonds: tuple[Bond, ...]
    fields: tuple[Field, ...]


def cluster_step(factors: Sequence[Factor], variable: Variable) -> SwendsenWang:
    if level_count(variable) > MOST_LEVELS or not variable.indices:
        _refuse(variable, f"it is not an array with at most {MOST_LEVELS:,} values at each site")
    own = relevant(factors, variable)
    parts = [part for factor in own for part in _parts(factor, variable)]
    bonds = tuple(p for p in parts if isinstance(p, Bond))
    fields = tuple(p for p in parts if isinstance(p, Field))
    n = sum(count(bond.over) for bond in bonds)
    reason = f"you asked for it; it has {n:,} bonds and {'a' if fields else 'no'} field"
    return SwendsenWang((variable,), own, reason, bonds, fields)


def _refuse(variable: Variable, why: str) -> NoReturn:
    raise ModelError(
        f"SwendsenWang cannot move {variable.name}: {why}. It needs terms in one site, and terms "
        "that reward two sites for being equal. Name no step, and one that fits is chosen."
    )


def _parts(factor: Factor, variable: Variable) -> Iterator[Bond | Field]:
    x, term = variable.array, factor.term
    sites = ordered(mentions(term, x))
    inside = walk(term, into=lambda t: x in t.unknowns)
    if any(x in a.inputs for a in term.unknowns) or len(sites) > 2:
        _refuse(variable, f"{factor.origin} joins more than two sites")
    if any(t.bound and any(s.indices & set(t.bound) for s in sites) for t in inside):
        _refuse(variable, f"{factor.origin} is a function of a sum over sites")
    if any(x in s.unknowns for site in sites for s in site.args):
        _refuse(variable, f"in {factor.origin} it is its own subscript")
    if len(sites) == 1:
        yield Field(sites[0], term, factor.indices)
    elif is_constraint(factor):
        _refuse(variable, f"{factor.origin} is a constraint on two sites")
    else:
        yield from _pair(factor, variable, *sites)


def _pair(factor: Factor, variable: Variable, first: Term, second: Term) -> Iterator[Bond | Field]:
    """Write V(a, b) = J [a == b] + u(a) + v(b), where J = (V00 + V11 - V01 - V10) / 2."""
    x, n = variable.array, int(level_count(variable))
    part, weight = partition(factor.term, lambda f: x in f.unknowns)
    low, next_up = (number(v) for v in np.resize(levels(variable), 2).tolist())

    def at(a: Term, b: Term) -> Term:
        return substitute(part, {first: a, second: b})

    strength = (at(low, low) + at(next_up, next_up) - at(low, next_up) - at(next_up, low)) / 2
    fields = {
        first: at(first, low) - strength * equal(first, low),
        second: at(low, second) - strength * equal(second, low),
    }
    a = fresh(index("a", n), factor.indices)
    b = fresh(index("b", n), factor.indices)
    table = at(level_value(variable, a), level_value(variable, b))
    rows = ordered(table.indices - {a, b})
    if table.unknowns:
        if n > 2 or not _is_finite(table):
            _refuse(variable, f"in {factor.origin} another unknown is not just a coefficient")
    elif count(rows) * n * n > MOST_CHECKED:
        _refuse(variable, f"{factor.origin} differs in form between too many rows to check")
    elif n > 1:
        values = evaluate(table, (*rows, a, b)).reshape(-1, n, n)
        varying = _check_form(values, factor, variable)
        fields = {s: f for (s, f), varies in zip(fields.items(), varying, strict=True) if varies}
    coupling = weight * strength
    if n > 2 and is_negative(coupling):
        _refuse(variable, f"{factor.origin} favours unequal neighbours, which needs two levels")
    if coupling is not ZERO:
        yield Bond(first, second, coupling, factor.indices)
    yield from (Field(site, weight * f, factor.indices) for site, f in fields.items())


def _is_finite(term: Term) -> bool:
    return not any(t.op in ("log", "require") and t.low == -np.inf for t in walk(term))


def _check_form(values: np.ndarray, factor: Factor, variable: Variable) -> list[bool]:
    """Whether u, and v, are other than constant. `values` has V(a, b) for each row."""
    if not np.isfinite(values).all():
        _refuse(variable, f"{factor.origin} forbids some pairs of values")
    tolerance = ROUNDING * np.abs(values).max((1, 2), keepdims=True, initial=0)
    strength = (values[:, :2, :2] * [[1, -1], [-1, 1]]).sum((1, 2), keepdims=True) / 2
    rest = values - strength * np.eye(values.shape[1])
    u, v = rest[:, :, :1] - rest[:, :1, :1], rest[:, :1] - rest[:, :1, :1]
    if (np.abs(rest - rest[:, :1, :1] - u - v) > tolerance).any():
        _refuse(variable, f"{factor.origin} depends on more than whether two sites are equal")
    return [bool((np.abs(field) > tolerance).any()) for field in (u, v)]


def is_negative(coupling: Term) -> bool:
    """Anywhere. One that depends on other unknowns is also watched while the chains run."""
    if coupling.unknowns:
        return coupling.high <= 0 and coupling.low < 0
    return bool((evaluate(coupling, ordered(coupling.indices)) < 0).any())
