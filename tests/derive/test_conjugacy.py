"""Conjugate pairs: derived posteriors against those worked out on paper, with no chain run.

The pairs are those of Gelman et al. (2013, chapters 2 and 3) and of NIMBLE's conjugacy table.
Each is written twice, with distributions and as a raw density.
"""

from collections import namedtuple

import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.derive.steps import Draw, GaussianBlock
from ppl_mh.display.objects import Proportional, Transformed
from tests.display.checks import read_law
from tests.display.reading import from_sympy
from tests.judge import assert_mean, assert_moments, run

y, w = np.array([0.8, 2.5, 1.3, 4.1]), np.array([0.5, 2.0, 1.5, 3.0])
c, N, yes = np.array([3, 1, 4, 2]), np.array([5, 4, 9, 2]), np.array([1, 0, 1, 1])
z, u, seen = np.array([2, 0, 2, 2]), y / 5, y < 2
COUNTS = np.array([[1, 0, 4], [2, 2, 1], [0, 0, 5], [3, 1, 1]])
Y = np.array([[0.3, 1.2], [-0.7, 0.4], [1.9, 2.2], [0.1, -0.6]])
S, V, m0 = np.array([[2, 0.5], [0.5, 1]]), np.array([[1, -0.3], [-0.3, 0.8]]), np.array([1, -0.5])
B, a0, n, inv = np.array([[1, 2], [0.5, -1]]), np.array([0.5, 1, 2]), 4, np.linalg.inv
DATA = {
    "y": y, "w": w, "c": c, "N": N, "yes": yes, "z": z, "u": u, "counts": COUNTS, "Y": Y, "S": S,
    "V": V, "m0": m0, "B": B, "a0": a0, "Si": inv(S), "Vi": inv(V), "capped": np.minimum(y, 2),
    "seen": seen, "k0": 3,
}  # fmt: skip

Prior = namedtuple("Prior", "statement support logp")
BETA = Prior("x ~ Beta(2, 3)", "x in Interval(0, 1)", "log(x) + 2*log(1 - x)")
GAMMA = Prior("x ~ Gamma(2, 3)", "x in Interval(0, oo)", "log(x) - 3*x")
INVERSE = Prior("x ~ InverseGamma(2, 3)", "x in Interval(0, oo)", "-3*log(x) - 3/x")
NORMAL = Prior("x ~ Normal(1, 2)", "x in Reals", "-(x - 1)^2/8")
LOGNORMAL = Prior("x ~ LogNormal(1, 2)", "x in Interval(0, oo)", "-log(x) - (log(x) - 1)^2/8")
FLAT = Prior("x in Reals", "x in Reals", "0")
POSITIVE = Prior("x in Interval(0, oo)", "x in Interval(0, oo)", "0")
PARETO = Prior("x ~ Pareto(2, 3)", "x in Interval(3, oo)", "-3*log(x)")
DIRICHLET = Prior("x[k] ~ Dirichlet(a0[k])", "x[k] in Simplex", "Sum((a0[k] - 1)*log(x[k]), k)")
GEOMETRIC = Prior("x ~ Geometric(0.25)", "x in Range(1, oo)", "x*log(0.75)")
COUNT = "x in Range(0, oo)"

# x^power - shift has the family, between the bounds.
Posterior = namedtuple(
    "Posterior", "family parameters lower upper power shift", defaults=(None, None, 1, 0)
)


def law(family, *parameters, **others):
    return Posterior(family, parameters, **others)


def normal(linear, precision, family="Normal", **others):
    return law(family, linear / precision, precision**-0.5, **others)


