import json

import numpy as np
import pytest
from scipy import stats

from tests.reference import check_reference


@pytest.fixture
def folder(tmp_path):
    normal = {"mean": 1, "sd": 2, "q05": stats.norm(1, 2).ppf(0.05), "mcse_mean": 0}
    count = {"mean": 2, "sd": 2**0.5, "q05": 0, "mcse_mean": 0}
    (tmp_path / "reference.json").write_text(
        json.dumps({"parameters": {"x[1]": normal, "n": count}})
    )
    return tmp_path


def draws(make):
    rng = np.random.default_rng(1)
    x = make(rng, (4, 1000))
    return {"posterior": {"x": np.stack([0 * x, x], axis=2), "n": rng.poisson(2, x.shape)}}


def test_right_draws_pass(folder):
    check_reference(draws(lambda rng, size: rng.normal(1, 2, size)), folder)


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (lambda rng, size: rng.normal(1.25, 2, size), "mean"),
        (lambda rng, size: rng.normal(1, 2.5, size), "sd"),
        (lambda rng, size: rng.exponential(2, size) - 1, "0.0% of the draws"),
        (lambda rng, size: rng.normal(1, 2, (4, 10)).repeat(100, axis=1), "too small to judge"),
        (lambda rng, size: np.ones(size), "sd 0"),
        (lambda rng, size: np.full(size, np.nan), "too small to judge"),
    ],
)
def test_wrong_draws_fail(folder, make, fault):
    with pytest.raises(AssertionError, match=rf"x\[1\]: .*{fault}"):
        check_reference(draws(make), folder)
