"""The No-U-Turn sampler, with its warm-up, for a block of d unconstrained coordinates.

The model and the sampler meet in `io`, six rows of d numbers: position, gradient, location,
scale, precision and centre. The routine `gradient` reads the position, returns the log density
and writes the next three rows. The routine `density` only returns the log density. The last two
rows are the sampler's: see `centring`.
"""

from ppl_mh.kernels.nuts.sampler import STATS, allocate, describe, transition
from ppl_mh.kernels.nuts.warmup import default_warmup

__all__ = ["STATS", "allocate", "default_warmup", "describe", "transition"]
