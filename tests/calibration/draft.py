"""A model being written at random: its text so far, and laws and covariates to write it with."""

import re

import numpy as np

from tests.calibration.reference import Case


class Draft:
    def __init__(self, rng):
        self.rng, self.case = rng, Case()
        self.observed, self.may_have_gaps = [], []
        self.steps, self.moves = [], []  # named steps for this model: always, and sometimes

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def maybe(self, chance=0.5):
        return self.rng.random() < chance

    def number(self, low, high):
        return round(self.rng.uniform(low, high), 2)

    def index(self, names, *lengths):
        """Give the indices one length, picked from those offered."""
        length = self.pick(*lengths)
        self.case.indices |= dict.fromkeys(names.split(), length)
        return length

    def rows(self):
        """The index i; returns a size for effects that so many rows say only a little about."""
        return round(min(1, 2 / self.index("i", 1, 3, 5, 8, 12, 70, 90) ** 0.5), 2)

    def say(self, *lines):
        self.case.lines += lines

    def logp(self, term):
        self.case.logp.append(term)

    def observe(self, left, law, gaps=True):
        name = left.split("[")[0]
        self.say(f"{left} ~ {law}")
        self.observed.append(name)
        if gaps and "[" in left and not re.search("Censored|MvNormal|Multinomial|Dirichlet", law):
            self.may_have_gaps.append(name)

    def column(self, over, fill):
        name = f"x{len(self.case.data)}"
        self.case.data[name] = fill([self.case.indices[i] for i in over.split(",")])
        return f"{name}[{over}]"

    def covariate(self, over="i", size=1.0):
        """Often with few distinct values, zero among them, so that rows can merge."""
        levels = self.pick(None, None, [0, 1], [-1, 0, 1])
        if levels:
            return self.column(over, lambda shape: size * self.rng.choice(levels, shape))
        return self.column(over, lambda shape: size * self.rng.normal(size=shape).round(2))

    def exposure(self, over="i"):
        return self.column(over, lambda shape: self.rng.choice([0.5, 1, 1.5], shape))

    def sparse(self, over):
        return self.column(over, lambda shape: self.rng.choice([0] * 12 + [0.5, 1], shape))

    def group(self, target="j", over="i"):
        """Positions along an index; some may repeat and some be missing."""
        return self.column(
            over, lambda shape: self.rng.integers(0, self.case.indices[target], shape)
        )

    def spread(self, sd):
        return self.pick(sd, sd, f"var=({sd})**2", f"prec=1/({sd})**2")

    def real(self, mu=None, sd=None):
        mu = self.number(-0.5, 0.5) if mu is None else mu
        sd = sd or self.number(0.5, 1.2)
        if self.maybe(0.6):
            return f"Normal({mu}, {self.spread(sd)})"
        return self.pick(
            f"StudentT({self.pick(4, 7)}, {mu}, {sd})",
            f"Laplace({mu}, {sd})",
            f"Logistic({mu}, 0.6*({sd}))",
            f"Truncated(Normal({mu}, {sd}), {self.bounds(-1.5, 1.5)})",
        )

    def bounds(self, low, high):
        third = (high - low) / 3
        lower, upper = self.number(low, low + third), self.number(high - third, high)
        return self.pick(f"lower={lower}", f"upper={upper}", f"lower={lower}, upper={upper}")

    def positive(self, size=None):
        size, shape = size or self.number(0.7, 1.5), self.pick(2, 3, 4.5)
        gamma, inverse = f"Gamma({shape}, {shape}/({size}))", f"InverseGamma(4, 3*({size}))"
        lognormal = f"LogNormal(log({size}), {self.spread(0.5)})"
        return self.pick(
            *(gamma, gamma, inverse, inverse, lognormal),
            f"Gamma({shape}, scale=({size})/{shape})",
            f"HalfNormal({size})",
            f"Exponential(1/({size}))",
            f"Weibull({shape}, {size})",
            f"Pareto(4, 0.7*({size}))",
            f"Uniform(0.3, 0.5 + {size})",
            f"Truncated({self.pick(gamma, inverse, lognormal)}, {self.bounds(0.2, 2.5)})",
            f"Truncated(Normal({size}, 0.7), lower=0.2)",
            f"Truncated(HalfCauchy({size}), upper=4)",
        )

    def unit(self):
        beta = f"Beta({self.pick(0.8, 1, 2, 3.5)}, {self.pick(1, 2, 3)})"
        return self.pick(
            beta,
            beta,
            "Uniform(0, 1)",
            "Uniform(0.1, 0.8)",
            f"Truncated({beta}, {self.bounds(0.1, 0.9)})",
        )

    def count(self, rate):
        return self.pick(
            *[f"Poisson({rate})"] * 3,
            f"NegativeBinomial({rate}, 3)",
            f"Geometric(1/(1 + {rate}))",
            f"Truncated(Poisson({rate}), {self.pick('lower=1', 'upper=4', 'lower=1, upper=5')})",
        )

    def response(self, mean, sd="1"):
        """A law for data whose location, log-rate or log-odds is `mean`."""
        if self.maybe(0.45):
            return f"Normal({mean}, {self.spread(sd)})"
        return self.pick(
            self.real(mean, sd),
            f"LogNormal({mean}, {sd})",
            f"Cauchy({mean}, {sd})",
            f"Bernoulli(logit={mean})",
            f"Bernoulli(1/(1 + exp(-({mean}))))",
            f"Bernoulli((1 + erf(({mean})/3))/2)",
            f"Binomial(4, expit({mean}))",
            self.count(f"exp(({mean})/2)"),
            self.positive(f"exp(({mean})/2)"),
            f"Censored({self.pick('Normal', 'Logistic', 'Laplace')}({mean}, {sd}), "
            f"{self.bounds(-1, 1)})",
        )

    def scale(self, name):
        """An unknown standard deviation, variance or precision; returns the standard deviation."""
        self.say(f"{name} ~ {self.positive()}")
        return self.pick(name, name, f"sqrt({name})", f"1/sqrt({name})")

    def positive_definite(self, over="k,l"):
        def fill(shape):
            root = self.rng.normal(size=(shape[0], 3 * shape[0]))
            return np.round(root @ root.T / root.shape[1], 2) + 0.3 * np.eye(shape[0])

        return self.column(over, fill)
