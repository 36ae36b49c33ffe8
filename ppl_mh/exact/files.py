"""Reading a transition matrix from CSV."""

import re
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from ppl_mh.errors import ModelError
from ppl_mh.exact.chain import MarkovChain
from ppl_mh.exact.rational import MOST_STATES
from ppl_mh.language.tables import read_cells

# Digits are bounded because Fraction would expand 1e999999999.
_NUMBER = re.compile(
    r"[+-]?(\d{1,400}/\d{1,400}|(\d{1,400}\.?\d{0,400}|\.\d{1,400})([eE][+-]?\d{1,3}| ?%)?)"
)
Labels = list[str] | None


def read_matrix(path: str | Path) -> MarkovChain:
    """A chain from a square table, with optional state labels in a header, a first column or both.

    A table that holds a fraction such as 1/3 is kept exact, up to the size that exact
    arithmetic allows. An empty cell is 0: were it anything else, its row would not sum to 1.
    """
    rows = read_cells(path)
    if all(len(row) == 1 for row in rows):  # columns aligned with spaces
        rows = [row[0].split() for row in rows]
    try:
        cells, across, down = _split(rows)
        exact = len(cells) <= MOST_STATES and any("/" in cell for row in cells for cell in row)
        states, columns = _join(across, down)
        columns = columns or range(len(cells))
        P = [[_number(row[j], i, j, exact) for j in columns] for i, row in enumerate(cells)]
        return MarkovChain(P, states)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None


def _split(rows: list[list[str]]) -> tuple[list[list[str]], Labels, Labels]:
    """The entries, the header and the first column. Labels that are numbers show in the shape."""
    height, width = len(rows), max(map(len, rows))
    if height == width and len(rows[0]) == width - 1:  # R may leave the corner out
        rows = [["", *rows[0]], *rows[1:]]
    across, down = rows[0][1:], [row[0] for row in rows[1:]]
    has_corner = _words(across) and _words(down)
    if height == width > 1 and not _NUMBER.fullmatch(rows[0][0]):
        has_corner = has_corner or not (_chances(across) and _chances(down))
    has_header, has_column = has_corner or height > width, has_corner or height < width
    body = rows[has_header:]
    header = rows[0][has_column:] if has_header else None
    column = [row[0] for row in body] if has_column else None
    if has_corner and height != width:
        raise ModelError(
            f"the matrix must be square, but it has {height - 1} rows and {width - 1} columns "
            "beside their labels"
        )
    if abs(height - width) > 1 or (header != column and (_chances(header) or _chances(column))):
        raise ModelError(
            "the matrix must be square, with any labels in the first row and the first column; "
            f"this table is {height} by {width}"
        )
    for i, row in enumerate(body):
        if len(row) != width:
            raise ModelError(f"row {i} has {len(row)} cells, where others have {width}")
    return [row[has_column:] for row in body], header, column


def _words(cells: list[str]) -> bool:
    return bool(cells) and all(cell and not _NUMBER.fullmatch(cell) for cell in cells)


def _chances(labels: Labels) -> bool:
    """Whether these are more likely entries, of a matrix that lost a line, than labels."""
    if not labels or labels in (["0"], ["0", "1"]):
        return False
    filled = [label for label in labels if label]
    return all(map(_NUMBER.fullmatch, filled)) and all(
        "%" in label or "/" in label or 0 <= float(label) <= 1 for label in filled
    )


def _join(across: Labels, down: Labels) -> tuple[Labels, Sequence[int]]:
    """The states, and the column of each if both the rows and the columns name them."""
    if across is None or down is None:
        return down or across, ()
    if set(across).isdisjoint(down) and (_counting(across) or _counting(down)):
        return down if _counting(across) else across, ()
    if odd := set(across) ^ set(down):
        raise ModelError(f"{min(odd)!r} must label both a row and a column")
    position = {label: j for j, label in enumerate(across)}
    return down, [position[label] for label in down]


def _counting(labels: list[str]) -> bool:
    """Whether these are the names that pandas or R give to rows or columns that have none."""
    return any(
        labels == [f"{prefix}{first + k}" for k in range(len(labels))]
        for prefix, first in [("", 0), ("", 1), ("V", 1), ("X", 1)]
    )


def _number(cell: str, i: int, j: int, exact: bool) -> Fraction | float:
    if cell and (not _NUMBER.fullmatch(cell) or re.search("/0+$", cell)):
        raise ModelError(f"row {i}, column {j} holds {cell!r}, not a number or a fraction")
    cell = f"{cell[:-1].strip()}e-2" if cell.endswith("%") else cell or "0"
    if exact:
        return Fraction(cell)
    return float(min(Fraction(cell), Fraction(10**300)) if "/" in cell else cell)
