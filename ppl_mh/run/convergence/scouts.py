"""Parts of the support that constraints keep the chains from.

Under `a + b == 5`, each of a and b has only one value given the other, and under `a*b > 1` neither
can change sign. Chains that start alike then agree for ever. Scouts are more chains, from other
starts: one that stays where the run never went shows that the run is shut in.
"""

import math
from collections.abc import Collection

import numpy as np

from ppl_mh.algebra.linear import expand
from ppl_mh.algebra.numeric import evaluate_batch
from ppl_mh.algebra.sums import total
from ppl_mh.algebra.terms import Array, walk
from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Joint, Variable
from ppl_mh.run.chains import Chains
from ppl_mh.run.run import Run
from ppl_mh.run.settings import SCOUTS
from ppl_mh.run.starts import find_starts
from ppl_mh.run.starts.dispersal import disperse
from ppl_mh.run.starts.hazards import Hazard, Values, hazards, surely_finite
from ppl_mh.run.starts.search import made_valid
from ppl_mh.run.trace import Trace

CHAINS, SETTLING, DRAWS = 16, 100, 100
MOST_ELEMENTS = 10**5  # in the model
WIDE, ORDINARY = 32, 4  # scouts for other regions, and how many of them start as any chain does
STRETCH = 40  # the rest start up to so many times as far from the mean as a draw is
NEGLIGIBLE = 4  # a place is of no account if its log-density is so much lower

Ranges = dict[Variable, tuple[np.ndarray, np.ndarray]]  # each element's least and greatest draw


def locked(run: Run) -> set[str]:
    """The unknowns with an element that is constant in the run, and never that in some scout."""
    ranges = _ranges(run, [v for v in run.joint.variables if v.discrete])
    constant = {v: low == high for v, (low, high) in ranges.items() if (low == high).any()}
    tied = tied_unknowns(run.joint) if constant else set()
    if not (suspects := [v for v in constant if v.array in tied]):
        return set()

    def astray(v: Variable, draws: np.ndarray) -> bool:
        return bool((constant[v] & (draws != ranges[v][0]).all(axis=1)).any())

    search, streams = run.settings.seed_for(SCOUTS).spawn(2)
    try:
        starts = find_starts(run.joint, CHAINS, search)
        if not any(astray(v, starts[v.array][:, None]) for v in suspects):
            return set()
        _, trace = _send(run, starts, streams)
    except ModelError:  # nothing shows that the values are forced
        return {v.name for v in suspects}
    return {v.name for v in suspects if astray(v, trace.rows["posterior", v.name][1])}


def missed(run: Run) -> dict[str, int]:
    """The position, in each unknown, of an element that has a likely region beyond its draws."""
    joint = run.joint
    cut = {array for h in hazards(joint) if _may_split(h) for array in h.term.unknowns}
    if not (ranges := _ranges(run, [v for v in joint.variables if v.array in cut])):
        return {}
    search, streams = run.settings.seed_for(SCOUTS).spawn(2)
    rng = np.random.default_rng(search)
    starts = made_valid(joint, _scattered(run, ranges, rng), rng)
    if not len(starts[joint.variables[0].array]):
        return {}
    try:
        scouts, trace = _send(run, starts, streams)
    except ModelError:  # a start was too wild, which says nothing about the run
        return {}

    beyond = {}
    for v, (low, high) in ranges.items():
        x = trace.rows["posterior", v.name][1]
        beyond[v.name] = ((x < low) | (x > high)).all(axis=1).reshape(len(scouts), -1)
    if not any(flags.any() for flags in beyond.values()):
        return {}
    # The log-density of a draw varies by about the root of the number of elements.
    margin = NEGLIGIBLE + math.sqrt(sum(v.array.size for v in joint.variables))
    likely = _log_density(joint, scouts) > np.median(_log_density(joint, run.chains)) - margin
    counts = {name: flags[likely].sum(axis=0) for name, flags in beyond.items()}
    return {name: int(count.argmax()) for name, count in counts.items() if count.any()}


def _ranges(run: Run, variables: Collection[Variable]) -> Ranges:
    """Of those whose draws are kept; of none, if the run is too short or too large for scouts."""
    if run.made.stop < DRAWS or sum(v.array.size for v in run.joint.variables) > MOST_ELEMENTS:
        return {}
    kept = (v for v in variables if v.name in run.program.draws and v.array.size)
    return {v: (_draws(run, v).min(axis=(0, 1)), _draws(run, v).max(axis=(0, 1))) for v in kept}


def _draws(run: Run, variable: Variable) -> np.ndarray:
    return run.trace.view(("posterior", variable.name), run.stage.discarded, run.made.stop)[1]


def _scattered(run: Run, wide: Collection[Variable], rng: np.random.Generator) -> Values:
    """Draws stretched or reflected about their mean, which keeps what ties them together."""
    starts, n = {v.array: disperse(v, WIDE, rng) for v in run.joint.variables}, WIDE - ORDINARY
    chosen = rng.integers([[len(run.chains)], [run.made.stop - run.stage.discarded]], size=(2, n))
    stretch = np.geomspace(1.5, STRETCH, n) * (-1) ** np.arange(n)
    for v in (v for v in wide if v.space in ("real", "integer") and v.levels is None):
        draws, ordinary = _draws(run, v), starts[v.array][ORDINARY:]
        with np.errstate(all="ignore"):
            centre = draws.mean(axis=(0, 1))
            x = centre + ((draws[*chosen] - centre).T * stretch).T
        x = np.round(x) if v.discrete else x
        inside = (v.array.low <= x) & (x <= v.array.high) & (abs(x) < 2**53)
        ordinary[inside] = x[inside]
    return starts


def _send(run: Run, starts: Values, streams: np.random.SeedSequence) -> tuple[Chains, Trace]:
    program, thin, count = run.program, run.settings.thin, len(next(iter(starts.values())))
    scouts = Chains.start(program, starts, count, streams, thin)
    trace = Trace(program, count, range(SETTLING, SETTLING + DRAWS), ())
    scouts.link(interrupted=lambda: False)  # off the main thread, which Ctrl-C must reach
    scouts.advance(program.warmup + (SETTLING + DRAWS) * thin, trace)
    return scouts, trace


def _log_density(joint: Joint, chains: Chains) -> np.ndarray:
    states = {v.array: chains[v.name][:WIDE] for v in joint.variables}
    n = min(len(chains), WIDE)
    terms = (total(factor.term, *factor.indices) for factor in joint.factors)
    return np.sum([evaluate_batch(term, (), states, n) for term in terms], axis=0)


def _may_split(hazard: Hazard) -> bool:
    """Whether this is a stated constraint, and not a linear one, whose region is in one piece."""
    if hazard.origin.variable is not None or all(t.op != "require" for t in walk(hazard.term)):
        return False
    if hazard.gap is None:
        return True
    atoms = (part.atom for part in expand(hazard.gap, lambda t: t.unknowns, hazard.indices))
    return any(a.unknowns and (a.op != "element" or a.value.definition) for a in atoms)


def tied_unknowns(joint: Joint) -> set[Array]:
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
