"""Sums of squares on fewer rows, by a QR factorisation of the data.

Σ_i (Σ_m A[i,m] u_m)² = Σ_r (Σ_m R[r,m] u_m)² for any unknowns u, and unlike the expanded square
this does not cancel. Where u depends on the row through subscripts such as a[g[i]], each group
keeps a row for each such column, and what is left of the other columns is pooled.
"""

from dataclasses import replace

import numpy as np

from ppl_mh.algebra.arithmetic import add, factors, may_be_undefined, mul, partition, sqrt
from ppl_mh.algebra.linear import Part, expand
from ppl_mh.algebra.numeric import BLOCK, evaluate
from ppl_mh.algebra.sums import apart, substitute, total
from ppl_mh.algebra.terms import Array, Term, count, data, index, number, walk
from ppl_mh.derive.rows import distinct_rows
from ppl_mh.language.joint import Factor

RANK_TOLERANCE = 1e-13  # a column left this much shorter by the earlier ones is their combination
SEPARATE_COLUMNS = 4  # up to this many grouped columns get a factor each


def reduce_squares(factor: Factor) -> list[Factor] | None:
    """The same function of the unknowns on fewer rows, if the factor is such a sum of squares."""
    rows, term = factor.indices, apart(factor.term)
    squares = [f for f in factors(term) if f.op == "^" and f.args[1] is number(2) and f.unknowns]
    squares = [f for f in squares if f.args[0].op in ("+", "sum")]
    if len(squares) != 1 or not rows:
        return None
    rest = mul(*(f for f in factors(term) if f is not squares[0]))
    weight, outer = partition(rest, lambda f: not f.unknowns and f.indices)
    if weight.low < 0:
        return None
    parts = _columns(squares[0].args[0], sqrt(weight), rows)
    if any(
        may_be_undefined(p.atom) and any(t.boolean and t.args for t in walk(p.weight))
        for p in parts
    ):
        return None  # a zero in R would not cancel the atom as its guard does
    varying = [outer, *(part.atom for part in parts)]
    keys = _keys(varying, rows)
    blank = dict.fromkeys(keys, Array("key", integer=True)[()])
    if any(not substitute(t, blank).indices.isdisjoint(rows) for t in varying):
        return None
    everything = not outer.indices.isdisjoint(rows)
    local = [p for p in parts if everything or not p.atom.indices.isdisjoint(rows)]
    shared = [p for p in parts if p not in local]
    width, pooled = (sum(count(p.over) for p in group) for group in (local, shared))
    if count(rows) <= width + pooled:
        return None

    def reduced(columns: list[Part], matrix: np.ndarray, known: dict[Term, np.ndarray]) -> Factor:
        r = index("row", len(matrix))
        place = {key: _subscript(values, r) for key, values in known.items()}
        term = substitute(outer, place) * _combination(columns, matrix, r, place) ** 2
        return replace(factor, term=term, indices=(r,))

    if not local:
        return [reduced(shared, _triangle(shared, rows), {})]
    if set(keys) >= set(rows) or not (found := distinct_rows(keys, rows, count(rows) // 2)):
        return None
    first, group = found
    labels = {key: evaluate(key, rows).ravel()[first] for key in keys}
    matrix = _matrix(local + shared, rows)
    layers = _orthogonalise(matrix, group, width)
    if width == len(local) <= SEPARATE_COLUMNS:
        out = [
            reduced((local + shared)[c:], R[:, c:], {k: v[kept] for k, v in labels.items()})
            for c, (kept, R) in enumerate(layers)
        ]
    else:
        kept, R = (np.concatenate(pieces) for pieces in zip(*layers, strict=True))
        out = [reduced(local + shared, R, {k: v[kept] for k, v in labels.items()})]
    if shared:
        out.append(reduced(shared, np.linalg.qr(matrix[:, width:], "r"), {}))
    return [f for f in out if count(f.indices)]


def _columns(residual: Term, root: Term, rows: tuple[Term, ...]) -> list[Part]:
    """The residual as data columns times unknown atoms, with the constant column last."""
    weights: dict[tuple[Term, tuple[Term, ...]], list[Term]] = {}
    for atom, weight, over in expand(residual, lambda t: t.unknowns, rows):
        kept = tuple(i for i in over if i in atom.indices)
        summed = total(weight, *(i for i in over if i not in kept))
        weights.setdefault((atom, kept), []).append(summed)
    parts = [Part(atom, root * add(*w), over) for (atom, over), w in weights.items()]
    return sorted(parts, key=lambda part: not part.atom.unknowns)


def _keys(terms: list[Term], rows: tuple[Term, ...]) -> list[Term]:
    """The data subscripts through which unknowns depend on the row."""
    elements = (t for t in walk(*terms, into=lambda t: t.unknowns) if t.op == "element")
    found = (s for t in elements for s in t.args if not s.unknowns and s.indices)
    return list(dict.fromkeys(s for s in found if s.indices.issubset(rows)))


def _matrix(parts: list[Part], rows: tuple[Term, ...]) -> np.ndarray:
    columns = (evaluate(p.weight, p.over + rows).reshape(count(p.over), -1) for p in parts)
    return np.concatenate(list(columns)).T


def _triangle(parts: list[Part], rows: tuple[Term, ...]) -> np.ndarray:
    """R, from a block of rows at a time."""
    width, (i, *others) = sum(count(p.over) for p in parts), rows
    step = max(1, max(BLOCK // width, 4 * width) // count(others))
    R = np.zeros((0, width))
    for start in i.range[::step]:
        piece = index(i.name, min(start + step, i.range.stop), start)
        block = [p._replace(weight=substitute(p.weight, {i: piece})) for p in parts]
        R = np.linalg.qr(np.concatenate([R, _matrix(block, (piece, *others))]), "r")
    return R


def _orthogonalise(
    matrix: np.ndarray, group: np.ndarray, width: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Modified Gram–Schmidt on the first columns, within every group at once and in place.

    Each column gives the groups in which it is independent, and their rows of R.
    """
    lengths = [np.sqrt(np.bincount(group, matrix[:, c] ** 2)) for c in range(width)]
    layers = []
    for c, original in enumerate(lengths):
        R = np.zeros((len(original), matrix.shape[1]))
        R[:, c] = np.sqrt(np.bincount(group, matrix[:, c] ** 2))
        independent = R[:, c] > RANK_TOLERANCE * original
        unit = matrix[:, c] / np.where(independent, R[:, c], np.inf)[group]
        for later in range(c + 1, matrix.shape[1]):
            R[:, later] = np.bincount(group, unit * matrix[:, later])
            matrix[:, later] -= unit * R[group, later]
        layers.append((np.flatnonzero(independent), R[independent]))
    return layers


def _subscript(values: np.ndarray, r: Term) -> Term:
    return r if np.array_equal(values, np.arange(len(values))) else data("group", values)[r]


def _combination(parts: list[Part], matrix: np.ndarray, r: Term, place: dict[Term, Term]) -> Term:
    terms, start = [], 0
    for atom, _, over in parts:
        block = matrix[:, start : start + count(over)]
        R = data("R", block.reshape(len(matrix), *(len(i.range) for i in over)))
        weight = R[r, *(i - i.range.start for i in over)]
        terms.append(total(weight * substitute(atom, place), *over))
        start += count(over)
    return add(*terms)
