"""The precision matrix of a Gaussian block: a band with a dense border, mostly summed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ppl_mh.algebra.arithmetic import add, partition
from ppl_mh.algebra.functions import apply
from ppl_mh.algebra.linear import Part
from ppl_mh.algebra.logic import compare, equal, where
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import fresh, substitute
from ppl_mh.algebra.terms import Array, Assignment, Loop, Term, count, data, index, size
from ppl_mh.derive.pencils import Pencil, pencil
from ppl_mh.derive.quadratic import Quadratic
from ppl_mh.language.joint import Variable

MOST_PAIRS = 150  # products of mentions that may be added up afresh for each draw
GRADIENTS_PER_FACTORISATION = 1000  # a block that costs more is better left to NUTS
FEW_PRODUCTS = 6  # of a matrix and a vector, which cost as much as a draw by eigenvectors
LARGEST_PENCIL = 2000


@dataclass(frozen=True, eq=False)
class Precision:
    """Packed as `kernels.linalg.bordered_normal` reads it, and filled by `fill`."""

    places: dict[Array, Array]  # each unknown element's row in the matrix
    band: int
    width: int
    border: int
    packed: Array
    fill: tuple[Loop, ...]


@dataclass(frozen=True, eq=False)
class Spectral:
    """A dense matrix that is never factorised again, so that a draw costs n² and not n³."""

    places: dict[Array, Array]
    pencil: Pencil


def precision(
    variables: Sequence[Variable], forms: Sequence[Quadratic]
) -> Precision | Spectral | None:
    """None if factorising the matrix would cost too much."""
    ends = np.cumsum([v.array.size for v in variables])
    n = int(ends[-1])
    numbers = {
        v.array: data("number", np.arange(end - v.array.size, end).reshape(v.array.shape))
        for v, end in zip(variables, ends, strict=True)
    }
    fixed: dict[Term, sparse.csr_array] = {}
    moving, pattern, entries = [], sparse.eye_array(n, format="csr"), n
    for form in forms:
        scale, weight = partition(form.weight, lambda f: f.unknowns)
        left, right = (_design(side, form.indices, numbers, n) for side in (form.left, form.right))
        weights = sparse.diags_array(evaluate(weight, form.indices).ravel())
        entries += left.nnz
        if scale.indices or any(p.weight.unknowns for p in form.left + form.right):
            moving.append(form)
            left, weights, right = abs(left), abs(weights), abs(right)
        half = left.T @ weights @ right
        if form not in moving:
            fixed[scale] = fixed.get(scale, 0 * pattern) - half - half.T
        pattern = pattern + abs(half) + abs(half.T)
    cost, order, band, width = min(_layouts(pattern.tocsr()), key=lambda layout: layout[0])
    if not moving and FEW_PRODUCTS * n * n < cost and n <= LARGEST_PENCIL:
        found = pencil({u: Q.toarray() for u, Q in fixed.items()})
        if found:
            return Spectral(numbers, found)
    if cost > max(1e5, GRADIENTS_PER_FACTORISATION * entries):
        return None
    if sum(len(form.left) * len(form.right) for form in moving) > MOST_PAIRS:
        return None
    place, shape = np.argsort(order), (band, width, n - band)
    places = {a: data("place", place[np.asarray(x.values)]) for a, x in numbers.items()}
    packed = Array("precision", ((width + 1) * band + (n - band) * n,))
    e = index("entry", packed.size)
    summed = (u * _pack(Q, place, shape, packed.size)[e] for u, Q in fixed.items())
    fill = [Loop((e,), (Assignment(packed[e], add(*summed)),))]
    fill += [loop for form in moving for loop in _scatter(form, places, shape, packed)]
    return Precision(places, *shape, packed, tuple(fill))


def _design(
    parts: tuple[Part, ...], rows: tuple[Term, ...], numbers: dict[Array, Array], n: int
) -> sparse.csr_array:
    """The data coefficient of each unknown element in each row."""
    values, row, column = [np.zeros(0)], [np.zeros(0, int)], [np.zeros(0, int)]
    for atom, weight, over in parts:
        known = partition(weight, lambda f: f.unknowns)[1]
        values.append(evaluate(known, rows + over).ravel())
        row.append(np.arange(count(rows)).repeat(count(over)))
        column.append(evaluate(numbers[atom.value][atom.args], rows + over).ravel().astype(int))
    value = np.concatenate(values)
    if any(part.weight.unknowns for part in parts):  # only the pattern counts: nothing may cancel
        value = abs(value)
    where = np.concatenate(row), np.concatenate(column)
    return sparse.csr_array((value, where), shape=(count(rows), n))


def _layouts(pattern: sparse.csr_array) -> Iterator[tuple[float, np.ndarray, int, int]]:
    """Cost, order, band length and half-width, with more and more rows in the border."""
    n, degree = pattern.shape[0], np.diff(pattern.indptr)
    yield n**3 / 6, np.arange(n), 0, 0
    levels = np.unique(degree)
    gaps = np.argsort(levels[:-1] / levels[1:])[:4]
    for limit in (levels[-1], *levels[gaps]):
        inner, outer = np.flatnonzero(degree <= limit), np.flatnonzero(degree > limit)
        block = pattern[inner][:, inner]
        order = np.arange(len(inner))
        if block.nnz > len(inner):
            order = reverse_cuthill_mckee(block, symmetric_mode=True)
        row, column = block[order][:, order].nonzero()
        w, m = int(np.abs(row - column).max()), len(outer)
        cost = len(inner) * (w + m + 1) ** 2 * (2 if w else 0.5) + m**3 / 6
        yield cost, np.concatenate([inner[order], outer]), len(inner), w


def _slot(p: Term, q: Term, band: int, width: int, border: int) -> Term:
    row, column, n = apply("max", p, q), apply("min", p, q), size(band)
    in_border = size((width + 1) * band) + (row - n) * n + column
    in_corner = size((width + 1 + border) * band) + (row - n) * size(border) + column - n
    outside = where(compare("<", column, n), in_border, in_corner)
    return where(compare("<", row, n), (row - column) * n + row, outside)


def _pack(Q: sparse.csr_array, place: np.ndarray, shape: tuple[int, int, int], n: int) -> Array:
    lower = sparse.tril(Q, format="coo")
    lower.eliminate_zeros()
    e = index("entry", lower.nnz)
    p, q = (data("place", place[side])[e] for side in (lower.row, lower.col))
    return data("gram", np.bincount(evaluate(_slot(p, q, *shape), (e,)).astype(int), lower.data, n))


def _scatter(
    form: Quadratic, places: dict[Array, Array], shape: tuple[int, int, int], packed: Array
) -> Iterator[Loop]:
    loops: dict[tuple[Term, ...], list[Assignment]] = {}
    for a in form.left:
        for b in form.right:
            own: tuple[Term, ...] = ()
            for i in b.over:
                own += (fresh(i, (*a.over, *b.over, *own)),)
            renamed = dict(zip(b.over, own, strict=True))
            atom, weight = substitute(b.atom, renamed), substitute(b.weight, renamed)
            p, q = places[a.atom.value][a.atom.args], places[atom.value][atom.args]
            value = -form.weight * a.weight * weight * (1 + equal(p, q))
            entry = Assignment(packed[_slot(p, q, *shape)], value, accumulate=True)
            loops.setdefault(form.indices + a.over + own, []).append(entry)
    return (Loop(indices, tuple(entries)) for indices, entries in loops.items())
