"""Text tables, as people and spreadsheets save them."""

import re
import warnings
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from ppl_mh.errors import ModelError
from ppl_mh.language.columns import GAPS, Column, twin_labels
from ppl_mh.language.layout import NUMBER, Layout, find_layout, reading, with_point

CODE = re.compile(r"0\d+|\d{19,}")  # 007 and long serial numbers are labels
GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([,.'’\s])\d{3}(\1\d{3})*([.,]\d+)?")  # 1,250.75
TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.I)
TRUTH = {"true": 1, "false": 0}
LABEL_GAPS = frozenset(["", "#N/A", "<NA>", "NaN", "nan"])


def read_cells(path: str | Path) -> list[list[str]]:
    """The cells of a small table, header or not, without titles and blank rows.

    Cells are stripped, and numbers have decimal points.
    """
    path = Path(path)
    with reading(path):
        layout = find_layout(path)
        rows = []
        for line, record in islice(layout.records(), layout.start(), None):
            row = [cell.strip() for cell in record]
            for j, cell in enumerate(row):
                try:
                    row[j] = with_point(cell, layout.decimal) if NUMBER.fullmatch(cell) else cell
                except ValueError as error:
                    raise ModelError(f"line {line} of {path} has {cell!r}, {error}") from None
            if any(row):
                rows.append(row)
    used = [j for row in rows for j, cell in enumerate(row) if cell]
    first, last = min(used), max(used)
    return [row[first : last + 1] for row in rows]


def read_table(path: str | Path) -> dict[str, Column]:
    """The named columns of a table with a header."""
    path = Path(path)
    with reading(path):
        layout = _with_header(path)
        if layout is None:
            raise ModelError(
                f"{path} has no header as wide as its rows; add a header that names each column, "
                f'or read it as one array with {{ y = {{ file = "{path.name}" }} }}'
            )
        start = layout.start()
        names = [normalize("NFC", name) for name in layout.sample[start]]
        columns: dict[str, Column] = {}
        for name, column in zip(names, _read_columns(layout, start + 1, len(names)), strict=True):
            if name in columns:
                column = replace(column, problem=f"heads two columns of {path}")
            if name:
                columns[name] = column
        return columns


def read_unnamed(path: Path) -> list[Column] | None:
    """The columns of a table of bare numbers, or None if the table has a header."""
    with reading(path):
        if _with_header(path) is not None:
            return None
        layout = find_layout(path)
        if not any(row[-1] for row in layout.sample[layout.start() :] if row):
            raise ModelError(
                f"each row of {path} ends in an empty cell, which may be a missing value or "
                "nothing; write NA there, or delete the last separator"
            )
        return _read_columns(layout, layout.start(), layout.width)


def _with_header(path: Path) -> Layout | None:
    layout = find_layout(path)
    start = layout.start()
    if not all(cell in GAPS or NUMBER.fullmatch(cell) for cell in layout.sample[start]):
        return layout
    above = [row for row in layout.sample[:start] if any(row)]
    one_name = len(above) > 0 and len(above[-1]) == 1 and above[-1][0].isidentifier()
    if one_name and layout.separator == "," and layout.width == 2:
        return find_layout(path, ";")  # a single column, with decimal commas
    return None


@dataclass(frozen=True)
class _Rows:
    """Which records of a file are rows of data. Lines are counted only when a message needs one."""

    layout: Layout
    first: int
    blank: frozenset[int] = frozenset()

    def __call__(self, row: int) -> int:
        records = islice(enumerate(self.layout.records()), self.first, None)
        lines = (line for k, (line, _) in records if k not in self.blank)
        try:
            return next(islice(lines, row, None))
        except (OSError, StopIteration):  # the file has changed since
            return self.first + row + 1


def _read_columns(layout: Layout, first: int, width: int) -> list[Column]:
    rows = _Rows(layout, first)
    sample = [row for row in layout.sample[first:] if any(row)]
    if not sample:
        raise ModelError(f"{layout.path} has a header but no rows")
    text = {j for j in range(width) if _needs_care([row[j] for row in sample if j < len(row)])}
    # pandas is quick but lenient, so anything that it may have smoothed over gets a second look.
    frame = _parse(rows, width, text) if len(sample[0]) == width else None
    if frame is None or frame[width - 1].isna().any() or _has_blank(frame[width - 1]):
        rows = replace(rows, blank=_blank_records(layout, first, width))
        if frame is None or rows.blank:
            frame = _parse(rows, width, text, checked=True)
    if late := {j for j in range(width) if frame[j].dtype.kind not in "if"} - text:
        text |= late
        frame = _parse(rows, width, text, checked=True)
    if _ends_in_total(frame, text):
        raise ModelError(
            f"line {rows(len(frame) - 1)} of {layout.path} sums up the rows above it, "
            "and would count as one more observation; delete it"
        )
    blank = Column(np.empty(len(frame)), str(layout.path), line_of=rows)
    return [
        _from_text(frame[j], blank, layout.decimal)
        if j in text
        else replace(blank, values=frame[j].to_numpy())
        for j in range(width)
    ]


def _ends_in_total(frame: Any, text: set[int]) -> bool:
    if len(frame) < 3 or not any(TOTAL.fullmatch(str(frame[j].iloc[-1]).strip()) for j in text):
        return False
    numbers = frame.drop(columns=list(text))
    last, above = numbers.iloc[-1], numbers.iloc[:-1]
    return any(np.isclose(last, total, rtol=1e-3).any() for total in (above.sum(), above.mean()))


def _needs_care(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell not in GAPS]
    return not filled or any(CODE.fullmatch(c) or not NUMBER.fullmatch(c) for c in filled)


def _has_blank(series: Any) -> bool:
    return series.dtype.kind == "O" and any(not str(cell).strip() for cell in series.unique())


def _parse(rows: _Rows, width: int, text: set[int], checked: bool = False) -> Any:
    """A DataFrame; or None, if the lengths of the rows are not yet checked and one is too long."""
    import pandas as pd

    layout = rows.layout
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                layout.path,
                sep=layout.separator,
                decimal="." if layout.separator == "," else layout.decimal,
                encoding="utf-8-sig",
                header=None,
                names=range(width),
                usecols=range(width) if checked else None,
                skiprows=rows.blank.union(range(rows.first)),
                skip_blank_lines=False,
                skipinitialspace=True,
                dtype=dict.fromkeys(text, object),
                keep_default_na=False,
                na_values={j: list(GAPS) for j in range(width) if j not in text},
            )
    except (pd.errors.ParserError, OverflowError) as error:
        if not checked:
            return None
        cause = "a quotation mark is never closed" if "EOF inside" in str(error) else error
        raise ModelError(f"cannot read {layout.path}: {cause}") from None


