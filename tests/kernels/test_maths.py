import math
import re

import mpmath
import numpy as np
import pytest
from scipy import special

from ppl_mh.kernels import backend, maths
from ppl_mh.kernels.maths import expit, power, softplus
from ppl_mh.kernels.native import float64s, kernel, routine

EDGES = np.array([0.0, 5e-324, 1e-310, 0.5, 1, 2, 3, 709.7, 710, 745, 1e3, 1.7e308, np.inf, np.nan])
EDGES = np.concatenate([EDGES, -EDGES])
# name: (the function to any precision, the same with IEEE's special cases)
REFERENCES = {
    "exp": (mpmath.exp, np.exp),
    "expm1": (mpmath.expm1, np.expm1),
    "log": (mpmath.log, np.log),
    "log1p": (mpmath.log1p, np.log1p),
    "tanh": (mpmath.tanh, np.tanh),
    "sqrt": (mpmath.sqrt, np.sqrt),
    "floor": (mpmath.floor, np.floor),
    "ceiling": (mpmath.ceil, np.ceil),
    "softplus": (lambda x: mpmath.log1p(mpmath.exp(x)), lambda x: np.logaddexp(0, x)),
    "expit": (lambda x: 1 / (1 + mpmath.exp(-x)), lambda x: np.exp(special.log_expit(x))),
    "loggamma": (
        mpmath.loggamma,
        lambda x: np.where(x <= 0, np.inf, np.where(x < 1e-300, -np.log(x), special.gammaln(x))),
    ),
    "digamma": (mpmath.digamma, lambda x: np.where(x < 0, np.nan, special.digamma(abs(x)))),
}


def loop_over(function):
    @kernel("void(float64*, float64*, int64)")
    def loop(x, out, n):
        for i in range(n):
            out[i] = function(x[i])

    return loop


def evaluate(name, x):
    out = np.empty_like(x)
    loop_over(getattr(maths, name))(x, out, len(x))
    return out


def ulps(found, exact):
    return max(
        float(abs(f - e) / math.ulp(float(e))) for f, e in zip(found.tolist(), exact, strict=True)
    )


@pytest.mark.parametrize("name", REFERENCES)
def test_within_a_few_ulp(name):
    rng = np.random.default_rng(0)
    roots = rng.choice([-1, 1, 2, 1.4616321449683622], 300) + rng.normal(size=300) ** 9 * 1e-4
    wide = 10 ** rng.uniform(-320, 305, 300) if name in ("log", "log1p", "loggamma") else []
    small = rng.normal(size=300) * 10 ** rng.uniform(-20, 0, 300)
    x = np.concatenate([rng.uniform(-3, 12, 900), rng.uniform(-745, 709, 300), small, roots, wide])
    with np.errstate(all="ignore"):
        x = x[np.isfinite(REFERENCES[name][1](x))]
    with mpmath.workdps(50):
        error = ulps(evaluate(name, x), [REFERENCES[name][0](mpmath.mpf(v)) for v in x])
    assert error < (8 if "gamma" in name else 3)


@pytest.mark.parametrize("name", REFERENCES)
def test_special_values(name):
    with np.errstate(all="ignore"):
        expected = REFERENCES[name][1](EDGES)
    np.testing.assert_allclose(evaluate(name, EDGES), expected, rtol=1e-14)
    np.testing.assert_allclose([getattr(maths, name)(x) for x in EDGES], expected, rtol=1e-14)


@kernel("void(float64*, float64*, float64*, int64)")
def power_loop(x, y, out, n):
    for i in range(n):
        out[i] = power(x[i], y[i])


def powers(x, y):
    x, y = (np.array(a, dtype=float).ravel() for a in np.broadcast_arrays(x, y))
    out = np.empty_like(x)
    power_loop(x, y, out, len(x))
    return out


def test_power_is_accurate_up_to_overflow():
    rng = np.random.default_rng(1)
    x = np.concatenate([rng.uniform(0.5, 2, 1000), 10 ** rng.uniform(-320, 300, 500)])
    y = rng.uniform(-740, 709, len(x)) / np.log(x)
    with mpmath.workdps(50):
        assert ulps(powers(x, y), map(mpmath.power, x, y)) < 2


def test_power_has_numpys_special_cases():
    with np.errstate(all="ignore"):
        expected = np.power(EDGES[:, None], EDGES).ravel()
    np.testing.assert_allclose(powers(EDGES[:, None], EDGES), expected, rtol=1e-15)


def test_whole_powers_are_exact():
    x, y = np.arange(-99, 100)[:, None], np.arange(8)
    np.testing.assert_array_equal(powers(x, y), (x**y).ravel())


@pytest.mark.skipif("+avx2" not in backend.processor()[2], reason="reads x86 assembly")
class TestAssembly:
    register = "zmm" if "+avx512f" in backend.processor()[2] else "ymm"

    @pytest.mark.parametrize("name", REFERENCES)
    def test_loops_vectorise(self, name):
        assembly = loop_over(getattr(maths, name)).assembly()
        assert re.search(rf"pd\s.*%{self.register}", assembly)
        assert "call" not in assembly

    def test_power_vectorises(self):
        assert re.search(rf"vdivpd\s.*%{self.register}", power_loop.assembly())

    def test_softplus_and_expit_share_one_exponential(self):
        @routine
        def logistic(A, first, last):
            x, b = float64s(A[0]), float64s(A[1])
            total = 0.0
            for i in range(first, last):
                eta = b[0] + b[1] * x[i]
                total += softplus(eta) + x[i] * expit(eta)
            return total

        assembly = logistic.assembly()
        # Each exponential shifts an exponent into place once; each function divides once.
        shifts = re.findall(rf"vpsllq\s+\$52, .*%{self.register}", assembly)
        divisions = re.findall(rf"vdivpd\s.*%{self.register}", assembly)
        assert len(divisions) == 2 * len(shifts) > 0
