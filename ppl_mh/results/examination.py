"""The full statistics of chosen elements."""

from collections.abc import Sequence

import numpy as np

from ppl_mh.results.burn_in import geweke, settling_points
from ppl_mh.results.elements import Draws, Element, blocks
from ppl_mh.results.inference_data import statistic
from ppl_mh.results.symptoms import drifting, in_separate_modes

COLUMNS = ["mean", "sd", "q5", "q50", "q95", "mcse", "ess_bulk", "ess_tail", "r_hat", "geweke_z"]
MIN_DRAWS = 4  # ArviZ's own minimum


def rhat(x: np.ndarray) -> np.ndarray:
    """Rank-normalised split R-hat of x[element, chain, draw]. A lone chain is cut in two."""
    if x.shape[1] == 1:
        x = x[:, :, x.shape[2] % 2 :].reshape(len(x), 2, -1)
    return statistic("rhat", x) if x.shape[2] >= MIN_DRAWS else np.full(len(x), np.nan)


def examine(
    draws: Draws, warmup: Draws, elements: Sequence[Element], varying: np.ndarray
) -> dict[str, np.ndarray]:
    """The table's columns and each element's symptoms. Only `varying` elements are tested."""
    count = len(elements)
    found = {name: np.full(count, np.nan) for name in COLUMNS}
    found |= {name: np.zeros(count, int) for name in ("burn_in", "settled_at")}
    found |= {name: np.zeros(count, bool) for name in ("drift", "modes")}
    found["late_means"] = np.zeros((count, draws.chains))

    for part in blocks(count, draws.chains * (draws.length + warmup.length)):
        x = draws.take(elements[part])
        found["mean"][part] = x.mean(axis=(1, 2))
        found["sd"][part] = x.std(axis=(1, 2), ddof=int(x[0].size > 1))
        quantiles = np.quantile(x, [0.05, 0.5, 0.95], axis=(1, 2))
        found["q5"][part], found["q50"][part], found["q95"][part] = quantiles
        rows = np.arange(count)[part][varying[part]]
        if len(rows):
            x = x[varying[part]]
            for name, values in _tests(x).items():
                found[name][rows] = values
            found["settled_at"][rows] = _settled_at(x, draws, warmup, [elements[i] for i in rows])
    return found


def _tests(x: np.ndarray) -> dict[str, np.ndarray]:
    r_hat = rhat(x)
    # ArviZ takes a range below 1e-15 for a constant, and squares of huge draws overflow.
    scale = np.ptp(x, axis=(1, 2))
    unit = (x - x[:, :1, -1:]) / scale[:, None, None]
    return {
        "r_hat": r_hat,
        "ess_bulk": statistic("ess", x, method="bulk"),
        "ess_tail": statistic("ess", x, method="tail", prob=(0.05, 0.95)),
        "mcse": statistic("mcse", unit) * scale,
        "geweke_z": geweke(unit),
        "burn_in": settling_points(x),
        "drift": drifting(x, r_hat),
        "modes": in_separate_modes(unit),
        "late_means": x[:, :, x.shape[2] // 2 :].mean(axis=2),
    }


def _settled_at(x: np.ndarray, draws: Draws, warmup: Draws, elements: list[Element]) -> np.ndarray:
    """Where in the warm-up each element settled; 0 if its warm-up was not kept."""
    points = np.zeros(len(x), int)
    if kept := [i for i, element in enumerate(elements) if warmup.precedes(draws, element)]:
        whole = np.concatenate([warmup.take([elements[i] for i in kept]), x[kept]], axis=2)
        points[kept] = settling_points(whole, tail=draws.length // 2)
    return np.minimum(points, warmup.length)
