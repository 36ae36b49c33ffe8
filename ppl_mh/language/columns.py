"""One named piece of data, as an array of numbers or of labels."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, time
from decimal import Decimal
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np

GAPS = frozenset(
    ["", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"]
)
LONG = 100_000  # rows, from which pandas's hash tables repay their import

Coded = tuple[np.ndarray, np.ndarray]  # some distinct values, and which of them each row has


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers with NaN for a gap, or strings (dtype object) with None for a gap.

    `labels` has an entry for each axis: its labels, or None. Columns with the same `table` share
    their rows. A `problem` is raised only if the model uses the column, and reads on from its name.
    """

    values: np.ndarray
    source: str = "the data"
    table: int | None = None
    labels: tuple[np.ndarray | None, ...] = ()
    problem: str | None = None
    line_of: Callable[[int], int] | None = None
    namesakes: tuple["Column", ...] = ()  # all that were supplied under its name, if several
    coded: Coded | None = None

    def __post_init__(self) -> None:
        if not self.labels:
            object.__setattr__(self, "labels", (None,) * self.values.ndim)

    @property
    def levels(self) -> np.ndarray:
        """Every value that occurs, without the repeats where they are known."""
        return self.values if self.coded is None else self.coded[0]

    def row_name(self, position: int | Sequence[int]) -> str:
        """Where an element, or a row, is to be found."""
        at = [int(k) for k in np.atleast_1d(position)]
        if not at or not self.values.ndim:
            return self.source
        if self.line_of is not None:
            return f"line {self.line_of(at[0])} of {self.source}"
        if (labels := self.labels[0]) is not None:
            return f"position {_position(at)} (labelled {labels[at[0]]})"
        return f"position {_position(at)}"


