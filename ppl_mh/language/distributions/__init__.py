"""Distributions. A new one is a class in one of these modules."""

from ppl_mh.language.distributions.base import FAMILIES, Distribution
from ppl_mh.language.distributions.bounded import Censored, Truncated
from ppl_mh.language.distributions.continuous import *  # noqa: F403
from ppl_mh.language.distributions.discrete import *  # noqa: F403
from ppl_mh.language.distributions.multivariate import *  # noqa: F403

__all__ = ["FAMILIES", "Censored", "Distribution", "Truncated"]
__all__ += sorted(FAMILIES.keys() - set(__all__))