def _blank_records(layout: Layout, first: int, width: int) -> frozenset[int]:
    """Find the blank records, and refuse those that do not fit the header."""
    blank, pending = [], None
    for k, (line, record) in islice(enumerate(layout.records()), first, None):
        if not "".join(record).strip():
            blank.append(k)
            if width == 1:
                pending = pending or line
        elif pending:
            raise ModelError(
                f"line {pending} of {layout.path} is blank, which in a table of one column may be "
                "a missing value or nothing; write NA there, or delete the line"
            )
        elif len(record) < width or "".join(record[width:]).strip():
            hint = "; is a comma in a number or a label?" * (
                len(record) > width and layout.separator == ","
            )
            raise ModelError(
                f"line {line} of {layout.path} has {len(record)} cell{'s' * (len(record) > 1)}, "
                f"but the table has {width} column{'s' * (width > 1)}{hint}"
            )
    return frozenset(blank)


def _from_text(series: Any, column: Column, decimal: str) -> Column:
    """Decide between numbers and labels, looking at each distinct cell once."""
    codes, distinct = series.factorize(use_na_sentinel=False)
    cells = [normalize("NFC", c.strip()) if isinstance(c, str) else "" for c in distinct.tolist()]
    filled = np.array([cell not in GAPS for cell in cells])
    numeric = np.array([bool(NUMBER.fullmatch(cell)) for cell in cells])

    def fault(k: int, why: str) -> Column:
        where = column.row_name(int(np.argmax(codes == k)))
        return replace(column, problem=f"has {cells[k][:40]!r} on {where}, {why}")

    words = [cell for cell in cells if cell not in GAPS]
    if words and all(word.lower() in TRUTH for word in words):
        truth = np.array([TRUTH.get(cell.lower(), np.nan) for cell in cells])
        return replace(column, values=truth[codes])

    labels = np.array([None if cell in LABEL_GAPS else cell for cell in cells], dtype=object)
    column = replace(column, values=labels[codes], coded=(labels, codes))
    coded = any(map(CODE.fullmatch, words)) and all(word.isalnum() for word in words)
    grouped = ~numeric & np.array([bool(GROUPED.fullmatch(cell)) for cell in cells])
    if not coded and 2 * (numeric | grouped)[codes].sum() >= filled[codes].sum():
        if grouped.any():
            return fault(int(grouped.argmax()), "with a thousands separator; remove those")
        if (stray := filled & ~numeric).any():
            why = "among numbers; correct it, or write NA if it is missing"
            return fault(int(stray.argmax()), f"{why} (labels should start with a letter)")
        numbers = np.full(len(cells), np.nan)
        for k in np.flatnonzero(numeric).tolist():
            try:
                numbers[k] = float(with_point(cells[k], decimal))
            except ValueError as error:
                return fault(k, str(error))
        return replace(column, values=numbers[codes], coded=None)

    # Among EU and AS, NA is North America; among pond and lake it may well be a gap.
    if "NA" in cells and not all(len(word) == 2 and word.isupper() for word in words):
        why = "which may be a label or a gap; rename it if it is a label, or leave the cell empty"
        return fault(cells.index("NA"), why)
    return replace(column, problem=twin_labels(labels.tolist()))
