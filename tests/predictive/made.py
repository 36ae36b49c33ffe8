"""Posteriors made by hand, so that what is computed from them has an exact answer."""

import numpy as np
import xarray as xr

from ppl_mh.results.inference_data import from_groups
from tests.judge import ERRORS


def posterior(coords=None, **stacks):
    """Each value is draws, or (dims, draws); they are cut into two chains."""
    variables = {}
    for name, entry in stacks.items():
        dims, x = entry if isinstance(entry, tuple) else (None, np.asarray(entry))
        dims = dims or [f"{name}_{k}" for k in range(x.ndim - 1)]
        variables[name] = ("chain", "draw", *dims), x.reshape(2, -1, *x.shape[1:])
    return from_groups({"posterior": xr.Dataset(variables, coords)})


def fixed(n=20_000, coords=None, **values):
    """The same values at every draw."""

    def repeated(value):
        if isinstance(value, tuple):
            return value[0], repeated(value[1])
        return np.broadcast_to(value, (n, *np.shape(value)))

    return posterior(coords, **{name: repeated(value) for name, value in values.items()})


def flat(array):
    return array.values.reshape(-1, *array.shape[2:])


def assert_mean(x, expected):
    """Of independent draws along the first axis."""
    error = x.std(0) / np.sqrt(len(x))
    assert np.all(abs(x.mean(0) - expected) <= ERRORS * error + 1e-9), (x.mean(0), expected)


def assert_moments(x, mean, variance):
    assert_mean(x, mean)
    assert_mean((x - np.asarray(mean)) ** 2, variance)
