import itertools

import mpmath
import numpy as np
import pytest
import scipy.special

from ppl_mh.kernels import special

POINTS = [-np.inf, -40.0, -0.7, 0.0, 1e-9, 0.3, 1.0, 2.5, 300.0, np.inf, np.nan]


@pytest.mark.parametrize(
    "name",
    ["erf", "erfc", "log_ndtr", "ndtri", "gammainc", "gammaincc", "betainc", "stdtr", "besseli"],
)
def test_agrees_with_scipy(name):
    ours, theirs = getattr(special, name), getattr(scipy.special, name.replace("besseli", "iv"))
    cases = list(itertools.product(POINTS, repeat=theirs.nin))
    np.testing.assert_allclose([ours(*c) for c in cases], [theirs(*c) for c in cases], rtol=1e-13)


def test_trigamma():
    x = [-1000.25, -0.7, 1e-9, 0.3, 1, 11.9, 12, 1e9]
    expected = [float(mpmath.psi(1, v)) for v in x]
    np.testing.assert_allclose([special.trigamma(v) for v in x], expected, rtol=1e-15)
    limits = [special.trigamma(v) for v in (0, -3, np.inf, np.nan)]
    np.testing.assert_array_equal(limits, [np.inf, np.inf, 0, np.nan])


def test_log_factorial():
    n = np.array([*range(-2, 300), 10**15])
    expected = scipy.special.gammaln(n + 1)
    np.testing.assert_allclose([special.log_factorial(k) for k in n], expected, rtol=1e-14)
