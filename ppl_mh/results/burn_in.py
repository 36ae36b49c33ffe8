"""When parallel chains forget their starts. Draws are x[element, chain, draw].

The second half of the run stands for the target. At each draw, average over the chains both
x and its distance from the target's median: the first average shows a shared bias, and the
second shows starts dispersed on both sides. If an average begins further out than the second
half can explain, the start is forgotten where it first crosses its long-run level.
"""

import numpy as np

from ppl_mh.results.inference_data import statistic

MIN_LENGTH = 20  # shorter runs cannot stand for the target
OUTLYING = 5  # standard deviations
LASTING = 3  # draws


def settling_points(x: np.ndarray, tail: int | None = None) -> np.ndarray:
    """For each element, the draws to discard. The last `tail` draws stand for the target."""
    length = x.shape[2]
    tail = length // 2 if tail is None else tail
    if 2 * tail < MIN_LENGTH:
        return np.zeros(len(x), int)
    x = x - np.median(x[:, :, -tail:], axis=(1, 2), keepdims=True)
    return np.maximum(_first_return(x.mean(axis=1), tail), _first_return(abs(x).mean(axis=1), tail))


def _first_return(series: np.ndarray, tail: int) -> np.ndarray:
    gap = series - series[:, -tail:].mean(axis=1, keepdims=True)
    gap *= np.sign(gap[:, :1])
    later = abs(gap[:, -tail:])
    widest = later.max(axis=1)
    bound = np.maximum(OUTLYING * gap[:, -tail:].std(axis=1), 1.5 * widest)
    # Heavy tails throw single draws far out. So a brief excursion counts only if it exceeds
    # the widest later one by as large a factor as that exceeds the typical one.
    lasting = gap[:, :LASTING].min(axis=1) > bound
    extreme = (gap[:, 0] > bound) & (gap[:, 0] * later.mean(axis=1) >= widest**2)
    returned = gap[:, : 1 - tail] <= 0
    returned[:, -1] = True
    return np.where(lasting | extreme, returned.argmax(axis=1), 0)


def geweke(x: np.ndarray) -> np.ndarray:
    """Geweke's z: the mean of the chains' first tenths less that of their last halves.

    The standard error comes from the last halves alone, where no transient can inflate it.
    """
    first, last = x.shape[2] // 10, x.shape[2] // 2
    if x.shape[2] < MIN_LENGTH:
        return np.full(len(x), np.nan)
    early, late = x[:, :, :first], x[:, :, -last:]
    error = statistic("mcse", late) * np.sqrt(1 + last / first)
    return (early.mean(axis=(1, 2)) - late.mean(axis=(1, 2))) / error
