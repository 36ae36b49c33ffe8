"""A finite Markov chain, analysed exactly."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import inf, prod
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy
from scipy import sparse

from ppl_mh.errors import ModelError
from ppl_mh.exact import evolution, matrix, metropolis, passage, rational, solve, spectrum
from ppl_mh.exact.matrix import alike, floats, is_exact
from ppl_mh.exact.rational import present
from ppl_mh.exact.simulation import Simulator
from ppl_mh.exact.states import Observable, StateSpace, count
from ppl_mh.exact.structure import Structure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Absorption:
    """Where a chain ends, from each start: `probability[i, c]` is for `classes[c]`."""

    classes: list[list[Any]]
    probability: Any
    time: Any


class MarkovChain:
    """A chain that moves from `states[i]` to `states[j]` with probability `P[i, j]`.

    P is nested lists, an array, a scipy.sparse matrix, a DataFrame or a sympy Matrix. Vectors
    come back in the order of `states`: as arrays, or as sympy rows if P holds fractions or symbols.

    A `start` is a state or a law. A `target` is a state, several, or a condition on the state.
    A function `f` is a vector, a dict or a callable. If `observable` is given, it turns text or
    a sympy expression into a value for each state, and these then serve as `f` and `target` too.
    `elements` names the entries of a state that is a tuple.
    """

    def __init__(
        self,
        P: Any,
        states: Iterable[Hashable] | None = None,
        *,
        observable: Observable | None = None,
        elements: Iterable[str] = (),
    ) -> None:
        self.elements = tuple(elements)
        self._P, self._space = _read(P, "P", states, observable)

    @classmethod
    def metropolis_hastings(
        cls, weights: Any, Q: Any, states: Iterable[Hashable] | None = None
    ) -> "MarkovChain":
        """The chain that proposes by Q and keeps the law proportional to `weights`."""
        if states is None and isinstance(weights, Mapping) and not hasattr(Q, "columns"):
            states = None if all(isinstance(key, int) for key in weights) else list(weights)
        Q, space = _read(Q, "Q", states, None)
        Q, weights = alike(Q, space.weights(weights, "weights"))
        return cls(metropolis.metropolis_hastings(weights, Q), space.labels)

    def __repr__(self) -> str:
        return f"<MarkovChain on {self._space.size:,} states>"

    @property
    def P(self) -> Any:
        return sympy.Matrix(self._P) if is_exact(self._P) else self._P.copy()

    @property
    def states(self) -> list[Any]:
        return list(self._space.labels)

    @cached_property
    def _structure(self) -> Structure:
        return Structure(self._P)

    @property
    def classes(self) -> list[list[Any]]:
        """The communicating classes, closed or not, in the order of their first states."""
        return [self._space.named(members) for members in self._structure.classes]

    @property
    def closed_classes(self) -> list[list[Any]]:
        return [self._space.named(members) for members in self._structure.closed]

    @property
    def transient_states(self) -> list[Any]:
        return self._space.named(np.flatnonzero(~self._structure.recurrent))

    @property
    def is_irreducible(self) -> bool:
        return len(self._structure.roots) == 1

    @property
    def periods(self) -> list[int]:
        """The period of each closed class."""
        return list(self._structure.periods)

    @property
    def period(self) -> int:
        """The period that the closed classes share."""
        if len(periods := sorted(set(self.periods))) > 1:
            raise ModelError(f"the closed classes have different periods, {periods}; see `periods`")
        return periods[0]

    @cached_property
    def _weights(self) -> np.ndarray:
        return solve.stationary_weights(self._P, self._structure)

    @property
    def _law(self) -> np.ndarray:
        if (closed := self._structure.is_closed.sum()) > 1:
            raise ModelError(
                f"the stationary law is not unique: the chain has {closed:,} closed classes; "
                "see `closed_classes` and `stationary_laws`"
            )
        return self._weights

    @property
    def stationary(self) -> Any:
        return present(self._law)

    @property
    def stationary_laws(self) -> Any:
        """A row for each closed class; sparse if P is. Every stationary law is a mixture."""
        structure = self._structure
        if isinstance(self._P, np.ndarray):
            member = structure.class_of == np.flatnonzero(structure.is_closed)[:, None]
            return present(np.where(member, self._weights, 0))
        j = np.flatnonzero(structure.recurrent)
        i = (structure.is_closed.cumsum() - 1)[structure.class_of[j]]
        return sparse.csr_array((self._weights[j], (i, j)), (i.max() + 1, self._space.size))

    @cached_property
    def is_reversible(self) -> bool:
        """Whether π_i p_ij = π_j p_ji for every stationary law."""
        weights = self._weights if is_exact(self._P) else None
        return solve.is_reversible(self._P, self._structure, weights)

    @cached_property
    def spectral_gap(self) -> Any:
        """1 − |λ₂|. It is 0 if the chain is periodic or has several closed classes."""
        if self.periods != [1]:
            return sympy.S.Zero if is_exact(self._P) else 0.0
        if is_exact(self._P) and (gap := rational.spectral_gap(self._P)) is not None:
            return gap
        P, law = self._in_floats("a spectral gap with no closed form")
        return spectrum.spectral_gap(P, self._structure, law)

    @property
    def mean_recurrence_time(self) -> Any:
        """1 / π_i within each closed class (Kac), and infinite at a transient state."""
        time = np.full_like(self._weights, passage.infinity(self._P))
        with np.errstate(divide="ignore", over="ignore"):
            return present(np.divide(1, self._weights, out=time, where=self._structure.recurrent))

    def hitting_time(self, target: Any) -> Any:
        """The mean steps to the target from each state: 0 on it, infinite if it may be missed."""
        return present(passage.hitting_time(self._P, self._structure, self._space.subset(target)))

    def hitting_probability(self, target: Any) -> Any:
        """The chance of ever being in the target, from each state."""
        mask = self._space.subset(target)
        return present(passage.hitting_probability(self._P, self._structure, mask))

    def return_probability(self, state: Hashable) -> Any:
        i = self._space.position(state)
        back = passage.hitting_probability(self._P, self._structure, self._space.subset(state))
        return present((self._P[[i]] @ back)[0])

    def absorption(self) -> Absorption:
        probability, time = passage.absorption(self._P, self._structure)
        return Absorption(self.closed_classes, present(probability), present(time))

    def distribution(self, n: int, start: Any) -> Any:
        """The law after n steps, μPⁿ."""
        P, law = alike(self._P, self._space.law(start))
        return present(next(evolution.laws_at(P, law, [count(n, "n")])))

    def path_probability(self, path: Iterable[Hashable], start: Any = None) -> Any:
        """The chance that X₀, X₁, ... follow the path; with no start, given its first state."""
        positions = [self._space.position(state) for state in path]
        if not positions:
            raise ModelError("the path holds no state")
        first = self._space.labels[positions[0]]
        P, law = alike(self._P, self._space.law(first if start is None else start))
        return present(prod((P[move] for move in pairwise(positions)), start=law[positions[0]]))

    def tv_distance(self, n: int | Sequence[int], start: Any = None) -> Any:
        """The total-variation distance from π after n steps; several n give the curve.

        With no start it is the distance from the worst one.
        """
        P, law = self._in_floats("the total-variation distance")
        asked = [count(time, "n") for time in (n if isinstance(n, Iterable) else [n])]
        times = sorted(set(asked))
        later = evolution.laws_at(P, self._starts(start), times)
        curve = {t: evolution.distance(laws, law) for t, laws in zip(times, later, strict=True)}
        return present([curve[t] for t in asked] if isinstance(n, Iterable) else curve[asked[0]])

    def mixing_time(self, eps: float = 0.25, start: Any = None) -> float:
        """The least n with `tv_distance(n, start)` ≤ eps; infinite if periodicity rules it out."""
        if not (isinstance(eps, Real) and 1e-12 <= float(eps) < 1):
            raise ModelError(f"eps must be at least 1e-12 and below 1, not {eps!r}")
        P, law = self._in_floats("the mixing time")
        if (start is None or start in self._space) and eps < 1 - 1 / self.period:
            recurrent = self._structure.recurrent
            if start is None or recurrent[self._space.position(start)]:
                return inf
        # The margin keeps rounding from deciding a tie, as when the distance is exactly 1/4.
        return evolution.mixing_time(P, self._starts(start), law, float(eps) * (1 + 1e-12))

    def expect(self, f: Any) -> Any:
        """The stationary mean of f, which is the limit of its time average."""
        law, values = alike(self._law, self._space.values(f))
        return present(law @ values)

    def asymptotic_variance(self, f: Any) -> Any:
        """The limit of n times the variance of the average of f over n steps."""
        P, values = alike(self._P, self._space.values(f))
        law = self._law.astype(P.dtype)
        return present(passage.asymptotic_variance(P, self._structure.closed[0], law, values))

    def sample(
        self,
        draws: int = 1000,
        *,
        chains: int = 4,
        seed: int | None = None,
        start: Any = None,
        warmup: int = 0,
        observe: Mapping[str, Any] | None = None,
    ) -> Any:
        """Simulate, and return ArviZ data whose draw t is the state after warmup + t steps.

        With no start, each chain begins at a state chosen uniformly. `observe` names functions
        of the state to record beside `state`.
        """
        return self._simulator.sample(draws, chains, seed, start, warmup, observe or {})

    def plot(self, start: Any = None) -> "Figure":
        """The graph of the moves, and the distance from the stationary law step by step."""
        from ppl_mh.exact.plots import plot_chain

        return plot_chain(self, start)

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator(floats(self._P, "simulation"), self._space)

    def _in_floats(self, purpose: str) -> tuple[matrix.Matrix, np.ndarray]:
        return floats(self._P, purpose), floats(self._law, purpose)

    def _starts(self, start: Any) -> np.ndarray:
        if start is None:
            return evolution.every_start(self._P)
        return floats(self._space.law(start), "start")


def _read(
    table: Any, name: str, states: Iterable[Hashable] | None, observable: Observable | None
) -> tuple[matrix.Matrix, StateSpace]:
    values, states = matrix.unlabel(table, states)
    P = matrix.square(values, name)
    space = StateSpace(states, P.shape[0], observable)
    return matrix.stochastic(P, name, space.labels), space
