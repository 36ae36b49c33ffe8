"""Discrete values that never changed: is there no choice, or do constraints lock them in?

Under `a + b == 5`, each of a and b has only one value given the other. Chains that happen to start
alike then agree for ever. More chains, from fresh starts, tell this from a value that is forced.
"""

import numpy as np

from ppl_mh.algebra.terms import Array, walk
from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Joint
from ppl_mh.run.chains import Chains
from ppl_mh.run.run import Run
from ppl_mh.run.settings import SCOUTS
from ppl_mh.run.starts import find_starts
from ppl_mh.run.starts.hazards import hazards, surely_finite
from ppl_mh.run.trace import Trace

CHAINS, SETTLING, DRAWS = 16, 100, 100
MOST_ELEMENTS = 10**5  # in the model


def locked(run: Run) -> set[str]:
    """The unknowns with an element that is constant in the run, and never that in some scout."""
    joint, program, thin = run.joint, run.program, run.settings.thin
    if run.made.stop < DRAWS or sum(v.array.size for v in joint.variables) > MOST_ELEMENTS:
        return set()
    rows, constant = run.trace.read(run.stage.discarded, run.made.stop), {}
    for v in (v for v in joint.variables if v.discrete and v.name in program.draws):
        x = rows["posterior", v.name][1]
        if (same := x.min(axis=(0, 1)) == x.max(axis=(0, 1))).any():
            constant[v.array] = same, x[0, 0]
    suspects = constant.keys() & _tied(joint) if constant else set()
    if not suspects:
        return set()

    def astray(array: Array, values: np.ndarray) -> bool:
        same, value = constant[array]
        return bool((same & (values != value).all(axis=1)).any())

    search, streams = run.settings.seed_for(SCOUTS).spawn(2)
    try:
        starts = find_starts(joint, CHAINS, search)
        if not any(astray(array, starts[array][:, None]) for array in suspects):
            return set()
        scouts = Chains.start(program, starts, CHAINS, streams, thin)
        trace = Trace(program, CHAINS, range(SETTLING, SETTLING + DRAWS), ())
        scouts.advance(program.warmup + (SETTLING + DRAWS) * thin, trace)
    except ModelError:  # nothing shows that the values are forced
        return {array.name for array in suspects}
    return {a.name for a in suspects if astray(a, trace.rows["posterior", a.name][1])}


def _tied(joint: Joint) -> set[Array]:
    """The unknowns of constraints that join several elements."""
    tied: set[Array] = set()
    for hazard in hazards(joint):
        elements = [t for t in hazard.elements if t.unknowns]
        if hazard.origin.variable is not None:  # a continuous parameter seldom rules a value out
            elements = [t for t in elements if t.value.integer or t.value.definition]
        summed = any(t.bound and t.unknowns for t in walk(hazard.term))
        if (len(elements) > 1 or (elements and summed)) and not surely_finite(hazard.term, {}):
            tied |= hazard.term.unknowns
    return tied
