"""Reading a transition matrix from CSV."""

import re
from fractions import Fraction
from pathlib import Path

from ppl_mh.errors import ModelError
from ppl_mh.exact.chain import MarkovChain
from ppl_mh.exact.rational import MOST_STATES
from ppl_mh.language.tables import read_cells

# Digits are bounded because Fraction would expand 1e999999999.
_NUMBER = re.compile(
    r"[+-]?(\d{1,400}/\d{1,400}|(\d{1,400}\.?\d{0,400}|\.\d{1,400})([eE][+-]?\d{1,3})?)"
)


def read_matrix(path: str | Path) -> MarkovChain:
    """A chain from a square table, with optional state labels in a header, a first column or both.

    A table that holds a fraction such as 1/3 is kept exact, up to the size that exact
    arithmetic allows.
    """
    rows = read_cells(path)
    try:
        cells, across, down = _split(rows)
        exact = len(cells) <= MOST_STATES and any("/" in cell for row in cells for cell in row)
        columns = _columns_in_row_order(across, down) or range(len(cells))
        P = [[_number(row[j], i, j, exact) for j in columns] for i, row in enumerate(cells)]
        return MarkovChain(P, down or across)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None


def _split(rows: list[list[str]]) -> tuple[list[list[str]], list[str] | None, list[str] | None]:
    """The entries, the header and the first column. Labels that are numbers show in the shape."""
    height, width = len(rows), max(map(len, rows))
    has_corner = height == width > 1 and not _NUMBER.fullmatch(rows[0][0])
    has_header, has_column = has_corner or height > width, has_corner or height < width
    body = rows[has_header:]
    header = rows[0][has_column:] if has_header else None
    column = [row[0] for row in body] if has_column else None
    if abs(height - width) > 1 or (header != column and (_chances(header) or _chances(column))):
        raise ModelError(f"the matrix must be square, but the table is {height} by {width}")
    for i, row in enumerate(body):
        if len(row) != width:
            raise ModelError(f"row {i} has {len(row)} cells, where others have {width}")
    return [row[has_column:] for row in body], header, column


def _chances(labels: list[str] | None) -> bool:
    """Whether these are more likely entries, of a matrix that lost a line, than labels."""
    if not labels or labels in (["0"], ["0", "1"]) or not all(map(_NUMBER.fullmatch, labels)):
        return False
    return all("/" in label or 0 <= float(label) <= 1 for label in labels)


def _columns_in_row_order(across: list[str] | None, down: list[str] | None) -> list[int] | None:
    if across is None or down is None:
        return None
    if odd := set(across) ^ set(down):
        raise ModelError(f"{min(odd)!r} must label both a row and a column")
    position = {label: j for j, label in enumerate(across)}
    return [position[label] for label in down]


def _number(cell: str, i: int, j: int, exact: bool) -> Fraction | float:
    if not _NUMBER.fullmatch(cell) or re.search("/0+$", cell):
        raise ModelError(f"row {i}, column {j} holds {cell!r}, not a number or a fraction")
    if exact:
        return Fraction(cell)
    return float(min(Fraction(cell), Fraction(10**300)) if "/" in cell else cell)
