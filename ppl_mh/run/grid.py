"""The points of a scan, and their ArviZ groups joined along new dimensions."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Joint
from ppl_mh.run.settings import by_name

MOST_POINTS = 1000


class Grid:
    """Every combination of the values given for some numbers in the data."""

    def __init__(self, joint: Joint, values: Any) -> None:
        numbers = [q.name for q in (*joint.constants, *joint.observed) if not q.indices]
        if not numbers:
            raise ModelError("scan varies a single number in the data, and this model uses none")
        given = by_name("scan", values, numbers, "a single number in the data")
        if not given:
            raise ModelError(f'scan needs a name and its values, as in {{"{numbers[0]}": [1, 2]}}')
        self.axes = {name: _axis(name, listed) for name, listed in given.items()}
        self.shape = tuple(map(len, self.axes.values()))
        if (size := math.prod(self.shape)) > MOST_POINTS:
            raise ModelError(f"a scan may have {MOST_POINTS:,} points, and this one has {size:,}")
        rows = itertools.product(*(axis.tolist() for axis in self.axes.values()))
        self.points = [dict(zip(self.axes, row, strict=True)) for row in rows]

    def describe(self, k: int) -> str:
        return ", ".join(f"{name} = {value:.12g}" for name, value in self.points[k].items())

    def join(self, parts: Sequence[xr.Dataset]) -> xr.Dataset:
        """What all the points drew, with the new dimensions after chain and draw."""
        names = [name for name in parts[0].data_vars if all(name in part for part in parts)]
        joined = [part[names] for part in parts]
        for name, values in reversed(self.axes.items()):
            rows = (joined[k : k + len(values)] for k in range(0, len(joined), len(values)))
            # Only levels can differ between points, and a missing one has frequency 0.
            joined = [
                xr.concat(row, name, data_vars="all", join="outer", fill_value=0) for row in rows
            ]
        order = ("chain", "draw", *self.axes, ...)
        return joined[0].assign_coords(self.axes).transpose(*order, missing_dims="ignore")

    def join_data(self, parts: Sequence[xr.Dataset]) -> xr.Dataset:
        """The data that all the points share; the numbers scanned become coordinates."""
        shared = [
            name
            for name, values in parts[0].data_vars.items()
            if name not in self.axes and all(name in p and p[name].equals(values) for p in parts)
        ]
        return parts[0][shared].assign_coords(self.axes)


def _axis(name: str, listed: Any) -> np.ndarray:
    if name in ("chain", "draw"):
        raise ModelError(f"scan cannot name a dimension {name}, as ArviZ does; rename the number")
    try:
        values = np.array(listed)
        values = values if values.dtype.kind in "iu" else values.astype(float, casting="same_kind")
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise ModelError(f"scan needs a list of finite numbers for {name}, not {listed!r:.80}")
    distinct, counts = np.unique(values, return_counts=True)
    if counts.max() > 1:
        raise ModelError(f"scan lists {name} = {distinct[counts.argmax()]} twice")
    return values