SQUARES, LOG_SQUARES = sum((y - 1) ** 2), sum((np.log(y) - 1) ** 2)
# The prior, the likelihood as a statement, one row of it typed raw, and the posterior.
PAIRS = [
    (BETA, "yes[i] ~ Bernoulli(x)", "log(x^yes[i]*(1 - x)^(1 - yes[i]))", law("Beta", 5, 4)),
    (BETA, "yes[i] ~ Bernoulli(1 - x)", "log(Piecewise((1 - x, yes[i] == 1), (x, True)))",
        law("Beta", 3, 6)),
    (BETA, "c[i] ~ Binomial(N[i], x)", "c[i]*log(x/(1 - x)) + N[i]*log(1 - x)",
        law("Beta", 2 + sum(c), 3 + sum(N - c))),
    (BETA, "c[i] ~ Geometric(x)", "log(x*(1 - x)^(c[i] - 1))", law("Beta", 2 + n, 3 + sum(c - 1))),
    (BETA, "c[i] ~ NegativeBinomial(w[i]*(1 - x)/x, w[i])", "w[i]*log(x) + c[i]*log(1 - x)",
        law("Beta", 2 + sum(w), 3 + sum(c))),
    (BETA, "c[i] ~ NegativeBinomial(5*x/(1 - x), 5)", "log((1 - x)^5*x^c[i])",
        law("Beta", 2 + sum(c), 3 + 5 * n)),
    (Prior("x ~ Uniform(0, 1)", BETA.support, "0"), "c[i] ~ Binomial(N[i], x)",
        "log(binomial(N[i], c[i])*x^c[i]*(1 - x)^(N[i] - c[i]))",
        law("Beta", 1 + sum(c), 1 + sum(N - c))),
    (GAMMA, "c[i] ~ Poisson(w[i]*x)", "c[i]*log(w[i]*x) - w[i]*x",
        law("Gamma", 2 + sum(c), 3 + sum(w))),
    (GAMMA, "y[i] ~ Normal(1, prec=w[i]*x)", "log(sqrt(x)*exp(-w[i]*x*(y[i] - 1)^2/2))",
        law("Gamma", 2 + n / 2, 3 + w @ (y - 1) ** 2 / 2)),
    (GAMMA, "y[i] ~ Normal(1, 1/sqrt(x))", "log(x)/2 - ((y[i] - 1)*sqrt(x))^2/2",
        law("Gamma", 2 + n / 2, 3 + SQUARES / 2)),
    (GAMMA, "y[i] ~ LogNormal(1, prec=x)", "log(x)/2 - x*(log(y[i]) - 1)^2/2",
        law("Gamma", 2 + n / 2, 3 + LOG_SQUARES / 2)),
    (GAMMA, "y[i] ~ Gamma(w[i], 2*x)", "w[i]*log(x) - 2*x*y[i]",
        law("Gamma", 2 + sum(w), 3 + 2 * sum(y))),
    (GAMMA, "y[i] ~ InverseGamma(w[i], x)", "w[i]*log(x) - x/y[i]",
        law("Gamma", 2 + sum(w), 3 + sum(1 / y))),
    (GAMMA, "y[i] ~ Exponential(w[i]*x)", "log(x*exp(-w[i]*x*y[i]))",
        law("Gamma", 2 + n, 3 + w @ y)),
    (GAMMA, "capped[i] ~ Censored(Exponential(x), upper=2)", "seen[i]*log(x) - x*capped[i]",
        law("Gamma", 2 + sum(seen), 3 + sum(np.minimum(y, 2)))),
    (GAMMA, "y[i] ~ Truncated(Exponential(x), lower=0.5)", "log(x) - x*(y[i] - 0.5)",
        law("Gamma", 2 + n, 3 + sum(y - 0.5))),
    (GAMMA, "y[i] ~ Laplace(1, 1/x)", "log(x) - Abs(x*(y[i] - 1))",
        law("Gamma", 2 + n, 3 + sum(abs(y - 1)))),
    (GAMMA, "y[i] ~ Weibull(1.5, x^(-1/1.5))", "log(x) - x*y[i]^1.5",
        law("Gamma", 2 + n, 3 + sum(y**1.5))),
    (GAMMA, "y[i] ~ Weibull(w[i], x^(-1/w[i]))", "log(x*w[i]*y[i]^(w[i] - 1)) - x*y[i]^w[i]",
        law("Gamma", 2 + n, 3 + sum(y**w))),
    (GAMMA, "y[i] ~ Pareto(x, 0.5)", "log(x*0.5^x/y[i]^(x + 1))",
        law("Gamma", 2 + n, 3 + sum(np.log(y / 0.5)))),
    (GAMMA, "u[i] ~ Beta(x, 1)", "log(x*u[i]^(x - 1))", law("Gamma", 2 + n, 3 - sum(np.log(u)))),
    (GAMMA, "u[i] ~ Beta(1, x)", "loggamma(x + 1) - loggamma(x) + x*log(1 - u[i])",
        law("Gamma", 2 + n, 3 - sum(np.log(1 - u)))),
    (GAMMA, "y[i] ~ HalfNormal(1/sqrt(x))", "log(x)/2 - x*y[i]^2/2",
        law("Gamma", 2 + n / 2, 3 + y @ y / 2)),
    (GAMMA, "Y[i,a] ~ MvNormal(0, prec=x*V[a,b])", "log(x) - x*Sum(Y[i,a]*V[a,b]*Y[i,b], a, b)/2",
        law("Gamma", 2 + n, 3 + np.trace(Y @ V @ Y.T) / 2)),
    (Prior("x ~ Exponential(3)", GAMMA.support, "-3*x"), "c[i] ~ Poisson(x)",
        "log(x^c[i]*exp(-x)/factorial(c[i]))", law("Gamma", 1 + sum(c), 3 + n)),
    (INVERSE, "y[i] ~ Normal(1, var=x/w[i])", "-log(2*pi*x)/2 - w[i]*(y[i] - 1)^2/(2*x)",
        law("InverseGamma", 2 + n / 2, 3 + w @ (y - 1) ** 2 / 2)),
    (INVERSE, "y[i] ~ LogNormal(1, sqrt(x))", "-log(sqrt(x)) - (log(y[i]) - 1)^2/(2*x)",
        law("InverseGamma", 2 + n / 2, 3 + LOG_SQUARES / 2)),
    (INVERSE, "y[i] ~ Gamma(w[i], scale=x)", "-w[i]*log(x) - y[i]/x",
        law("InverseGamma", 2 + sum(w), 3 + sum(y))),
    (INVERSE, "y[i] ~ InverseGamma(w[i], 1/x)", "-w[i]*log(x) - 1/(x*y[i])",
        law("InverseGamma", 2 + sum(w), 3 + sum(1 / y))),
    (INVERSE, "y[i] ~ Exponential(scale=x)", "log(exp(-y[i]/x)/x)",
        law("InverseGamma", 2 + n, 3 + sum(y))),
    (INVERSE, "y[i] ~ Laplace(1, x)", "-log(2*x) - Abs((y[i] - 1)/x)",
        law("InverseGamma", 2 + n, 3 + sum(abs(y - 1)))),
    (INVERSE, "y[i] ~ Weibull(k0, x^(1/k0))", "-log(x) - y[i]^k0/x",
        law("InverseGamma", 2 + n, 3 + sum(y**3))),
    (INVERSE, "Y[i,a] ~ MvNormal(0, cov=x*V[a,b])",
        "-log(x) - Sum(Y[i,a]*Vi[a,b]*Y[i,b], a, b)/(2*x)",
        law("InverseGamma", 2 + n, 3 + np.trace(Y @ inv(V) @ Y.T) / 2)),
    (POSITIVE, "y[i] ~ Normal(1, x)", "-log(x) - ((y[i] - 1)/x)^2/2",
        law("Gamma", (n - 1) / 2, SQUARES / 2, power=-2)),
    (POSITIVE, "y[i] ~ LogNormal(1, 2*x)", "-log(x) - (log(y[i]) - 1)^2/(8*x^2)",
        law("Gamma", (n - 1) / 2, LOG_SQUARES / 8, power=-2)),
    (POSITIVE, "y[i] ~ Weibull(k0, x)", "-k0*log(x) - (y[i]/x)^k0",
        law("Gamma", n - 1 / 3, sum(y**3), power=-3)),
    (NORMAL, "y[i] ~ Normal(w[i]*x + 2, 3)", "-(y[i] - w[i]*x - 2)^2/18",
        normal(1 / 4 + w @ (y - 2) / 9, 1 / 4 + w @ w / 9)),
    (NORMAL, "y[i] ~ LogNormal(x, w[i])", "(x*log(y[i]) - x^2/2)/w[i]^2",
        normal(1 / 4 + sum(np.log(y) / w**2), 1 / 4 + sum(w**-2))),
    (NORMAL, "Y[i,a] ~ MvNormal(x, prec=V[a,b])", "-Sum((Y[i,a] - x)*V[a,b]*(Y[i,b] - x), a, b)/2",
        normal(1 / 4 + (Y @ V).sum(), 1 / 4 + n * V.sum())),
    (FLAT, "y[i] ~ Normal(x, 3)", "-(x - y[i])*(x - y[i])/18", normal(sum(y) / 9, n / 9)),
    (FLAT, "y[i] ~ LogNormal(2*x, 1)", "-(log(y[i]) - 2*x)^2/2",
        normal(2 * sum(np.log(y)), 4 * n)),
    (LOGNORMAL, "y[i] ~ LogNormal(log(x), 1)", "-log(y[i]/x)^2/2",
        normal(1 / 4 + sum(np.log(y)), 1 / 4 + n, "LogNormal")),
    (PARETO, "y[i] ~ Uniform(0, x)", "log((y[i] < x)/x)", law("Pareto", 2 + n, max(y))),
    (DIRICHLET, "z[i] ~ Categorical(x[k])", "log(x[z[i]])", law("Dirichlet", a0 + np.bincount(z))),
    (DIRICHLET, "counts[i,k] ~ Multinomial(5, x[k])", "log(Product(x[k]^counts[i,k], k))",
        law("Dirichlet", a0 + COUNTS.sum(0))),
    # Truncated, by the prior or by the likelihood.
    (Prior("x ~ HalfNormal(2)", GAMMA.support, "-x^2/8"), "y[i] ~ Normal(x, 1)", "-(y[i] - x)^2/2",
        normal(sum(y), 1 / 4 + n, lower=0)),
    (Prior("x ~ Exponential(3)", GAMMA.support, "-3*x"), "y[i] ~ Normal(x, 1)", "-(y[i] - x)^2/2",
        normal(sum(y) - 3, n, lower=0)),
    (Prior("x ~ Truncated(Normal(1, 2), lower=-1, upper=2)", "x in Interval(-1, 2)", NORMAL.logp),
        "y[i] ~ Normal(x, 1)", "-(y[i] - x)^2/2",
        normal(1 / 4 + sum(y), 1 / 4 + n, lower=-1, upper=2)),
    (Prior("x ~ Truncated(Gamma(2, 3), lower=1)", "x in Interval(1, oo)", GAMMA.logp),
        "c[i] ~ Poisson(x)", "c[i]*log(x) - x", law("Gamma", 2 + sum(c), 3 + n, lower=1)),
    (Prior("x ~ Truncated(InverseGamma(2, 3), upper=2)", "x in Interval(0, 2)", INVERSE.logp),
        "y[i] ~ Exponential(scale=x)", "-log(x) - y[i]/x",
        law("InverseGamma", 2 + n, 3 + sum(y), upper=2)),
    (Prior("x ~ Uniform(0.2, 0.6)", "x in Interval(0.2, 0.6)", "0"), "yes[i] ~ Bernoulli(x)",
        "yes[i]*log(x) + (1 - yes[i])*log(1 - x)", law("Beta", 4, 2, lower=0.2, upper=0.6)),
    (Prior("x ~ Uniform(0, 10)", "x in Interval(0, 10)", "0"), "y[i] ~ Normal(1, x)",
        "-log(x) - (y[i] - 1)^2/(2*x^2)",
        law("Gamma", (n - 1) / 2, SQUARES / 2, upper=10, power=-2)),
    (Prior("x ~ Gamma(7, 3)", GAMMA.support, "6*log(x) - 3*x"), "y[i] ~ Uniform(0, x)",
        "log((y[i] < x)/x)", law("Gamma", 7 - n, 3, lower=max(y))),
    (NORMAL, "y[i] ~ Uniform(x - 2, x + 2)", "log(x - 2 < y[i] < x + 2)",
        law("Normal", 1, 2, lower=max(y) - 2, upper=min(y) + 2)),
    # A count that is thinned once.
    (Prior("x ~ Poisson(6)", COUNT, "x*log(6) - loggamma(x + 1)"), "k0 ~ Binomial(x, 0.25)",
        "log(binomial(x, k0)*0.75^x)", law("Poisson", 4.5, shift=3)),
    (Prior("x ~ NegativeBinomial(6, 2)", COUNT, "loggamma(x + 2) - loggamma(x + 1) + x*log(0.75)"),
        "k0 ~ Binomial(x, 0.2)", "log(binomial(x, k0)*0.8^x)",
        law("NegativeBinomial", 5 * 0.6 / 0.4, 5, shift=3)),
    (GEOMETRIC, "k0 ~ Binomial(x, 0.2)", "log(binomial(x, k0)*0.8^x)",
        law("NegativeBinomial", 4 * 0.6 / 0.4, 4, shift=3)),
    (GEOMETRIC, "require x >= k0", "log(x >= k0)", law("Geometric", 0.25, shift=2)),
]  # fmt: skip


