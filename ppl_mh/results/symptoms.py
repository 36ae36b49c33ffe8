"""Why chains disagree: separate modes, or drift. Draws are x[element, chain, draw]."""

import numpy as np

MIN_LENGTH = 100  # shorter chains show neither
ASTRONOMICAL = 1e100  # suspect even where the chains agree
HUGE, TINY = 1e12, 1e-20
SPAN = 1e6  # between the typical magnitudes of different stretches of the chains


def in_separate_modes(x: np.ndarray) -> np.ndarray:
    """Whether the chains' second halves are each steady, yet far from one another."""
    quarter = x.shape[2] // 4
    if x.shape[2] < MIN_LENGTH:
        return np.zeros(len(x), bool)
    late = x[:, :, -2 * quarter :]
    gap = np.ptp(late.mean(axis=2), axis=1)
    spread = late.std(axis=2).mean(axis=1)
    shift = abs(late[:, :, quarter:].mean(axis=2) - late[:, :, :quarter].mean(axis=2)).mean(axis=1)
    return (gap > 3 * spread) & (gap > 12 * shift)


def relabelled(means: np.ndarray) -> bool:
    """Whether the chains' means[element, chain] come to agree once each chain's are sorted."""
    if len(means) < 2:
        return False
    return np.ptp(np.sort(means, axis=0), axis=1).max() < np.ptp(means, axis=1).max() / 4


def drifting(x: np.ndarray, rhat: np.ndarray) -> np.ndarray:
    """Whether the chains are running off to infinity or to a bound.

    Only medians and ranks are used, so the far draws of a proper heavy tail do not count.
    """
    last = abs(x[:, :, -1])
    suspect = ~(rhat <= 1.05) | (last > ASTRONOMICAL).any(axis=1)
    found = _spans_decades(x)
    for k in np.flatnonzero(suspect & ~found):
        found[k] = _is_extreme(x[k]) or (x.shape[2] >= MIN_LENGTH and _keeps_going(x[k]))
    return found


def _spans_decades(x: np.ndarray) -> np.ndarray:
    """Under a tail like 1/x, chains mix well, over all the decades up to the largest number."""
    found = np.zeros(len(x), bool)
    for k in np.flatnonzero(np.maximum(x.max(axis=(1, 2)), -x.min(axis=(1, 2))) > HUGE):
        low, middle, high = np.quantile(abs(x[k, :, x.shape[2] // 2 :]), [0.3, 0.6, 0.9])
        found[k] = high > HUGE and high > 1000 * middle > 1e6 * low > 0
    return found


def _is_extreme(x: np.ndarray) -> bool:
    """Whether the second half's magnitudes are out of all scale, and unsettled."""
    sizes, gaps = _late_sizes(x), _late_sizes(_from_bound(x))
    out_of_scale = ((sizes > HUGE) | ((sizes > 0) & (sizes < TINY))).any()
    return bool(
        sizes.max() > ASTRONOMICAL
        or (out_of_scale and sizes.max() > 2 * sizes.min())
        or gaps.max() > SPAN * gaps.min() > 0
    )


def _late_sizes(x: np.ndarray) -> np.ndarray:
    return np.array([np.median(abs(part), axis=1) for part in np.array_split(x, 4, axis=1)[2:]])


def _from_bound(x: np.ndarray) -> np.ndarray:
    """The bound is not known here: take the whole number nearest to where the chains end."""
    return x - np.round(np.median(x[:, -1]))


def _keeps_going(x: np.ndarray) -> bool:
    quarters = np.array_split(x, 4, axis=1)
    widths = np.array([np.median(abs(part - np.median(part))) for part in quarters])
    widening = (widths[1:] > 1.2 * widths[:-1]).all() and widths[-1] > 4 * widths[0] > 0
    sluggish = _mobility(x) < 0.45 and _mobility(x[:, x.shape[1] // 2 :]) < 0.6
    if widening or not sluggish:
        return bool(widening)
    # A chain that nears its target slows down. So does one that nears a bound, but not in
    # the log of its distance.
    gap = _from_bound(x)
    bounded = bool((gap >= 0).all() or (gap <= 0).all())
    return _keeps_pace(x) or (bounded and _keeps_pace(np.log(abs(gap) + 1e-320)))


def _keeps_pace(x: np.ndarray) -> bool:
    lag = x.shape[1] // 16
    steps = np.array_split(abs(x[:, lag:] - x[:, :-lag]), 4, axis=1)
    return bool(np.median(steps[-1]) > 0.5 * np.median(steps[0]))


def _mobility(x: np.ndarray) -> float:
    """How far ranks move in a sixteenth of a chain, against how far they move in half of it.

    It is 1 for a chain that mixes, about 0.35 for a random walk and 1/8 for a steady trend.
    """
    ranks = np.array([np.searchsorted(np.sort(chain), chain) for chain in x])
    near, far = (
        np.median(abs(ranks[:, lag:] - ranks[:, :-lag]))
        for lag in (x.shape[1] // 16, x.shape[1] // 2)
    )
    return float(near / far) if near else 1.0
