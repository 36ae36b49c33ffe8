import numpy as np
import pytest
from scipy import stats

import ppl_mh as mh
from tests.predictive.made import assert_mean, assert_moments, flat

N = 20_000


def drawn(text, data=None, **options):
    idata = mh.Model(text, data, **options).prior_predictive(draws=N, seed=1)
    groups = [idata["prior"], *([idata["prior_predictive"]] if data and "y" in data else [])]
    return {name: flat(group[name]) for group in groups for name in group.data_vars}


LAWS = {
    "Normal(1, prec=4)": stats.norm(1, 0.5),
    "LogNormal(1, 0.5)": stats.lognorm(0.5, scale=np.e),
    "HalfNormal(2)": stats.halfnorm(scale=2),
    "StudentT(3, 1, 2)": stats.t(3, 1, 2),
    "Cauchy(1, 2)": stats.cauchy(1, 2),
    "HalfCauchy(2)": stats.halfcauchy(scale=2),
    "Laplace(1, 2)": stats.laplace(1, 2),
    "Logistic(1, 2)": stats.logistic(1, 2),
    "Uniform(1, 4)": stats.uniform(1, 3),
    "Exponential(3)": stats.expon(scale=1 / 3),
    "Gamma(0.5, 3)": stats.gamma(0.5, scale=1 / 3),
    "InverseGamma(2, 3)": stats.invgamma(2, scale=3),
    "Beta(2, 0.5)": stats.beta(2, 0.5),
    "Weibull(2, 3)": stats.weibull_min(2, scale=3),
    "Pareto(2, 3)": stats.pareto(2, scale=3),
    "Bernoulli(logit=1)": stats.bernoulli(1 / (1 + np.exp(-1))),
    "Binomial(40, 0.3)": stats.binom(40, 0.3),
    "BetaBinomial(9, 2, 3)": stats.betabinom(9, 2, 3),
    "Poisson(30)": stats.poisson(30),
    "Geometric(0.3)": stats.geom(0.3),
    "NegativeBinomial(6, 2)": stats.nbinom(2, 0.25),
    "DiscreteUniform(-1, 3)": stats.randint(-1, 4),
    "Categorical([0.2, 0.5, 0.3])": stats.rv_discrete(values=([0, 1, 2], [0.2, 0.5, 0.3])),
}
BOUNDS = {"Normal(1, prec=4)": (2, 3), "StudentT(3, 1, 2)": (0, 9), "Poisson(30)": (40, 45)}


def test_every_law_of_one_number_against_scipy():
    cut = {f"Truncated({law}, lower={a}, upper={b})": law for law, (a, b) in BOUNDS.items()}
    values = drawn("\n".join(f"x{k} ~ {law}" for k, law in enumerate([*LAWS, *cut])))
    for text, x in zip([*LAWS, *cut], values.values(), strict=True):
        law = LAWS[cut.get(text, text)]
        assert (x.dtype.kind == "i") == isinstance(getattr(law, "dist", law), stats.rv_discrete)
        low, high = BOUNDS[cut[text]] if text in cut else (-np.inf, np.inf)
        start, stop = law.cdf([low - 1e-9, high])
        at = np.quantile(x, np.linspace(0.01, 0.99, 50), method="lower")
        gap = (x[:, None] <= at).mean(0) - (law.cdf(at) - start) / (stop - start)
        assert abs(gap).max() < 2 / np.sqrt(N), text  # Kolmogorov: exceeded once in 1,500


def test_vectors_and_matrices():
    C, p = np.array([[2, 0.6, 0], [0.6, 1, -0.3], [0, -0.3, 1]]), np.array([0.2, 0.5, 0.3])
    x = drawn(
        """u[j] ~ MvNormal(p[j], C[j,k]); v[j] ~ MvNormal(0, prec=C[j,k]); d[j] ~ Dirichlet(4*p[j])
        c[j] ~ Multinomial(7, p[j]); W[j,k] ~ Wishart(5, C[j,k])
        V[j,k] ~ InverseWishart(14, C[j,k]); L[j,k] ~ LKJ(2); e[j] in Simplex""",
        {"C": C, "p": p},
    )
    for name, mean, cov in [
        ("u", p, C),
        ("v", 0, np.linalg.inv(C)),
        ("d", p, stats.dirichlet(4 * p).cov()),
        ("c", 7 * p, stats.multinomial(7, p).cov()),
        ("e", 1 / 3, stats.dirichlet([1, 1, 1]).cov()),
    ]:
        r = x[name] - mean
        assert_mean(r, 0)
        assert_mean(r[:, :, None] * r[:, None], cov)
    for name, law in [("W", stats.wishart(5, C)), ("V", stats.invwishart(14, C))]:
        assert_moments(x[name], law.mean(), law.var())
    assert_moments(x["L"], np.eye(3), (1 - np.eye(3)) / 6)  # 1 / (2 eta + d - 1)


