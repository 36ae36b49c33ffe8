"""Every distribution against scipy, written as text and as a sympy object."""

import pickle

import numpy as np
import pytest
import sympy as sp
from pytest import approx
from scipy import special
from scipy import stats as st
from sympy import stats as ss

import ppl_mh as mh
from ppl_mh.language.distributions import FAMILIES
from tests.language.joints import joint, log_p, refusal

N = mh.Normal
SCALAR = [
    (N(1, 2), st.norm(1, 2)),
    (N(1, var=3), st.norm(1, 3**0.5)),
    (N(1, prec=3), st.norm(1, 3**-0.5)),
    (mh.LogNormal(0.5, 2), st.lognorm(2, scale=np.exp(0.5))),
    (mh.LogNormal(0.5, var=3), st.lognorm(3**0.5, scale=np.exp(0.5))),
    (mh.LogNormal(0.5, prec=3), st.lognorm(3**-0.5, scale=np.exp(0.5))),
    (mh.HalfNormal(2), st.halfnorm(0, 2)),
    (mh.StudentT(3.5, 1, 2), st.t(3.5, 1, 2)),
    (mh.Cauchy(1, 2), st.cauchy(1, 2)),
    (mh.HalfCauchy(2), st.halfcauchy(0, 2)),
    (mh.Laplace(1, 2), st.laplace(1, 2)),
    (mh.Logistic(1, 2), st.logistic(1, 2)),
    (mh.Uniform(-1, 3), st.uniform(-1, 4)),
    (mh.Exponential(3), st.expon(0, 1 / 3)),
    (mh.Exponential(scale=3), st.expon(0, 3)),
    (mh.Gamma(2.5, 3), st.gamma(2.5, 0, 1 / 3)),
    (mh.Gamma(0.5, scale=3), st.gamma(0.5, 0, 3)),
    (mh.InverseGamma(2.5, 3), st.invgamma(2.5, 0, 3)),
    (mh.Beta(2.5, 0.7), st.beta(2.5, 0.7)),
    (mh.Weibull(1.5, 3), st.weibull_min(1.5, 0, 3)),
    (mh.Pareto(2.5, 3), st.pareto(2.5, 0, 3)),
    (mh.Bernoulli(0.3), st.bernoulli(0.3)),
    (mh.Bernoulli(logit=0.5), st.bernoulli(special.expit(0.5))),
    (mh.Binomial(12, 0.3), st.binom(12, 0.3)),
    (mh.Binomial(12, logit=-1), st.binom(12, special.expit(-1))),
    (mh.BetaBinomial(12, 2.5, 1.5), st.betabinom(12, 2.5, 1.5)),
    (mh.Poisson(4.5), st.poisson(4.5)),
    (mh.Geometric(0.3), st.geom(0.3)),
    (mh.NegativeBinomial(4, 2.5), st.nbinom(2.5, 2.5 / 6.5)),
    (mh.DiscreteUniform(-2, 5), st.randint(-2, 6)),
    (
        mh.Categorical([0.2, 0.1, 0.3, 0.15, 0.25]),
        st.rv_discrete(values=(range(5), [0.2, 0.1, 0.3, 0.15, 0.25]))(),
    ),
]
scalar = pytest.mark.parametrize(("law", "reference"), SCALAR, ids=[str(d) for d, _ in SCALAR])
x, y = sp.symbols("x y")
C = np.array([[2, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 1.5]])
W = np.array([[1, 0.2, 0.4], [0.2, 3, -1], [0.4, -1, 2]])


def is_discrete(reference):
    return isinstance(reference.dist, st.rv_discrete)


def density(reference, value):
    return reference.logpmf(value) if is_discrete(reference) else reference.logpdf(value)


def below(reference, value):
    """P(X < value)."""
    return reference.cdf(value - is_discrete(reference))


def test_no_family_is_left_out():
    others = "Dirichlet Multinomial MvNormal Wishart InverseWishart LKJ Truncated Censored"
    assert {type(d).__name__ for d, _ in SCALAR} | set(others.split()) == FAMILIES.keys()
    assert FAMILIES.keys() <= set(mh.__all__)


