"""A quick sample of the random models, and proof that the checks can tell a wrong sampler."""

import functools
from dataclasses import replace

import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh.algebra.catalogue import FUNCTIONS
from ppl_mh.algebra.terms import ZERO
from ppl_mh.derive import families, named, transforms
from tests.calibration.checks import check_density, check_draws, rules_used
from tests.calibration.generator import KINDS, Problem, generate
from tests.calibration.reference import Case

# Each rule of the planner, under the kind of model that aims at it.
RULES = {
    "conjugate": ["Gamma", "Beta", "truncated family"],
    "regression": ["gaps", "Metropolis", "random order"],
    "grouped_squares": ["QR", "Normal"],
    "hierarchy": ["centring"],
    "rates": ["integrated out"],
    "simplexes": ["Dirichlet"],
    "matrices": ["Wishart"],
    "mixture": ["summed out"],
    "markov_chain": ["ForwardBackward"],
    "counts": ["Window", "SliceStep"],
    "lattice": ["stencil", "coloured graph", "SwendsenWang"],
    "gaussians": ["Interweave", "banded block"],
    "many_rows": ["merged rows", "dropped rows", "merged constraints"],
    "pencils": ["pencil"],
}


def seeds(kind, n):
    first = [k.__name__ for k in KINDS].index(kind)
    return range(first, n * len(KINDS), len(KINDS))


@functools.cache
def rules_of(seed):
    return rules_used(generate(seed))


@functools.cache
def checked(seed):
    return check_draws(generate(seed), seed)


@pytest.mark.parametrize(("kind", "rule"), [(k, rule) for k in RULES for rule in RULES[k]])
def test_each_rule_keeps_the_exact_posterior(kind, rule):
    seed = next((s for s in seeds(kind, 60) if rule in rules_of(s)), None)
    assert seed is not None, "the generator no longer reaches this rule"
    checked(seed)


def test_fitted_proposals_keep_the_exact_posterior():
    assert any("fitted proposals" in checked(s)["rules"] for s in seeds("hierarchy", 20))


@pytest.mark.parametrize("kind", ["constrained", "typed_families", "whole_numbers", "domains"])
def test_awkward_supports_keep_the_exact_posterior(kind):
    checked(seeds(kind, 1)[0])


@pytest.mark.parametrize(
    "kind", ["recursion", "matrices", "raw_terms", "mixture", "formulas", "pencils"]
)
def test_the_density_and_its_gradient(kind):
    assert any(check_density(generate(s), s) for s in seeds(kind, 5))  # some have no such density


def rate_model(*steps):
    lines = ["r ~ Gamma(3, 2)", "y[i] ~ Poisson(r)"]
    return Problem(Case(lines, [], {"i": 2}, {"y": np.array([1.0, 3.0])}), steps)


def test_a_dropped_jacobian_is_caught(monkeypatch):
    interval = transforms.interval
    check_draws(rate_model(mh.NUTS("r")), 0)
    problem = rate_model(mh.NUTS("r"))
    monkeypatch.setattr(transforms, "interval", lambda *a: replace(interval(*a), jacobian=()))
    with pytest.raises(AssertionError, match="wrong posterior"):
        check_draws(problem, 0)
    with pytest.raises(AssertionError, match="the log-density is"):
        check_density(problem, 0)


def test_a_rate_that_is_five_per_cent_out_is_caught(monkeypatch):
    problem, variate = rate_model(), families.variate
    check_draws(rate_model(), 0)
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
