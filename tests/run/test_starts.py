import tracemalloc
from functools import partial

import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh.algebra.numeric import evaluate_batch
from ppl_mh.algebra.sums import total
from ppl_mh.run.starts import find_starts, search
from ppl_mh.run.starts.hazards import Rows

CHAINS = 6
HARD = {
    "ordered": ("x[i] ~ Normal(0, 1); require x[j-1] < x[j] where j > 0", {}, {"i": 30}),
    "far away": ("x in Reals; require 1e9 < x < 1e9 + 1", {}, {}),
    "a fixed total": ("n[i] in Range(20); require Sum(n[i], i) == 150", {}, {"i": 10}),
    "counts above data": (
        "n[i] ~ Poisson(3); y[i] ~ Binomial(n[i], 0.5)",
        {"y": np.arange(500)},
        {},
    ),
    "an upper bound": ("b ~ Exponential(1); y[i] ~ Uniform(0, b)", {"y": [3, 5e4]}, {}),
    "a colouring": ("c[i] in Range(3); require c[i] != c[(i+1) % 40]", {}, {"i": 40}),
    "a ball": ("x[i] in Reals; require Sum(x[i]^2, i) < 0.1", {}, {"i": 200}),
    "few in each set": (
        "s[i] in Range(4); require Sum(s[g[q,c]] > 0, c) <= 2",
        {"g": np.random.default_rng(7).integers(61, size=(23, 3))},
        {"i": 61},
    ),
    "a disc": ("x in Reals; y in Reals; require (x - 3)^2 + (y + 3)^2 < 1", {}, {}),
    "a corner of a simplex": ("p[k] in Simplex; require p[0] > 0.95", {}, {"k": 4}),
}


def joint_of(text, data=None, indices=None, **terms):
    return mh.Model(text, data, indices=indices, **terms)._bound.joint


def starts_of(joint, chains=CHAINS, init=None):
    return find_starts(joint, chains, np.random.SeedSequence(0), init)


@pytest.mark.parametrize("case", HARD)
def test_starts_are_possible_and_differ(case):
    joint = joint_of(*HARD[case])
    starts = starts_of(joint)
    for factor in joint.factors:
        values = evaluate_batch(total(factor.term, *factor.indices), (), starts, CHAINS)
        assert np.isfinite(values).all()
    assert len(np.unique(next(iter(starts.values())), axis=0)) == CHAINS


def test_a_given_start_stays_while_the_others_make_room():
    joint = joint_of("x in Reals; y in Reals; require y > x + 100")
    x, y = starts_of(joint, 2, [{"x": 500}, {"y": -500}]).values()
    assert (x[0], y[1]) == (500, -500)
    assert (y > x + 100).all()


def test_a_start_is_matched_by_label():
    joint = joint_of(
        "a[j] ~ Normal(0, 1); y[i] ~ Normal(a[g[i]], 1)", {"g": list("vu"), "y": [1, 2]}
    )
    [a] = starts_of(joint, 1, {"a": {"v": 2, "u": 1}}).values()
    assert a.tolist() == [[1, 2]]


def test_constraints_that_contradict_are_named():
    with pytest.raises(mh.ModelError, match=r"No valid start.*require"):
        starts_of(joint_of("x in Reals; y in Reals; require x < y; require y < x"))


def test_groups_that_share_no_row_are_mended_in_one_round(monkeypatch):
    rng, groups = np.random.default_rng(0), 20_000
    data = {"g": np.arange(3 * groups) % groups, "y": rng.poisson(50, 3 * groups)}
    joint = joint_of("n[j] ~ Poisson(3); p ~ Beta(1, 1); y[i] ~ Binomial(n[g[i]], p)", data)
    monkeypatch.setattr(search, "repair", partial(search.repair, rounds=2))  # one is to confirm
    n, _ = starts_of(joint, 2).values()
    assert (n[:, data["g"]] >= data["y"]).all()


def test_mending_a_start_takes_less_memory_than_many_rows_do():
    y = np.linspace(1, 500, 5 * 10**6)
    joint = joint_of("b ~ Exponential(1); y[i] ~ Uniform(0, b)", {"y": y})
    tracemalloc.start()
    [b] = starts_of(joint, 2).values()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (b >= 500).all()
    assert peak < y.nbytes


def test_a_field_that_cannot_fail_is_never_evaluated(monkeypatch):
    energy = "Sum(s[i,j]*(s[(i+1) % 1000, j] + s[i, (j+1) % 1000]), i, j)"
    joint = joint_of("s[i,j] in FiniteSet(-1, 1)", None, {"i": 1000, "j": 1000}, energy=energy)
    monkeypatch.delattr(Rows, "at")
    tracemalloc.start()
    [s] = starts_of(joint).values()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert s.dtype == np.int8
    assert peak < 3 * s.nbytes