@scalar
def test_density_and_support(law, reference):
    points = reference.ppf([1e-6, 0.2, 0.5, 0.9, 1 - 1e-6])
    low, high = reference.support()
    for model in (joint({x: law}), joint(f"x ~ {law}")):
        assert model.variables[0].discrete == is_discrete(reference)
        assert [log_p(model, x=v) for v in points] == approx(density(reference, points))
        assert all(log_p(model, x=v) == -np.inf for v in (low - 1, high + 1) if np.isfinite(v))
    observed = joint(f"u in Reals; y[i] ~ {law}", {"y": points})
    assert log_p(observed, u=0) == approx(density(reference, points).sum())


@scalar
def test_data_outside_the_support_is_refused(law, reference):
    (low, high), inside = reference.support(), reference.median()
    for bad in (low - 1, high + 1, *[inside + 0.5] * is_discrete(reference)):
        assert "position 1" in refusal(f"u in Reals; y[i] ~ {law}", {"y": [inside, bad]})


@scalar
@pytest.mark.parametrize("sides", ["lower", "upper", "lower upper"])
def test_truncated_and_censored(law, reference, sides):
    a, middle, b = reference.ppf([0.25, 0.5, 0.85]).round(3).tolist()
    bounds = {side: {"lower": a, "upper": b}[side] for side in sides.split()}
    low, high = bounds.get("lower", -np.inf), bounds.get("upper", np.inf)
    mass = reference.cdf(high) - below(reference, low)
    cut = joint({x: mh.Truncated(law, **bounds)})
    assert log_p(cut, x=middle) == approx(density(reference, middle) - np.log(mass))
    assert all(log_p(cut, x=v) == -np.inf for v in (low - 1, high + 1) if np.isfinite(v))
    for value in (a, middle, b):
        expected = density(reference, value)
        if value == low:
            expected = reference.logcdf(low)
        elif value == high:
            expected = np.log1p(-below(reference, high))
        censored = joint(f"u in Reals; y ~ {mh.Censored(law, **bounds)}", {"y": value})
        assert log_p(censored, u=0) == approx(expected)


def test_the_normaliser_follows_the_unknowns():
    model = joint("m in Reals; b in Interval(1, 9); y ~ Truncated(Normal(m, 2), -1, b)", {"y": 2})
    for m, b in [(0, 3), (90, 3), (-90, 5)]:
        expected = st.truncnorm.logpdf(2, (-1 - m) / 2, (b - m) / 2, m, 2)
        assert log_p(model, m=m, b=b) == approx(expected)
    assert log_p(model, m=0, b=1.5) == -np.inf


def test_truncating_twice_or_censoring_what_is_truncated():
    twice = joint("x ~ Truncated(Truncated(Normal(0, 1), lower=-1), upper=2)")
    assert log_p(twice, x=0.5) == approx(st.truncnorm.logpdf(0.5, -1, 2))
    both = joint("u in Reals; y ~ Censored(Truncated(Normal(u, 1), lower=-1), upper=2)", {"y": 2})
    assert log_p(both, u=0) == approx(st.truncnorm.logsf(2, -1, np.inf))


