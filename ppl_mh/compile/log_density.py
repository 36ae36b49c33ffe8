"""A model's log-density as a function of one flat, unconstrained vector."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import reduction, substitute, total
from ppl_mh.algebra.terms import ONE, Array
from ppl_mh.compile.blocks import write_density
from ppl_mh.compile.mapping import Workspace, program_of
from ppl_mh.compile.memory import Memory
from ppl_mh.compile.program import Program
from ppl_mh.compile.routine import Routine
from ppl_mh.derive.collapse import separable
from ppl_mh.derive.conditional import defined
from ppl_mh.derive.gaps import ignorable
from ppl_mh.derive.hoisting import hoist
from ppl_mh.derive.sites import site_step
from ppl_mh.derive.steps import Enumerate
from ppl_mh.derive.summands import split
from ppl_mh.derive.target import unconstrain
from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Factor, Joint, Origin, Variable

_JACOBIAN = Origin("a Jacobian")


class LogDensity:
    """log p(constrain(x)) + log |Jacobian|, constants included, and -inf outside the support.

    Finite unknowns are summed out, and gaps on which nothing depends are left out. With
    `jacobian=False` the maximum is the posterior mode in the model's own coordinates. An instance
    may be shared by threads and pickled.
    """

    def __init__(self, joint: Joint) -> None:
        gaps = ignorable(joint)
        variables = [v for v in joint.variables if not (v.discrete or v in gaps)]
        if not variables:
            raise ModelError("log_density needs a continuous unknown, and this model has none")
        factors, constant = _marginal(joint)
        hoisted = hoist(factors)
        constant += _constant(hoisted)  # such as the residual of a sum of squares
        target = unconstrain(hoisted, variables, centre=False)
        positions = {t.variable: t.position for t in target.transforms}
        jacobian = (Factor(*part, _JACOBIAN) for t in target.transforms for part in t.jacobian)
        self._constants = constant, constant + _split(jacobian)[1]
        self._shapes = {v.name: v.array.shape for v in variables}
        self.dimension = target.dimension
        self.names = [name for v in variables for name in _names(v, positions[v], joint.coords)]

        def routine(name: str) -> tuple[Routine, dict[Array, Array]]:
            memory, offset = Memory(), 0
            x, gradient = (memory.state(n, (self.dimension,)) for n in (" x", " gradient"))
            slopes = {
                p: Array("d_" + p.name, p.shape) for p in map(positions.__getitem__, variables)
            }
            for variable, (position, slope) in zip(variables, slopes.items(), strict=True):
                memory.declare(variable.array, state=True)
                memory.view(position, x, offset)
                memory.view(slope, gradient, offset)
                offset += position.size
            return Routine(memory, name), slopes

        self._programs: dict[Any, Program] = {}
        for way in ("constrain", "unconstrain"):
            f, _ = routine(way)
            f.run_staged(loop for t in target.transforms for loop in getattr(t, way))
            self._programs[way] = program_of(f)
        bare = [factor for factor in target.factors if factor.origin != _JACOBIAN]
        for with_jacobian, own in enumerate((bare, target.factors)):
            for with_gradient in (False, True):
                f, slopes = routine("density")
                write_density(f, target, own, slopes if with_gradient else None)
                self._programs[with_gradient, with_jacobian] = program_of(f)
        self._local = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_local": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _local=threading.local())

    def __repr__(self) -> str:
        return f"<LogDensity of {', '.join(self._shapes)}, in {self.dimension} coordinates>"

    def __call__(self, x: ArrayLike, *, jacobian: bool = True) -> float:
        return self._run(x, False, jacobian)[0]

    def gradient(self, x: ArrayLike, *, jacobian: bool = True) -> np.ndarray:
        return self.value_and_gradient(x, jacobian=jacobian)[1]

    def value_and_gradient(
        self, x: ArrayLike, *, jacobian: bool = True
    ) -> tuple[float, np.ndarray]:
        value, space = self._run(x, True, jacobian)
        return value, space[" gradient"].copy()

    def constrain(self, x: ArrayLike) -> dict[str, np.ndarray]:
        """Each unknown's value. Any axes of x before its last come first in each."""
        x = _numbers(x, "x", (self.dimension,))
        rows = x.reshape(-1, self.dimension)
        values = {name: np.empty((len(rows), *shape)) for name, shape in self._shapes.items()}
        self._space("constrain").map({" x": rows, **values}, len(rows))
        return {name: v.reshape(x.shape[:-1] + v.shape[1:])[()] for name, v in values.items()}

    def unconstrain(self, values: Mapping[Any, ArrayLike]) -> np.ndarray:
        """The inverse of `constrain`. Names that are not coordinates are ignored."""
        given = {str(name): value for name, value in values.items()}
        if missing := [name for name in self._shapes if name not in given]:
            raise ModelError(f"unconstrain needs a value for {', '.join(missing)}")
        arrays = {name: _numbers(given[name], name, shape) for name, shape in self._shapes.items()}
        batches = {a.shape[: a.ndim - len(self._shapes[name])] for name, a in arrays.items()}
        if len(batches) > 1:
            raise ModelError(f"the values come in batches of different shapes: {sorted(batches)}")
        x = np.empty((*batches.pop(), self.dimension))
        stacks = {name: a.reshape(-1, *self._shapes[name]) for name, a in arrays.items()}
        rows = x.reshape(-1, self.dimension)
        self._space("unconstrain").map({" x": rows, **stacks}, len(rows))
        for name, back in self.constrain(x).items():
            if not np.allclose(back, arrays[name]):
                raise ModelError(f"the value of {name} is not inside its support")
        if not (finite := np.isfinite(rows).all(0)).all():
            raise ModelError(f"{self.names[finite.argmin()]} is on the edge of its support")
        return x

    def _space(self, key: Any) -> Workspace:
        spaces = self._local.__dict__
        if key not in spaces:
            spaces[key] = Workspace(self._programs[key])
        return spaces[key]

    def _run(self, x: Any, gradient: bool, jacobian: bool) -> tuple[float, Workspace]:
        space = self._space((gradient, jacobian))
        if getattr(x, "shape", None) != (self.dimension,):
            x = _numbers(x, "x", (self.dimension,))
            if x.ndim > 1:
                raise ModelError(f"x must be one vector, but its shape is {x.shape}")
        space[" x"][:] = x
        value = space() + self._constants[jacobian]
        return (value if value == value else -np.inf), space


