"""Writes shapes.npz for denoise.toml: `truth`, an image of four levels, and `y`, with noise."""

from pathlib import Path

import numpy as np

i, j = np.indices((256, 256))
truth = np.ones((256, 256), np.int8)
truth[np.hypot(i - 58, j - 190) < 32] = 3  # the sun
truth[i > 70 + np.minimum(abs(j - 70), 50 + 0.8 * abs(j - 165))] = 2  # two peaks
truth[i > 185 + 8 * np.sin(j / 12)] = 0  # the sea
truth[(i < 222) & (j >= 120) & (j - 120 < 0.55 * (i - 165))] = 3  # a sail
truth[(i >= 226) & (i < 238) & (abs(j - 130) < 262 - i)] = 2  # a hull
y = np.random.default_rng(1).normal(truth, 0.6).astype(np.float16)
np.savez_compressed(Path(__file__).with_suffix(".npz"), truth=truth, y=y)
