"""Names in an order that puts each after those that it needs."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter


def components(needs: Mapping[str, Iterable[str]]) -> list[list[str]]:
    """Groups of names that need each other, each group after those it needs."""
    graph = {
        name: [n for n in needed if n in needs and n != name] for name, needed in needs.items()
    }
    try:
        return [[name] for name in TopologicalSorter(graph).static_order()]
    except CycleError:
        pass
    from scipy.sparse import csgraph, csr_array  # slow to import, and seldom needed

    number = {name: k for k, name in enumerate(graph)}
    edges = [(number[a], number[b]) for a, needed in graph.items() for b in needed]
    matrix = csr_array(([1] * len(edges), tuple(zip(*edges, strict=True))), (len(graph),) * 2)
    labels = csgraph.connected_components(matrix, connection="strong")[1].tolist()
    groups: dict[int, list[str]] = {}
    for name, label in zip(graph, labels, strict=True):
        groups.setdefault(label, []).append(name)
    between: dict[int, list[int]] = {label: [] for label in groups}
    for a, b in edges:
        between[labels[a]] += [labels[b]] * (labels[a] != labels[b])
    return [groups[label] for label in TopologicalSorter(between).static_order()]
