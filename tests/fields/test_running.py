"""Sites that interact through sums over all of them, or over windows."""

import numpy as np
import pytest
from scipy import special

import ppl_mh as mh
from ppl_mh.derive.fields import RunningSweep
from tests.fields.potentials import draws_of, field_of, sweep_p_value
from tests.judge import assert_mean, run

RARE = 1e-4
rng = np.random.default_rng(0)
DATA = {"X": rng.normal(size=(5, 18)), "w": rng.integers(1, 4, 18) / 10, "y": [0, 1, 1, 0, 1]}
BITS = "s[i] in Range(2)"


def model_of(text, logp):
    data = {k: v for k, v in DATA.items() if f"{k}[" in text + (logp or "")}
    indices = {"a": 3, "b": 5} if "[a,b]" in text else {"i": 18}
    return mh.Model(text, data, logp=logp, indices=indices)


@pytest.mark.parametrize(
    ("text", "logp"),
    [
        ("s[i] in FiniteSet(-1, 1)", "Sum(Sum(X[m,i]*s[i], i)^2, m)/20"),
        (
            "s[a,b] in FiniteSet(-1, 0.5, 2)",
            "-Sum(s[a,b], a, b)^2/3 + Sum(s[a,b]*s[a,(b+1) % 5], a, b)",
        ),
        ("s[i] in Range(3)", "-Sum(Sum(s[i] == k, i)^2, (k, 0, 2))/2"),
        ("s[i] in Range(3)", "-Sum(s[i]*s[j], i, (j, 0, 17))/9 + 4*Sum(s[i], i)"),
        (f"{BITS}; require Sum(s[i], i) <= 4", "Sum(3*w[i]*s[i], i)"),
        (f"{BITS}; b[i] ~ Normal(0, 2); y[m] ~ Bernoulli(logit=Sum(X[m,i]*b[i]*s[i], i))", None),
    ],
)
def test_each_site_is_drawn_from_its_conditional(text, logp):
    model, steps = model_of(text, logp), [mh.Gibbs("s")]
    assert isinstance(model._plan(steps).steps[0], RunningSweep)
    draws = draws_of(model, 300, warmup=0, steps=steps)
    assert sweep_p_value(model, draws, range(field_of(model).array.size)) > RARE


@pytest.mark.parametrize(
    ("text", "logp"),
    [
        (BITS, "log(Sum(w[i]*s[i], i)) - 3*Sum(s[i], i)"),
        (f"{BITS}; require Sum(w[i]*s[i], i) <= 0.6", None),
        (BITS, "-Sum(log(s[i]), i)^2"),
    ],
)
def test_no_total_is_kept_where_it_could_go_wrong(text, logp):
    assert not isinstance(model_of(text, logp)._plan().steps[0], RunningSweep)


WINDOWS = {
    "K": rng.random((3, 2)),
    "z": rng.poisson(1.5, (6, 8)),
    "pool": rng.integers(48, size=(20, 4)).repeat([1, 1, 2, 1], axis=1),
    "H": rng.normal(size=(30, 48)) * (rng.random((30, 48)) < 0.1),
}
IMAGE, BLUR = "s[i,j] in Range(3)", "Sum(K[a,b]*s[(i+a-1) % 6, (j+b) % 8], a, b)"
LINE, POOL = "s[i] in Range(2)", "Sum(s[pool[r,k]], k)"


@pytest.mark.parametrize(
    ("text", "logp", "kept"),
    [
        (f"{IMAGE}; z[i,j] ~ Normal({BLUR}, v); v ~ Gamma(9, 9)", None, 1),
        (f"{IMAGE}; z[i,j] ~ Poisson(0.1 + {BLUR})", "-Sum(s[i,j], i, j)^2/50", 1),
        (f"{IMAGE}; z[i,j] ~ Poisson({BLUR})", None, 0),
        (IMAGE, "-Sum((2*s[i,j] - Sum(s[i, j+d], (d, -1, 1)))^2, i, (j, 1, 6))", 1),
        (IMAGE, "-Sum((Sum(s[i,j], j) - i)^2, i)/2 - Sum(Abs(Sum(s[i,j], i) - 2), j)", 2),
        (LINE, f"-2*Sum({POOL} % 2, r)", 1),
        (f"{LINE}; require {POOL} <= 2", "Sum(s[i], i)/2", 1),
        (LINE, f"Sum(sin({POOL}*Sum(s[(r + d) % 48]/2, (d, 0, 2))), r)*2", 2),
        (LINE, "-Sum((Sum(H[r,i]*s[i], i) - 1)^2, r)", 1),
    ],
)
def test_a_site_visits_only_the_rows_whose_windows_hold_it(text, logp, kept):
    data = {k: v for k, v in WINDOWS.items() if f"{k}[" in text + (logp or "")}
    indices = {"i": 6, "j": 8} if IMAGE in text else {"i": 48}
    model = mh.Model(text, data, logp=logp, indices=indices)
    step = model._plan().steps[0]
    assert step.windows and sum(len(w.totals) for w in step.windows) == kept
    assert sweep_p_value(model, draws_of(model, 150, warmup=0), range(48)) > RARE


def test_a_mean_field_magnet():
    n, up = 200, np.arange(201)
    text = "s[i] in FiniteSet(-1, 1); m = Sum(s[i], i)/n"
    model = mh.Model(text, {"n": n}, energy="-0.35*n*m^2 - 0.02*n*m", indices={"i": "n"})
    m = 2 * up / n - 1
    exact = np.average(m, weights=special.comb(n, up) * np.exp(0.35 * n * m**2 + 0.02 * n * m))
    assert isinstance(model._plan().steps[0], RunningSweep)
    assert_mean(run(model, 8000, keep={"s": "none"})["m"], exact)
