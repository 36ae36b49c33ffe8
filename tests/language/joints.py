"""The Joint of a model, evaluated without a sampler."""

import numpy as np
import pytest

from ppl_mh import ModelError
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.language.binding import bind


def joint(*model, **terms):
    return bind(*model, **terms).joint


def state_of(joint, values):
    assert {v.name for v in joint.variables} == values.keys()
    state = {v.array: np.asarray(values[v.name], float) for v in joint.variables}
    assert all(array.shape == x.shape for array, x in state.items())
    return state


def log_p(joint, **values):
    """The log-density with every unknown at a value; -inf outside the support."""
    state = state_of(joint, values)
    for v in joint.variables:
        x = state[v.array]
        listed = v.levels is None or np.isin(x, v.levels).all()
        whole = v.space != "integer" or np.all(x % 1 == 0)
        if not (listed and whole and np.all((v.array.low <= x) & (x <= v.array.high))):
            return -np.inf
    parts = [evaluate(f.term, f.indices, state).sum() for f in joint.factors]
    return -np.inf if -np.inf in parts else sum(parts)


def defined(joint, name, /, **values):
    (quantity,) = (q for q in joint.definitions if q.name == name)
    return evaluate(quantity.term, quantity.indices, state_of(joint, values))


def shapes(joint):
    return {v.name: v.array.shape for v in joint.variables}


def refusal(*model, **terms):
    with pytest.raises(ModelError) as caught:
        bind(*model, **terms)
    return str(caught.value)
