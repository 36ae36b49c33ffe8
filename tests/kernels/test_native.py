import re
import threading

import numpy as np
import pytest
from numba import TypingError, float64
from numba.extending import register_jitable

from ppl_mh.kernels import backend, native
from ppl_mh.kernels.maths import exp
from ppl_mh.kernels.native import (
    atomic_load,
    call,
    compiled,
    copy,
    float64s,
    inline,
    int64s,
    kernel,
    routine,
    select,
    shift,
    short_loop,
)

needs_avx512 = pytest.mark.skipif("+avx512f" not in backend.processor()[2], reason="reads assembly")


def table(*entries):
    return np.array([e.ctypes.data if isinstance(e, np.ndarray) else e for e in entries])


@kernel("void(float64*, int64)")
def double(x, n):
    for i in range(n):
        x[i] *= 2


@pytest.mark.parametrize(
    "dtype", ["float64", "int64", "int32", "int16", "int8", "uint64", "uint32", "uint8"]
)
def test_pointers_read_and_write_their_type(dtype):
    pointer = getattr(native, f"{dtype}s")

    @routine
    def move(A, a, b):
        x = pointer(A[0])
        shift(x, a)[-1] = x[b]
        return x[b]

    x = np.array([1, 2, 3, -4]).astype(dtype)
    assert move(table(x), 2, 3) == float(x[3])
    assert x.tolist() == [1, x[3], 3, x[3]]


def test_a_routine_sees_what_its_callees_write():
    @routine
    def inner(A, a, b):
        float64s(A[0])[a] += b
        return 0.5

    @routine
    def outer(A, a, b):
        x = float64s(A[0])
        x[0] = 1.0
        half = call(A[1], A, 0, 2)
        x[1] = x[0]
        double(x, 2)
        copy(A[0] + 16, A[0], 8)
        x[3] = x[2] + half
        return 0.0

    x = np.zeros(4)
    outer(table(x, inner.address), 0, 0)
    assert x.tolist() == [6, 6, 6, 6.5]


def test_two_pointers_to_one_entry_alias():
    @routine
    def overwrite(A, a, b):
        x, y, z = float64s(A[0]), float64s(A[0]), float64s(A[a])
        x[0] = x[1] = 1.0
        y[0] = 2.0
        z[1] = 4.0
        return x[0] + x[1]

    x = np.zeros(2)
    assert overwrite(table(x), 0, 0) == 6


@needs_avx512
def test_a_gather_beside_a_store_vectorises():
    @routine
    def gather(A, a, n):
        x, g, out = float64s(A[0]), int64s(A[1]), float64s(A[2])
        for i in range(n):
            out[i] = exp(x[g[i]])
        return 0.0

    assembly = gather.assembly()
    assert "%zmm" in assembly or "%ymm" in assembly
    assert "call" not in assembly


@routine
def masked_sum(A, a, n):
    x, total = float64s(A[0]), 0.0
    for _ in range(a):
        for i in range(n):
            short_loop()
            total += exp(x[i])
    return total


def test_short_loops_stop_at_their_end():
    x = np.linspace(0, 1, 20)
    for n in range(20):
        assert masked_sum(table(x), 2, n) == pytest.approx(2 * np.exp(x[:n]).sum(), rel=1e-14)


@needs_avx512
def test_short_loops_have_no_scalar_tail():
    assert not re.search(r"vfmadd\d+sd", masked_sum.assembly())


def test_nan_and_infinity_keep_their_meaning():
    @kernel("float64(float64, float64)")
    def ratio(a, b):
        return select(a / b != a / b, -1, a / b)

    assert [ratio(1, 0), ratio(0, 0), ratio(1, 2)] == [np.inf, -1, 0.5]


def test_a_strict_function_keeps_its_rounding_in_any_caller():
    @inline("float64(float64)", strict=True)
    def nearest(x):
        return (x + 2.0**52) - 2.0**52

    @kernel(float64(float64))
    def caller(x):
        return nearest(x + 1.0) + 3.0

    assert caller(1.3) == 5


def both(x):
    return x, x + x


@register_jitable
def negative(x):
    return -x


def test_kernels_call_plain_functions_at_any_type():
    @kernel("float64(int64, float64)")
    def mixed(n, x):
        return (both(n)[1] >> 1) + negative(both(x)[1]) + max(n, 2)

    assert mixed(3, 0.25) == 5.5


def test_a_call_with_the_wrong_arguments_does_not_compile():
    with pytest.raises(TypingError, match="double"):

        @routine
        def wrong(A, a, b):
            double(A, a)
            return 0.0


@pytest.mark.parametrize("array", [np.zeros(4, int), np.zeros(8)[::2]])
def test_an_array_of_the_wrong_layout_is_refused(array):
    with pytest.raises(TypeError, match="contiguous float64"):
        double(array, 4)


def test_closures_do_not_share_code():
    def adder(values):
        return kernel("float64(int64)")(lambda i: values[i] + 1.0)

    zeros, spike = np.zeros(5000), np.eye(1, 5000, 2500)[0]
    assert [adder(zeros)(2500), adder(spike)(2500)] == [1, 2]


def test_another_thread_can_stop_a_loop():
    @kernel("int64(int64*)")
    def spin(flag):
        while not atomic_load(flag):
            pass
        return flag[0]

    flag, seen = np.zeros(1, np.int64), []
    thread = threading.Thread(target=lambda: seen.append(spin(flag)), daemon=True)
    spin.link()
    thread.start()
    thread.join(0.05)
    flag[0] = 7
    thread.join(30)
    assert seen == [7]


def test_array_functions_call_kernels():
    @compiled
    def doubled(x):
        y = x.copy()
        double(float64s(y.ctypes.data), len(y))
        return y + exp(0)

    assert doubled(np.arange(3.0)).tolist() == [1, 3, 5]
