import numpy as np
import pytest
from numpy.testing import assert_allclose

from ppl_mh.kernels import linalg
from ppl_mh.kernels.random import fill_normal, streams

SIZES = [1, 2, 7, 45]


def positive_definite(n):
    x = np.random.default_rng(n).normal(size=(n, n + 3))
    return x @ x.T / n + 0.1 * np.eye(n)


def blank(*shape):
    return np.full(shape, np.nan)


@pytest.mark.parametrize("n", SIZES)
def test_agrees_with_numpy(n):
    a, out, work = positive_definite(n), blank(n, n), blank(3 * n * n)
    lower = np.where(np.tri(n), a, np.nan)
    assert linalg.cholesky(lower, out, n) == 0
    assert_allclose(out, np.linalg.cholesky(a), atol=1e-13)
    assert linalg.inverse(lower, out, work, n) == 0
    assert_allclose(out, np.linalg.inv(a), atol=1e-12)
    assert_allclose(linalg.logdet(lower, work, n), np.linalg.slogdet(a)[1])


@pytest.mark.parametrize("corner", [1, 0, -1, np.nan, np.inf])
def test_other_matrices_give_nan(corner):
    a, L, inverse, work = np.array([[1.0, 1], [1, corner]]), np.zeros(4), np.zeros(4), np.zeros(12)
    results = (
        linalg.cholesky(a, L, 2),
        linalg.inverse(a, inverse, work, 2),
        linalg.logdet(a, work, 2),
    )
    assert np.isnan([*results, *L, *inverse]).all()


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(
    ("forward", "adjoint"),
    [(np.linalg.cholesky, linalg.cholesky_adjoint), (np.linalg.inv, linalg.inverse_adjoint)],
)
def test_adjoints_against_differences(n, forward, adjoint):
    a = positive_definite(n)
    weights, change, before = np.random.default_rng(0).normal(size=(3, n, n))
    change, a_bar = 1e-7 * (change + change.T), before.copy()
    adjoint(forward(a), weights, a_bar, blank(3 * n * n), n)
    expected = np.sum(weights * (forward(a + change) - forward(a - change))) / 2
    assert_allclose(np.sum((a_bar - before) * change), expected, rtol=1e-6)


def bordered(n, w, m):
    i, j = np.indices((n + m, n + m))
    L = np.random.default_rng(0).normal(size=i.shape) * (j < i) * ((i >= n) | (i - j <= w)) * 0.2
    L += np.diag(np.linspace(1, 2, n + m))
    return L @ L.T, L


def pack(Q, n, w):
    band = [np.r_[blank(min(d, n)), np.diag(Q[:n, :n], -d)] for d in range(w + 1)]
    corner = np.where(np.tri(len(Q) - n), Q[n:, n:], np.nan)
    return np.concatenate([*band, Q[n:, :n].ravel(), corner.ravel()])


@pytest.mark.parametrize(
    ("n", "w", "m"),
    [(0, 0, 3), (8, 0, 1), (5, 0, 0), (60, 1, 2), (600, 0, 3), (30, 4, 21), (9, 2, 0), (2, 3, 1)],
)
def test_bordered_normal_is_the_dense_draw(n, w, m):
    Q, L = bordered(n, w, m)
    g, z, out, work = np.cos(np.arange(n + m)), blank(n + m), blank(n + m), blank(2 * (n + m))
    rng, packed = streams(np.random.SeedSequence(0), 1)[0], pack(Q, n, w)
    fill_normal(rng.copy(), z, n + m)
    ratio = linalg.bordered_normal(rng, packed, g, out, work, n, w, m)
    assert_allclose(out, np.linalg.solve(Q, g) + np.linalg.solve(L.T, z), atol=1e-10)
    assert_allclose(ratio, min(np.diag(L) ** 2 / np.diag(Q)))
    assert_allclose(work[: n + m], np.linalg.solve(L, g), atol=1e-10)
    factor = pack(L, n, w)
    assert_allclose(packed[~np.isnan(factor)], factor[~np.isnan(factor)], atol=1e-10)


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf])
@pytest.mark.parametrize(("w", "m", "row"), [(0, 0, 2), (1, 0, 3), (0, 2, 5), (1, 2, 0), (1, 2, 4)])
def test_bordered_normal_reports_a_bad_precision(w, m, row, value):
    Q, rng = bordered(4, w, m)[0], streams(np.random.SeedSequence(0), 1)[0]
    Q[row, row] = value
    assert np.isnan(
        linalg.bordered_normal(rng, pack(Q, 4, w), np.ones(6), blank(6), blank(12), 4, w, m)
    )
