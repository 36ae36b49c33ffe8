"""Starting points and bad data."""

import numpy as np
import pytest

import ppl_mh as mh
from tests.judge import assert_mean, assert_moments, run

COUNT = mh.Model("n ~ Poisson(12); y[i] ~ Binomial(n, 0.8)", {"y": [31, 27, 34]})
Y = [-2.0, -1.4, 0.3, 2.2, 2.8]


def groups(g):
    return mh.Model(
        "m[j] ~ Normal(0, 2); y[i] ~ Normal(m[g[i]], 1)", {"y": Y, "g": g}, indices={"j": 3}
    )


def test_a_rare_start_is_found():
    n = run(COUNT)["n"]
    assert_moments(n, 36.2186, 1.23892)
    assert_mean(n == 34, 0.0633955)


def test_a_bad_start_is_explained():
    with pytest.raises(mh.ModelError) as caught:
        COUNT.sample(init={"n": 30})
    assert all(part in str(caught.value) for part in ("n = 30", "Binomial", "31"))


@pytest.mark.parametrize(
    ("g", "parts"),
    [
        ([1, 1, 2, 3, 3], ["g is 3 at position 3", "0..2", "from 1"]),
        ([0, -1, 1, 2, 2], ["g is -1 at position 1", "0..2"]),
        ([0, 0, 1, 2], ["g", "y", "4", "5"]),
        ([0, 0.5, 1, 2, 2], ["g is 0.5 at position 1"]),
    ],
)
def test_a_bad_index_is_explained(g, parts):
    with pytest.raises(mh.ModelError) as caught:
        groups(g)
    assert all(part in str(caught.value) for part in parts), caught.value


def test_a_good_index():
    draws = run(groups([0, 0, 1, 2, 2]))
    assert_moments(draws["m"], [-1.51111, 0.24, 2.22222], [0.666667, 0.894427, 0.666667])


@pytest.mark.parametrize(
    "y", [[4.1, np.nan, 5.3, 4.7, np.nan], np.ma.masked_equal([4.1, -999, 5.3, 4.7, -999], -999)]
)
def test_gaps_are_imputed(y, caplog):
    with caplog.at_level("INFO", "ppl_mh"):
        draws = run(mh.Model("m ~ Normal(0, 10); y[i] ~ Normal(m, 1)", {"y": y}))
    assert "impute" in caplog.text.lower()
    assert_moments(draws["m"], 4.68439, 0.576390)
    assert_moments(draws["y_unobserved"], 4.68439, 1.15422)


def test_a_gap_that_later_rows_depend_on():
    m = mh.Model("y[t] ~ Normal(y[t-1], 1) where t >= 1", {"y": [0, np.nan, np.nan, 3]})
    assert_moments(run(m)["y_unobserved"], [1, 2], (2 / 3) ** 0.5)


def test_a_gap_in_a_covariate_is_an_error():
    with pytest.raises(mh.ModelError, match=r"\bx\b.*\b1\b"):
        mh.Model("b in Reals; y[i] ~ Normal(b*x[i], 1)", {"x": [1, None], "y": [1, 2]})


def test_a_start_on_the_edge_of_the_support_is_refused():
    with pytest.raises(mh.ModelError, match=r"s = 0.*HalfNormal.*above 0"):
        mh.Model("s ~ HalfNormal(1); y ~ Normal(0, s)", {"y": 1}).sample(init={"s": 0})
