"""Figures of chains: burn-in, traces and ranks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ppl_mh.errors import ModelError
from ppl_mh.results.diagnosis import Diagnosis, diagnose
from ppl_mh.results.elements import Draws, Element
from ppl_mh.results.examination import MIN_DRAWS, rhat
from ppl_mh.results.inference_data import ArviZData, from_groups, to_groups
from ppl_mh.results.problems import MAX_RHAT

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLOURS = ["#2a6fb0", "#e08a1e", "#2f9e77", "#b0508f", "#7a6bd0", "#8c6d46", "#4fb3cf", "#777777"]
ALERT = "#c0392b"
WIDTH = 10.5  # inches
ROWS = 4  # in a burn-in figure, unless the user names the variables
MAX_ROWS = 24
POINTS = 600  # to a line
RANK_BINS = 20


def plain(text: object, width: int = 40) -> dict[str, Any]:
    """Arguments for `Text.set` that show a user's text as it is, never as mathtext."""
    shown = "".join(c if c.isprintable() else " " for c in str(text))
    shown = shown if len(shown) <= width else f"{shown[: width - 1]}…"
    return {"text": shown, "parse_math": False, "usetex": False}


def grid(figure: "Figure", rows: int, columns: int, height: float, **options: Any) -> np.ndarray:
    figure.set_size_inches(WIDTH, 0.5 + rows * height)
    figure.set_layout_engine("constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color("#999999")
        ax.tick_params(labelsize=8, color="#999999")
        ax.locator_params(nbins=5)
        ax.set_prop_cycle(color=COLOURS)
    return axes


def title(ax: "Axes", text: object) -> None:
    ax.set_title("", loc="left", fontsize=10, fontweight="bold").set(**plain(text))


def plottable(x: np.ndarray) -> np.ndarray:
    """Blank out values too large for an axis."""
    return np.where(abs(x) < 1e300, x, np.nan)


def plot_burn_in(idata: ArviZData, var_names: str | Sequence[str] | None = None) -> "Figure":
    """Plot the chains from their starts, their running means, and R-hat against draws discarded.

    Warm-up is shaded and a dashed line marks where the starts are forgotten. The figure shows
    the worst 4 elements, or the worst 24 of the variables in `var_names`.
    """
    import matplotlib.pyplot as plt

    groups = to_groups(idata)
    draws = Draws(groups.get("posterior"))
    if not draws.values or draws.length < MIN_DRAWS:
        raise ModelError(f"a burn-in plot needs at least {MIN_DRAWS} draws in the posterior")
    diagnosis = selection = diagnose(idata)
    if var_names := [var_names] if isinstance(var_names, str) else list(var_names or ()):
        if missing := [name for name in var_names if name not in draws.values]:
            known = ", ".join(draws.values)
            raise ModelError(f"the posterior has no variable {missing[0]}; it has {known}")
        selection = diagnose(from_groups({"posterior": groups["posterior"][var_names]}))
    elements = worst(selection, MAX_ROWS if var_names else ROWS)
    figure = plt.figure()
    draw_burn_in(figure, draws, Draws(groups.get("warmup_posterior")), elements, diagnosis)
    return figure


def worst(diagnosis: Diagnosis, count: int) -> list[Element]:
    return [diagnosis.elements[row] for row in np.sort(diagnosis.worst_rows(count))]


def draw_burn_in(
    figure: "Figure", draws: Draws, warmup: Draws, elements: list[Element], diagnosis: Diagnosis
) -> None:
    axes = grid(figure, len(elements), 3, 1.6, sharex=True)
    cut, length = diagnosis.settled_at, warmup.length + draws.length
    for (trace, means, ratio), element in zip(axes, elements, strict=True):
        x = draws.take([element])[0]
        if warmup.precedes(draws, element):
            x = np.concatenate([warmup.take([element])[0], x], axis=1)
        first = length - x.shape[1]
        # The start matters most, so every early draw is shown however long the run.
        at = np.union1d(np.arange(min(x.shape[1], POINTS // 4)), _spaced(x.shape[1], POINTS))
        discards = _spaced(x.shape[1] - draws.length // 2, 25)
        with np.errstate(all="ignore"):
            shown = plottable(x[: len(COLOURS)])
            running = plottable(shown.cumsum(axis=1)[:, at] / (at + 1))
            rhats = [rhat(x[None, :, d:])[0] for d in discards]
        trace.plot(first + at, shown[:, at].T, linewidth=0.6, alpha=0.8)
        means.plot(first + at, running.T, linewidth=1.1)
        ratio.plot(first + discards, rhats, color="#333333", linewidth=1.1, marker=".", ms=3)
        ratio.axhline(MAX_RHAT, color="#999999", linestyle=":", linewidth=1)
        title(trace, draws.label(element))
        for ax in (trace, means, ratio):
            ax.axvspan(0, warmup.length, color="#f0f0f0", linewidth=0, zorder=0)
            marker = ax.axvline(cut, color=ALERT, linestyle="--", linewidth=1)
    axes[0, 1].set_title("running mean", fontsize=9)
    axes[0, 2].set_title("R-hat of the remaining draws", fontsize=9)
    axes[0, 2].legend([marker], [f"starts forgotten by draw {cut:,}"], fontsize=8, frameon=False)
    for ax, text in zip(axes[-1], ("draw", "draw", "draws discarded"), strict=True):
        ax.set_xlabel(text, fontsize=9)


def draw_chains(figure: "Figure", draws: Draws, elements: list[Element]) -> None:
    """For each element its trace, its histogram, and each chain's share of the ranks."""
    axes = grid(figure, len(elements), 3, 1.35, width_ratios=[2, 1, 1])
    at = _spaced(draws.length, POINTS)
    for (trace, histogram, ranks), element in zip(axes, elements, strict=True):
        x = plottable(draws.take([element])[0])
        trace.plot(at, x[: len(COLOURS), at].T, linewidth=0.5, alpha=0.75)
        title(trace, draws.label(element))
        _draw_histogram(histogram, x[np.isfinite(x)])
        _draw_ranks(ranks, x)
    axes[0, 1].set_title("distribution", fontsize=9)
    axes[0, 2].set_title("ranks by chain", fontsize=9)
    axes[-1, 0].set_xlabel("draw", fontsize=9)


def _draw_histogram(ax: "Axes", x: np.ndarray) -> None:
    levels, counts = np.unique(x, return_counts=True)
    if len(levels) <= 40:
        ax.vlines(levels, 0, counts, color=COLOURS[0], linewidth=4)
        ax.margins(x=0.2)
    else:
        edges = np.linspace(np.quantile(x, 0.002), np.quantile(x, 0.998), 41)
        ax.stairs(np.histogram(x, edges)[0], edges, fill=True, color=COLOURS[0], alpha=0.7)
    ax.set_yticks([])
    ax.locator_params(axis="x", nbins=4)
    ax.spines["left"].set_visible(False)


def _draw_ranks(ax: "Axes", x: np.ndarray) -> None:
    # Ties are broken at random, so that well-mixed discrete chains look flat too.
    order = np.lexsort([np.random.default_rng(0).random(x.size), x.ravel()])
    bins = (np.argsort(order) * RANK_BINS // x.size).reshape(x.shape)[: len(COLOURS)]
    counts = np.array([np.bincount(chain, minlength=RANK_BINS) for chain in bins])
    step = 1.15 * counts.max()
    for k, (count, colour) in enumerate(zip(counts, COLOURS, strict=False)):
        ax.stairs(count - k * step, baseline=-k * step, fill=True, color=colour, alpha=0.75)
        ax.hlines(x.shape[1] / RANK_BINS - k * step, 0, RANK_BINS, "#333333", ":", linewidth=0.6)
    ax.set_axis_off()


def _spaced(length: int, count: int) -> np.ndarray:
    return np.unique(np.linspace(0, length - 1, count).astype(int))