def unusable(problem: str, source: str = "the data") -> Column:
    return Column(np.empty(0), source, problem=problem)


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """`isinstance`, without importing a library that the user has not imported."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, c) for c in classes))


def as_column(value: Any, source: str) -> Column:
    """Read anything that holds numbers or labels."""
    if isinstance(value, Column):
        return value
    labels: tuple[np.ndarray | None, ...] = ()
    declared = str(getattr(value, "dtype", "")) == "category"
    if is_instance(value, "pandas", "Series", "DataFrame"):
        labels = tuple(index_labels(axis) for axis in value.axes)
    elif is_instance(value, "xarray", "DataArray"):
        labels = tuple(
            _labels(value[dim].values) if dim in value.indexes else None for dim in value.dims
        )
    elif isinstance(value, Mapping):
        return _by_label(value, source)
    try:
        coded = _coded(value)
        values = _plain(_array(value)) if coded is None else coded[0]
    except ValueError as error:
        return unusable(str(error), source)
    # A pandas Categorical states its levels on purpose, as in the genotypes AA, Aa and aa.
    problem = None if declared or values.dtype != object else twin_labels(values.ravel().tolist())
    values = values if coded is None else values[coded[1]]
    return Column(values, source, labels=labels, problem=problem, coded=coded)


def _coded(value: Any) -> Coded | None:
    """A long column of labels by its distinct cells, so that each is looked at only once."""
    long = getattr(value, "ndim", 0) == 1 and len(value) >= LONG and not np.ma.isMaskedArray(value)
    if not long or value.dtype.kind not in "OUT":
        return None
    import pandas as pd

    try:
        codes, cells = pd.factorize(getattr(value, "values", value))
    except TypeError:  # cells that cannot be hashed
        return None
    levels = [*np.asarray(cells, object).tolist(), *[None] * bool(codes.min() < 0)]  # a gap is -1
    if not any(isinstance(cell, str) for cell in levels):
        return None
    try:
        return _plain(np.array(levels, object)), codes.astype(np.int32)
    except ValueError:  # read in full, so that the message has the position
        return None


def index_labels(index: Any) -> np.ndarray | None:
    """The labels that a pandas index gives to its axis; a mere count of the rows gives none."""
    import pandas as pd

    counts = index.name is None and index.equals(pd.RangeIndex(len(index)))
    if counts or index.nlevels > 1 or not index.is_unique:
        return None
    return _labels(np.asarray(index))


def twin_labels(labels: Sequence[str | None]) -> str | None:
    """Find two labels that are probably one, typed in two ways."""
    seen: dict[str, str] = {}
    for label in filter(None, dict.fromkeys(labels)):
        first = seen.setdefault("".join(normalize("NFC", label).casefold().split()), label)
        if first != label:
            return (
                f"has the labels {first!r} and {label!r}, which differ only in case or spacing; "
                "spell them alike if they are one group, or rename one if they are two"
            )
    return None


def _labels(keys: np.ndarray) -> np.ndarray:
    try:
        return _plain(keys)
    except ValueError:
        return np.array([str(key) for key in keys], dtype=object)


def _by_label(mapping: Mapping[Any, Any], source: str) -> Column:
    keys = _labels(np.fromiter(mapping, dtype=object, count=len(mapping)))
    rows = list(mapping.values())
    inner: tuple[np.ndarray, ...] = ()
    if rows and all(isinstance(row, Mapping) for row in rows):
        if any(row.keys() != rows[0].keys() for row in rows):
            return unusable("has rows with different labels", source)
        inner = (_labels(np.fromiter(rows[0], dtype=object)),)
        rows = [[row[key] for key in rows[0]] for row in rows]
    column = as_column(rows, source)
    if column.problem:
        return column
    return replace(column, labels=(keys, *inner, *column.labels[1 + len(inner) :]))


def _array(value: Any) -> np.ndarray:
    if isinstance(value, np.ma.MaskedArray):
        if not np.ma.is_masked(value):
            return np.asarray(value)
        if value.dtype.kind in "biuf":
            return np.where(value.mask, np.nan, value.data)
        return np.where(value.mask, np.array(None), value.data.astype(object))
    if is_instance(value, "scipy.sparse", "sparray", "spmatrix"):
        raise ValueError("is a sparse matrix; give .toarray(), or its entries as an edge list")
    if not isinstance(value, list | tuple):
        return np.asarray(value)
    try:
        # Left to itself numpy would turn [1, "a"] into text.
        return np.array(_unmasked(value), dtype=object)
    except (ValueError, RuntimeError):
        raise ValueError("has rows of different lengths") from None


def _unmasked(rows: Any) -> Any:
    """Stacking arrays would lose their masks."""
    if isinstance(rows, np.ma.MaskedArray):
        return rows.tolist()
    if isinstance(rows, list | tuple) and rows and not np.isscalar(rows[0]):
        return [_unmasked(row) for row in rows]
    return rows


def _plain(array: np.ndarray) -> np.ndarray:
    """The array as int64, float64 or strings."""
    kind = array.dtype.kind
    if array.ndim > 32:
        raise ValueError("has more than 32 axes")
    if kind == "f":
        return array.astype(np.float64, copy=False)
    if kind == "u" and array.size and array.max() >= 2**63:
        return array.astype(np.float64)
    if kind in "biu":
        return array.astype(np.int64, copy=False)
    if kind == "M":
        dates = np.datetime_as_string(array, unit="auto").astype(object)
        return np.where(np.isnat(array), np.array(None), dates)
    if kind not in "OUST":
        raise ValueError(f"holds values of type {array.dtype}, not real numbers or labels")
    return _from_objects(array.astype(object, copy=False))


def _from_objects(array: np.ndarray) -> np.ndarray:
    cells = array.ravel().tolist()
    types = set(map(type, cells))
    if types == {str} and "" not in cells:
        return array
    if not types <= {int, bool, float, type(None)}:
        cells = [_cell(cell) for cell in cells]
        types = set(map(type, cells))
    if str in types:
        if not types & {int, float}:
            return np.array(cells, dtype=object).reshape(array.shape)
        cells = [None if cell in GAPS else cell for cell in cells]
        for k, cell in enumerate(cells):
            if isinstance(cell, str):
                at = _position(np.unravel_index(k, array.shape))
                raise ValueError(f"has the text {cell[:40]!r} among numbers, at position {at}")
        types = {float}
    for dtype in [np.int64, np.float64] if types <= {int, bool} else [np.float64]:
        try:
            return np.array(cells, dtype=dtype).reshape(array.shape)
        except OverflowError:
            continue
    raise ValueError("has a number too large for floating point")


def _cell(cell: Any) -> int | float | str | None:
    if cell is None or cell is np.ma.masked or type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if isinstance(cell, str):
        return str(cell) or None
    if isinstance(cell, date | time):
        return cell.isoformat().removesuffix("T00:00:00")
    if isinstance(cell, int | np.integer | np.bool_) or getattr(cell, "is_Integer", False):
        return int(cell)
    if isinstance(cell, Real | Decimal) or getattr(cell, "is_number", False):
        try:
            number = float(cell)
        except (TypeError, OverflowError):
            raise ValueError(f"holds {cell}, which is not a real number") from None
        return None if np.isnan(number) else number
    if isinstance(cell, list | tuple | np.ndarray):
        raise ValueError("has rows of different lengths")
    raise ValueError(f"holds a {type(cell).__name__}, not a number or a label")


def _position(at: Sequence[Any]) -> str:
    return str(at[0]) if len(at) == 1 else f"[{', '.join(str(k) for k in at)}]"