def _numbers(value: ArrayLike, name: str, shape: tuple[int, ...]) -> np.ndarray:
    try:
        array = np.asarray(value, float, order="C")
    except (TypeError, ValueError):
        raise ModelError(f"{name} must be an array of numbers") from None
    if array.shape[max(0, array.ndim - len(shape)) :] != shape:
        raise ModelError(f"{name} must have the shape {shape}, not {array.shape}")
    return array


def _names(variable: Variable, position: Array, coords: Mapping[str, Any]) -> list[str]:
    """A simplex or a matrix has fewer coordinates than elements, and those are numbered."""
    dims = variable.dims[: None if variable.space == "real" else len(position.shape) - 1]
    labels = [coords.get(dim, range(n)) for dim, n in zip(dims, position.shape, strict=False)]
    labels += map(range, position.shape[len(dims) :])
    places = (
        [str(axis[k]) for axis, k in zip(labels, at, strict=True)]
        for at in np.ndindex(position.shape)
    )
    return [variable.name + (f"[{', '.join(place)}]" if place else "") for place in places]


def _split(given: Iterable[Factor]) -> tuple[list[Factor], float]:
    """`split`, and the constant that it drops, which a mark worth 1 on every factor preserves."""
    mark = Array("mark", integer=True, low=1, high=2)[()]
    marked = split(replace(f, term=mark * f.term) for f in given)
    parts = [replace(f, term=substitute(f.term, {mark: ONE})) for f in marked]
    return list(split(parts)), _constant(parts)


def _constant(factors: Iterable[Factor]) -> float:
    return sum(float(evaluate(total(f.term, *f.indices))) for f in factors if not f.term.unknowns)


def _marginal(joint: Joint) -> tuple[list[Factor], float]:
    """The density of the continuous unknowns alone."""
    gaps = ignorable(joint)
    dropped = {f for own in gaps.values() for f in own}
    factors, constant = _split(f for f in joint.factors if f not in dropped)
    for variable in (v for v in joint.variables if v.discrete and v not in gaps):
        step = site_step(factors, variable)
        hidden = any(variable.array in a.inputs for f in factors for a in f.term.unknowns)
        if not isinstance(step, Enumerate) or hidden or not separable(step):
            why = (
                "its elements depend on each other"
                if isinstance(step, Enumerate)
                else "it has too many values"
            )
            raise ModelError(
                f"log_density needs continuous unknowns, and {variable.name} cannot be summed out: "
                f"{why}. Use sample, or give {variable.name} as data"
            )
        c = step.conditional
        weight = defined(substitute(c.log_density, {c.site.new[0]: step.values[0]}))
        origin = Origin(f"{variable.name} summed out")
        summed, more = _split(
            [Factor(reduction("logsumexp", weight, step.level), c.site.indices, origin)]
        )
        factors, constant = (
            [*(f for f in factors if f not in step.factors), *summed],
            constant + more,
        )
    return factors, constant
