"""Paths of a finite chain, at a cost per step that does not depend on the number of moves."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ppl_mh.errors import ModelError
from ppl_mh.exact.matrix import Matrix, floats
from ppl_mh.exact.states import StateSpace, count
from ppl_mh.kernels.markov import alias_tables, walk
from ppl_mh.kernels.random import streams

MOST_DRAWS = 2**29  # over all chains and recorded variables
MOST_CHAINS = 10**7
CHUNK = 2**23  # steps between returns to Python, where Ctrl-C is seen


class Simulator:
    def __init__(self, P: Matrix, space: StateSpace) -> None:
        moves, state_bits = sparse.csr_array(P), space.size.bit_length()
        table = alias_tables(moves.indptr, moves.indices, moves.data, state_bits)
        self.tables, self.space = (moves.indptr, moves.indices, table, state_bits), space

    def sample(
        self,
        draws: int,
        chains: int,
        seed: int | None,
        start: Any,
        warmup: int,
        observe: Mapping[str, Any],
    ) -> Any:
        import pandas as pd
        import xarray as xr

        from ppl_mh.results.inference_data import from_groups

        draws, chains = count(draws, "draws", 1), count(chains, "chains", 1)
        if draws * chains * (1 + len(observe)) > MOST_DRAWS or chains > MOST_CHAINS:
            raise ModelError(
                f"{chains:,} chains of {draws:,} draws pass the limit of "
                f"{MOST_CHAINS:,} chains or {MOST_DRAWS:,} stored values"
            )
        recorded = self._functions(observe)
        sequence = np.random.SeedSequence(None if seed is None else count(seed, "seed"))
        paths = self._paths(draws, chains, sequence, start, count(warmup, "warmup"))

        variables = {"state": paths} | {name: values[paths] for name, values in recorded.items()}
        posterior = xr.Dataset(
            {name: (("chain", "draw"), values) for name, values in variables.items()},
            coords={"chain": pd.RangeIndex(chains), "draw": pd.RangeIndex(draws)},
            attrs={"seed": str(sequence.entropy), "inference_library": "ppl_mh"},
        )
        return from_groups({"posterior": posterior})

    def _functions(self, observe: Mapping[str, Any]) -> dict[str, np.ndarray]:
        recorded = {}
        labels = self.space.labels
        if not isinstance(labels, range) and all(isinstance(state, Real) for state in labels):
            values = np.array(labels)
            recorded["state"] = values if values.dtype.kind in "iu" else values.astype(float)
        for name, f in observe.items():
            if not isinstance(name, str) or name in ("state", "chain", "draw") or "/" in name:
                raise ModelError(f"{name!r} cannot name an observed function")
            recorded[name] = floats(self.space.values(f, name), name)
        return recorded

    def _paths(
        self, draws: int, chains: int, sequence: np.random.SeedSequence, start: Any, warmup: int
    ) -> np.ndarray:
        law = None if start is None else floats(self.space.law(start), "start")
        for_starts, for_steps = sequence.spawn(2)
        states = np.random.default_rng(for_starts).choice(self.space.size, chains, p=law)
        rng, paths = streams(for_steps, chains), np.empty((chains, draws), np.int32)
        stride = max(1, CHUNK // chains)
        for begin in range(-warmup, draws, stride):
            walk(*self.tables, rng, states, paths, begin, min(begin + stride, draws))
        return paths
