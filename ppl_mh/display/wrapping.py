"""Long formulas broken into lines."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Iterator

WIDTH = 100
# Before a sign or a word, or after a comma, but not the one before a sum's index.
BREAKS = re.compile(
    r" (?=([-+] )|and |or )|(?<=,) (?![\w']+[,)]|\([\w']+, \d|\d+[,)]|else )"
    r"|(?<=\))(?=([*/])[(\w]+\b)| (?=(for |if ))"
)


def broken(text: str, indent: str, later: str) -> Iterator[str]:
    """A formula's lines, with the cheapest breaks: few, and where few brackets are open."""
    levels = list(itertools.accumulate((c in "([{") - (c in ")]}") for c in text))
    costs = {
        m.start(): 3 + 2 * levels[m.start()] + bool(m[1]) + 4 * bool(m[2]) - 2 * bool(m[3])
        for m in BREAKS.finditer(text)
    }
    # For each start of a line: the cost of the rest of the text, and where that line ends.
    best = {len(text): (0, 0)}
    stops = [0, *costs, len(text)]
    for n in reversed(range(len(stops) - 1)):
        start = stops[n]
        room = WIDTH - len(later if start else indent)
        ends = stops[n + 1 : max(n + 2, bisect_right(stops, start + room))]
        end = min(reversed(ends), key=lambda k: costs.get(k, 0) + best[k][0])
        best[start] = costs.get(end, 0) + best[end][0], end
    start = 0
    while start < len(text):
        yield (later if start else indent) + text[start : (start := best[start][1])].lstrip()
