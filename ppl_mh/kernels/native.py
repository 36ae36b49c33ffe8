"""Compiled functions on raw pointers: the decorators, and the few operations Python lacks.

Routines, kernels and inline functions allocate nothing, raise nothing and check no bounds. They
may call each other, and plain Python functions named as globals, with positional arguments.
Signatures are numba's, with `float64*` for a pointer: "float64(uint64*, float64)".
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import Signature

from ppl_mh.kernels.functions import (
    RELAXED,
    STRICT,
    DispatcherCache,
    Inline,
    Kernel,
    Routine,
    parse,
)

# Declared afresh, since numba's annotations describe the typing function and not the result.
intrinsic: Callable[[Callable], Any] = numba.extending.intrinsic
ROUTINE = parse("float64(int64*, int64, int64)")


def routine(function: Callable) -> Kernel:
    """Compile generated code now, as the C function float64(int64 *A, int64, int64).

    The compiler assumes that pointers made from different entries of the table A never reach
    the same memory, or A itself, if that memory is written.
    """
    return Routine(function, ROUTINE, RELAXED).link()


def kernel(signature: str | Signature, strict: bool = False) -> Callable[[Callable], Kernel]:
    """Compile on first use, once per installation. Callers reach it by symbol.

    Unless `strict`, sums may be reordered, which lets them vectorise.
    """
    return lambda function: Kernel(function, signature, STRICT if strict else RELAXED)


def inline(target: Any = None, strict: bool = False) -> Any:
    """Compile into each caller: `@inline`, or `@inline(signature)` to convert the arguments.

    A `strict` function keeps its order of operations whatever its caller allows.
    """
    fastmath = STRICT if strict else RELAXED
    if target is None or isinstance(target, str | Signature):
        return lambda function: Inline(function, target, fastmath)
    return Inline(target, None, fastmath)


def compiled(function: Callable) -> Any:
    """`numba.njit` for functions of arrays: lazy, cached on disk, and free of the GIL."""
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    dispatcher._cache = DispatcherCache(function)
    return dispatcher


def _pointer_maker(dtype: types.Type) -> Any:
    pointer = types.CPointer(dtype)

    def typer(typing: Any, address: types.Type) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], context.get_value_type(pointer))

        return pointer(types.int64), emit

    typer.__name__ = f"{dtype}s"
    return intrinsic(typer)


float64s = _pointer_maker(types.float64)
int64s = _pointer_maker(types.int64)
int32s = _pointer_maker(types.int32)
int16s = _pointer_maker(types.int16)
int8s = _pointer_maker(types.int8)
uint64s = _pointer_maker(types.uint64)
uint32s = _pointer_maker(types.uint32)
uint8s = _pointer_maker(types.uint8)


@intrinsic
def address_of(typing: Any, pointer: types.Type) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(values[0], ir.IntType(64))

    return types.int64(pointer), emit


@intrinsic
def shift(typing: Any, pointer: types.Type, n: types.Type) -> Any:
    """The pointer n elements further on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]])

    return pointer(pointer, types.int64), emit


@intrinsic
def call(typing: Any, address: types.Type, A: types.Type, a: types.Type, b: types.Type) -> Any:
    """Call the routine at an address."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = ir.FunctionType(ir.DoubleType(), [value.type for value in values[1:]])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), values[1:])

    return types.float64(types.int64, *ROUTINE.args), emit


@intrinsic
def copy(typing: Any, destination: types.Type, source: types.Type, nbytes: types.Type) -> Any:
    """Copy bytes between addresses. The ranges may overlap."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target, origin = (builder.inttoptr(value, cgutils.voidptr_t) for value in values[:2])
        cgutils.raw_memmove(builder, target, origin, values[2], 1)
        return context.get_dummy_value()

    return types.none(types.int64, types.int64, types.int64), emit


@intrinsic
def select(typing: Any, condition: types.Type, a: types.Type, b: types.Type) -> Any:
    """`a if condition else b`, with both evaluated and no branch."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*values)

    common = typing.unify_types(types.unliteral(a), types.unliteral(b))
    return common and (common(types.boolean, common, common), emit)


@intrinsic
def atomic_load(typing: Any, pointer: types.CPointer) -> Any:
    """`pointer[0]`, read afresh each time, so that another thread's write is seen."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(values[0], "acquire", pointer.dtype.bitwidth // 8)

    return pointer.dtype(pointer), emit


@intrinsic
def short_loop(typing: Any) -> Any:
    """Say, inside a loop, that it is short: its last, partial vector is then done under a mask."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.block.in_short_loop = True
        return context.get_dummy_value()

    return types.none(), emit


def _reinterpreter(source: types.Type, target: types.Type) -> Any:
    def reinterpret(typing: Any, value: types.Type) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.bitcast(values[0], context.get_value_type(target))

        return target(source), emit

    return intrinsic(reinterpret)


to_bits = _reinterpreter(types.float64, types.int64)
from_bits = _reinterpreter(types.int64, types.float64)


def float_instruction(name: str) -> Any:
    """One of LLVM's functions of float64 arguments, such as "llvm.floor"."""

    def instruction(typing: Any, *arguments: types.Type) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            values = cgutils.unpack_tuple(builder, values[0])
            shape = ir.FunctionType(ir.DoubleType(), [value.type for value in values])
            return builder.call(
                builder.module.declare_intrinsic(name, shape.args[:1], shape), values
            )

        return types.float64(types.StarArgTuple.from_types([types.float64] * len(arguments))), emit

    return intrinsic(instruction)


def polynomial(*coefficients: float) -> Any:
    """The function x -> Σ c[k] x^k, by Estrin's scheme, whose steps overlap in the processor."""

    def evaluate(typing: Any, x: types.Type) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            (x,), terms = values, [ir.DoubleType()(c) for c in coefficients]
            while len(terms) > 1:
                pairs = zip(terms[::2], terms[1::2], strict=False)
                merged = [builder.fadd(a, builder.fmul(b, x)) for a, b in pairs]
                x, terms = builder.fmul(x, x), merged + terms[2 * len(merged) :]
            return terms[0]

        return types.float64(types.float64), emit

    return intrinsic(evaluate)