def written(statements, logp=None):
    text = statements + (logp or "")
    lengths = {i: size for i, size in {"k": 3, "a": 2, "b": 2}.items() if f"{i}]" in text}
    return mh.Model(statements, DATA, logp=logp, indices=lengths)


def both_ways(prior, statement, row):
    summed = f"Sum({row}, i)" if "[i" in row else row
    return {
        "statements": lambda: written(f"{prior.statement}; {statement}"),
        "raw": lambda: written(prior.support, f"{prior.logp} + {summed}"),
    }


def assert_close(got, expected):
    for a, b in zip(got, expected, strict=True):
        assert (a is None) == (b is None)
        if a is not None:
            np.testing.assert_allclose(a, b, 1e-10, 1e-12)


def assert_drawn(model, expected):
    """The law that the default sampler draws from."""
    (step,) = model._plan().steps
    assert isinstance(step, Draw)
    found, own = step.law, step.conditional.site.own_indices
    assert found.family == expected.family
    values = [evaluate(t, own * bool(t.indices), {}) for t in found.parameters]
    if found.family == "Wishart":
        values[1] = inv(values[1])
    assert_close(values, expected.parameters)
    others = found.lower, found.upper, found.power, found.shift
    assert_close([t and evaluate(t, (), {}) for t in others], expected[2:])


