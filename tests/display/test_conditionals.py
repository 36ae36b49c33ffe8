"""Conditionals are right wherever they are shown, and are sympy objects."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

import ppl_mh as mh
from ppl_mh.display import laws
from ppl_mh.run.starts import complete_starts
from tests.display.checks import assert_right

RNG = np.random.default_rng(0)
DATA = {
    "x": RNG.normal(size=5), "y": RNG.normal(size=5), "g": [0, 2, 2, 1, 0], "c": [0, 3, 1, 2, 4],
    "yes": [1, 0, 0, 1, 1], "X": RNG.normal(size=(5, 3)), "Y": RNG.normal(size=(5, 2)),
    "S": [[2, 0.5], [0.5, 1]], "image": RNG.normal(size=(3, 4)), "J": 0.7, "L": 3,
    "head": [0, 1, 1, 2, 3], "tail": [1, 1, 2, 1, 0], "gaps": [0.3, np.nan, 1.2, np.nan, 0.1],
    "seen": [[0, 1], [0, np.nan], [0, 0]], "caught": [[1, 2], [0, 3]],
}  # fmt: skip
MODELS = {
    "hierarchy": """mu ~ Normal(1, 5); tau ~ HalfCauchy(2.5); a[j] ~ Normal(mu, tau)
        b[j] ~ Normal(0, 1); s in Interval(0, oo)
        y[i] ~ Normal(a[g[i]] + b[g[i]]*(x[i] - J), s)""",
    "regression": """b[k] ~ Normal(0, 3); t ~ Gamma(2, 1)
        y[i] ~ Normal(Sum(X[i,k]*b[k], k), prec=t)""",
    "named coefficients": "b[k] ~ Normal(0, 3); y[i] ~ Normal(b[0] + b[1]*x[i] - b[2]*c[i], 2)",
    "autoregression": """b[k] ~ Normal(0, 1); s ~ HalfNormal(1)
        y[t] ~ Normal(b[2] + Sum(b[l]*y[t-1-l], (l, 0, 1)), s) where t >= 2""",
    "logistic": """a ~ Normal(0, 1); b[k] ~ Normal(0, 2)
        eta[i] = a + Sum(b[k]*(X[i,k] - J), k); yes[i] ~ Bernoulli(expit(eta[i]))""",
    "item response": """d[k] ~ Normal(0, 1); s ~ HalfNormal(1); u[i] ~ Normal(0, 1)
        c[i] ~ Binomial(4, logit=s*u[i] - d[g[i]])""",
    "probit": "b ~ Normal(0, 1); yes[i] ~ Bernoulli((1 + erf(b*x[i]/sqrt(2)))/2)",
    "growth": "a ~ Normal(0, 9); lambda ~ Uniform(0.5, 1); y[i] ~ StudentT(4, a - lambda^c[i], 1)",
    "counts": "a ~ Exponential(1); b ~ Gamma(0.1, 1); r[i] ~ Gamma(a, b); c[i] ~ Poisson(r[i]*J)",
    "change point": """m in Range(-1, 9); a ~ Exponential(1); b ~ Exponential(1)
        c[i] ~ Poisson(Piecewise((a, i <= m), (b, True)))""",
    "mixture": """mu[l] ~ Normal(0, 2); s[l] ~ HalfNormal(2); w ~ Beta(5, 5); require mu[0] < mu[1]
        z[i] ~ Bernoulli(1 - w); y[i] ~ Normal(mu[z[i]], s[z[i]])""",
    "summed mixture": """w ~ Beta(2, 2); mu[k] ~ Normal(0, 1); m ~ Normal(0, 1)
        logp = Sum(log(w*exp(-(y[i] - m)^2) + (1 - w)*exp(-y[i]^2))
            + log(Sum(exp(mu[k]*x[i]), k)), i)""",
    "hidden chain": """P[j,k] ~ Dirichlet(1.5); z[0] in Range(3); z[t] ~ Categorical(P[z[t-1], k])
        y[t] ~ Normal(z[t], 1)""",
    "random walk": "h[0] ~ Normal(0, 1); h[t] ~ Normal(J*h[t-1], 0.5); y[t] ~ Normal(h[t], 2)",
    "volatility": """mu in Reals; a in Interval(0, 1); b in Interval(0, 1 - a)
        v[0] = 1; v[t] = 1 + a*(y[t-1] - mu)^2 + b*v[t-1]; y[t] ~ Normal(mu, var=v[t])""",
    "process": """r ~ Gamma(5, 4); s ~ HalfNormal(1)
        C[i,m] = exp(-(x[i] - x[m])^2/r^2) + s*KroneckerDelta(i, m)
        y[i] ~ MvNormal(0, cov=C[i,m])""",
    "unnamed matrix": """s ~ HalfNormal(1); mu[a] ~ Normal(0, 1)
        Y[i,a] ~ MvNormal(mu[a], cov=S[a,b] + s*KroneckerDelta(a, b))""",
    "precision matrix": """T[a,b] ~ Wishart(4, S[a,b]); mu[a] ~ MvNormal(1, cov=S[a,b])
        Y[i,a] ~ MvNormal(mu[a], prec=T[a,b])""",
    "covariance matrix": "C[a,b] ~ InverseWishart(4, S[a,b]); Y[i,a] ~ MvNormal(J, cov=C[a,b])",
    "correlation matrix": "R[a,b] ~ LKJ(2); Y[i,a] ~ MvNormal(0, cov=R[a,b])",
    "weights in a sum": "w[k] ~ Dirichlet(2); y[i] ~ Normal(Sum(w[k]*X[i,k], k), 1)",
    "abundance": """lambda ~ Gamma(2, 0.25); p ~ Beta(2, 2); N[a] ~ Poisson(lambda)
        caught[a,b] ~ Binomial(N[a], p)""",
    "thinning": "p ~ Beta(2, 2); N ~ Poisson(6); L ~ Binomial(N, p)",
    "occupancy": "p ~ Beta(1, 1); z[k] ~ Bernoulli(0.4); seen[k,a] ~ Bernoulli(z[k]*p)",
    "gaps": "mu ~ Normal(0, 1); s ~ InverseGamma(2, 1); gaps[i] ~ Normal(mu, var=s)",
    "bounded gaps": "hi in Interval(1, 9); s ~ HalfNormal(1); gaps[i] ~ Uniform(-s, hi)",
    "gaps in a series": """a ~ Normal(0, 1); gaps[0] ~ Normal(0, 1)
        gaps[t] ~ Normal(a*gaps[t-1], 1); y[t] ~ Normal(gaps[t], exp(a))""",
    "a shape that no gamma has": "top ~ Gamma(2, 1); L ~ Uniform(0, top); g[i] ~ Uniform(0, top)",
    "overdispersed thinning": """p ~ Beta(2, 2); mu ~ Gamma(5, 1); N ~ NegativeBinomial(mu, 2)
        L ~ Binomial(N, p); wait ~ Geometric(p); require wait >= L""",
    "flat flips": """w[k,n] in Range(2)
        logp = -J*Sum(w[k,n] != w[k+1,n], (k, 0, 1), n) + Sum(w[k,n] == 0, k, n)/3""",
    "selection": "on[k] ~ Bernoulli(0.3); y[i] ~ Normal(Sum(on[k]*X[i,k], k), 1)",
    "bounds from rows": "lo ~ Normal(0, 3); hi ~ Exponential(1); y[i] ~ Uniform(lo, hi)",
    "ordering": "v[i] ~ Normal(i, 1); require v[i] < v[i+1] + 2 where i < 4",
    "disc": "u in Reals; v in Interval(0, 1); require u^2 + v^2 < 2; logp = u*v",
    "laplace": "m ~ Cauchy(0, 1); s ~ LogNormal(0, 1); y[i] ~ Laplace(m, s)",
    "truncated": "m ~ Normal(0, 2); c[i] ~ Truncated(Normal(m, 1), lower=-1)",
    "uneven levels": "s in FiniteSet(-1, 0.5, 3); u ~ Normal(s, 1); require s < u + 2",
    "torus": """s[k,j] in FiniteSet(-1, 1)
        logp = J*Sum(s[k,j]*(s[(k+1) % L, j] + s[k, (j+1) % L]), k, j)""",
    "image": """s[k,n] in Range(3); image[k,n] ~ Normal(s[k,n], 0.6)
        logp = J*Sum(s[k,n] == s[k+1,n], (k, 0, 1), n) + J*Sum(s[k,n] == s[k,n+1], k, (n, 0, 2))""",
    "edges with a loop": """u[n] ~ Normal(0, 1); s[n] in Range(2)
        logp = Sum(J*s[head[i]]*s[tail[i]] - (u[head[i]] - 2*u[tail[i]])^2, i)""",
    "all pairs": "s[i] in FiniteSet(-1, 1); logp = J*Sum(s[i], i)^2/5",
}  # fmt: skip
LENGTHS = {"i": 5, "j": 3, "k": 3, "l": 2, "n": 4}


def model(text, data=DATA):
    text, _, logp = text.partition("logp = ")
    indices = {i: n for i, n in LENGTHS.items() if f"[{i}" in text or f",{i}]" in text}
    return mh.Model(text, data, logp=logp or None, indices=indices)


@pytest.mark.parametrize("name", MODELS)
def test_what_is_shown_agrees_with_the_joint(name):
    assert_right(model(MODELS[name]))


@pytest.mark.parametrize("name", ["coal", "newts", "orchards", "pixels", "pumps"])
def test_the_examples_agree_with_the_joint(name):
    m = mh.load(Path(__file__).parents[2] / "models" / f"{name}.toml")
    starts = complete_starts(m._bound.joint, 1, np.random.SeedSequence(1), {})
    assert_right(m, {array: np.array(x[0], float) for array, x in starts.items()})


def test_a_wrong_formula_is_noticed(monkeypatch):
    right = laws._gaussian
    monkeypatch.setattr(laws, "_gaussian", lambda linear, square: right(1.001 * linear, square))
    with pytest.raises(AssertionError):
        assert_right(model(MODELS["hierarchy"]))


def test_the_result_is_in_the_users_symbols():
    x, y, rho = sp.symbols("x y rho")
    m = mh.Model(logp=-(x**2 - 2 * rho * x * y + y**2) / (2 * (1 - rho**2)), data={"rho": 0.5})
    law = m.conditional(x)
    assert law == mh.Normal(rho * y, sp.sqrt(1 - rho**2)) == m.conditional("x")
    assert str(law) == "Normal(rho*y, sqrt(1 - rho**2))"
    assert sp.latex(law) == r"\operatorname{Normal}\left(\rho y, \sqrt{1 - \rho^{2}}\right)"
    assert law.subs({rho: sp.Rational(3, 5), y: 5}) == mh.Normal(3, sp.Rational(4, 5))


def test_indexed_results_are_in_the_users_symbols():
    i, j = mh.indices(i=3, j=3)
    a, b = sp.symbols("a b", positive=True)
    theta, n = sp.symbols("theta n", cls=sp.IndexedBase)
    statements = {b: mh.Exponential(1), theta[i]: mh.Gamma(a, b), n[i]: mh.Poisson(theta[i])}
    m = mh.Model(statements, {"a": 2, "n": [1, 4, 0]})
    assert m.conditional(theta[i]) == mh.Gamma(a + n[i], b + 1)
    assert m.conditional(theta[2]) == mh.Gamma(a + n[2], b + 1)
    assert str(m.conditional(theta[j])) == "Gamma(a + n[j], b + 1)"
    assert m.conditional(b).rate.doit() == 1 + theta[0] + theta[1] + theta[2]


def test_a_lattice_site_sees_only_its_neighbours():
    m = mh.Model(
        "s[i,j] in FiniteSet(-1, 1)",
        {"beta": 0.4, "L": 64},
        energy="-beta*Sum(s[i,j]*(s[(i+1) % L, j] + s[i, (j+1) % L]), i, j)",
        indices={"i": "L", "j": "L"},
    )
    (i, j, beta, L), s = sp.symbols("i j beta L"), sp.IndexedBase("s")
    around = s[(i + 1) % L, j] + s[(i - 1) % L, j] + s[i, (j + 1) % L] + s[i, (j - 1) % L]
    assert m.conditional("s[i,j]").args == (s[i, j], beta * s[i, j] * around, sp.FiniteSet(-1, 1))


@pytest.mark.parametrize("name", ["abundance", "process", "hierarchy", "precision matrix", "disc"])
def test_results_behave_as_sympy_objects(name):
    m = model(MODELS[name])
    for variable in m._bound.joint.variables:
        law = m.conditional(variable.name)
        assert law == law.func(*law.args) == pickle.loads(pickle.dumps(law))
        assert str(law) and sp.pretty(law) and sp.latex(law) in law._repr_latex_()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("y", "y is not an unknown"),
        ("zz", "zz is not an unknown"),
        ("z[9]", "9"),
        ("z[z[0]]", "must not depend on unknowns"),
        ("P[0,1]", "only as a whole"),
        ("2*z[t]", "an unknown is needed"),
    ],
)
def test_refusals(asked, message):
    with pytest.raises(mh.ModelError, match=message):
        model(MODELS["hidden chain"]).conditional(asked)
