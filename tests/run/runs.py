"""Models that use every kind of state, and ways to compare and to disturb their runs."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import ppl_mh as mh
from ppl_mh.results.inference_data import to_groups
from ppl_mh.run.chains import Chains

# NUTS on a and b, a Gaussian block, a slice step, conjugate and finite draws, and definitions.
TEXT = """
a ~ Normal(0, 1); b ~ Normal(0, 1); y[i] ~ Bernoulli(logit=a + b*x[i])
u ~ Normal(0, 1); v ~ Normal(u, 1)
w ~ StudentT(5, 0, 1)
r ~ Gamma(3, 1); z[j] ~ Bernoulli(0.3)
total = Sum(z[j], j); square = w^2
"""
DATA = {"x": [-1.0, 0.5, 2.0, 1.0], "y": [0, 1, 1, 0]}
OPTIONS = {
    "seed": 5,
    "check": False,
    "keep": {"z": "marginals", "v": "last", "square": "marginals"},
}


def mixed(data=DATA):
    return mh.Model(TEXT, data, indices={"j": 3})


def assert_same(first, second):
    """Every group, bit for bit, the chains' states included."""
    first, second = to_groups(first), to_groups(second)
    assert first.keys() == second.keys()
    for group, dataset in first.items():
        assert set(dataset.variables) == set(second[group].variables)
        for name, values in dataset.variables.items():
            np.testing.assert_array_equal(values, second[group][name], f"{group}/{name}")


def interrupt_at(monkeypatch, iteration):
    """Press Ctrl-C, once, when the chains have made so many iterations."""
    advance, pressed = Chains.advance, []

    def watched(self, n, trace=None):
        if pressed:
            return advance(self, n, trace)
        seconds = advance(self, min(n, iteration - self.iteration), trace)
        if self.iteration == iteration:
            pressed.append(True)
            signal.raise_signal(signal.SIGINT)
        return seconds

    monkeypatch.setattr(Chains, "advance", watched)


def python(*arguments, env=None, **options):
    """Another process, which can import these tests."""
    root = {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | root | (env or {}), text=True, **options)


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Breaks(ThreadPoolExecutor):
    """A pool that shuts down when it is given its nth task."""

    def __init__(self, nth, workers):
        super().__init__(workers)
        self.left = nth

    def submit(self, *task):
        self.left -= 1
        if self.left == 0:
            self.shutdown()
        return super().submit(*task)
