"""How a text table is laid out: its separator, its decimal mark and where its header is."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ppl_mh.errors import ModelError
from ppl_mh.language.columns import GAPS

SAMPLE_CHARACTERS = 200_000
NUMBER = re.compile(r"[-+−]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf|infinity)", re.I | re.A)
THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 reads in two ways


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the ways in which a file cannot be read into a ModelError."""
    try:
        if not path.is_file():
            raise ModelError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
        yield
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text; save it again as UTF-8") from None
    except (OSError, csv.Error) as error:
        raise ModelError(f"cannot read {path}: {error}") from None


@dataclass(frozen=True)
class Layout:
    path: Path
    separator: str
    decimal: str
    sample: list[list[str]]  # the first records, blank ones included

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Every record, with the line on which it starts."""
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter=self.separator, skipinitialspace=True)
            line = 1
            for record in reader:
                yield line, record
                line = reader.line_num + 1

    @property
    def width(self) -> int:
        return _width(self.sample)

    def start(self) -> int:
        """The first record after any titles, which are the rows that do not span the table."""
        rows = [(k, row) for k, row in enumerate(self.sample) if _is_content(row)]
        if not rows:
            raise ModelError(f"{self.path} is empty")
        width, body = self.width, rows[len(rows) // 2 :]
        used = sorted({j for _, row in body for j, cell in enumerate(row[:width]) if cell})
        rest = set(used[1:] or used)  # a corner cell may be blank
        for n, (k, row) in enumerate(rows):
            spans = 2 * sum(bool(cell) for j, cell in enumerate(row) if j in rest) > len(rest)
            if spans and not _is_title(row, [below for _, below in rows[n + 1 : n + 3]]):
                return k
        return rows[0][0]


def find_layout(path: Path, separators: str = "\t;|,") -> Layout:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = file.readlines(SAMPLE_CHARACTERS)
    if any("\0" in line for line in lines):
        raise ModelError(f"{path} is not UTF-8 text; save it again as UTF-8")
    # A comma comes last, as it may be a decimal mark beside any of the others.
    separator = next((s for s in separators if _width(_split(lines, s)) > 1), separators[-1])
    sample = _split(lines, separator)
    marks = {
        mark
        for row in sample
        for cell in row
        for mark in ".,"
        if mark in cell and NUMBER.fullmatch(cell) and not THOUSANDS.fullmatch(cell)
    }
    comma = marks == {","} or (not marks and separator == ";")
    return Layout(path, separator, "," if comma else ".", sample)


def with_point(number: str, decimal: str) -> str:
    """Respell a match of NUMBER as Python reads it; a ValueError says why it is ambiguous."""
    if decimal not in number and THOUSANDS.fullmatch(number):
        raise ValueError(
            "which may have a decimal mark or a thousands separator; "
            f"write numbers without thousands separators and with {decimal!r} as the decimal mark"
        )
    return number.replace(",", ".").replace("−", "-")


def _split(lines: Iterable[str], separator: str) -> list[list[str]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return [[cell.strip() for cell in record] for record in reader]
    except csv.Error:  # an endless cell: a long row, split at the wrong character
        if separator == ",":
            raise
        return []


def _is_content(row: list[str]) -> bool:
    return any(row) and not row[0].startswith(("# ", "##", "sep="))


def _width(rows: list[list[str]]) -> int:
    """The commonest length of a row; in a tie, the greatest."""
    counts = Counter(len(row) for row in rows if _is_content(row))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _is_title(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row of phrases stands over a row of names, which stands over numbers."""
    return (
        len(below) == 2
        and any(" " in cell for cell in row)
        and all(cell.isidentifier() and cell not in GAPS for cell in below[0])
        and any(NUMBER.fullmatch(cell) for cell in below[1])
    )
