"""The distributions again, from numpy and scipy. Values and parameters end in a batch axis."""

import numpy as np
from scipy import special, stats


class Scipy:
    def __init__(self, law, *shapes, **place):
        self.law, self.shapes, self.place = law, shapes, place
        self.discrete = isinstance(law, stats.rv_discrete)

    def __getattr__(self, method):
        return lambda x: getattr(self.law, method)(x, *self.shapes, **self.place)

    def log_density(self, x):
        return self.logpmf(x) if self.discrete else self.logpdf(x)

    def draw(self, rng, n):
        return self.law.rvs(*self.shapes, **self.place, size=n, random_state=rng)


class Normal(Scipy):
    def __init__(self, mu, sigma=None, var=None, prec=None):
        super().__init__(stats.norm, loc=mu, scale=_sd(sigma, var, prec))

    def log_density(self, x):  # the commonest, and scipy is several times slower
        mu, sigma = self.place.values()
        return -(((x - mu) / sigma) ** 2) / 2 - np.log(sigma * np.sqrt(2 * np.pi))


class Poisson(Scipy):
    def __init__(self, rate):
        super().__init__(stats.poisson, rate)

    def log_density(self, x):
        rate = np.where(self.shapes[0] >= 0, self.shapes[0], np.nan)
        return special.xlogy(x, rate) - rate - special.gammaln(x + 1)


class Bernoulli(Scipy):
    def __init__(self, p=None, logit=None):
        super().__init__(stats.bernoulli, _chance(p, logit))

    def log_density(self, x):
        p = self.shapes[0]
        return np.log(((x == 1) * p + (x == 0) * (1 - p)) * (p >= 0) * (p <= 1))


class Truncated:
    def __init__(self, law, lower=-np.inf, upper=np.inf):
        self.law, self.lower, self.upper = law, lower, upper
        self.below, self.above = law.cdf(lower - law.discrete), law.sf(upper)
        self.far = self.below > 0.999  # where the distribution function rounds to 1
        self.mass = 1 - self.below - self.above
        if np.any(self.mass < 1e-3):
            from_above = law.sf(lower - law.discrete) - self.above
            self.mass = np.where(self.far, from_above, law.cdf(upper) - self.below)

    def log_density(self, x):
        inside = (self.lower <= x) & (x <= self.upper)
        return np.where(inside, self.law.log_density(x) - np.log(self.mass), -np.inf)

    def draw(self, rng, n):
        share = self.mass * rng.random(n)
        x = self.law.ppf(self.below + share)
        if np.any(self.far):
            x = np.where(self.far, self.law.isf(self.above + share), x)
        return np.clip(x, self.lower, self.upper)


class Censored:
    def __init__(self, law, lower=-np.inf, upper=np.inf):
        self.law, self.lower, self.upper = law, lower, upper

    def log_density(self, x):
        if np.all(x == self.lower):
            return self.law.logcdf(x)
        if np.all(x == self.upper):
            return self.law.logsf(x - self.law.discrete)
        return self.law.log_density(x)

    def draw(self, rng, n):
        return np.clip(self.law.draw(rng, n), self.lower, self.upper)


class Flat:
    """A set, which adds nothing to the density. `cover` is a distribution on the whole of it."""

    def __init__(self, cover):
        self.cover, self.draw = cover, cover.draw

    def log_density(self, x):
        return np.where(self.cover.log_density(x) > -np.inf, 0.0, -np.inf)


class Choice:
    def __init__(self, *values):
        self.values = values

    def log_density(self, x):
        return np.log(np.isin(x, self.values) / len(self.values))

    def draw(self, rng, n):
        return rng.choice(self.values, n)


class Categorical:
    def __init__(self, p):
        self.p = p

    def log_density(self, x):
        return np.log(sum((x == k) * p for k, p in enumerate(self.p)))

    def draw(self, rng, n):
        return (np.cumsum(self.p, 0)[:-1] < rng.random(n)).sum(0)


class Dirichlet:
    def __init__(self, a):
        self.a = a

    def log_density(self, x):
        terms = special.xlogy(self.a - 1, x) - special.gammaln(self.a)
        density = terms.sum(0) + special.gammaln(self.a.sum(0))
        return np.where(abs(x.sum(0) - 1) < 1e-9, density, -np.inf)

    def draw(self, rng, n):
        x = rng.gamma(self.a)
        return x / x.sum(0)


class Multinomial:
    def __init__(self, n, p):
        self.n, self.p = n, p

    def log_density(self, x):
        terms = special.xlogy(x, self.p) - special.gammaln(x + 1)
        return np.where(x.sum(0) == self.n, terms.sum(0) + special.gammaln(self.n + 1), -np.inf)

    def draw(self, rng, n):
        return rng.multinomial(np.asarray(self.n, int), self.p.T).T


class MvNormal:
    def __init__(self, mu, cov=None, prec=None):
        self.mu, self.cov = mu, cov.T if prec is None else np.linalg.inv(prec.T)

    def log_density(self, x):
        d = (x - self.mu).T
        square = (d * np.linalg.solve(self.cov, d[..., None])[..., 0]).sum(1)
        return -(square + _logdet(2 * np.pi * self.cov)) / 2

    def draw(self, rng, n):
        z = rng.normal(size=(n, len(self.mu), 1))
        return self.mu + (np.linalg.cholesky(self.cov) @ z)[..., 0].T


