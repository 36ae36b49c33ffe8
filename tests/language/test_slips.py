"""What newcomers from BUGS, PyMC and Stan write, and what they are told."""

import re

import numpy as np
import pytest
import sympy as sp
from pytest import approx
from scipy import stats

import ppl_mh as mh
from ppl_mh.language.distributions import FAMILIES
from ppl_mh.language.hints import DISTRIBUTIONS, FUNCTIONS
from ppl_mh.language.vocabulary import CALLS
from tests.language.joints import joint, log_p, refusal

DATA = {"y": [1.5, 0.5, 2.5], "g": ["a", "b", "a"], "c": [25, 1, 2], "n": [30, 1, 1], "J": 2}
m, s = sp.symbols("m s")
y, i = sp.IndexedBase("y"), mh.indices("i")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("model {", "without `model { }`"),
        ("y[1:3] ~ Normal(m, 1)", "no loops or slices"),
        ("y[i] ~ Normal(m, 1) for i in range(3)", "no loops"),
        ("y[] ~ Normal(m, 1)", "needs an index"),
        ("v[i] <- m", "written with ="),
        ("logit(p[i]) = m", "expit"),
        ("v ~ dnorm(0, 0.001)", "prec=tau"),
        ("v ~ Normal(0, 1) T(0,)", "Truncated("),
        ("v ~ pm.Normal(0, 1)", "without a prefix"),
        ("v ~ Flat()", "in Reals"),
        ("v ~ Interval(0, 1)", "`in` before a set"),
        ("v in Normal(0, 1)", "write ~"),
        ("v ~ 2*Normal(0, 1)", "arithmetic inside"),
        ("v ~ Normal(0, sd=1)", "not sd=; write sigma"),
        ("v ~ Normal(0, 1, shape=3)", "index on the left"),
        ("v ~ Normal(0, 1, var=1)", "sigma is given twice"),
        ("v ~ Normal(0, var=1, prec=1)", "sigma is given twice"),
        ("v ~ Uniform(0, inf)", "infinity is oo"),
        ("v = m*mean(y)", "Sum(x[i], i)/Sum(1, i)"),
        ("v = y @ y", "matrix product"),
        ("v = 1 if m > 0 else 2", "Piecewise"),
        ("v = m +\n 1", "in brackets"),
        ("v = m\n + 1", "in brackets"),
        ("y[i] ~ Normal(m, 1) where c[i] = 1", "=="),
        ("y[i] ~ Normal(m*y[i-1], 1)", "leave them out with `where`"),
        ("a[j] in Reals; y[i] ~ Normal(a[g], 1)", "as in g[i]"),
        ("a[i] in Reals; y[i] ~ Normal(a[g[i]], 1)", "one range for both a and y"),
        ("a[3] in Reals", "positions, from 0"),
        ("c[i] ~ Binomial(expit(m), 30)", "takes (n, p"),
        ("c[i] ~ Bernoulli(logit=m)", "(at least 0 and at most 1), but it is 25 for i = 0"),
        ("c[i] ~ Binomial(n[i], logit=m)", "in the support, but it is 2 for i = 2"),
        ("N in Range(1); c[i] ~ Binomial(N, logit=m)", "at most 0), but it is 25 for i = 0"),
        ("y[i] ~ Censored(Normal(m, 1), upper=2)", "recorded as its bound"),
        ("v[i] = log(y[i]); v[i] ~ Normal(m, 1)", "put its values in the data"),
        # Each of these would otherwise sample something else in silence.
        ("logp = -m^4", "only defines a quantity"),
        ("energy = m^4", "only defines a quantity"),
        ("u ~ Normal(v/2, 1); v ~ Normal(u/2, 1)", "u itself, through v"),
        ("v ~ Normal(v, 1)", "v itself"),
    ],
)
def test_in_text(text, advice):
    message = refusal(f"m in Reals\n{text}", DATA)
    assert advice in re.split(r"\(line \d, column \d+\): ", message)[1]


@pytest.mark.parametrize(
    ("statements", "advice"),
    [
        (lambda: {m: mh.Normal("m", 0, 1)}, "the name is the key"),
        (lambda: {m: mh.Normal(0, 1, observed=[1])}, "its name is in the data"),
        (lambda: {m: 1 + 2 * mh.Normal(0, 1)}, "not a value"),
        (lambda: {m: mh.Normal}, "needs its parameters"),
        (lambda: {m: stats.norm(0, 1)}, "mh.Normal"),
        (lambda: {m: sp.Reals, y[i]: mh.Normal(m * np.ones(3), 1)}, "put an array in the data"),
        (lambda: {m: sp.Reals, y[i]: [1, 2, 3]}, "belongs in the data"),
        (lambda: {m: sp.Reals, y[i]: []}, "belongs in the data"),
        (lambda: {m: sp.Interval(0, 1) | sp.Interval(2, 3)}, "a set is one of"),
        (lambda: "model.toml", "mh.load"),
    ],
)
def test_in_python(statements, advice):
    with pytest.raises(mh.ModelError, match=advice):
        mh.Model(statements(), DATA)


def test_no_hint_hides_a_name_of_the_language():
    assert not FUNCTIONS.keys() & CALLS.keys() and not DISTRIBUTIONS.keys() & FAMILIES.keys()


def test_text_serves_in_a_dict():
    statements = {"m": "Reals", s: "Interval(0, 9)", "v": "2*m", y[i]: ("Normal(v, s)", "i > 1")}
    statements[y[i]] = [statements[y[i]], mh.Normal(m, 1).where("i == 1")]
    expected = stats.norm.logpdf(2.5, 2, 3) + stats.norm.logpdf(0.5, 1)
    assert log_p(joint(statements, DATA), m=1, s=3) == approx(expected)


def test_a_definition_named_energy_may_stand_beside_a_raw_term():
    assert log_p(joint("m in Reals; energy = m^2", logp="-2*energy"), m=3) == -18


def test_a_run_says_how_much_of_the_data_it_takes():
    assert joint("m in Reals; y[J] ~ Normal(m, 1)", DATA).notes == ("Observed: y (1 of 3 values).",)
    assert "Nothing is observed" in joint("height ~ Normal(0, 1)", DATA).notes[0]
