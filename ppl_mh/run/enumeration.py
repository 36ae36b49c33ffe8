"""Every configuration of a finite model, numbered like the readings of an odometer."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ppl_mh.algebra.arithmetic import add
from ppl_mh.algebra.numeric import evaluate_batch
from ppl_mh.algebra.sums import total
from ppl_mh.algebra.terms import Array, Term
from ppl_mh.derive.sites import level_count, levels
from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Joint, Variable

MOST_CONFIGURATIONS = 2**20
BLOCK = 2**15  # configurations written out at once


def log_count(variables: Sequence[Variable]) -> float:
    """The log of the number of configurations, whether or not their density is positive."""
    return sum(v.array.size * math.log(level_count(v)) for v in variables if v.array.size)


def not_enumerable(variables: Sequence[Variable]) -> str | None:
    """Why the configurations cannot be listed, if they cannot."""
    for v in variables:
        if level_count(v) == math.inf:
            return f"{v.name} is {'unbounded' if v.discrete else 'continuous'}"
    if (size := log_count(variables)) > math.log(MOST_CONFIGURATIONS + 0.5):
        shown = f"{math.exp(size):,.0f}" if size < 25 else f"about 10^{size / math.log(10):,.0f}"
        names = ", ".join(v.name for v in variables)
        return f"there are {shown} configurations of {names}, over {MOST_CONFIGURATIONS:,}"
    return None


class Configurations:
    """A code has a digit for each element of each unknown; the last element's turns fastest."""

    def __init__(self, joint: Joint) -> None:
        self.joint, self.size = joint, 1
        self.strides: dict[Variable, np.ndarray] = {}  # what each element's digit is worth
        for v in reversed(joint.variables):
            n, elements = int(level_count(v)), v.array.size
            self.strides[v] = self.size * n ** np.arange(elements)[::-1].reshape(v.array.shape)
            self.size *= n**elements

    def values(self, codes: np.ndarray) -> dict[Array, np.ndarray]:
        """Each unknown, with a first axis over the codes."""
        return {
            v.array: levels(v)[np.floor_divide.outer(codes, self.strides[v]) % int(level_count(v))]
            for v in self.joint.variables
        }

    def evaluate(self, term: Term, codes: np.ndarray, *indices: Term) -> np.ndarray:
        parts = np.split(codes, range(BLOCK, len(codes), BLOCK))
        return np.concatenate(
            [evaluate_batch(term, indices, self.values(p), len(p)) for p in parts]
        )

    def support(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The codes of positive density and their log-densities, constants included, in blocks."""
        terms = [total(f.term, *f.indices) for f in self.joint.factors]
        density, empty = add(*terms), True
        for start in range(0, self.size, BLOCK):
            codes = np.arange(start, min(start + BLOCK, self.size))
            weights = self.evaluate(density, codes)
            if len(infinite := codes[weights == np.inf]):
                raise ModelError(f"The density is infinite at {self._describe(infinite[:1])}.")
            if (possible := weights > -np.inf).any():  # as in sampling, NaN is impossible
                empty = False
                yield codes[possible], weights[possible]
        if empty:
            names = ", ".join(v.name for v in self.joint.variables)
            raise ModelError(f"No value of {names} has a positive density.")

    def _describe(self, code: np.ndarray) -> str:
        return ", ".join(f"{a.name} = {x[0].tolist()}" for a, x in self.values(code).items())
