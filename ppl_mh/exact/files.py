"""Reading a transition matrix from CSV."""

import os
import re
from fractions import Fraction

from ppl_mh.errors import ModelError
from ppl_mh.exact.chain import MarkovChain
from ppl_mh.exact.rational import MOST_STATES
from ppl_mh.language.tables import read_cells

# Digits are bounded because Fraction would expand 1e999999999.
_NUMBER = re.compile(
    r"[+-]?(\d{1,400}/\d{1,400}|(\d{1,400}\.?\d{0,400}|\.\d{1,400})([eE][+-]?\d{1,3})?)"
)


def read_matrix(path: str | os.PathLike[str]) -> MarkovChain:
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
    words = [bool(cell) and not _NUMBER.fullmatch(cell) for cell in rows[0]]
    if height == width:
        has_header = has_column = height > 1 and not _NUMBER.fullmatch(rows[0][0])
    else:
        has_header, has_column = height > width, height < width
    if abs(height - width) > 1 or (height == width and all(words) and _unlabelled(rows[1:])):
        raise ModelError(f"the matrix must be square, but the table has {height} rows of {width}")
    body = rows[has_header:]
    for i, row in enumerate(body):
        if len(row) != width:
            raise ModelError(f"row {i} has {len(row)} cells, where others have {width}")
    header = rows[0][has_column:] if has_header else None
    column = [row[0] for row in body] if has_column else None
    for label in [*(header or []), *(column or [])]:
        if not (has_header and has_column) and _NUMBER.fullmatch(label) and _is_chance(label):
            raise ModelError(f"the matrix must be square, but has {height} rows of {width}")
    return [row[has_column:] for row in body], header, column


def _unlabelled(rows: list[list[str]]) -> bool:
    return any(_NUMBER.fullmatch(row[0]) and _is_chance(row[0]) for row in rows)


def _is_chance(cell: str) -> bool:
    """Whether a number is more likely an entry, of a matrix that lost a line, than a label."""
    return "/" in cell or 0 < float(cell) < 1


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
