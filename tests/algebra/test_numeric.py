"""Evaluation whose cost must follow the rows, and not rows times groups."""

import numpy as np

from ppl_mh.algebra.logic import equal, where
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import reduction
from ppl_mh.algebra.terms import INFINITY, data, index


def test_the_largest_in_each_of_many_groups():
    rng, rows, groups = np.random.default_rng(0), 300_000, 200_000
    g, y, c = rng.integers(groups, size=rows), rng.normal(size=rows), rng.normal(size=groups)
    i, j = index("i", rows), index("j", groups)
    body = where(equal(data("g", g)[i], j), data("y", y)[i] + data("c", c)[j], -INFINITY)
    expected, order = np.full(groups, -np.inf), np.argsort(y)
    expected[g[order]] = y[order]  # the last write, which is the largest, stays
    np.testing.assert_allclose(evaluate(reduction("largest", body, i), (j,)), expected + c)
