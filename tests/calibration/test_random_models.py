"""A quick sample of the random models, and proof that the checks can tell a wrong sampler."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh.algebra.catalogue import FUNCTIONS
from ppl_mh.algebra.terms import ZERO
from ppl_mh.derive import families, named, transforms
from tests.calibration.checks import check_density, check_draws
from tests.calibration.generator import KINDS, Problem, generate
from tests.calibration.reference import Case


def seeds(*kinds):
    names = [kind.__name__ for kind in KINDS]
    return [pytest.param(2 * len(KINDS) + names.index(kind), id=kind) for kind in kinds]


@pytest.mark.parametrize(
    "seed",
    seeds("conjugate", "grouped_squares", "hierarchy", "constrained", "simplexes", "mixture")
    + seeds("markov_chain", "counts", "field", "typed_families", "whole_numbers", "domains"),
)
def test_draws_keep_the_exact_posterior(seed):
    check_draws(generate(seed), seed)


@pytest.mark.parametrize(
    "first", seeds("recursion", "matrices", "raw_terms", "mixture", "formulas")
)
def test_the_density_and_its_gradient(first):
    tried = itertools.islice(itertools.count(first, len(KINDS)), 5)
    assert any(check_density(generate(seed), seed) for seed in tried)  # some have no such density


def rate_model(*steps):
    lines = ["r ~ Gamma(3, 2)", "y[i] ~ Poisson(r)"]
    return Problem(Case(lines, [], {"i": 2}, {"y": np.array([1.0, 3.0])}), steps)


def test_a_dropped_jacobian_is_caught(monkeypatch):
    problem, interval = rate_model(mh.NUTS("r")), transforms.interval
    check_draws(problem, 0)
    monkeypatch.setattr(transforms, "interval", lambda *a: replace(interval(*a), jacobian=()))
    with pytest.raises(AssertionError, match="wrong posterior"):
        check_draws(problem, 0)
    with pytest.raises(AssertionError, match="the log-density is"):
        check_density(problem, 0)


def test_a_rate_that_is_five_per_cent_out_is_caught(monkeypatch):
    problem, variate = rate_model(), families.variate
    check_draws(problem, 0)
    monkeypatch.setattr(families, "variate", lambda *arguments: variate(*arguments) / 1.05)
    with pytest.raises(AssertionError, match="wrong posterior"):
        check_draws(problem, 0)


def test_a_dropped_hastings_term_is_caught(monkeypatch):
    problem, metropolis = rate_model(mh.MH("r", "LogNormal(log(r), 0.6)")), named.metropolis
    monkeypatch.setattr(named, "metropolis", lambda *a: replace(metropolis(*a), hastings=ZERO))
    with pytest.raises(AssertionError, match="wrong posterior"):
        check_draws(problem, 0)


def test_a_wrong_derivative_is_caught(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "exp", replace(FUNCTIONS["exp"], partials=lambda x: (x,)))
    with pytest.raises(AssertionError, match="the gradient"):
        check_density(rate_model(), 0)
