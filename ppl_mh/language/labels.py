"""Labels of an axis, and joining data to them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ppl_mh.errors import ModelError
from ppl_mh.language.columns import Column, twin_labels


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
        raise ModelError(f"{kinds[True]} holds text and {kinds[False]} numbers, on the same axis")
    if False in kinds:
        labels = np.unique(np.concatenate([np.unique(values) for values in parts.values()]))
        labels = labels[~np.isnan(labels)]
        return labels.astype(np.int64) if np.all(labels == np.floor(labels)) else labels
    sets = [set(values.ravel().tolist()) - {None} for values in parts.values()]
    found = sorted(set().union(*sets))
    if len(found) > max(map(len, sets)) and (twins := twin_labels(found)):
        raise ModelError(f"the axis of {' and '.join(parts)} {twins}")
    return np.array(found, dtype=object)


def positions(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Where each value is among the labels, or -1."""
    if is_text(values) or is_text(labels) or not labels.size:
        place = {label: k for k, label in enumerate(labels.tolist())}
        found = [place.get(value, -1) for value in values.ravel().tolist()]
        return np.array(found, dtype=np.int64).reshape(values.shape)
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
        raise ModelError(
            f"{name} is on an axis labelled {listed(labels)}, but has no such labels of its own, "
            "and is never joined by order; give it as a dict or Series by label, or in a table "
            "with a column of these labels"
        )
    if len(missing[best]):
        twins = is_text(labels) and twin_labels([*missing[best], *map(str, choices[best])])
        raise ModelError(
            f"{name} has no row for {listed(missing[best])} in {column.source}"
            + (f": its axis {twins}" if twins else "")
        )
    found, times = np.unique(choices[best].astype(str), return_counts=True)
    if times.max(initial=0) > 1:
        raise ModelError(
            f"{name} has {times.max()} rows for {str(found[times.argmax()])!r} in "
            f"{column.source}, but its axis needs one row for each label"
        )
    return choices[best]


def listed(values: Iterable[Any], most: int = 5) -> str:
    items = values.tolist() if isinstance(values, np.ndarray) else list(values)
    return ", ".join(map(repr, items[:most])) + (", ..." if len(items) > most else "")
