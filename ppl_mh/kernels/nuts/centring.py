"""How far to centre each coordinate of a hierarchy (after Gorinova, Moore and Hoffman 2020).

Let x have a prior of location L and scale S, and let the rest of the density be about
N(x; c, 1/p). The model samples u, where

    x = (L + S² p c) / (1 + S² p) + s u,    s = S / sqrt(1 + S² p).

So u is near a standard normal whatever S is: the form is non-centred where S is small and centred
where it is large. Any p ≥ 0 and c give the right posterior.

With g the gradient in x, the rest of the density has the gradient r = g + (x - L) / S² ≈ p (c - x).
Regressing r on x with g as the instrument gives, by Stein's identity, its mean curvature with all
else held fixed.
"""

import math

from ppl_mh.kernels.native import shift
from ppl_mh.kernels.nuts.chain import Chain, Vector, method
from ppl_mh.kernels.vectors import clear

# For each coordinate: the total weight, the means of x, g and r, and sums of their products.
WEIGHT, X, G, R, GX, GR, GG, RR = range(8)
SUMS = 8


def _affine(L: float, S: float, p: float, c: float) -> tuple[float, float]:
    """The offset and the factor s that take u to x."""
    shrink = 1.0 / (1.0 + S * S * p)
    return L + (1.0 - shrink) * (c - L), S * math.sqrt(shrink)


@method("void(float64*)")
def observe_centring(chain: Chain, io: Vector) -> None:
    """Add the point in `io` to the regressions, with the weight s²."""
    d = chain.d
    for i in range(d):
        L, S = io[2 * d + i], io[3 * d + i]
        if not S > 0.0:
            continue
        offset, s = _affine(L, S, chain.centring[i], chain.centring[d + i])
        x, g = offset + s * io[i], io[d + i] / s
        r = g + (offset - L + s * io[i]) / (S * S)
        sums = shift(chain.regressions, SUMS * i)
        sums[WEIGHT] += s * s
        share = s * s / sums[WEIGHT]
        dx, dg, dr = x - sums[X], g - sums[G], r - sums[R]
        sums[X] += share * dx
        sums[G] += share * dg
        sums[R] += share * dr
        weighted = s * s * (1.0 - share)
        sums[GX] += weighted * dg * dx
        sums[GR] += weighted * dg * dr
        sums[GG] += weighted * dg * dg
        sums[RR] += weighted * dr * dr


@method("float64(float64*, int64)")
def recentre(chain: Chain, io: Vector, n: int) -> float:
    """Refit p and c from n draws, keeping x. Return the largest factor by which an s changed."""
    d, change = chain.d, 1.0
    for i in range(d):
        L, S, sums = io[2 * d + i], io[3 * d + i], shift(chain.regressions, SUMS * i)
        old_p, old_c = chain.centring[i], chain.centring[d + i]
        p = -sums[GR] / sums[GX]
        if not (S > 0.0 and sums[GX] < 0.0 and p < math.inf):
            continue
        if n * sums[GR] ** 2 < 4.0 * sums[GG] * sums[RR]:  # within two standard errors of 0
            p = min(p, old_p)
        c = sums[X] + sums[R] / p
        if p * sums[WEIGHT] < 1e-3 * n:
            p = c = 0.0
        old_offset, old_s = _affine(L, S, old_p, old_c)
        offset, s = _affine(L, S, p, c)
        chain.point[i] = (old_offset - offset + old_s * chain.point[i]) / s
        chain.scale[i] = min(chain.scale[i] * old_s / s, max(chain.scale[i], 1.0))
        chain.centring[i], chain.centring[d + i] = p, c
        change = max(change, s / old_s, old_s / s)
    clear(chain.regressions, SUMS * d)
    return change
