import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh.derive.fields import ColouredSweep, RunningSweep, stencil, sweep
from ppl_mh.derive.fields.neighbours import pairs
from ppl_mh.derive.steps import Enumerate
from tests.fields.potentials import (
    draws_of,
    joint_p_value,
    random_graph,
    random_lattice,
    sweep_p_value,
)

RARE = 1e-4
TORUS = "Sum(s[i,j]*(s[(i+1) % M, j] + s[i, (j+1) % N]), i, j)"
AGREE = "(Sum(s[i,j] == s[i+1,j], (i, 0, M-2), j) + Sum(s[i,j] == s[i,j+1], i, (j, 0, N-2)))"


@pytest.fixture
def always_coloured(monkeypatch):
    monkeypatch.setattr(sweep, "FEW_SITES", 0)
    monkeypatch.setattr(sweep, "LEAST_CLASS", 0)
    monkeypatch.setattr(stencil, "LEAST_SHARE", 0)


def step_of(model):
    step = model._plan().steps[0]
    assert isinstance(step, ColouredSweep)
    return step


def grid(text, logp, shape=(9, 10), **data):
    data = dict(zip("MN", shape, strict=True)) | data
    return mh.Model(text, data, logp=logp, indices={"i": "M", "j": "N"})


def assert_sweeps(model, sweeps=60):
    assert sweep_p_value(model, draws_of(model, sweeps, warmup=0), step_of(model).order) > RARE


SMALL = [((3, 4), 2), ((11,), 2), ((2, 2, 3), 2), ((2, 4), 3), ((3, 2), 4), ((2, 2), 5)]


@pytest.mark.parametrize(("seed", "case"), list(enumerate(SMALL)))
def test_random_stencils_match_enumeration(always_coloured, seed, case):
    model = random_lattice(np.random.default_rng(seed), *case, strength=0.4)
    step_of(model)
    assert joint_p_value(model, draws_of(model, 20_000, thin=20)["s"]) > RARE


@pytest.mark.parametrize(("n", "k"), [(10, 2), (9, 2), (7, 3), (5, 4), (5, 5)])
def test_random_graphs_match_enumeration(always_coloured, n, k):
    model = random_graph(np.random.default_rng([n, k]), n, k, strength=0.3)
    step_of(model)
    assert joint_p_value(model, draws_of(model, 20_000, thin=20)["s"]) > RARE


LARGER = [((9, 11), 2), ((10, 10), 3), ((101,), 4), ((4, 5, 6), 2), ((3, 40), 2), ((40, 2), 5)]


@pytest.mark.parametrize(("seed", "case"), list(enumerate(LARGER)))
def test_random_stencils_draw_each_site_from_its_conditional(seed, case):
    assert_sweeps(random_lattice(np.random.default_rng(seed), *case, strength=1.5))


@pytest.mark.parametrize("k", [2, 3, 5])
def test_random_graphs_draw_each_site_from_its_conditional(k):
    assert_sweeps(random_graph(np.random.default_rng(k), 90, k, strength=1.0))


def test_the_judges_reject_wrong_samplers(always_coloured):
    small, warmer = (
        grid("s[i,j] in FiniteSet(-1, 1)", f"b*{TORUS}", (3, 3), b=b) for b in (0.2, 0.18)
    )
    assert joint_p_value(small, draws_of(warmer, 40_000, thin=20)["s"]) < RARE
    torus = grid("s[i,j] in Range(2)", f"1.5*{TORUS} - 3*Sum(s[i,j], i, j)")
    order, draws = step_of(torus).order, draws_of(torus, 300, warmup=0)
    assert sweep_p_value(torus, draws, order) > RARE > sweep_p_value(torus, draws, order[::-1])


NOISE = np.random.default_rng(0).normal(size=(9, 10, 3))
SPINS = "s[i,j] in FiniteSet(-1, 1)"
WRITTEN = {
    "few rows": (SPINS, f"0.4*{TORUS}"),
    "potts": ("s[i,j] in Range(5)", f"1.2*{AGREE}"),
    "many levels": ("s[i,j] in Range(300, 320)", f"3*{AGREE}"),
    "clamped": (SPINS, "Sum(s[i,j]*(s[Min(i+1, M-1), j] + s[i, Max(j-1, 0)]), i, j)/2"),
    "window": (SPINS, "Sum(s[i,j]*s[i, (j+d) % N]/d, i, j, (d, 1, 3))/2"),
    "undefined": ("s[i,j] in Range(2)", "Sum(log(1.5 - s[i,j] - s[(i+1) % M, j]), i, j)"),
    "clock": ("s[i,j] in Range(30)", "Sum(cos((s[i,j] - s[i, (j+1) % N])/3)*3, i, j) + " + AGREE),
    "angle": (
        "s[i,j] in FiniteSet(-2, 0, 0.5); b ~ Normal(1, 0.3)",
        "Sum(cos(b*(s[i,j] - 2*s[i, (j+1) % N])), i, j)",
    ),
    "colouring": ("s[i,j] in Range(4); require s[i,j] != s[(i+1) % M, j]", f"-{AGREE}"),
}


