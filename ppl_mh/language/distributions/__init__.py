"""Distributions. A new one is a class in one of these modules, which puts it in FAMILIES."""

from ppl_mh.language.distributions import continuous, discrete, multivariate
from ppl_mh.language.distributions.base import FAMILIES, Distribution
from ppl_mh.language.distributions.bounded import Censored, Truncated

__all__ = [
    "FAMILIES", "Censored", "Distribution", "Truncated", "continuous", "discrete", "multivariate",
]  # fmt: skip