def assert_shown(model, expected):
    shown = model.conditional("x")
    if isinstance(shown, Transformed):
        subject, shown = shown.args
        assert_close([from_sympy(subject, DATA | {"x": 7})], [7.0**expected.power - expected.shift])
    else:
        assert (expected.power, expected.shift) == (1, 0)
    family, values, keywords = read_law(shown, DATA, model._bound.joint.variables[0].indices)
    ends = [end and end**expected.power for end in (expected.lower, expected.upper)]
    bounds = keywords if family == "Truncated" else {}
    assert_close(map(bounds.get, ("lower", "upper")), ends[:: np.sign(expected.power)])
    family, values, keywords = values[0] if family == "Truncated" else (family, values, keywords)
    if "prec" in keywords:
        values.append(inv(keywords["prec"]) if family == "MvNormal" else keywords["prec"] ** -0.5)
    assert family == expected.family
    assert_close(values, expected.parameters)


@pytest.mark.parametrize("form", ["statements", "raw"])
@pytest.mark.parametrize("pair", PAIRS, ids=lambda p: f"{p[0].statement}; {p[1]}")
def test_a_pair(pair, form):
    model = both_ways(*pair[:3])[form]()
    assert_drawn(model, pair[3])
    assert_shown(model, pair[3])


def test_a_wrong_posterior_is_noticed():
    model = written("x ~ Beta(2, 3); yes[i] ~ Bernoulli(x)")
    for check in (assert_drawn, assert_shown):
        with pytest.raises(AssertionError):
            check(model, law("Beta", 4, 5))


