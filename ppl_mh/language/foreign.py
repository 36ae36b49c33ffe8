"""`sympy.stats` random variables as distributions, with sympy's parameters."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from ppl_mh.language import symbolic as d
from ppl_mh.language.syntax import Mistake, Syntax

# A counterpart can be drawn from and truncated; any other distribution comes as its formula.
_COUNTERPARTS: dict[str, Callable[..., Any]] = {
    "Beta": d.Beta,
    "BetaBinomial": d.BetaBinomial,
    "Cauchy": d.Cauchy,
    "ChiSquared": lambda k: d.Gamma(k / 2, sp.S.Half),
    "Die": lambda sides: d.DiscreteUniform(1, sides),
    "Exponential": d.Exponential,
    "Gamma": lambda shape, scale: d.Gamma(shape, scale=scale),
    "GammaInverse": d.InverseGamma,
    "Geometric": d.Geometric,
    "Laplace": d.Laplace,
    "Logistic": d.Logistic,
    "LogNormal": d.LogNormal,
    "Multinomial": lambda n, *p: d.Multinomial(n, p[0] if len(p) == 1 else p),
    "MultivariateBeta": d.Dirichlet,
    "MultivariateNormal": lambda mu, cov: d.MvNormal(list(mu), cov),
    "Normal": d.Normal,
    "Pareto": lambda minimum, shape: d.Pareto(shape, minimum),
    "Poisson": d.Poisson,
    "StudentT": lambda nu: d.StudentT(nu, 0, 1),
    "Uniform": d.Uniform,
    "Weibull": lambda scale, shape: d.Weibull(shape, scale),
    "Wishart": d.Wishart,
}


def translate(variable: Any, read: Callable[[Any], Syntax]) -> Syntax:
    law = variable.pspace.distribution
    if type(law).__name__ == "CompoundDistribution":  # its parameters are random variables too
        law = law.args[0]
    name = type(law).__name__.removesuffix("Distribution")
    if name in _COUNTERPARTS:
        return read(_COUNTERPARTS[name](*law.args))
    if name in ("Bernoulli", "Binomial") and law.args[-2:] == (1, 0):
        return read(d.FAMILIES[name](*law.args[:-2]))
    x = sp.Symbol("", real=True)
    try:
        if hasattr(law, "pmf"):
            values = sorted(law.dict)
            formula = sp.Piecewise(*((law.dict[v], sp.Eq(x, v)) for v in values), (0, True))
            return Syntax("call", [read(formula), read(sp.FiniteSet(*values))], "density")
        return Syntax("call", [read(law.pdf(x)), read(law.set)], "density")
    except (AttributeError, TypeError, NotImplementedError):
        raise Mistake(f"sympy gives no usable density for {name}; write it in logp") from None
