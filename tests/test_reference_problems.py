"""Published problems, as their textbooks write them, with default settings."""

import pytest

import ppl_mh as mh
from tests.reference import check_reference

CONJUGATE = "pumps coal kidiq ark diamonds rats radon hmm occupancy n_mixture"
SMOOTH = "eight_schools wells seeds lsat dugongs garch11 gp_regr gauss_mix"
RUNS = [(name, 1) for name in CONJUGATE.split()]
RUNS += [(name, seed) for name in SMOOTH.split() for seed in range(1, 6)]


@pytest.mark.filterwarnings("error::ppl_mh.ConvergenceWarning")
@pytest.mark.parametrize(("name", "seed"), RUNS)
def test_reference(problems, name, seed):
    check_reference(mh.load(problems / name / "model.toml").sample(seed=seed), problems / name)
