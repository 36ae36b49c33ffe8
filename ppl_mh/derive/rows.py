"""Which rows of the data are alike."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import substitute
from ppl_mh.algebra.terms import Term, count, index, number, ordered

GLIMPSE = 100_000  # rows that are looked at before all are sorted


def distinct_rows(
    terms: Iterable[Term], rows: tuple[Term, ...], most: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Group rows by the values of data terms: the first row of each group, and each row's group.

    None if there are more than `most` groups, or if a glimpse of very many rows suggests so.
    """
    terms = list(terms)
    if count(rows) > 10 * GLIMPSE and any(map(_never_repeats, _glimpses(terms, rows))):
        return None
    first, group = np.zeros(1, np.intp), np.zeros(count(rows), np.intp)
    for column in _columns(terms, rows):
        values, code = np.unique(column, return_inverse=True)
        if len(values) > most:
            return None
        _, first, group = np.unique(group * len(values) + code, True, True)
        if len(first) > most:
            return None
    return first, group


def _glimpses(terms: list[Term], rows: tuple[Term, ...]) -> Iterator[np.ndarray]:
    """The start of each column of measurements. Labels may well be distinct there."""
    i, *others = rows
    head = index(
        i.name, min(i.range.start + GLIMPSE // count(others) + 1, i.range.stop), i.range.start
    )
    return _columns((substitute(t, {i: head}) for t in terms if not t.integer), (head, *others))


def _never_repeats(column: np.ndarray) -> bool:
    return len(np.unique(column)) == len(column)


def _columns(terms: Iterable[Term], rows: tuple[Term, ...]) -> Iterator[np.ndarray]:
    for term in dict.fromkeys(terms):
        inner = ordered(term.indices.difference(rows))
        for point in itertools.product(*(i.range for i in inner)):
            fixed = dict(zip(inner, map(number, point), strict=True))
            yield evaluate(substitute(term, fixed), rows).ravel()
