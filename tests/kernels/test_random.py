import numpy as np
import pytest
from scipy import stats

from ppl_mh.kernels import random
from ppl_mh.kernels.native import kernel
from ppl_mh.kernels.random import LANES, streams


@pytest.fixture
def rng():
    return streams(np.random.SeedSequence(1), 1)[0]


def xoshiro(state):
    a, b, c, d = map(int, state)
    while True:
        total = (a + d) % 2**64
        yield ((total << 23 | total >> 41) + a) % 2**64
        e = d ^ b
        a, b, c, d = a ^ e, b ^ c ^ a, (c ^ a ^ b << 17) % 2**64, (e << 45 | e >> 19) % 2**64


def test_the_generator_is_xoshiro256_plus_plus(rng):
    rng[:4] = 1, 2, 3, 4
    assert [random.bits(rng) for _ in range(3)] == [41943041, 58720359, 3588806011781223]


def test_each_lane_is_its_own_generator(rng):
    single, lanes = xoshiro(rng[:4].copy()), [xoshiro(s) for s in rng[4:].reshape(4, -1).T.copy()]
    for _ in range(2):
        out = np.zeros(3 * LANES + 3, np.uint64)
        random.fill_bits(rng, out, len(out) - 1)
        assert out.tolist() == [*map(next, 3 * lanes), next(single), next(single), 0]


def test_streams_depend_on_the_seed_and_the_row_alone():
    few, many, other = (
        streams(np.random.SeedSequence(s), n) for s, n in [(7, 2), (7, 50), (8, 50)]
    )
    np.testing.assert_array_equal(few, many[:2])
    assert len(np.unique([many, other])) == 2 * many.size


def test_uniforms_never_reach_the_ends(rng):
    rng[:4] = 0, 1, 1, 0
    assert random.uniform(rng) == 2.0**-53
    rng[:4] = 0, 1, 1, 2**64 - 1
    assert random.uniform(rng) == 1 - 2.0**-53


def one_by_one(draw):
    @kernel("void(uint64*, float64*, int64)")
    def fill(rng, out, n):
        for i in range(n):
            out[i] = draw(rng)

    return fill


@pytest.mark.parametrize(
    ("fill", "law"),
    [
        (one_by_one(random.uniform), stats.uniform),
        (one_by_one(random.normal), stats.norm),
        (one_by_one(random.exponential), stats.expon),
        (random.fill_uniform, stats.uniform),
        (random.fill_normal, stats.norm),
    ],
)
def test_laws_hold_into_the_tails(rng, fill, law):
    x = np.empty(4_000_003)
    fill(rng, x, len(x))
    tail = np.array([0, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3])
    edges = np.concatenate([tail, np.linspace(0.01, 0.99, 99), 1 - tail[::-1]])
    counts = np.histogram(x, law.ppf(edges))[0]
    assert stats.chisquare(counts, len(x) * np.diff(edges)).pvalue > 1e-3
    for lag in (1, LANES):
        assert abs(np.corrcoef(x[lag:], x[:-lag])[0, 1]) < 4 / np.sqrt(len(x))


@pytest.mark.parametrize("n", [3, 3 * 2**61])
def test_below_has_no_bias(rng, n):
    # Without its rejection step, the larger n would give the residues 3/8, 3/8 and 2/8.
    x = np.array([random.below(rng, n) for _ in range(3000)])
    assert 0 <= x.min() <= x.max() < n
    assert stats.chisquare(np.bincount(x % 3)).pvalue > 1e-3
