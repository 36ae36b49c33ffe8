"""Draws judged against known values, in Monte Carlo standard errors."""

import warnings

import arviz as az
import numpy as np

import ppl_mh as mh

ERRORS = 4
LEAST_ESS = 4000


def run(model, draws=5000, **options):
    """Draws from a run that must raise no warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", mh.ConvergenceWarning)
        posterior = model.sample(draws, **{"seed": 1, **options}).posterior
    return {name: posterior[name].values for name in posterior.data_vars}


def assert_mean(draws, expected, least_ess=LEAST_ESS):
    """Of each element of draws that have the axes (chain, draw, ...)."""
    draws = np.asarray(draws, float)
    columns = np.moveaxis(draws.reshape(*draws.shape[:2], -1), -1, 0)
    for x, value in zip(columns, np.broadcast_to(expected, draws.shape[2:]).flat, strict=True):
        ess = float(az.ess(x, method="mean"))
        assert ess >= least_ess, f"the effective sample size is only {ess:.0f}"
        error = x.std() / np.sqrt(ess)
        assert abs(x.mean() - value) <= ERRORS * error + 1e-6 * abs(value), (x.mean(), value, error)


def assert_moments(draws, mean, sd, least_ess=LEAST_ESS):
    assert_mean(draws, mean, least_ess)
    assert_mean((draws - np.asarray(mean)) ** 2, np.square(sd), least_ess / 4)


def quadrature(log_density, low, high, n=200_001):
    """The mean and sd of a density on an interval."""
    x = np.linspace(low, high, n + 1)[:-1] + (high - low) / n / 2
    return weighted(x, log_density(x))


def weighted(x, log_weight):
    w = np.exp(log_weight - np.max(log_weight))
    mean = (w * x).sum() / w.sum()
    return mean, np.sqrt((w * (x - mean) ** 2).sum() / w.sum())
