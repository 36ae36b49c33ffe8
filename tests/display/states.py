"""Random states of a model, its log-density there, and the value of every name."""

import numpy as np

from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import substitute, total
from ppl_mh.algebra.terms import index, walk


def random_value(variable, rng):
    array, shape = variable.array, variable.array.shape
    if variable.levels is not None:
        return rng.choice(variable.levels, shape)
    if variable.space == "simplex":
        return rng.dirichlet(np.full(shape[-1], 2), shape[:-1])
    if variable.space in ("covariance", "correlation"):
        root = rng.normal(size=(*shape[:-1], shape[-1] + 3))
        x = root @ np.swapaxes(root, -1, -2) / shape[-1]
        sd = np.sqrt(np.diagonal(x, axis1=-2, axis2=-1)) ** (variable.space == "correlation")
        return x / sd[..., None] / sd[..., None, :]
    width = 12 if variable.discrete else 4
    low = array.low if array.low > -1e15 else min(array.high, width / 2) - width
    high = array.high if array.high < 1e15 else low + width
    if variable.discrete:
        return rng.integers(low, high + 1, shape).astype(float)
    return rng.uniform(low, high, shape)


def log_joint(joint, state):
    parts = (evaluate(total(f.term, *f.indices), (), state) for f in joint.factors)
    return np.nan_to_num(sum(map(float, parts)), nan=-np.inf, neginf=-np.inf)


def possible_state(joint, rng):
    for _ in range(2000):
        state = {v.array: random_value(v, rng) for v in joint.variables}
        if np.isfinite(log_joint(joint, state)):
            return state
    raise AssertionError("no state of positive density was found")


def named_values(joint, state):
    quantities = (*joint.constants, *joint.observed, *joint.definitions)
    values = {q.name: evaluate(q.term, q.indices, state) for q in quantities}
    for t in walk(*(f.term for f in joint.factors)):
        if t.op == "element" and t.value.values is not None:
            values[t.name] = t.value.values
        elif t.op == "element" and t.value.definition:
            whole = tuple(index(f"_{k}", n) for k, n in enumerate(t.value.shape))
            values[t.name] = evaluate(t.value[whole], whole, state)
    for s in (s for s in joint.sampled if s.observed and s.target.unknowns):  # gaps are filled in
        if all(i.op == "index" for i in s.subscripts):
            whole = {i: index(i.name, i.range.stop) for i in s.subscripts}
            values[s.name] = evaluate(substitute(s.target, whole), tuple(whole.values()), state)
    return values | {array.name: x for array, x in state.items()}