def test_the_check_can_fail():
    with pytest.raises(AssertionError):
        assert_moments(np.random.default_rng(0).normal(0, 1.05, N), 0, 1)


def test_statements_in_any_order_and_data_that_others_read():
    text = "y[i] ~ Normal(2*x[i], 1); x[i] ~ Normal(m, 1); twice = 2*m; m ~ Normal(1, 1)"
    x = drawn(text, {"x": [9, 9], "y": [9, np.nan]})
    assert_moments(x["y"], 2, 9)
    assert_moments(x["y"] - 2 * x["x"], 0, 1)
    np.testing.assert_allclose(x["twice"], 2 * x["m"])


def test_a_hidden_chain_and_an_autoregression():
    text = """z[0] in Range(2); z[t] ~ Categorical(P[z[t-1], k])
              y[t] ~ Normal(y[t-1]/2 + z[t], 1) where t > 0"""
    P = np.array([[0.9, 0.1], [0.3, 0.7]])
    x = drawn(text, {"P": P, "y": [4, 0, 0, 0]})
    assert_mean(x["z"], [(np.linalg.matrix_power(P, t).mean(0))[1] for t in range(4)])
    assert np.all(x["y"][:, 0] == 4)
    assert_moments(x["y"][:, 1:] - x["y"][:, :-1] / 2 - x["z"][:, 1:], 0, 1)


def test_a_recursion_that_reads_the_draws():
    text = "a ~ Uniform(0, 1); v[0] = 1; v[t] = a*y[t-1]^2 + v[t-1]/2; y[t] ~ Normal(0, var=v[t])"
    x = drawn(text, {"y": np.ones(4)})
    y, v = x["y"], x["v"]
    np.testing.assert_allclose(v[:, 1:], x["a"][:, None] * y[:, :-1] ** 2 + v[:, :-1] / 2)
    assert_moments(y / np.sqrt(v), 0, 1)


def test_series_that_feed_each_other_and_a_defined_start():
    text = "x[i,0] = 0; x[i,t] ~ Normal(w[i,t-1], 1); w[i,t] ~ Normal(x[i,t] + 1, 1)"
    assert_moments(drawn(text, indices={"i": 2, "t": 3})["w"], [1, 2, 3], [1, 3, 5])


def test_constraints_condition_the_whole_draw():
    x = drawn(
        """a in Interval(0, 1); b in Interval(0, 1 - a); m[k] ~ Normal(0, 1); require m[0] < m[1]
        s ~ Normal(0, 1); y ~ Normal(0, s)""",
        {"y": 100},
        indices={"k": 2},
    )
    assert_moments(np.stack([x["a"], x["b"]], 1), 1 / 3, 1 / 18)
    assert_mean(x["m"], np.array([-1, 1]) / np.sqrt(np.pi))
    assert_mean(x["s"], np.sqrt(2 / np.pi))


def test_censored_and_multinomial_data():
    text = """r ~ Uniform(0.999999, 1); y[i] ~ Censored(Exponential(r), upper=top[i])
              c[i,k] ~ Multinomial(4, [r/4, 1 - r/4])"""
    x = drawn(text, {"y": [1, 0.5], "top": [1, 2], "c": [[4, 0], [4, 0]]})
    assert_mean(x["y"], 1 - np.exp([-1, -2]))
    assert_moments(x["c"], [1, 3], 0.75)


def test_a_seed_fixes_the_draws():
    model = mh.Model("x ~ Normal(0, 1)")
    a, b, c = (model.prior_predictive(seed=seed)["prior"]["x"] for seed in (1, 1, 2))
    assert a.equals(b) and not a.equals(c)


@pytest.mark.parametrize(
    ("text", "logp", "message"),
    [
        (None, "-x^2", "no prior to split"),
        ("x in Reals", None, "flat density on an unbounded set"),
        ("x ~ Normal(0, 1)", "-x^4", "raw term"),
        ("x ~ Normal(w, 1); w ~ Normal(x, 1)", None, "depends on x itself"),
        ("x[i] ~ Normal(x[(i+1) % 3]/2, 1)", None, "in order"),
        ("x ~ Normal(0, 1); require x > 9", None, "require x > 9.* cannot be satisfied"),
        ("x ~ Truncated(StudentT(50, 0, 1), lower=30)", None, "too little mass"),
    ],
)
def test_refusals(text, logp, message):
    with pytest.raises(mh.ModelError, match=message):
        mh.Model(text, logp=logp, indices={"i": 3}).prior_predictive()
