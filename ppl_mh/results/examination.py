"""The full statistics of chosen elements."""

from collections.abc import Sequence

import numpy as np

from ppl_mh.results.burn_in import geweke, settling_points
from ppl_mh.results.elements import Draws, Element, blocks
from ppl_mh.results.inference_data import statistic
from ppl_mh.results.screening import plainly_mixed
from ppl_mh.results.symptoms import drifting, in_separate_modes

COLUMNS = ["mean", "sd", "q5", "q50", "q95", "mcse", "ess_bulk", "ess_tail", "r_hat", "geweke_z"]
MIN_DRAWS = 4  # ArviZ's own minimum
# Where chains disagree, an ESS says little and costs ArviZ a step for each lag: few get one.
FAR_RHAT, FAR_ELEMENTS = 1.1, 8


def rhat(x: np.ndarray) -> np.ndarray:
    """Rank-normalised split R-hat of x[element, chain, draw]. A lone chain is cut in two."""
    if x.shape[1] == 1:
        x = x[:, :, x.shape[2] % 2 :].reshape(len(x), 2, -1)
    return statistic("rhat", x) if x.shape[2] >= MIN_DRAWS else np.full(len(x), np.nan)


def examine(
    draws: Draws, warmup: Draws, elements: Sequence[Element], varying: np.ndarray, tabulate: bool
) -> dict[str, np.ndarray]:
    """The table's columns and each element's symptoms. Only `varying` elements are tested."""
    count = len(elements)
    found = {name: np.full(count, np.nan) for name in COLUMNS}
    found |= {name: np.zeros(count, int) for name in ("burn_in", "settled_at")}
    found |= {name: np.zeros(count, bool) for name in ("drift", "modes", "cleared", "no_ess")}
    found["late_means"] = np.zeros((count, draws.chains))

    def record(rows: slice | np.ndarray, columns: dict[str, np.ndarray]) -> None:
        for name, values in columns.items():
            found[name][rows] = values

    for part in blocks(count, draws.chains * (draws.length + warmup.length)):
        x = draws.take(elements[part])
        rows, tested = np.arange(count)[part][varying[part]], x[varying[part]]
        if tabulate:
            record(part, _summaries(x))
        if not len(rows):
            continue
        if tabulate:
            found["settled_at"][rows] = _settled_at(
                tested, draws, warmup, [elements[i] for i in rows]
            )
        elif (found["modes"] & (found["r_hat"] > FAR_RHAT)).sum() >= FAR_ELEMENTS:
            found["cleared"][rows] = True  # the verdict is settled; more names are not worth it
        else:
            found["cleared"][rows] = plainly_mixed(tested)
        if (doubtful := ~found["cleared"][rows]).any():
            record(rows[doubtful], _agreement(tested[doubtful]))
        far = found["r_hat"] > FAR_RHAT
        found["no_ess"] = far & (far.cumsum() > FAR_ELEMENTS)
        if (sized := doubtful & ~found["no_ess"][rows]).any():
            record(rows[sized], _sizes(tested[sized]))
            if tabulate:
                record(rows[sized], _errors(tested[sized]))
        found["burn_in"][rows] = settling_points(tested)
        found["drift"][rows] = drifting(tested, np.where(doubtful, found["r_hat"][rows], 1))
    return found


def _summaries(x: np.ndarray) -> dict[str, np.ndarray]:
    q5, q50, q95 = np.quantile(x, [0.05, 0.5, 0.95], axis=(1, 2))
    sd = x.std(axis=(1, 2), ddof=int(x[0].size > 1))
    return {"mean": x.mean(axis=(1, 2)), "sd": sd, "q5": q5, "q50": q50, "q95": q95}


def _rescaled(x: np.ndarray) -> np.ndarray:
    """ArviZ takes a range below 1e-15 for a constant, and squares of huge draws overflow."""
    return (x - x[:, :1, -1:]) / np.ptp(x, axis=(1, 2), keepdims=True)


def _errors(x: np.ndarray) -> dict[str, np.ndarray]:
    unit = _rescaled(x)
    return {"mcse": statistic("mcse", unit) * np.ptp(x, axis=(1, 2)), "geweke_z": geweke(unit)}


def _sizes(x: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "ess_bulk": statistic("ess", x, method="bulk"),
        "ess_tail": statistic("ess", x, method="tail", prob=(0.05, 0.95)),
    }


def _agreement(x: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "r_hat": rhat(x),
        "modes": in_separate_modes(_rescaled(x)),
        "late_means": x[:, :, x.shape[2] // 2 :].mean(axis=2),
    }


def _settled_at(x: np.ndarray, draws: Draws, warmup: Draws, elements: list[Element]) -> np.ndarray:
    """Where in the warm-up each element settled; 0 if its warm-up was not kept."""
    points = np.zeros(len(x), int)
    if kept := [i for i, element in enumerate(elements) if warmup.precedes(draws, element)]:
        whole = np.concatenate([warmup.take([elements[i] for i in kept]), x[kept]], axis=2)
        points[kept] = settling_points(whole, tail=draws.length // 2)
    return np.minimum(points, warmup.length)
