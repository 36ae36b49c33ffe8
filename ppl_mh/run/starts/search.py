"""Dispersed starts at which the density is positive and finite."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ppl_mh.algebra.terms import Array, Term
from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Joint, Variable
from ppl_mh.run.starts.dispersal import disperse, plain
from ppl_mh.run.starts.given import Given, read_init
from ppl_mh.run.starts.hazards import Hazard, Rows, Values, doubtful, hazards, surely_finite
from ppl_mh.run.starts.repair import repair

FEW_ROUNDS = 50  # of repair, where some starts may be dropped
GROUP = 2**20  # elements repaired at once
VALUES_SHOWN = 8


def find_starts(
    joint: Joint, n: int, seed_sequence: np.random.SeedSequence, init: Any = None
) -> dict[Array, np.ndarray]:
    """Each unknown's value in n independent chains, stacked on a first axis."""
    return complete_starts(joint, n, seed_sequence, read_init(joint, n, init))


def complete_starts(
    joint: Joint, n: int, seed_sequence: np.random.SeedSequence, given: Mapping[Variable, Given]
) -> dict[Array, np.ndarray]:
    rng = np.random.default_rng(seed_sequence)
    values = {v.array: disperse(v, n, rng) for v in joint.variables}
    free = {v: np.ones(n, bool) for v in joint.variables}
    for variable, (chains, value) in given.items():
        values[variable.array][chains], free[variable][chains] = value, False

    everything = hazards(joint)
    failed = _failing_chains(everything, values, free, n)
    step = max(1, GROUP // max(1, sum(array.size for array in values)))
    for start in range(0, len(failed), step):
        _mend(everything, values, free, failed[start : start + step], rng)
    return values


def made_valid(joint: Joint, values: Values, rng: np.random.Generator) -> Values:
    """Those of these starts that a short repair makes possible."""
    free = {v: np.ones(len(values[v.array]), bool) for v in joint.variables}
    failed = repair(_risks(hazards(joint)), values, free, rng, FEW_ROUNDS)
    return {array: np.delete(x, failed, axis=0) for array, x in values.items()}


def _risks(everything: Sequence[Hazard]) -> list[Hazard]:
    """What is finite over the unknowns' whole ranges can never fail."""
    return [h for h in everything if h.term.unknowns and not surely_finite(h.term, {})]


def _failing_chains(
    everything: Sequence[Hazard],
    values: Values,
    free: Mapping[Variable, np.ndarray],
    n: int,
) -> np.ndarray:
    """Raises at once if a row fails that mentions nothing free to change."""
    rows, failed = Rows(values, n), np.zeros(n, bool)
    for hazard in doubtful(everything, values, n):
        fixed = np.ones(n, bool)
        for variable in free:
            if variable.array in hazard.term.unknowns:
                fixed &= ~free[variable]
        for points in rows.failing(hazard):
            failed[points[rows.chain]] = True
            if (hopeless := fixed[points[rows.chain]]).any():
                k = hopeless.argmax()
                where = _describe(hazard, rows, {i: p[k : k + 1] for i, p in points.items()})
                chain = f"The start of chain {points[rows.chain][k]} is impossible"
                raise ModelError(f"{chain if hazard.term.unknowns else 'No start exists'}: {where}")
            if failed.all() and not fixed.any():
                break
    return np.flatnonzero(failed)


def _mend(
    everything: Sequence[Hazard],
    values: Values,
    free: Mapping[Variable, np.ndarray],
    chains: np.ndarray,
    rng: np.random.Generator,
) -> None:
    risks = _risks(everything)
    for draw in (None, disperse, plain):
        state = {array: x[chains] for array, x in values.items()}
        movable = {variable: mask[chains] for variable, mask in free.items()}
        if draw:
            for variable, mask in movable.items():
                state[variable.array][mask] = draw(variable, int(mask.sum()), rng)
        failed = repair(risks, state, movable, rng)
        for array, x in state.items():
            values[array][chains] = x
        if not len(chains := chains[failed]):
            return
    rows = Rows({array: x[chains] for array, x in values.items()}, len(chains))
    for hazard in risks:
        for points in rows.failing(hazard):
            where = _describe(hazard, rows, {i: p[:1] for i, p in points.items()})
            raise ModelError(
                f"No valid start was found. At the last one tried, {where}. Check that the "
                "constraints, the data and any init agree, or give a valid start with init="
            )


def _describe(hazard: Hazard, rows: Rows, point: dict[Term, np.ndarray]) -> str:
    """The statement that fails at one row, and the values that it reads there."""
    value = rows.at(hazard.term, point)[0]
    fault = "a density of zero" if value < 0 else "an infinite density" if value > 0 else "NaN"
    text = f"{hazard.origin} gives {fault}"
    if row := [f"{i.name} = {point[i][0]}" for i in hazard.indices if i in hazard.term.indices]:
        text += f" at {', '.join(row)}"
    shown = []
    for element in sorted(hazard.elements, key=lambda t: (not t.unknowns, t.name)):
        if element.indices <= point.keys():
            place = ", ".join(str(p[0]) for p in rows.place(element, point))
            name = f"{element.name}[{place}]" if place else element.name
            shown.append(f"{name} = {rows.at(element, point)[0]:.12g}")
    for array in sorted(hazard.term.unknowns, key=lambda array: array.name):
        whole = array in rows.values and not any(
            s.split("[")[0].split()[0] == array.name for s in shown
        )
        if whole:
            x = rows.values[array][point[rows.chain][0]]
            shown.append(f"{array.name} = {np.array2string(x, threshold=8, separator=', ')}")
    return (
        f"{text}, where {', '.join(list(dict.fromkeys(shown))[:VALUES_SHOWN])}" if shown else text
    )