SCATTER = (Y - m0).T @ (w[:, None] * (Y - m0))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "x[a,b] ~ Wishart(4, S[a,b]); Y[i,a] ~ MvNormal(m0[a], prec=w[i]*x[a,b])",
            law("Wishart", 4 + n, inv(inv(S) + SCATTER)),
        ),
        (
            "x[a,b] ~ InverseWishart(4, S[a,b]); Y[i,a] ~ MvNormal(m0[a], cov=x[a,b]/w[i])",
            law("InverseWishart", 4 + n, S + SCATTER),
        ),
        (
            "x[a,b] ~ InverseWishart(4, S[a,b]); V[a,b] ~ Wishart(5, x[a,b])",
            law("InverseWishart", 9, S + V),
        ),
        (
            "x[a,b] ~ Wishart(4, S[a,b]); V[a,b] ~ InverseWishart(5, x[a,b])",
            law("Wishart", 9, inv(inv(S) + inv(V))),
        ),
    ],
)
def test_a_matrix(text, expected):
    model = written(text)
    assert_drawn(model, expected)
    assert_shown(model, expected)


@pytest.mark.parametrize("form", ["statements", "raw"])
def test_a_mean_vector(form):
    prior = Prior(
        "x[a] ~ MvNormal(m0[a], cov=S[a,b])",
        "x[a] in Reals",
        "-Sum((x[a] - m0[a])*Si[a,b]*(x[b] - m0[b]), a, b)/2",
    )
    residuals = [f"(Y[i,{a}] - Sum(B[{a},e]*x[e], e))" for a in "ab"]
    model = both_ways(
        prior,
        "Y[i,a] ~ MvNormal(Sum(B[a,e]*x[e], e), prec=V[a,b])",
        "-Sum({}*V[a,b]*{}, a, b)/2".format(*residuals),
    )[form]()
    cov = inv(inv(S) + n * B.T @ V @ B)
    mean = cov @ (inv(S) @ m0 + B.T @ V @ Y.sum(0))
    assert_shown(model, law("MvNormal", mean, cov))
    assert [type(step) for step in model._plan().steps] == [GaussianBlock]
    assert_moments(run(model, 2000)["x"], mean, np.diag(cov) ** 0.5)