def test_each_row_has_its_own_censoring_time():
    data = {"y": [1.0, 4.0, 2.5], "c": [np.inf, 4.0, 3.0]}
    model = joint("r in Interval(0, oo); y[i] ~ Censored(Exponential(r), upper=c[i])", data)
    assert log_p(model, r=0.7) == approx(2 * np.log(0.7) - 0.7 * 7.5)


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("x[k] ~ Dirichlet(a[k])", [0.2, 0.3, 0.5], st.dirichlet([2, 0.5, 3]).logpdf),
        ("x[k] ~ Dirichlet([2, 0.5, 3])", [0.2, 0.3, 0.5], st.dirichlet([2, 0.5, 3]).logpdf),
        ("x[k] ~ Multinomial(7, p[k])", [1, 4, 2], st.multinomial(7, [0.2, 0.3, 0.5]).logpmf),
        ("x[k] ~ Multinomial(7, p[k])", [1, 4, 3], st.multinomial(7, [0.2, 0.3, 0.5]).logpmf),
        (
            "x[i] ~ MvNormal(a[i], cov=C[i,j])",
            [1, 2, 0],
            st.multivariate_normal([2, 0.5, 3], C).logpdf,
        ),
        (
            "x[i] ~ MvNormal(0, prec=C[j,i])",
            [1, 2, 0],
            st.multivariate_normal(cov=np.linalg.inv(C)).logpdf,
        ),
        (
            "x[i] ~ MvNormal([1, 0], [[2, 1], [1, 3]])",
            [1, 2],
            st.multivariate_normal([1, 0], [[2, 1], [1, 3]]).logpdf,
        ),
        ("x[i,j] ~ Wishart(4.5, C[i,j])", W, st.wishart(4.5, C).logpdf),
        ("x[i,j] ~ InverseWishart(4.5, C[i,j])", W, st.invwishart(4.5, C).logpdf),
    ],
)
def test_vectors_and_matrices(text, value, expected):
    data = {"a": [2, 0.5, 3], "p": [0.2, 0.3, 0.5], "C": C}
    assert log_p(joint(text, data), x=value) == approx(expected(value))
    if np.isfinite(expected(value)):
        rows = joint("u in Reals; " + text.replace("x[", "x[n,"), data | {"x": [value, value]})
        assert log_p(rows, u=0) == approx(2 * expected(value))


def test_vectors_and_matrices_as_sympy_objects():
    i, j = mh.indices("i j")
    v, S, V = sp.symbols("v S V", cls=sp.IndexedBase)
    model = joint({S[i, j]: mh.Wishart(4, V[i, j]), v[i]: mh.MvNormal(1, prec=S[i, j])}, {"V": C})
    normal = st.multivariate_normal([1] * 3, np.linalg.inv(W)).logpdf([0, 1, 3])
    assert log_p(model, S=W, v=[0, 1, 3]) == approx(st.wishart(4, C).logpdf(W) + normal)
    for matrix in (C, sp.Matrix(C), C.tolist()):
        model = joint({v[i]: mh.MvNormal(np.zeros(3), matrix)})
        assert log_p(model, v=[0, 1, 3]) == approx(st.multivariate_normal(cov=C).logpdf([0, 1, 3]))


def test_lkj_is_normalised():
    pair = joint("R[i,j] ~ LKJ(2.5)", indices={"i": 2})
    assert log_p(pair, R=[[1, 0.3], [0.3, 1]]) == approx(st.beta(2.5, 2.5, -1, 2).logpdf(0.3))
    flat = joint("R[i,j] ~ LKJ(1)", indices={"i": 3})
    assert log_p(flat, R=np.eye(3)) == approx(-np.log(np.pi**2 / 2))  # the elliptope's volume


def test_the_index_only_on_the_right_runs_over_the_categories():
    P = np.array([[0.1, 0.6, 0.3], [0.5, 0.25, 0.25], [0.2, 0.1, 0.7]])
    t, k = mh.indices("t k")
    z, p = sp.symbols("z P", cls=sp.IndexedBase)
    for statements in (
        "z[0] in Range(3); z[t] ~ Categorical(P[z[t-1], k])",
        {z[0]: sp.Range(3), z[t]: mh.Categorical(p[z[t - 1], k])},
    ):
        model = joint(statements, {"P": P}, indices={"t": 4})
        assert log_p(model, z=[2, 0, 1, 1]) == approx(np.log(0.2 * 0.6 * 0.25))


