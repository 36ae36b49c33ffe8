import numpy as np
import pytest

import ppl_mh as mh
from tests.fields.potentials import draws_of, joint_p_value
from tests.judge import assert_mean, run

RARE = 1e-4
STEPS = [mh.SwendsenWang("s")]
rng = np.random.default_rng(0)
DATA = {
    "a": [0, 0, 0, 1, 2, 3, 4, 4, 5],
    "b": [1, 1, 0, 2, 3, 4, 0, 2, 3],
    "w": rng.normal(size=9) / 2,
    "h": rng.normal(size=6) / 2,
    "T": rng.normal(size=(9, 2, 2)) / 2,
}
SAME = "(s[a[e]] == s[b[e]])"


def model_of(text, logp):
    data = {k: v for k, v in DATA.items() if f"{k}[" in text + logp}
    return mh.Model(text, data, logp=logp, indices={"i": 6})


@pytest.mark.parametrize(
    ("text", "logp"),
    [
        ("s[i] in FiniteSet(-1, 1)", "0.4*Sum(s[i]*s[(i+1) % 6], i)"),
        ("s[i] in FiniteSet(-1, 1)", "Sum(w[e]*s[a[e]]*s[b[e]], e) + Sum(h[i]*s[i], i)"),
        ("s[i] in Range(2)", "Sum(T[e, s[a[e]], s[b[e]]], e)"),
        ("s[i] in Range(3); require s[2] >= 1", f"Sum(Abs(w[e])*{SAME}, e) + Sum(h[i]*s[i]^2, i)"),
        ("s[i] in FiniteSet(0.5, 2, 3)", "-Sum(s[i] != s[i+1], (i, 0, 4)) - (s[0] != s[5])"),
        ("s[i] in Range(3)", "0.5*Sum(cos(2*pi*(s[a[e]] - s[b[e]])/3), e)"),
    ],
)
def test_clusters_match_enumeration(text, logp):
    model = model_of(text, logp)
    assert joint_p_value(model, draws_of(model, 20_000, thin=10, steps=STEPS)["s"]) > RARE


def test_an_unknown_coupling_of_either_sign():
    model = model_of("s[i] in Range(2); J in Interval(-1, 2)", "J*Sum(s[i] == s[i+1], (i, 0, 4))")
    J = np.linspace(-1, 2, 30_001)
    exact = np.average(J, weights=(1 + np.exp(J)) ** 5)
    assert_mean(run(model, 10_000, steps=STEPS)["J"], exact)


@pytest.mark.parametrize(
    ("text", "logp", "why"),
    [
        ("s[i] in Range(3)", "Sum(s[a[e]]*s[b[e]], e)", "more than whether two sites are equal"),
        ("s[i] in Range(3)", f"Sum(w[e]*{SAME}, e)", "favours unequal neighbours"),
        ("s[i] in Range(2)", "s[0]*s[1]*s[2]", "more than two sites"),
        ("s[i] in Range(2)", "Sum(s[i], i)^2", "a sum over sites"),
        ("s[i] in Range(2); require s[0] != s[1]", "s[2]", "a constraint on two sites"),
        ("s[i] in Range(2)", "log(s[0] + s[1])", "forbids some pairs"),
        ("s[i] in Range(2)", "s[s[0]]", "its own subscript"),
        ("s[i] ~ Normal(0, 1)", "s[0]", "not an array with at most"),
        ("s[i] in Range(3); J ~ Normal(0, 0.1)", f"J*Sum({SAME}, e)", "became negative"),
    ],
)
def test_other_potentials_are_refused(text, logp, why):
    with pytest.raises(mh.ModelError, match=f"SwendsenWang cannot move s: .*{why}"):
        model_of(text, logp).sample(100, steps=STEPS, seed=1)
