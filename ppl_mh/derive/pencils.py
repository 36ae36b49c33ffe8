"""Matrices u A + v B, with A and B data, diagonalised once for every u and v."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ppl_mh.algebra.arithmetic import add
from ppl_mh.algebra.functions import log
from ppl_mh.algebra.linear import expand
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import rewrite, total
from ppl_mh.algebra.terms import Array, Term, data, index

SMALL_ORDER = 4  # factorising these each time is as quick
WORST_CONDITION = 1e6  # of A; beyond it the eigenvalues lose too many digits


class Pencil(NamedTuple):
    """Wᵀ Q W is diagonal, and its entry at `axis` is `diagonal`."""

    W: Array
    axis: Term
    diagonal: Term


def pencil(matrices: Mapping[Term, np.ndarray]) -> Pencil | None:
    """Of Q = Σ u A, for one or two positive semi-definite A, each under its positive u."""
    if len(matrices) > 2 or any(u.low < 0 for u in matrices):
        return None
    parts = [A / np.trace(A) for A in matrices.values() if np.trace(A) > 0]
    S = np.sum(parts, 0)
    if len(parts) < len(matrices) or not np.all(np.diag(S) > 0):
        return None
    scale = np.diag(S) ** -0.5
    values, vectors = np.linalg.eigh(scale[:, None] * S * scale)
    if not values[-1] < WORST_CONDITION * values[0]:
        return None
    root = scale[:, None] * vectors / np.sqrt(values)
    W, k = root @ np.linalg.eigh(root.T @ parts[0] @ root)[1], index("axis", len(S))
    spectra = {u: np.maximum((W * (A @ W)).sum(0), 0) for u, A in matrices.items()}
    diagonal = add(*(u * data("eigenvalue", spectrum)[k] for u, spectrum in spectra.items()))
    return Pencil(data("eigenvectors", W), k, diagonal)


def diagonalise(term: Term) -> Term:
    return rewrite(term, lambda t: _logdet(t) if t.op == "logdet" else None if t.unknowns else t)


def _logdet(term: Term) -> Term | None:
    """log |u A + v B| = log |A| + Σ log(u + v λ), with λ the eigenvalues of A⁻¹B."""
    entry, row, column = term.args
    weights: dict[Term, list[Term]] = {}
    for atom, weight, over in expand(entry, lambda t: t.unknowns, term.bound):
        if over or not (atom.indices.isdisjoint(term.bound) and weight.indices <= {row, column}):
            return None
        weights.setdefault(atom, []).append(weight)
    if len(weights) != 2 or len(row.range) <= SMALL_ORDER:
        return None
    pairs = [(atom, evaluate(add(*parts), term.bound)) for atom, parts in weights.items()]
    for (u, A), (v, B) in (pairs, pairs[::-1]):
        values, vectors = np.linalg.eigh(A)
        if 0 < values[-1] < WORST_CONDITION * values[0] and np.allclose(B, B.T):
            root = vectors / np.sqrt(values)
            spectrum = data("eigenvalue", np.linalg.eigvalsh(root.T @ B @ root))
            rest = total(log(u + v * spectrum[row - row.range.start]), row)
            return data("log_determinant", np.log(values).sum())[()] + rest
    return None