FOREIGN = [
    (ss.Normal("X", 1, 2), st.norm(1, 2)),
    (ss.LogNormal("X", 0, 2), st.lognorm(2)),
    (ss.Gamma("X", 2, 3), st.gamma(2, 0, 3)),
    (ss.GammaInverse("X", 2, 3), st.invgamma(2, 0, 3)),
    (ss.Exponential("X", 2.5), st.expon(0, 0.4)),
    (ss.ChiSquared("X", 5), st.chi2(5)),
    (ss.Weibull("X", 3, 1.5), st.weibull_min(1.5, 0, 3)),
    (ss.Pareto("X", 3, 2.5), st.pareto(2.5, 0, 3)),
    (ss.Beta("X", 2, 3), st.beta(2, 3)),
    (ss.Cauchy("X", 2, 3), st.cauchy(2, 3)),
    (ss.Laplace("X", 2, 3), st.laplace(2, 3)),
    (ss.Logistic("X", 2, 3), st.logistic(2, 3)),
    (ss.StudentT("X", 4), st.t(4)),
    (ss.Uniform("X", 2, 5), st.uniform(2, 3)),
    (ss.Gumbel("X", 2, 1), st.gumbel_r(1, 2)),
    (ss.Rayleigh("X", 2), st.rayleigh(0, 2)),
    (ss.FDistribution("X", 4, 7), st.f(4, 7)),
    (ss.Wald("X", 2, 3), st.invgauss(2 / 3, 0, 3)),
    (ss.Triangular("X", 0, 4, 1), st.triang(0.25, 0, 4)),
    (ss.VonMises("X", sp.pi, 2), st.vonmises_line(2, np.pi)),
    (ss.Maxwell("X", 2), st.maxwell(0, 2)),
    (ss.Nakagami("X", 2, 3), st.nakagami(2, 0, 3**0.5)),
    (ss.Erlang("X", 3, 2), st.erlang(3, 0, 0.5)),
    (ss.Poisson("X", 3), st.poisson(3)),
    (ss.Geometric("X", 0.3), st.geom(0.3)),
    (ss.Bernoulli("X", 0.3), st.bernoulli(0.3)),
    (ss.Binomial("X", 6, 0.3), st.binom(6, 0.3)),
    (ss.BetaBinomial("X", 6, 2, 3), st.betabinom(6, 2, 3)),
    (ss.NegativeBinomial("X", 3, 0.4), st.nbinom(3, 0.4)),
    (ss.Hypergeometric("X", 20, 7, 5), st.hypergeom(20, 7, 5)),
    (ss.Die("X", 6), st.randint(1, 7)),
    (ss.DiscreteUniform("X", range(3)), st.randint(0, 3)),
    (ss.Logarithmic("X", 0.6), st.logser(0.6)),
]


@pytest.mark.parametrize(("law", "reference"), FOREIGN, ids=[r.dist.name for _, r in FOREIGN])
def test_sympy_stats_keeps_its_own_parameters(law, reference):
    model, points = joint({x: law}), reference.ppf([0.01, 0.4, 0.95])
    assert [log_p(model, x=v) for v in points] == approx(density(reference, points))
    ends = np.add(reference.support(), [-1, 1])
    assert all(log_p(model, x=v) == -np.inf for v in ends if np.isfinite(v))


def test_sympy_stats_with_unknown_parameters():
    mu = ss.Normal("mu", 0, 10)
    s = sp.Symbol("s", positive=True)
    statements = {mu: mu, s: ss.Exponential("s", 1), y: ss.Gumbel("y", s, mu)}
    expected = st.norm.logpdf(1, 0, 10) - 2 + st.gumbel_r.logpdf(3, 1, 2)
    assert log_p(joint(statements, {"y": 3}), mu=1, s=2) == approx(expected)
    cut = joint({x: mh.Truncated(ss.Gamma("X", 2, 3), upper=4)})
    assert log_p(cut, x=1) == approx(st.gamma.logpdf(1, 2, 0, 3) - st.gamma.logcdf(4, 2, 0, 3))


