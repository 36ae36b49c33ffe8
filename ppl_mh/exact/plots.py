"""A chain's graph and its convergence."""

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch
from scipy import sparse

from ppl_mh.errors import ModelError

if TYPE_CHECKING:
    from ppl_mh.exact.chain import MarkovChain

MOST_NODES = 16  # beyond this, the matrix is easier to read than the graph
MOST_LABELS = 30
RADIUS = 0.14
LABEL: dict[str, Any] = {"ha": "center", "va": "center", "parse_math": False}


def plot_chain(chain: "MarkovChain", start: Any) -> Figure:
    if start is not None:
        chain.distribution(0, start)  # a bad start is an error, not a note on the figure
    figure, (graph, curve) = plt.subplots(1, 2, figsize=(10, 4.6), layout="constrained")
    (_draw_graph if len(chain.states) <= MOST_NODES else _draw_matrix)(graph, chain)
    try:
        _draw_convergence(curve, chain, start)
    except ModelError as reason:
        curve.text(0.5, 0.5, f"No convergence curve:\n{reason}", wrap=True, **LABEL)
        curve.set_axis_off()
    return figure


def _draw_graph(axes: Axes, chain: "MarkovChain") -> None:
    states, P = chain.states, chain.P
    place = np.exp(1j * np.pi * (1 - 2 * np.arange(len(states)) / len(states)))
    colour = {s: f"C{c % 10}" for c, members in enumerate(chain.closed_classes) for s in members}
    for z, state in zip(place, states, strict=True):
        axes.add_patch(Circle(_xy(z), RADIUS, color=colour.get(state, "0.6"), alpha=0.35, lw=0))
        axes.text(*_xy(z), str(state), **LABEL)

    moves = [(i, j) for i, j in np.ndindex(P.shape) if P[i, j] != 0]
    for i, j in moves:
        if i == j:
            a, b = (place[i] * (1 + RADIUS * np.exp(side * 0.6j)) for side in (-1, 1))
            bend = 1.6
        else:
            direction = (place[j] - place[i]) / abs(place[j] - place[i])
            a = place[i] + RADIUS * direction * np.exp(-0.3j)
            b = place[j] - RADIUS * direction * np.exp(0.3j)
            bend = 0.15
        style: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 12, "color": "0.35"}
        axes.add_patch(FancyArrowPatch(_xy(a), _xy(b), connectionstyle=f"arc3,rad={bend}", **style))
        if len(moves) <= MOST_LABELS:
            middle = (a + b) / 2 - 0.5j * bend * (b - a) + (0.1 * place[i] if i == j else 0)
            text = f"{P[i, j]:.3g}" if isinstance(P[i, j], float) else str(P[i, j])
            box = {"color": "white", "pad": 1}
            axes.text(*_xy(middle), text, fontsize="small", bbox=box, **LABEL)
    axes.set(xlim=(-1.5, 1.5), ylim=(-1.5, 1.5), aspect="equal", title="Moves")
    axes.set_axis_off()


def _xy(z: complex) -> tuple[float, float]:
    return z.real, z.imag


def _draw_matrix(axes: Axes, chain: "MarkovChain") -> None:
    """Which moves are possible, with neighbouring states merged into at most 512 cells a side."""
    P = chain.P
    i, j = (P if sparse.issparse(P) else np.asarray(P) != 0).nonzero()
    n = P.shape[0]
    cells = min(n, 512)
    image = np.zeros((cells, cells), bool)
    image[i.astype(int) * cells // n, j.astype(int) * cells // n] = True
    axes.imshow(image, cmap="Greys", vmin=0, vmax=1, extent=(-0.5, n - 0.5, n - 0.5, -0.5))
    axes.set(title="Possible moves", xlabel="to", ylabel="from")


def _draw_convergence(axes: Axes, chain: "MarkovChain", start: Any) -> None:
    horizon = int(chain.mixing_time(0.01, start)) if chain.periods == [1] else 20
    stride = max(1, horizon // 40)
    times = [stride * k for k in range(max(horizon, 8) // stride + 2)]
    axes.plot(np.array(times, float), chain.tv_distance(times, start), marker=".")
    axes.axhline(0.25, color="0.6", linestyle=":")
    origin = "the worst start" if start is None else "the given start"
    axes.set(ylim=(0, 1), xlabel="steps", ylabel="total-variation distance from π")
    axes.set_title(f"Convergence from {origin}")
