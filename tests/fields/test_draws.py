"""The block kernels, against exact inversion at the same random bits."""

import numpy as np
import pytest
from scipy import special, stats

from ppl_mh.kernels import fields, random

N = 32


def draw(kind, rng, weights, out):
    """`weights` has a row of log-weights for each site."""
    n, levels = weights.shape
    if kind == "odds":
        return fields.draw_odds(rng, weights[:, 1] - weights[:, 0], out, n)
    if kind == "weights":
        return fields.draw_weights(rng, weights.T.copy(), out, n, levels, n)
    table, width = weights.copy(), fields.row_width(levels)
    thresholds = np.zeros(n * width, np.int16)
    fields.tabulate(table, thresholds, n, levels, width)
    if kind == "rows":
        rows = np.arange(n, dtype=np.int32)
        return fields.draw_rows(rng, rows, out, n, table, thresholds, levels, width)
    rows = np.arange(n, dtype=np.int8) % fields.FEW_ROWS
    return fields.draw_few_rows(rng, rows, out, n, table, thresholds)


def next_heads(rng):
    words = np.zeros(N // 4, np.uint64)
    random.fill_bits(rng.copy(), words, len(words))
    return words.view(np.uint16).astype(float)


KINDS = [("odds", 2), ("few", 2), ("weights", 3), ("weights", 128), ("rows", 2), ("rows", 5)]
KINDS += [("rows", 9), ("rows", 10), ("rows", 128)]


@pytest.mark.parametrize(("kind", "levels"), KINDS)
def test_a_threshold_is_resolved_within_the_first_16_bits(kind, levels):
    """Put a step of the distribution function near each site's head, or inside its cell."""
    (rng,), noise = random.streams(np.random.SeedSequence(1), 1), np.random.default_rng(0)
    used, out, inside = fields.FEW_ROWS if kind == "few" else N, np.zeros(N, np.int8), []
    for _ in range(800):
        heads, gap = next_heads(rng), noise.choice([-4, -2, -1.01, -0.01, 0.25, 1.01, 2, 3, 4], N)
        cut, step = np.clip(heads + gap, 1e-9, 2**16 - 1e-9) / 2**16, noise.integers(1, levels)
        p = np.exp(5 * noise.normal(size=(N, levels)))
        for part, mass in ((p[:, :step], cut), (p[:, step:], 1 - cut)):
            part *= (mass / part.sum(1))[:, None]
        draw(kind, rng, np.log(p) + 1000 * noise.normal(), out)
        above, gap = out[:used] >= step, gap[:used]
        assert above[gap < 0].all() and not above[gap > 1].any()
        inside += list(above[gap == 0.25])
    assert stats.binomtest(int(sum(inside)), len(inside), 0.75).pvalue > 1e-4


@pytest.mark.parametrize(("kind", "levels"), KINDS)
def test_an_impossible_level_is_not_drawn_at_the_extreme_heads(kind, levels):
    out = np.zeros(N, np.int8)
    for head, word in ((0, 0), (2**16 - 1, 2**64 - 1)):
        rng = random.streams(np.random.SeedSequence(1), 1)[0]
        rng[4:12], rng[-8:] = 0, word  # xoshiro256++ then returns the word, rotated
        assert (next_heads(rng) == head).all()
        for possible in (0, levels // 2, levels - 1):
            weights = np.full((N, levels), -np.inf)
            weights[:, possible] = -700
            draw(kind, rng.copy(), weights, out)
            assert (out == possible).all()


def test_frequencies_with_an_undefined_level():
    (rng,), out = random.streams(np.random.SeedSequence(2), 1), np.zeros(1024, np.int8)
    weights, seen = np.array([0.3, np.nan, -6, 1]), np.zeros(4)
    for _ in range(500):
        draw("weights", rng, np.tile(weights, (len(out), 1)), out)
        seen += np.bincount(out, minlength=4)
    expected = seen.sum() * special.softmax(weights[[0, 2, 3]])
    assert stats.chisquare(seen[[0, 2, 3]], expected).pvalue > 1e-4