def test_sympy_stats_vectors():
    v, k = sp.IndexedBase("v"), mh.indices("k")
    normal = ss.MultivariateNormal("X", [1, 2, 3], C.tolist())
    for law, value, expected in [
        (normal, [0, 1, 2], st.multivariate_normal([1, 2, 3], C).logpdf),
        (ss.MultivariateBeta("X", [2, 3]), [0.3, 0.7], st.dirichlet([2, 3]).logpdf),
        (ss.Multinomial("X", 4, 0.25, 0.75), [1, 3], st.multinomial(4, [0.25, 0.75]).logpmf),
    ]:  # fmt: skip
        assert log_p(joint({v[k]: law}), v=value) == approx(expected(value))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x ~ Normal(0, -1)", "sigma must be positive, but it is -1"),
        ("x ~ Normal(0, var=0)", "var must be positive"),
        ("x ~ Normal(oo, 1)", "mu must be finite"),
        ("x ~ Normal(0)", "Normal takes (mu, sigma or var= or prec=)"),
        ("x ~ Normal(0, 1, var=1)", "Normal takes"),
        ("x ~ Normal(0, tau=1)", "Normal takes"),
        ("x ~ Normal(0, var=1, prec=1)", "Normal takes"),
        ("x ~ Nromal(0, 1)", "did you mean Normal"),
        ("x ~ Bernoulli(1.5)", "p must be between 0 and 1"),
        ("x ~ Binomial(2.5, 0.5)", "n must be a whole number"),
        ("n ~ Gamma(1, 1); x ~ Binomial(n, 0.5)", "continuous unknown"),
        ("x ~ Uniform(2, 1)", "no possible value"),
        ("x ~ Truncated(Gamma(1, 1), upper=-1)", "no possible value"),
        ("x ~ Censored(Normal(0, 1), lower=0)", "Censored describes data"),
        ("x ~ Categorical([0.2, 0.3])", "must be 1, but it is 0.5"),
        ("x ~ Categorical([1.5, -0.5])", "p must be at least 0"),
        ("p ~ Beta(1, 1); x ~ Categorical([p, p])", "must be 1, but it can be"),
        ("x[k] ~ Multinomial(3, [0.2, 0.3])", "must be 1"),
        ("x ~ Dirichlet([1, 1])", "left side that ends like x[i]"),
        ("x[k] ~ Truncated(Dirichlet([1, 1]), lower=0.1)", "one number"),
        ("x[i] ~ MvNormal(0, [[1, 2], [2, 1]])", "cov must be positive definite"),
        ("x[i] ~ MvNormal(0, [[1, 0.5], [0, 1]])", "cov must be symmetric"),
        ("x[i,j] ~ Wishart(1, [[1, 0], [0, 1]])", "df must be above 1"),
    ],
)
def test_bad_parameters(text, message):
    assert message in refusal(text)


def test_a_parameter_out_of_range_has_no_density():
    model = joint("s in Reals; p in Reals; y ~ Normal(0, s); n ~ Bernoulli(p)", {"y": 1, "n": 1})
    assert log_p(model, s=-1, p=0.5) == log_p(model, s=1, p=1.5) == -np.inf
    assert log_p(model, s=1, p=1) == approx(st.norm.logpdf(1))


def test_a_distribution_is_a_sympy_object():
    law = mh.Truncated(N(x, var=4 * y), lower=0)
    assert law.subs({x: 1, y: 1}) == mh.Truncated(N(1, 2), lower=0) != mh.Truncated(N(1, 3), 0)
    assert law.free_symbols == {x, y} and law.dist.sigma == 2 * sp.sqrt(y)
    assert pickle.loads(pickle.dumps(law)) == law
    assert sp.latex(N(x, prec=2)) == r"\operatorname{Normal}\left(x, \mathrm{prec}=2\right)"
    with pytest.raises(mh.ModelError, match="must be a number"):
        N("__import__('os')", 1)


@pytest.mark.parametrize(
    ("law", "certain"),
    [
        ("Geometric(1)", 1),
        ("Bernoulli(1)", 1),
        ("Bernoulli(0)", 0),
        ("Binomial(3, 1)", 3),
        ("Poisson(0)", 0),
        ("NegativeBinomial(0, 2)", 0),
    ],
)
def test_a_parameter_at_its_bound_leaves_one_value(law, certain):
    model = joint(f"x ~ {law}")
    assert [log_p(model, x=x) for x in range(4)] == approx(
        [0 if x == certain else -np.inf for x in range(4)]
    )


def test_so_does_one_at_its_bound_in_the_data():
    text = "x[i] ~ Binomial(3, p[i]); n[i] ~ Geometric(q[i])"
    model = mh.Model(text, {"p": [0, 0.5, 1], "q": [1, 0.5, 1]})
    draws = model.sample(seed=1).posterior
    assert (draws["x"][..., [0, 2]] == [0, 3]).all() and (draws["n"][..., [0, 2]] == 1).all()
    assert float(draws["x"][..., 1].mean()) == approx(1.5, abs=0.06)  # 4.4 standard errors
