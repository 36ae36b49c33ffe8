"""Models that are hard for a sampler, written plainly, on simulated data.

Each function returns a Model and the values that made its data.
"""

import numpy as np
from scipy.special import expit

import ppl_mh as mh


def varying_slopes(spread=1.0):
    rng = np.random.default_rng(1)
    tau, mu = spread * np.array([1.0, 0.5]), np.array([2.0, -1.0])
    cov = np.outer(tau, tau) * [[1, 0.6], [0.6, 1]]
    b, g, x = rng.multivariate_normal(mu, cov, 30), np.arange(450) % 30, rng.normal(size=450)
    text = """
    mu[k] ~ Normal(0, 5); tau[k] ~ HalfNormal(1); R[k,l] ~ LKJ(2); sigma ~ HalfNormal(1)
    b[j,k] ~ MvNormal(mu[k], cov=tau[k]*R[k,l]*tau[l])
    y[i] ~ Normal(b[g[i],0] + b[g[i],1]*x[i], sigma)
    """
    data = {"y": rng.normal(b[g, 0] + b[g, 1] * x, 0.7), "x": x, "g": g}
    model = mh.Model(text, data, indices={"j": 30, "k": 2, "l": 2})
    return model, {"mu": mu, "tau": tau, "sigma": 0.7, "b": b}


def crossed_effects():
    rng = np.random.default_rng(2)
    a, b = rng.normal(0, 0.8, 40), rng.normal(0, 0.3, 15)
    person, item, x = rng.integers(40, size=1200), rng.integers(15, size=1200), rng.random(1200)
    text = """
    mu ~ Normal(0, 2); beta ~ Normal(0, 2); sd_a ~ HalfNormal(1); sd_b ~ HalfNormal(1)
    a[j] ~ Normal(0, sd_a); b[k] ~ Normal(0, sd_b)
    y[i] ~ Bernoulli(logit=mu + a[person[i]] + b[item[i]] + beta*x[i])
    """
    y = rng.binomial(1, expit(0.4 + a[person] + b[item] - x))
    model = mh.Model(text, {"y": y, "x": x, "person": person, "item": item})
    return model, {"mu": 0.4, "beta": -1, "sd_a": 0.8, "sd_b": 0.3, "a": a}


def latent_process(n=30, jitter=1e-6, level=1.5):
    rng = np.random.default_rng(3)
    x = np.linspace(0, 10, n)
    cov = np.exp(-((x[:, None] - x) ** 2) / (2 * 1.5**2)) + jitter * np.eye(n)
    f = rng.multivariate_normal(np.zeros(n), cov)
    text = """
    mu ~ Normal(0, 2); alpha ~ HalfNormal(1); rho ~ InverseGamma(5, 8)
    K[i,j] = alpha^2*exp(-(x[i] - x[j])^2/(2*rho^2)) + jitter*(i == j)
    f[i] ~ MvNormal(0, cov=K[i,j])
    y[i] ~ Poisson(exp(mu + f[i]))
    """
    data = {"x": x, "y": rng.poisson(np.exp(level + f)), "jitter": jitter}
    return mh.Model(text, data), {"mu": level, "alpha": 1, "rho": 1.5, "f": f}


def censored_survival():
    rng = np.random.default_rng(4)
    x, end = rng.normal(size=300), rng.uniform(0.5, 4, 300)
    text = """
    shape ~ Gamma(2, 1); a ~ Normal(0, 3); b ~ Normal(0, 3)
    t[i] ~ Censored(Weibull(shape, exp(a + b*x[i])), upper=end[i])
    """
    t = np.minimum(np.exp(0.6 - 0.5 * x) * rng.weibull(1.5, 300), end)
    return mh.Model(text, {"t": t, "x": x, "end": end}), {"shape": 1.5, "a": 0.6, "b": -0.5}


def unlike_scales():
    rng = np.random.default_rng(5)
    beta = np.array([1e-4, 1.0, 1e4])
    X = (1 + rng.normal(size=(200, 3))) / beta
    text = """
    beta[k] in Reals; sigma ~ HalfNormal(2)
    y[i] ~ StudentT(4, Sum(X[i,k]*beta[k], k), sigma)
    """
    model = mh.Model(text, {"X": X, "y": X @ beta + rng.standard_t(4, 200)})
    return model, {"beta": beta, "sigma": 1}


def spline_counts():
    """Unscaled columns put an ordinary start at a rate of e^70."""
    rng, x = np.random.default_rng(8), np.linspace(0, 10, 60)
    text = """
    tau ~ HalfNormal(1); a ~ Normal(0, 5); b[k] ~ Normal(0, tau)
    log_rate[i] = a + Sum(B[i,k]*b[k], k)
    y[i] ~ Poisson(exp(log_rate[i]))
    """
    B = np.maximum(x[:, None] - np.arange(20) / 2, 0)
    model = mh.Model(text, {"B": B, "y": rng.poisson(np.exp(2 + np.sin(x)))})
    return model, {"log_rate": 2 + np.sin(x)}


def local_level():
    rng = np.random.default_rng(6)
    level = np.cumsum(rng.normal(0, 0.2, 200))
    text = """
    q ~ HalfNormal(1); r ~ HalfNormal(2)
    level[0] ~ Normal(0, 10); level[t] ~ Normal(level[t-1], q)
    y[t] ~ Normal(level[t], r)
    """
    return mh.Model(text, {"y": rng.normal(level, 1)}), {"q": 0.2, "r": 1, "level": level}


def horseshoe():
    rng = np.random.default_rng(7)
    beta, X = np.r_[2.0, -1.5, 1.0, np.zeros(17)], rng.normal(size=(100, 20))
    text = """
    tau ~ HalfCauchy(1); lambda[k] ~ HalfCauchy(1); sigma ~ HalfNormal(2)
    beta[k] ~ Normal(0, tau*lambda[k])
    y[i] ~ Normal(Sum(X[i,k]*beta[k], k), sigma)
    """
    return mh.Model(text, {"X": X, "y": rng.normal(X @ beta)}), {"beta": beta, "sigma": 1}