@pytest.mark.parametrize("name", WRITTEN)
def test_potentials_as_people_write_them(name):
    text, logp = WRITTEN[name]
    assert_sweeps(grid(text, logp), sweeps=30)


def test_data_at_each_site():
    text = "s[i,j] in Range(3); y[i,j] ~ Normal(s[i,j], 0.8)"
    assert_sweeps(grid(text, AGREE, y=NOISE[..., 0] + 1))


def test_a_sum_over_the_data_of_a_site_with_unknown_means():
    text = "s[i,j] in Range(3); mu[k,c] ~ Normal(0, 1); y[i,j,c] ~ Normal(mu[s[i,j], c], 1)"
    data, indices = {"M": 9, "N": 10, "y": NOISE}, {"i": "M", "j": "N", "k": 3}
    assert_sweeps(mh.Model(text, data, logp=AGREE, indices=indices))


@pytest.mark.parametrize("text", [SPINS, "s[i,j] in Range(3)"])
def test_a_coefficient_that_another_step_moves(text):
    model = grid(f"{text}; b ~ Normal(0, 0.03)", f"b*{TORUS} - 90*b^2", (10, 10))
    assert_sweeps(model)


@pytest.mark.parametrize("seed", range(3))
def test_a_named_step_has_the_kernel_of_index_order(seed):
    rng, steps = np.random.default_rng(seed), [mh.Gibbs("s")]
    model = random_lattice(rng, (30, 31), 3, 1.5) if seed else random_graph(rng, 400, 2, 1.0)
    step = model._plan(steps).steps[0]
    assert isinstance(step, ColouredSweep) and step.stencil is None
    place, element = np.argsort(step.order), step.variables[0].element
    for here, there in pairs(step.neighbourhood, element.value, element.args, np.sort(step.order)):
        assert np.array_equal(here < there, place[here] < place[there])
    if not seed:
        assert sweep_p_value(model, draws_of(model, 30, warmup=0, steps=steps), range(400)) > RARE


def test_a_sparse_coupling_matrix():
    rng = np.random.default_rng(0)
    J = rng.normal(size=(140, 140)) * (rng.random((140, 140)) < 0.01)
    model = mh.Model("s[i] in Range(2)", {"J": J}, logp="Sum(3*J[i,j]*s[i]*s[j], i, j)")
    assert_sweeps(model, sweeps=15)


def test_slabs_and_blocks_join_up(monkeypatch):
    monkeypatch.setattr(stencil, "SLAB", 1)
    monkeypatch.setattr(stencil, "MOST_SITES", 32)
    model = grid(SPINS, f"0.5*{TORUS}", (61, 7))
    assert min(step_of(model).stencil.shape) > 1
    assert_sweeps(model, sweeps=30)


def test_draws_do_not_depend_on_which_chains_share_a_thread():
    model = grid("s[i,j] in Range(6)", f"{AGREE} + Sum(y[i,j]*s[i,j], i, j)", y=NOISE[..., 0])
    options = {"chains": 3, "seed": 1, "check": False}
    one, three = (model.sample(3000, threads=n, **options).posterior["s"] for n in (1, 3))
    assert np.array_equal(one, three)


@pytest.mark.parametrize(
    ("n", "logp"),
    [
        (64, "Sum(s[i]*s[(i+2) % 64], i)"),
        (100, "Sum(s[i], i)^2/100"),
        (200, "Sum(s[i], i)^2/200"),
        (100, "Sum(s[i]*s[(i + s[i] + 2) % 100], i)"),
    ],
)
def test_few_sites_and_unbounded_neighbourhoods_keep_index_order(n, logp):
    model = mh.Model("s[i] in Range(2)", logp=logp, indices={"i": n})
    assert type(model._plan().steps[0]) in (Enumerate, RunningSweep)
