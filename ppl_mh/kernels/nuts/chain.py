"""One chain's state: a flat float64 array, which compiled code reads by name.

The array opens with one number for each field of `Chain`. For a vector, that number is where in
the array it starts, so a copy of the array is a copy of the chain.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import models, register_model

from ppl_mh.kernels.functions import Kernel, parse
from ppl_mh.kernels.native import intrinsic, kernel
from ppl_mh.kernels.vectors import Vector


class Chain:
    d: int
    cost: float  # operations in one density evaluation
    iteration: int

    # The current point.
    point: Vector  # position, then gradient
    log_density: float
    has_gradient: int

    # The last move.
    diverging: int
    energy: float
    tree_depth: int
    n_steps: int
    acceptance_rate: float
    nan_rejections: int

    # trajectory
    ends: Vector  # position, momentum and force at the backward end, then at the forward end
    spans: Vector  # first, last and summed momentum of each subtree that awaits its sibling
    candidate: Vector
    work: Vector
    walls: int  # trajectories that met one in this window

    # step_size
    step_size: float
    target_accept: float
    reversals: float
    last_error: float

    # metric
    scale: Vector
    rank: int
    axes: Vector
    stretch: Vector
    components: Vector
    moments: Vector
    older: int  # which of the two sets of moments began first
    older_count: int
    newer_count: int

    # low_rank
    capacity: int
    history: Vector  # the last `capacity` points
    basis: Vector
    matrices: Vector
    misfit: float  # 1 + the correlation of position and gradient along an axis: 0 for a Gaussian

    # proposal
    proposals: int  # in each iteration, or 0 while there is no proposal
    period: int  # one iteration in so many is still NUTS
    mean: Vector
    root: Vector
    inverse_root: Vector
    standardised: Vector
    freedom: float
    trials: float
    accepted: float
    visits: int
    mean_log_weight: float
    max_log_weight: float

    # centring
    hierarchical: int
    centring: Vector  # precision, then centre
    regressions: Vector

    # warmup
    warmup: int
    searches: int
    window_end: int
    evaluations: int


FIELDS = {name: slot for slot, name in enumerate(Chain.__annotations__)}
_TYPES = {int: types.int64, float: types.float64, Vector: types.CPointer(types.float64)}
_DOUBLE, _INTEGER = ir.DoubleType(), ir.IntType(64)


class _ChainType(types.Type):
    pass


CHAIN = _ChainType("Chain")
register_model(_ChainType)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _ChainType

    def generic_resolve(self, chain: types.Type, name: str) -> types.Type:  # type: ignore[override]
        return _TYPES[Chain.__annotations__[name]]


def _element(builder: ir.IRBuilder, chain: ir.Value, index: ir.Value) -> ir.Value:
    return builder.gep(builder.bitcast(chain, _DOUBLE.as_pointer()), [index])


@lower_getattr_generic(_ChainType)
def _read(context: Any, builder: Any, chain_type: Any, chain: ir.Value, name: str) -> ir.Value:
    kind = Chain.__annotations__[name]
    value = builder.load(_element(builder, chain, _INTEGER(FIELDS[name])))
    if kind is float:
        return value
    whole = builder.fptosi(value, _INTEGER)
    return whole if kind is int else _element(builder, chain, whole)


@lower_setattr_generic(_ChainType)
def _write(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    value = context.cast(builder, values[1], signature.args[1], types.float64)
    builder.store(value, _element(builder, values[0], _INTEGER(FIELDS[name])))


@intrinsic
def as_chain(typing: Any, state: types.Type) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(CHAIN))

    return CHAIN(state), emit


def method(signature: str) -> Callable[[Callable], Kernel]:
    """A kernel that takes a chain before the arguments in its signature."""
    rest = parse(signature)
    return kernel(rest.return_type(CHAIN, *rest.args))
