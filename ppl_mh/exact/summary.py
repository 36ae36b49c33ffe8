"""The main facts about a chain, as strict JSON and as text."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy
from scipy import sparse

from ppl_mh.errors import ModelError
from ppl_mh.exact.chain import MarkovChain

MOST_STATES_FOR_MIXING = 2048  # a summary should come quickly
MOST_LINES = 20
MOST_CLASSES = 8


def summarise(chain: MarkovChain) -> dict[str, Any]:
    """Numbers are floats, or text if exact ("2/3") or infinite ("inf").

    What cannot be found is None, and `notes` has the reason under the same key.
    """
    notes: dict[str, str] = {}

    def attempt(key: str, find: Callable[[], Any]) -> Any:
        try:
            return _plain(find())
        except ModelError as reason:
            notes[key] = str(reason)
            return None

    def mixing_time() -> float:
        if len(chain.closed_classes) > 1:
            return math.inf
        if len(states) > MOST_STATES_FOR_MIXING:
            raise ModelError(f"a summary gives it only up to {MOST_STATES_FOR_MIXING:,} states")
        return chain.mixing_time()

    states, transient = chain.states, chain.transient_states
    position = {state: i for i, state in enumerate(states)}
    law = attempt("stationary", lambda: _vector(_side_by_side(chain.stationary_laws)))
    time = law and _plain(_vector(chain.mean_recurrence_time))
    closed = [
        {
            "states": _plain(members),
            "period": period,
            "stationary": law and [law[position[state]] for state in members],
            "mean_recurrence_time": time and [time[position[state]] for state in members],
        }
        for members, period in zip(chain.closed_classes, chain.periods, strict=True)
    ]
    rows = [position[state] for state in transient]
    return {
        "states": _plain(states),
        "elements": list(chain.elements),
        "is_irreducible": chain.is_irreducible,
        "is_reversible": attempt("is_reversible", lambda: chain.is_reversible),
        "spectral_gap": attempt("spectral_gap", lambda: chain.spectral_gap),
        "mixing_time": attempt("mixing_time", mixing_time),
        "closed_classes": closed,
        "transient_states": _plain(transient),
        "absorption": attempt("absorption", lambda: _absorption(chain, rows)) if rows else None,
        "notes": notes,
    }


def _side_by_side(laws: Any) -> np.ndarray:
    return (laws if sparse.issparse(laws) else np.asarray(laws)).sum(axis=0)


def _vector(values: Any) -> list[Any]:
    return np.asarray(values).ravel().tolist()


def _absorption(chain: MarkovChain, rows: list[int]) -> dict[str, Any]:
    absorption = chain.absorption()
    return {
        "probability": np.asarray(absorption.probability)[rows].tolist(),
        "time": np.asarray(absorption.time).ravel()[rows].tolist(),
    }


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if value is sympy.oo:
        return "inf"
    is_json = isinstance(value, int | None) or (isinstance(value, float) and math.isfinite(value))
    return value if is_json else str(value)


def as_text(summary: dict[str, Any]) -> str:
    """The plain text form of what `summarise` gives."""
    closed, transient = summary["closed_classes"], summary["transient_states"]
    kind = "irreducible" if summary["is_irreducible"] else "reducible"
    lines = [f"{_counted(len(summary['states']), 'state')}, {kind}"]
    if not summary["is_irreducible"]:
        lines[0] += f": {len(closed):,} closed class{'es' * (len(closed) > 1)}"
        lines[0] += f" and {_counted(len(transient), 'transient state')}"
    if summary["elements"]:
        lines.append(f"A state is {_show(summary['elements'])}.")
    if len(closed) > 1:
        lines.append("The stationary law is not unique: each closed class has its own.")
    titles = {
        "is_reversible": "Reversible",
        "spectral_gap": "Spectral gap",
        "mixing_time": "Mixing time (eps = 1/4)",
    }
    for key, title in titles.items():
        note = summary["notes"].get(key)
        lines.append(f"{title}: {f'not found: {note}' if note else _show(summary[key])}")

    for number, members in enumerate(closed[:MOST_CLASSES], 1):
        size = _counted(len(members["states"]), "state")
        lines += ["", f"Closed class {number}: {size}, period {members['period']}"]
        if members["stationary"]:
            columns = (members[key] for key in ("states", "stationary", "mean_recurrence_time"))
            rows = list(zip(*columns, strict=True))
            if len(rows) > MOST_LINES and isinstance(rows[0][1], float):
                rows.sort(key=lambda row: -row[1])
            lines += _table(["state", "stationary", "mean recurrence time"], rows)
    if len(closed) > MOST_CLASSES:
        lines += ["", f"... and {len(closed) - MOST_CLASSES:,} more closed classes"]

    if absorption := summary["absorption"]:
        ends = [f"ends in class {c + 1}" for c in range(min(len(closed), MOST_CLASSES))]
        fates = zip(transient, absorption["time"], absorption["probability"], strict=True)
        rows = [(state, time, *chances[:MOST_CLASSES]) for state, time, chances in fates]
        lines += ["", "Transient states", *_table(["state", "mean steps", *ends], rows)]
    for key in ("stationary", "absorption"):
        if note := summary["notes"].get(key):
            lines += ["", f"{key.capitalize()}: not found: {note}"]
    return "\n".join(lines)


def _counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def _table(header: list[str], rows: list[tuple[Any, ...]]) -> list[str]:
    cells = [header, *([_show(value) for value in row] for row in rows[:MOST_LINES])]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]
    return lines + [f"  ... and {len(rows) - MOST_LINES:,} more"] * (len(rows) > MOST_LINES)


def _show(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return f"({', '.join(map(_show, value))})"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))