class Wishart:
    def __init__(self, nu, scale):
        self.nu, self.scale, self.d = nu, scale.T, len(scale)

    def log_density(self, x):
        trace = np.linalg.solve(self.scale, x.T).trace(axis1=1, axis2=2)
        twice = (self.nu - self.d - 1) * _logdet(x.T) - trace - self.nu * _logdet(2 * self.scale)
        return twice / 2 - special.multigammaln(self.nu / 2, self.d)

    def draw(self, rng, n):
        """Bartlett's decomposition."""
        root = np.tril(rng.normal(size=(n, self.d, self.d)), -1)
        for k in range(self.d):
            root[:, k, k] = np.sqrt(rng.chisquare(self.nu - k, n))
        root = np.linalg.cholesky(self.scale) @ root
        return (root @ root.mT).T


class InverseWishart:
    def __init__(self, nu, scale):
        self.inverse = Wishart(nu, _inverse(scale))

    def log_density(self, x):
        return self.inverse.log_density(_inverse(x)) - (len(x) + 1) * _logdet(x.T)

    def draw(self, rng, n):
        return _inverse(self.inverse.draw(rng, n))


class LKJ:
    """The correlations of a Wishart matrix with 2η + d - 1 degrees of freedom."""

    def __init__(self, eta, d):
        self.eta, self.d, self.nu = eta, d, 2 * eta + d - 1

    def log_density(self, x):
        constant = self.d * special.gammaln(self.nu / 2) - special.multigammaln(self.nu / 2, self.d)
        return (self.eta - 1) * _logdet(x.T) + constant

    def draw(self, rng, n):
        x = Wishart(self.nu, np.eye(self.d)[..., None]).draw(rng, n)
        sd = np.sqrt(x.diagonal().T)
        return np.where(np.eye(self.d, dtype=bool)[..., None], 1.0, x / sd / sd[:, None])


def _logdet(matrices):
    sign, size = np.linalg.slogdet(matrices)
    return np.where(sign > 0, size, np.nan)


def _inverse(x):
    return np.linalg.inv(x.T).T


def _sd(sigma, var, prec):
    return sigma if sigma is not None else np.sqrt(var if prec is None else 1 / prec)


def _chance(p, logit):
    return special.expit(logit) if p is None else p


def _gamma(shape, rate=None, scale=None):
    return Scipy(stats.gamma, shape, scale=1 / rate if scale is None else scale)


def _uniform(lower, upper):
    return Scipy(stats.uniform, loc=lower, scale=upper - lower)


def _interval(lower, upper):
    if np.all(upper == np.inf):
        return Flat(Scipy(stats.lomax, 2, loc=lower, scale=3))
    return Flat(_uniform(lower, upper))


LAWS = {
    **{
        law.__name__: law
        for law in (Normal, Poisson, Bernoulli, Truncated, Censored, Categorical, Dirichlet)
    },
    **{law.__name__: law for law in (Multinomial, MvNormal, Wishart, InverseWishart, LKJ)},
    "LogNormal": lambda mu, sigma=None, var=None, prec=None: Scipy(
        stats.lognorm, _sd(sigma, var, prec), scale=np.exp(mu)
    ),
    "HalfNormal": lambda sigma: Scipy(stats.halfnorm, scale=sigma),
    "StudentT": lambda nu, mu, sigma: Scipy(stats.t, nu, loc=mu, scale=sigma),
    "Cauchy": lambda mu, scale: Scipy(stats.cauchy, loc=mu, scale=scale),
    "HalfCauchy": lambda scale: Scipy(stats.halfcauchy, scale=scale),
    "Laplace": lambda mu, scale: Scipy(stats.laplace, loc=mu, scale=scale),
    "Logistic": lambda mu, scale: Scipy(stats.logistic, loc=mu, scale=scale),
    "Uniform": _uniform,
    "Exponential": lambda rate=None, scale=None: _gamma(1, rate, scale),
    "Gamma": _gamma,
    "InverseGamma": lambda shape, scale: Scipy(stats.invgamma, shape, scale=scale),
    "Beta": lambda a, b: Scipy(stats.beta, a, b),
    "Weibull": lambda shape, scale: Scipy(stats.weibull_min, shape, scale=scale),
    "Pareto": lambda shape, minimum: Scipy(stats.pareto, shape, scale=minimum),
    "Binomial": lambda n, p=None, logit=None: Scipy(stats.binom, _whole(n), _chance(p, logit)),
    "BetaBinomial": lambda n, a, b: Scipy(stats.betabinom, _whole(n), a, b),
    "Geometric": lambda p: Scipy(stats.geom, p),
    "NegativeBinomial": lambda mu, alpha: Scipy(stats.nbinom, alpha, alpha / (mu + alpha)),
    "DiscreteUniform": lambda lower, upper: Scipy(stats.randint, _whole(lower), _whole(upper) + 1),
    "Interval": _interval,
    "Range": lambda lower, stop: Flat(Scipy(stats.randint, _whole(lower), _whole(stop))),
    "FiniteSet": lambda *values: Flat(Choice(*values)),
    "Reals": lambda: Flat(Scipy(stats.t, 3, scale=1.5)),
    "Integers": lambda: Flat(Scipy(stats.dlaplace, 0.25)),
    "Simplex": lambda ones: Flat(Dirichlet(ones)),
}


def _whole(x):
    return np.asarray(x).astype(int)
