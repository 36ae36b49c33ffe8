"""Six more kinds of model, as a textbook would write them, with simulated data."""

from typing import NamedTuple

import numpy as np


class Problem(NamedTuple):
    text: str
    data: dict
    judged: tuple  # the names whose every element counts
    indices: dict | None = None


def ordinal():
    """Proportional odds: 2,000 answers on a five-point scale (McCullagh 1980)."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(2000, 5))
    latent = X @ [0.8, -0.5, 0.3, 0, 1.2] + rng.logistic(size=len(X))
    text = """
    beta[p] ~ Normal(0, 2.5)
    cut[m] ~ Normal(0, 5)
    require cut[0] < cut[1] < cut[2] < cut[3]
    eta[i] = Sum(X[i,p]*beta[p], p)
    P[i,0] = expit(cut[0] - eta[i])
    P[i,m+1] = expit(cut[m+1] - eta[i]) - expit(cut[m] - eta[i]) where m < 3
    P[i,4] = 1 - expit(cut[3] - eta[i])
    y[i] ~ Categorical(P[i,k])
    """
    data = {"X": X, "y": np.digitize(latent, [-2, -0.5, 0.7, 2.2])}
    return Problem(text, data, ("beta", "cut"), {"m": 4, "k": 5})


def zero_inflated():
    """1,000 counts, each Poisson or a structural zero, with covariates for both (Lambert 1992)."""
    rng = np.random.default_rng(2)
    X = np.column_stack([np.ones(1000), rng.normal(size=(1000, 2)), rng.random(1000) < 0.4])
    present = rng.logistic(size=len(X)) < X @ [0.6, 0.8, 0, -0.5]
    text = """
    beta[p] ~ Normal(0, 2.5)
    gamma[p] ~ Normal(0, 2.5)
    z[i] ~ Bernoulli(logit=Sum(X[i,p]*gamma[p], p))
    y[i] ~ Poisson(z[i]*exp(Sum(X[i,p]*beta[p], p)))
    """
    data = {"X": X, "y": present * rng.poisson(np.exp(X @ [0.8, 0.3, -0.4, 0.5]))}
    return Problem(text, data, ("beta", "gamma"))


def volatility():
    """500 returns whose log variance is an autoregression (Kim, Shephard and Chib 1998)."""
    rng = np.random.default_rng(3)
    mu, phi, sigma = -1.0, 0.95, 0.25
    h = [rng.normal(mu, sigma / np.sqrt(1 - phi**2))]
    while len(h) < 500:
        h.append(rng.normal(mu + phi * (h[-1] - mu), sigma))
    text = """
    mu ~ Normal(0, 5)
    u ~ Beta(20, 1.5)
    phi = 2*u - 1
    sigma ~ HalfNormal(1)
    h[0] ~ Normal(mu, sigma/sqrt(1 - phi^2))
    h[t] ~ Normal(mu + phi*(h[t-1] - mu), sigma)
    y[t] ~ Normal(0, exp(h[t]/2))
    """
    return Problem(text, {"y": rng.normal(0, np.exp(np.array(h) / 2))}, ("mu", "phi", "sigma", "h"))


def spatial():
    """Disease counts in 225 areas, with a proper CAR effect (Besag 1974)."""
    rng = np.random.default_rng(4)
    row, column = np.divmod(np.arange(225), 15)
    W = 1.0 * (abs(row[:, None] - row) + abs(column[:, None] - column) == 1)
    precision = 2 * (np.diag(W.sum(1)) - 0.95 * W)
    phi = np.linalg.solve(np.linalg.cholesky(precision).T, rng.normal(size=len(W)))
    x, expected = rng.normal(size=len(W)), rng.gamma(4, 3, len(W))
    text = """
    a ~ Normal(0, 2)
    b ~ Normal(0, 2)
    tau ~ Gamma(2, 0.5)
    rho ~ Uniform(0, 1)
    Q[i,j] = tau*(degree[i]*KroneckerDelta(i, j) - rho*W[i,j])
    phi[i] ~ MvNormal(0, prec=Q[i,j])
    y[i] ~ Poisson(expected[i]*exp(a + b*x[i] + phi[i]))
    """
    data = {"W": W, "degree": W.sum(1), "x": x, "expected": expected}
    data["y"] = rng.poisson(expected * np.exp(0.1 + 0.3 * x + phi))
    return Problem(text, data, ("a", "b", "tau", "rho", "phi"))


def topics():
    """Latent Dirichlet allocation: 4 topics, 50 documents of 100 words (Blei, Ng and Jordan 2003).

    Topics can swap labels, so it is judged on the first document's law of words.
    """
    rng = np.random.default_rng(5)
    theta, phi = rng.dirichlet([0.5] * 4, 50), rng.dirichlet([0.2] * 60, 4)
    text = """
    theta[d,k] ~ Dirichlet(0.5)
    phi[k,v] ~ Dirichlet(0.5)
    z[n] ~ Categorical(theta[document[n],k])
    word[n] ~ Categorical(phi[z[n],v])
    first[v] = Sum(theta[0,k]*phi[k,v], k)
    """
    word = np.concatenate([rng.choice(60, 100, p=law) for law in theta @ phi])
    data = {"document": np.arange(50).repeat(100), "word": word}
    return Problem(text, data, ("first",), {"d": 50, "k": 4, "v": 60})


def multinomial():
    """1,500 choices among four, the first being the reference (McFadden 1974)."""
    rng = np.random.default_rng(6)
    X = np.column_stack([np.ones(1500), rng.normal(size=(1500, 4))])
    B = np.column_stack([np.zeros(5), rng.normal(0, 0.7, (5, 3))])
    text = """
    B[p,m] ~ Normal(0, 2.5)
    eta[i,0] = 0
    eta[i,k] = Sum(X[i,p]*B[p,k-1], p)
    y[i] ~ Categorical(exp(eta[i,k])/Sum(exp(eta[i,l]), l))
    """
    data = {"X": X, "y": (X @ B + rng.gumbel(size=(len(X), 4))).argmax(1)}
    return Problem(text, data, ("B",), {"m": 3, "k": 4})


PROBLEMS = {
    make.__name__: make
    for make in (ordinal, zero_inflated, volatility, spatial, topics, multinomial)
}
