"""Each rewrite leaves the log-density as it was, up to a constant, on fewer rows."""

import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.terms import count, walk
from ppl_mh.derive.plan import prepare
from ppl_mh.derive.summands import is_constraint

RANDOM, N = np.random.default_rng(0), 600
RING = np.roll(np.eye(30), 1, 0) + np.roll(np.eye(30), -1, 0)
DATA = {
    "x": RANDOM.normal(size=N),
    "y": RANDOM.normal(size=N),
    "g": RANDOM.integers(4, size=N),
    "dose": RANDOM.integers(5, size=N) / 2,
    "dead": RANDOM.integers(2, size=N),
    "W": RING,
}
PRIORS = "a ~ Normal(0, 1); b ~ Gamma(2, 1);"
CASES = {  # the model, and the most rows that a factor may keep
    "squares": ("y[i] ~ Normal(a + b*x[i], b)", 3),
    "squares by group": ("u[j] ~ Normal(0, 1); y[i] ~ Normal(u[g[i]] + a*x[i], b)", 4),
    "equal rows": ("dead[i] ~ Bernoulli(logit=a + b*dose[i])", 10),
    "a sum of weights": ("g[i] ~ Poisson(b*exp(x[i]))", 1),
    "a guard": ("y[i] ~ Cauchy(a*x[i], b) where g[i] == 0", N // 3),
    "a sparse pencil": ("u[j] ~ MvNormal(a, prec=(2 + b)*(j == k) - W[j,k])", 90),
    "merged constraints": ("require b > dose[i] - 2; y[i] ~ Normal(a, 1)", 5),
}


def log_density(factors, state):
    return sum(evaluate(f.term, f.indices, state).sum() for f in factors)


@pytest.mark.parametrize("case", CASES)
def test_the_same_density_on_fewer_rows(case):
    text, most = CASES[case]
    joint = mh.Model(PRIORS + text, DATA)._bound.joint
    factors, rng = prepare(joint), np.random.default_rng(1)
    states = [
        {v.array: rng.uniform(0.3, 0.9, v.array.shape) for v in joint.variables} for _ in range(4)
    ]
    before, after = (
        np.array([log_density(f, s) for s in states]) for f in (joint.factors, factors)
    )
    np.testing.assert_allclose(np.diff(after), np.diff(before), rtol=1e-9)
    assert max(count(f.indices) for f in factors) <= most
    assert not any(t.op == "logdet" and t.unknowns for f in factors for t in walk(f.term))


@pytest.mark.parametrize(
    ("chance", "bounded"), [("p + (1 - 2*p)*z[i]", False), ("p + z[i]/2", True)]
)
def test_a_bound_is_dropped_only_if_it_holds_at_both_levels(chance, bounded):
    model = mh.Model(f"p ~ Beta(1, 1); z[i] in Range(2); dead[i] ~ Bernoulli({chance})", DATA)
    assert any(map(is_constraint, prepare(model._bound.joint))) == bounded
