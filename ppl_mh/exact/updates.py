"""The moves of each update in a Plan, worked out from the same terms that are compiled."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ppl_mh.algebra.functions import apply
from ppl_mh.algebra.sums import substitute, total
from ppl_mh.algebra.terms import Term, data, index, number
from ppl_mh.derive import steps
from ppl_mh.derive.sites import level_count, level_of, levels
from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Variable
from ppl_mh.run.enumeration import Configurations

MOST_MOVES = 2**25
# A rejection this unlikely is rounding in a tie, and must not join two closed classes.
ROUNDING = 1e-11


@dataclass(frozen=True)
class Moves:
    """Row i has the codes that the i-th configuration can move to, and the chance of each."""

    targets: np.ndarray
    chances: np.ndarray


Update = Callable[[np.ndarray], Moves]


def updates(space: Configurations, step: steps.Step) -> Iterator[Update]:
    """One for each site, in the order of a sweep."""
    if isinstance(step, steps.ForwardBackward):
        (z,) = step.variables
        block = _Block(space, [(z, place) for place in np.ndindex(z.array.shape)])
        yield partial(_gibbs, block, _path_density(step))
        return
    if isinstance(step, steps.Metropolis) and step.widths:
        raise ModelError(
            f"The random walk on {step.names} adapts its width during warm-up, so it has no fixed "
            "transition matrix. Give MH a proposal."
        )
    if not isinstance(step, steps.Enumerate | steps.Draw | steps.Metropolis):
        raise ModelError(
            f"exact gives the matrix of Gibbs and MH steps, and {step.names} has a step of another "
            f"kind ({type(step).__name__}). Name a Gibbs or MH step for it."
        )
    site = step.conditional.site
    density = substitute(step.conditional.log_density, dict(zip(site.new, site.old, strict=True)))
    for place in np.ndindex(step.variables[0].array.shape):
        here = dict(zip(site.indices, map(number, place), strict=True))
        block = _Block(space, [(v, place) for v in step.variables])
        if isinstance(step, steps.Metropolis):
            yield partial(_metropolis, block, substitute(density, here), step, here)
        else:
            yield partial(_gibbs, block, substitute(density, here))


def check_moves(count: int) -> None:
    if count > MOST_MOVES:
        raise ModelError(
            f"exact weighs at most {MOST_MOVES:,} moves between states, and this sampler has "
            f"{count:,} or more."
        )


class _Block:
    """Some elements that move together."""

    def __init__(self, space: Configurations, elements: list[tuple[Variable, tuple[int, ...]]]):
        self.space = space
        self.strides = np.array([space.strides[v][place] for v, place in elements], int)
        self.shape = tuple(int(level_count(v)) for v, _ in elements)
        self.size = math.prod(self.shape)

    def digits(self) -> np.ndarray:
        """A row for each element, and a column for each of the block's values."""
        return np.indices(self.shape).reshape(len(self.shape), self.size)

    def cleared(self, codes: np.ndarray) -> np.ndarray:
        """The codes with the block's digits set to 0."""
        return codes - (codes[:, None] // self.strides % np.array(self.shape, int)) @ self.strides

    def neighbours(self, codes: np.ndarray) -> np.ndarray:
        """Each configuration, with every value of the block."""
        check_moves(len(codes) * self.size)
        return self.cleared(codes)[:, None] + self.strides @ self.digits()

    def log_density(self, term: Term, codes: np.ndarray) -> np.ndarray:
        wanted = np.zeros(self.space.size, bool)
        wanted[codes] = True
        table = np.empty(self.space.size)
        table[wanted] = np.fmax(self.space.evaluate(term, np.flatnonzero(wanted)), -np.inf)
        return table[codes]


def _gibbs(block: _Block, density: Term, codes: np.ndarray) -> Moves:
    targets = block.neighbours(codes)
    weights = block.log_density(density, targets)
    weights = np.exp(weights - weights.max(axis=1, keepdims=True))
    return Moves(targets, weights / weights.sum(axis=1, keepdims=True))


def _path_density(step: steps.ForwardBackward) -> Term:
    (z,) = step.variables
    *lead, t = z.indices
    before = z.array[*lead, apply("max", t - 1, 0)]
    pair = {step.previous: level_of(z, before), step.level: level_of(z, z.element)}
    return total(substitute(step.potential, pair), *z.indices)


@np.errstate(all="ignore")
def _metropolis(
    block: _Block, density: Term, step: steps.Metropolis, here: dict[Term, Term], codes: np.ndarray
) -> Moves:
    propose = _involution if step.forward is None else _proposal
    targets, q, hastings = propose(block, step, here, codes)
    ratio = block.log_density(density, targets) - block.log_density(density, codes)[:, None]
    ratio = np.fmax(ratio + hastings, -np.inf)  # NaN is a rejection
    ratio[ratio > -ROUNDING] = 0
    outside = 1 - q.sum(axis=1)
    stay = -(q * np.expm1(ratio)).sum(axis=1) + np.where(outside > ROUNDING, outside, 0)
    return Moves(np.c_[targets, codes], np.c_[q * np.exp(ratio), stay])


Proposed = tuple[np.ndarray, np.ndarray, np.ndarray]  # targets, their chances, Hastings terms


def _proposal(
    block: _Block, step: steps.Metropolis, here: dict[Term, Term], codes: np.ndarray
) -> Proposed:
    assert step.forward is not None
    targets, level = block.neighbours(codes), index("proposed level", block.size)
    news = zip(step.conditional.site.new, step.variables, block.digits(), strict=True)
    at = here | {new: data("levels", levels(v)[digits])[level] for new, v, digits in news}
    forward, hastings = (
        block.space.evaluate(substitute(term, at), codes, level)
        for term in (step.forward, step.hastings)
    )
    q = np.exp(np.fmax(forward, -np.inf))
    return targets, q / np.maximum(q.sum(axis=1, keepdims=True), 1), hastings


def _involution(
    block: _Block, step: steps.Metropolis, here: dict[Term, Term], codes: np.ndarray
) -> Proposed:
    targets, inside = block.cleared(codes), np.ones(len(codes), bool)
    for variable, draw, stride in zip(step.variables, step.draws, block.strides, strict=True):
        value, allowed = block.space.evaluate(substitute(draw, here), codes), levels(variable)
        digit = np.searchsorted(allowed, value).clip(max=len(allowed) - 1)
        inside &= allowed[digit] == value
        targets += stride * digit
    hastings = block.space.evaluate(substitute(step.hastings, here), codes)
    return targets[:, None], 1.0 * inside[:, None], hastings[:, None]
