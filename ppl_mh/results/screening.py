"""A cheap pass over every element, to find the stuck and to choose which ArviZ examines."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtr

from ppl_mh.results.elements import Draws, Element, blocks
from ppl_mh.results.problems import MAX_RHAT, MIN_ESS

EXAMINED = 200  # elements that are picked for ArviZ by their scores
SMALL = 10  # variables up to this size are examined too, as far as EXAMINED // 2 elements
BATCHES = 10  # to a half chain
MANY_MOVES = 40  # a chain that should move this often stays put by chance about once in e^20
RARE_OVERALL, RARE_IN_CHAIN = 0.01, 0.05  # shares of the draws away from the usual value
STRIP, TILE = 2**22, 2**17  # values screened at once, and converted at once to stay in the cache
STEPS = ndtr(np.linspace(-2.25, 2.25, 16))


@dataclass(frozen=True)
class Screen:
    """What was seen of each element of one variable."""

    nan: np.ndarray
    infinite: np.ndarray
    constant: np.ndarray  # one value in all chains
    stuck: np.ndarray  # some chain keeps a value that it should have left
    rare: np.ndarray  # discrete, and nearly always at one value in every chain
    scores: np.ndarray  # [score, element]; the larger, the more suspect


def screen(values: np.ndarray, may_be_constant: bool) -> Screen:
    """Screen values[chain, draw, element]."""
    chains, length, size = values.shape
    nan, infinite, constant, stuck, rare, unmoved = np.zeros((6, size), bool)
    scores = np.zeros((4, size))
    moves_by_chain = np.zeros(chains)
    is_float = values.dtype.kind == "f"
    rounding = 8 * np.finfo(values.dtype).eps if is_float else 0
    for part in blocks(size, chains * length, STRIP):
        x = values[:, :, part]
        low, high = x.min(axis=1), x.max(axis=1)
        nan[part] = np.isnan(low).any(axis=0)
        infinite[part] = (np.isinf(low) | np.isinf(high)).any(axis=0)
        finite = ~(nan[part] | infinite[part])
        constant[part] = finite & _same(low.min(axis=0), high.max(axis=0), rounding)
        frozen = _same(low, high, rounding) & finite

        if frozen.any():
            moves = _count(x[:, 1:] != x[:, :-1]) * ~frozen
            moving = (~frozen).sum(axis=0)
            busy = moves.sum(axis=0) >= MANY_MOVES * moving
            stuck[part] = frozen.any(axis=0) & busy & ~constant[part]
            unmoved[part] = frozen.any(axis=0) & ~constant[part]
            moves_by_chain += moves.sum(axis=1)
        else:
            moves_by_chain += 1

        usual, repeated = _usual_value(x)
        if (repeated & (may_be_constant or not is_float or usual == np.round(usual))).any():
            away = _count(x != usual) / length
            discrete = may_be_constant or not is_float or (x == np.round(x)).all(axis=(0, 1))
            seldom = (away.mean(axis=0) <= RARE_OVERALL) & (away.max(axis=0) <= RARE_IN_CHAIN)
            rare[part] = discrete & seldom & finite & ~constant[part]
        scores[:, part] = _scores(x, usual)

    # Each element may move seldom, and yet a chain in which none of them moves is frozen.
    idle = moves_by_chain == 0
    if idle.any() and moves_by_chain.sum() >= MANY_MOVES * (~idle).sum():
        stuck |= unmoved
    scores[:, constant | rare] = -np.inf
    return Screen(nan, infinite, constant, stuck, rare, scores)


def _same(low: np.ndarray, high: np.ndarray, rounding: float) -> np.ndarray:
    return high - low <= rounding * np.abs(high) if rounding else low == high


def _count(flags: np.ndarray) -> np.ndarray:
    """Along the draws. Bytes add ten times as fast as wider numbers."""
    runs = (flags[:, start : start + 255] for start in range(0, flags.shape[1], 255))
    return np.sum([run.view(np.uint8).sum(axis=1, dtype=np.uint8) for run in runs], axis=0)


def _usual_value(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A median of nine draws spread over the chains, and whether it is there twice."""
    picks = np.linspace(0, x.shape[0] * x.shape[1] - 1, 19).astype(int)[1::2]
    below, median, above = np.sort(x[divmod(picks, x.shape[1])], axis=0)[3:6]
    return median, (below == median) | (above == median)


