"""Labels of an axis, and joining data to them."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from ppl_mh.language.columns import LONG, Column, twin_labels
from ppl_mh.language.syntax import Mistake


def is_text(values: np.ndarray) -> bool:
    return values.dtype == object


def find_gaps(values: np.ndarray) -> np.ndarray | None:
    """Where the gaps are, if there are any."""
    if values.dtype.kind in "iu" or not values.size:
        return None
    if is_text(values):
        gaps = values == np.array(None)
        return gaps if gaps.any() else None
    return np.isnan(values) if np.isnan(values.min()) else None


def distinct(parts: dict[str, np.ndarray]) -> np.ndarray:
    """The sorted distinct values of some columns."""
    kinds = {is_text(values): name for name, values in parts.items()}
    if len(kinds) > 1:
        raise Mistake(f"{kinds[True]} holds text and {kinds[False]} numbers, on the same axis")
    if False in kinds:
        labels = _unique(np.concatenate([_unique(values) for values in parts.values()]))
        return labels.astype(np.int64) if np.all(labels == np.floor(labels)) else labels
    sets = [set(values.ravel().tolist()) - {None} for values in parts.values()]
    found = sorted(set().union(*sets))
    if len(found) > max(map(len, sets)) and (twins := twin_labels(found)):
        raise Mistake(f"the axis of {' and '.join(parts)} {twins}")
    return np.array(found, dtype=object)


def _unique(numbers: np.ndarray) -> np.ndarray:
    """Without NaN. np.unique hashes whole numbers, which is forty times slower than sorting."""
    ranked = np.sort(numbers, axis=None)
    first = np.concatenate([np.ones(min(1, ranked.size), bool), ranked[1:] != ranked[:-1]])
    return ranked[first & ~np.isnan(ranked)]


def positions(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Where each value is among the labels, or -1."""
    if is_text(values) or is_text(labels) or not labels.size:
        place = {label: k for k, label in enumerate(labels.tolist())}
        found = [place.get(value, -1) for value in values.ravel().tolist()]
        return np.array(found, dtype=np.int64).reshape(values.shape)
    if values.size >= LONG and values.size > 2 * labels.size:  # bisection would miss the cache
        import pandas as pd

        codes, levels = pd.factorize(values.ravel(), use_na_sentinel=False)
        return _bisected(levels, labels)[codes].reshape(values.shape)
    return _bisected(values, labels)


def _bisected(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    order = np.argsort(labels)
    nearest = order[np.minimum(np.searchsorted(labels, values, sorter=order), len(labels) - 1)]
    return np.where(labels[nearest] == values, nearest, -1)


def keys_of(name: str, axis: int, labels: np.ndarray, columns: dict[str, Column]) -> np.ndarray:
    """The label of each row of a column: its own, or those in another column of its table."""
    column = columns[name]
    choices = [own] if (own := column.labels[axis]) is not None else []
    if axis == 0 and column.table is not None and is_text(labels):
        mates = (c.values for c in columns.values() if c.table == column.table and not c.problem)
        choices += [values for values in mates if is_text(values) and values.ndim == 1]
    missing = [labels[positions(labels, keys) < 0] for keys in choices]
    best = min(range(len(choices)), key=lambda k: len(missing[k]), default=None)
    if best is None or len(missing[best]) == len(labels) > 0:
        raise Mistake(
            f"{name} is on an axis labelled {listed(labels)}, but has no such labels of its own, "
            "and is never joined by order; give it as a dict or Series by label, or in a table "
            "with a column of these labels"
        )
    if len(missing[best]):
        twins = is_text(labels) and twin_labels([*missing[best], *map(str, choices[best])])
        raise Mistake(
            f"{name} has no row for {listed(missing[best])} in {column.source}"
            + (f": its axis {twins}" if twins else "")
        )
    for label, times in Counter(choices[best].tolist()).most_common(1):
        if times > 1:
            raise Mistake(
                f"{name} has {times} rows for {str(label)!r} in {column.source}, but its axis "
                "needs one row for each label"
            )
    return choices[best]


def listed(values: Iterable[Any], most: int = 5) -> str:
    items = values.tolist() if isinstance(values, np.ndarray) else list(values)
    return ", ".join(map(repr, items[:most])) + (", ..." if len(items) > most else "")
