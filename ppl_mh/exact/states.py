"""The states of a chain, and the ways of naming a start, a target or a function of the state."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from ppl_mh.errors import ModelError
from ppl_mh.exact.matrix import is_exact, is_one, numbers

Observable = Callable[[Any], Any]


class StateSpace:
    def __init__(
        self, labels: Iterable[Hashable] | None, size: int, observable: Observable | None = None
    ) -> None:
        if isinstance(labels, np.ndarray):
            labels = labels.tolist() if labels.ndim == 1 else map(tuple, labels.tolist())
        if not isinstance(labels, Iterable | None):
            raise ModelError(f"states must list a label for each row, not be {labels!r}")
        self.labels: Sequence[Any] = range(size) if labels is None else list(labels)
        self.size, self.observable = size, observable
        if len(self.labels) != size:
            raise ModelError(f"{len(self.labels)} states are named, but the matrix has {size} rows")
        if labels is not None and len(self._positions) < size:
            twice = next(s for i, s in enumerate(self.labels) if self._positions[s] != i)
            raise ModelError(f"the state {twice!r} is named twice")

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        try:
            return {state: i for i, state in enumerate(self.labels)}
        except TypeError as error:
            raise ModelError(f"states must be hashable, such as text or tuples: {error}") from None

    def __contains__(self, state: Any) -> bool:
        try:
            return state in self._positions
        except TypeError:
            return False

    def position(self, state: Any) -> int:
        if state not in self:
            some = ", ".join(map(repr, self.labels[:6])) + (", ..." if self.size > 6 else "")
            raise ModelError(f"{state!r} is not a state; the states are {some}")
        return self._positions[state]

    def named(self, positions: np.ndarray) -> list[Any]:
        return [self.labels[i] for i in positions.tolist()]

    def values(self, f: Any, name: str = "f") -> np.ndarray:
        """A value for each state. A mapping or Series is joined by label; what it omits is 0."""
        if isinstance(f, str | sympy.Basic) and not isinstance(f, sympy.MatrixBase):
            if self.observable is None:
                raise ModelError(
                    f"{name} must be a vector, a dict or a function of the state; an expression "
                    f"such as {f!r} needs a chain made from a model"
                )
            f = self.observable(f)
        elif isinstance(f, sympy.MatrixBase):
            f = list(f)
        elif hasattr(f, "items"):
            given, f = f, [0] * self.size
            for state, value in given.items():
                f[self.position(state)] = value
        elif callable(f):
            f = [f(state) for state in self.labels]
        if isinstance(f, list):
            truths = (np.bool_, bool, type(sympy.true), type(sympy.false))
            f = [int(bool(value)) if isinstance(value, truths) else value for value in f]
        vector = numbers(f, name)
        if vector.shape not in ((self.size,), (1, self.size)):
            raise ModelError(
                f"{name} must have one value for each of the {self.size} states, "
                f"but its shape is {vector.shape}"
            )
        vector = vector.reshape(-1)
        if not is_exact(vector) and not np.isfinite(vector).all():
            i = int(np.isfinite(vector).argmin())
            raise ModelError(f"{name} is {vector[i]} at the state {self.labels[i]!r}")
        return vector

    def weights(self, given: Any, name: str) -> np.ndarray:
        vector = self.values(given, name)
        negative = [x.is_negative for x in vector] if is_exact(vector) else vector < 0
        if len(bad := np.flatnonzero(negative)):
            raise ModelError(f"{name} is {vector[bad[0]]} at the state {self.labels[bad[0]]!r}")
        return vector

    def law(self, start: Any) -> np.ndarray:
        """The law of the first state, from a state or from probabilities."""
        if start in self or np.isscalar(start) or start is None:
            return np.eye(1, self.size, self.position(start))[0]
        law = self.weights(start, "start")
        if not is_one(law.sum(keepdims=True))[0]:
            raise ModelError(f"start is not a state, and as a law it sums to {law.sum()}, not 1")
        return law

    def subset(self, target: Any) -> np.ndarray:
        """A mask, from a state, a collection of states, a mask or a condition on the state."""
        mask = np.zeros(self.size, bool)
        is_text = isinstance(target, str | sympy.Basic)
        if target in self:
            mask[self.position(target)] = True
        elif callable(target) or isinstance(target, Mapping) or (is_text and self.observable):
            mask = self.values(target, "target") != 0
        elif is_text or not isinstance(target, Iterable):
            self.position(target)
        else:
            members = list(target)
            if len(members) == self.size and all(isinstance(m, bool | np.bool_) for m in members):
                mask = np.array(members)
            else:
                mask[[self.position(state) for state in members]] = True
        if not mask.any():
            raise ModelError("the target holds no state")
        return mask


def count(value: Any, name: str, least: int = 0) -> int:
    whole = isinstance(value, int | np.integer | sympy.Integer)
    if not (whole or (isinstance(value, float) and value.is_integer())) or value < least:
        raise ModelError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)
