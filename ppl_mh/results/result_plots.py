"""Figures of what the chains found: predictions against data, and marginals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ppl_mh.results.elements import Draws
from ppl_mh.results.marginals import Marginal
from ppl_mh.results.plots import COLOURS, grid, plain, plottable, title

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

REPLICATES = 40
FEW_LEVELS = 15
MIN_SIDE = 8  # of a matrix of draws that is shown as an image

Panel = tuple[str, xr.DataArray]


def draw_predictions(
    figure: "Figure", predicted: Draws, observed: xr.Dataset, names: list[str]
) -> None:
    """The distribution of each variable's data among those of replicated data sets."""
    axes = _flow(figure, len(names), 2.9)
    picks = np.linspace(0, predicted.chains * predicted.length - 1, REPLICATES).astype(int)
    for ax, name in zip(axes, names, strict=True):
        data = observed[name].transpose(*predicted.arrays[name].dims[2:], ...).values
        data = plottable(data.astype(float).ravel())
        copies = predicted.values[name][divmod(np.unique(picks), predicted.length)]
        copies = plottable(copies.astype(float))[:, np.isfinite(data)]
        data = data[np.isfinite(data)]
        levels = np.union1d(data, copies)
        if len(levels) <= FEW_LEVELS:
            shares = (copies[:, :, None] == levels).mean(axis=1)
            lines = ax.plot(levels, shares.T, "_", ms=14, color=COLOURS[0], alpha=0.3)
            lines += ax.plot(levels, (data[:, None] == levels).mean(axis=0), "o", color="#222222")
            ax.set_xticks(levels[np.isfinite(levels)])
            ax.margins(x=0.5 / len(levels))
            ax.set_ylabel("share of values", fontsize=9)
        else:
            share = (np.arange(200) + 0.5) / 200
            quantiles = np.quantile(copies, share, axis=1, method="inverted_cdf")
            lines = ax.plot(quantiles, share, color=COLOURS[0], alpha=0.2, linewidth=0.8)
            lines += ax.plot(np.quantile(data, share, method="inverted_cdf"), share, "#222222")
            ax.set_ylabel("cumulative share", fontsize=9)
        legend = ax.legend([lines[-1], lines[0]], ["observed", "replicated"], fontsize=8)
        legend.get_lines()[1].set_alpha(1)
        title(ax, name)


def comparable(predicted: Draws, observed: xr.Dataset) -> list[str]:
    """The variables whose predictions replicate their numeric data."""
    return [
        name
        for name, array in predicted.arrays.items()
        if name in observed
        and dict(observed[name].sizes) == dict(array[0, 0].sizes)
        and observed[name].dtype.kind in "biuf"
        and np.isfinite(observed[name]).any()
    ]


def marginal_panels(marginal: Marginal) -> list[Panel]:
    name, level_dim, mean = marginal.name, marginal.level_dim, marginal.mean.mean("chain")
    if level_dim is None:
        variance = marginal.variance.mean("chain") + marginal.mean.var("chain")
        return [(f"{name}: mean", mean), (f"{name}: sd", variance**0.5)]
    levels = mean[level_dim]
    if mean.ndim == 1:
        return [(f"{name}: probability of each level", mean)]
    if len(levels) == 2:
        return [(f"P({name} = {levels.values[1]})", mean.isel({level_dim: 1}))]
    best = mean.fillna(0).argmax(level_dim)
    return [
        (f"{name}: most probable level", levels[best] if levels.dtype.kind in "iuf" else best),
        (f"{name}: its probability", mean.max(level_dim)),
    ]


def lattice_panels(draws: Draws, last: xr.Dataset) -> list[Panel]:
    """Means of the matrices that were kept as draws, and the first chain's final states."""
    means = [
        (f"{name}: mean", array[0, 0].copy(data=mean.reshape(array.shape[2:])))
        for name, array in draws.arrays.items()
        if array.ndim == 4 and min(array.shape[2:]) >= MIN_SIDE
        for mean in [draws.values[name].mean(axis=(0, 1))]
    ]
    return means + [
        (f"{name}: last state", array.isel(chain=0))
        for name, array in last.data_vars.items()
        if "chain" in array.dims and array.ndim > 1 and array.size and array.dtype.kind in "biuf"
    ]


def draw_panels(figure: "Figure", panels: list[Panel]) -> None:
    for ax, (text, array) in zip(_flow(figure, len(panels), 3.6), panels, strict=True):
        while array.ndim > 2:
            dim, middle = array.dims[0], len(array) // 2
            array, text = array[middle], f"{text} at {dim} = {array.get_index(dim)[middle]}"
        values = plottable(np.atleast_1d(array.values).astype(float))
        if array.ndim == 2:
            squarish = max(values.shape) < 4 * min(values.shape)
            image = ax.imshow(values, interpolation="none", aspect="equal" if squarish else "auto")
            bar = figure.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.04, 1)))
            bar.ax.tick_params(labelsize=8)
            if array.dtype.kind in "biu" and len(levels := np.unique(values)) <= FEW_LEVELS:
                bar.set_ticks(list(levels))
            ax.yaxis.label.set(**plain(array.dims[0]), fontsize=9)
        elif len(values) <= FEW_LEVELS:
            ax.bar(np.arange(len(values)), values, color=COLOURS[0])
            ax.set_xticks([])
            _label_bars(ax, array[array.dims[0]].values if array.ndim else [])
        else:
            ax.plot(values, linewidth=0.8)
        ax.xaxis.label.set(**plain(array.dims[-1] if array.ndim else ""), fontsize=9)
        title(ax, text)


def _label_bars(ax: "Axes", labels: Any) -> None:
    texts = [plain(label, 12)["text"] for label in labels]
    ax.set_xticks(range(len(texts)), texts, parse_math=False, usetex=False)


def _flow(figure: "Figure", count: int, height: float) -> np.ndarray:
    """`count` axes, two to a row."""
    axes = grid(figure, (count + 1) // 2, 2, height).ravel()
    for spare in axes[count:]:
        spare.set_axis_off()
    return axes[:count]
