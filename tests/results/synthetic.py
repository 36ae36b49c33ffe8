"""Chains whose behaviour is known exactly."""

import numpy as np
import xarray as xr
from scipy.signal import lfilter

from ppl_mh.results.inference_data import from_groups


def ar1(rng, phi, shape=(4, 1000), start=None):
    """x[chain, draw, ...] with a standard normal target; stationary unless a start is given."""
    noise = rng.normal(size=shape) * np.sqrt(1 - phi**2)
    noise[:, 0] = rng.normal(size=noise[:, 0].shape) if start is None else start
    return lfilter([1], [1, -phi], noise, axis=1)


def group(attrs=None, **arrays):
    def dims(name, x):
        return ("chain", "draw", *(f"{name}_dim_{k}" for k in range(x.ndim - 2)))

    return xr.Dataset({name: (dims(name, x), x) for name, x in arrays.items()}, attrs=attrs)


def fit(**arrays):
    return from_groups({"posterior": group(**arrays)})


def cauchy_walk(rng, chains=4, length=1000):
    """Random-walk Metropolis on a Cauchy target, started from it."""
    x = np.empty((chains, length))
    state = rng.standard_cauchy(chains)
    for t in range(length):
        proposal = state + 2.5 * rng.normal(size=chains)
        accept = rng.random(chains) < (1 + state**2) / (1 + proposal**2)
        x[:, t] = state = np.where(accept, proposal, state)
    return x


def marginals_of(name, frequencies):
    dims = ("chain", *(f"{name}_dim_{k}" for k in range(frequencies.ndim - 2)), f"{name}_level")
    return xr.Dataset({name: (dims, frequencies)})
