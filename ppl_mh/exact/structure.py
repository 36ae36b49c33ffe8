"""What follows from which moves are possible. No probability is too small to count."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ppl_mh.exact.matrix import Matrix, rows_of


class Structure:
    """The communicating classes, numbered in the order of their first states."""

    def __init__(self, P: Matrix) -> None:
        self._edges = P != 0 if isinstance(P, np.ndarray) else P
        if isinstance(P, np.ndarray) and _spans(self._edges) and _spans(self._edges.T):
            number, labels = 1, np.zeros(P.shape[0], int)
        else:
            number, labels = csgraph.connected_components(self.graph, connection="strong")
        first = np.unique(labels, return_index=True)[1]
        self.roots = np.sort(first)
        self.class_of = np.searchsorted(self.roots, first)[labels]
        self.is_closed = np.ones(number, bool)
        if number > 1:
            source = self.class_of[rows_of(self.graph)]
            self.is_closed[source[source != self.class_of[self.graph.indices]]] = False
        self.recurrent = self.is_closed[self.class_of]

    @cached_property
    def graph(self) -> sparse.csr_array:
        return sparse.csr_array(self._edges, dtype=float)

    @cached_property
    def classes(self) -> list[np.ndarray]:
        ends = np.bincount(self.class_of).cumsum()
        return np.split(np.argsort(self.class_of, kind="stable"), ends[:-1])

    @cached_property
    def closed(self) -> list[np.ndarray]:
        return [self.classes[c] for c in np.flatnonzero(self.is_closed)]

    @cached_property
    def periods(self) -> list[int]:
        """For each closed class, the gcd over its moves i → j of depth(i) + 1 − depth(j)."""
        periods = np.zeros(len(self.roots), int)
        periods[self.class_of[self._edges.diagonal() != 0]] = 1
        if not periods[self.is_closed].all():
            depth = _depth(self.graph, self.roots[self.is_closed])
            i, j = rows_of(self.graph), self.graph.indices
            i, j = i[self.recurrent[i]], j[self.recurrent[i]]
            np.gcd.at(periods, self.class_of[i], (depth[i] + 1 - depth[j]).astype(int))
        return periods[self.is_closed].tolist()


def reaching(graph: sparse.csr_array, goal: np.ndarray, through: np.ndarray) -> np.ndarray:
    """The mask of states with a path to `goal` whose earlier states all lie in `through`."""
    if not goal.any():
        return goal
    allowed = sparse.diags_array(through.astype(float)) @ graph
    allowed.eliminate_zeros()
    return np.isfinite(_depth(allowed.T, np.flatnonzero(goal)))


def _depth(graph: sparse.sparray, sources: np.ndarray) -> np.ndarray:
    return csgraph.dijkstra(graph, indices=sources, unweighted=True, min_only=True)


def _spans(edges: np.ndarray) -> bool:
    """Whether state 0 reaches all others. This spares a dense matrix the conversion to CSR."""
    seen = frontier = np.arange(len(edges)) == 0
    while frontier.any() and not seen.all():
        frontier = edges[frontier].any(axis=0) & ~seen
        seen = seen | frontier
    return bool(seen.all())