def _batch_moments(x: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The means of x − centre and of its square, as [power, chain, batch, element]."""
    chains, length, size = x.shape
    batches = 2 * min(BATCHES, length // 2)
    width = length // batches
    x = x[:, : batches * width].reshape(chains, batches, width, size)
    sums = np.empty((2, chains, batches, size))
    dtype = np.float32 if x.dtype.itemsize == 1 else np.float64
    centre = centre.astype(dtype)
    for at in product(blocks(chains, length * size, TILE), blocks(batches, width * size, TILE)):
        tile: np.ndarray = x[at].astype(dtype)
        tile -= centre
        sums[0][at], sums[1][at] = (
            np.einsum("cbdk->cbk", tile),
            np.einsum("cbdk,cbdk->cbk", tile, tile),
        )
    return sums / width


def _scores(x: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """How much the half chains' means, the batches' means and spreads, and the starts differ."""
    means, squares = _batch_moments(x, centre)
    mean = means.mean(axis=(0, 1))
    squares += mean * (mean - 2 * means)
    scores = [
        means.reshape(2 * len(x), -1, len(centre)).mean(axis=1).var(axis=0),
        means.var(axis=(0, 1)),
        np.sqrt(np.abs(squares)).var(axis=(0, 1)),
        ((np.subtract(x[:, 0], centre, dtype=float) - mean) ** 2).mean(axis=0),
    ]
    return np.nan_to_num(scores / squares.mean(axis=(0, 1)), nan=np.inf)  # overflow is suspect too


def plainly_mixed(x: np.ndarray) -> np.ndarray:
    """Which of x[element, chain, draw] pass by so wide a margin that ArviZ need not be asked.

    Batch means of what its R-hat and ESS are computed from give a rough ESS.
    """
    count, chains, length = x.shape
    width = length // (2 * BATCHES)
    if width < 20 or chains < 4:
        return np.zeros(count, bool)
    flat = x[:, :, length - 2 * BATCHES * width :].reshape(count, -1)
    z, ordered = _normal_scores(flat)
    low, median, high = (ordered[:, [int(p * (flat.shape[1] - 1))]] for p in (0.05, 0.5, 0.95))
    median = (median + ordered[:, [flat.shape[1] // 2]]) / 2
    # The draws that are left out, to make whole batches, must be too few to matter.
    passed = np.full(count, flat.shape[1] >= 0.995 * chains * length)
    for series in (z, _normal_scores(abs(flat - median))[0], flat <= low, flat <= high):
        means, squares = _batch_moments(series.reshape(count * chains, -1, 1), np.zeros(1))
        means = means.reshape(count, 2 * chains, BATCHES)
        variance = squares.reshape(count, -1).mean(axis=1) - means.mean(axis=(1, 2)) ** 2
        between = means.mean(axis=2).var(axis=1, ddof=1)  # over the variance, about R-hat² - 1
        passed &= between <= (MAX_RHAT - 1) * variance
        passed &= 2.5 * MIN_ESS * means.var(axis=(1, 2)) <= variance * means[0].size
    return passed


def _normal_scores(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's ranks as normal quantiles, counted in coarse steps; and the row in order."""
    ordered, steps = np.sort(x, axis=1), np.zeros(x.shape, np.uint8)
    for place in (STEPS * x.shape[1]).astype(int):
        steps += (x > ordered[:, [place]]).view(np.uint8)
    return steps, ordered


def worst_elements(draws: Draws, screens: dict[str, Screen]) -> list[Element]:
    """All elements if they are few; else the small variables and the worst by each score."""
    names = list(draws.values)
    sizes = np.array([draws.values[name].shape[2] for name in names])
    starts = np.cumsum(sizes) - sizes
    chosen = np.arange(sizes.sum())
    if len(chosen) > EXAMINED:
        scores = np.concatenate([screens[name].scores for name in names], axis=1)
        places = np.argsort(np.argsort(-scores, axis=1), axis=1).min(axis=0)
        small = np.flatnonzero(np.repeat(sizes <= SMALL, sizes))[: EXAMINED // 2]
        chosen = np.union1d(np.argsort(places)[:EXAMINED], small)
    owners = np.searchsorted(starts, chosen, side="right") - 1
    return [Element(names[v], int(i - starts[v])) for v, i in zip(owners, chosen, strict=True)]