@pytest.mark.parametrize(
    "logp", [None, "Sum(log(1 - x[k]), k) + Sum(log(p[z[i]]), i)"], ids=["statements", "raw"]
)
def test_stick_breaking(logp):
    pieces = "p[l] = Product(Piecewise((1 - x[k], k < l), (x[k], k == l), (1, True)), k)"
    rest = "x[k] in Interval(0, 1)" if logp else "x[k] ~ Beta(1, 2); z[i] ~ Categorical(p[l])"
    model = mh.Model(f"{pieces}; {rest}", DATA, logp=logp, indices={"k": 3, "l": 4})
    a, b = 1 + np.bincount(z), 2 + np.array([sum(z > k) for k in range(3)])
    (step,) = model._plan().steps
    assert step.law.family == "Beta"
    assert_mean(run(model, 2000)["x"], a / (a + b))


@pytest.mark.parametrize(
    ("text", "mean", "variance"),
    [
        ("x ~ NegativeBinomial(6, 2); k0 ~ Binomial(x, 0.2)", 3 + 7.5, 7.5 / 0.4),
        ("x ~ Geometric(0.25); require x >= k0", 2 + 4, 0.75 / 0.25**2),
    ],
)
def test_counts_are_drawn_from_their_law(text, mean, variance):
    assert_moments(run(written(text), 2000)["x"], mean, variance**0.5)


def test_a_count_of_infinite_mass_is_refused():
    with pytest.raises(mh.ModelError, match=r"x.*improper"):
        written(COUNT, "x/2").sample(50, seed=1)


def test_a_bounded_mean_is_drawn_directly_only_if_the_data_inform_it():
    def step(text):
        plan = written(f"s ~ HalfNormal(1); {text}")._plan([mh.Slice("s")])
        return plan.steps[1]

    assert isinstance(step("x ~ Uniform(0, 9); y[i] ~ Normal(w[i]*x, s)"), Draw)
    assert not isinstance(step("x[k] ~ Uniform(0, 9); y[i] ~ Normal(x[z[i]], s)"), Draw)  # no z = 1


@pytest.mark.parametrize(
    ("statements", "logp"),
    [
        (f"{GAMMA.statement}; u[i] ~ Beta(x, 2)", None),
        (f"{GAMMA.statement}; y[i] ~ Gamma(x, 1)", None),
        (f"{BETA.statement}; c[i] ~ NegativeBinomial(4*x/(1 - x), 5)", None),
        (f"{GAMMA.statement}; y[i] ~ Laplace(x, 1)", None),
        ("x in Reals", "-Sum(Abs(x*y[i]), i)"),
        ("x ~ Poisson(6); c[i] ~ Binomial(x, 0.5)", None),
        ("x ~ Truncated(Poisson(6), lower=5); k0 ~ Binomial(x, 0.5)", None),
        ("x ~ NegativeBinomial(6, 2); k0 ~ Poisson(x)", None),
    ],
)
def test_a_near_miss_is_not_taken_for_a_family(statements, logp):
    model = written(statements, logp)
    assert isinstance(model.conditional("x"), Proportional)
    assert not isinstance(model._plan().steps[0], Draw)
