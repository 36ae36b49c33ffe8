"""Predictions in brief: a mean and a 90% interval for each element."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ppl_mh.results.diagnosis import ROWS_SHOWN
from ppl_mh.results.elements import Draws, Element, blocks


def intervals(group: xr.Dataset) -> Iterator[dict[str, Any]]:
    """Rows of strict JSON: a statistic that is not finite is None."""
    draws = Draws(group)
    for name, values in draws.values.items():
        for block in blocks(values.shape[2], draws.chains * draws.length):
            x = values[:, :, block].reshape(draws.chains * draws.length, -1).astype(float)
            with np.errstate(all="ignore"):
                table = np.column_stack([x.mean(0), x.std(0), *np.quantile(x, [0.05, 0.95], 0)])
            for position, row in enumerate(table.tolist(), block.start):
                numbers = [value if np.isfinite(value) else None for value in row]
                cells = zip(("mean", "sd", "q5", "q95"), numbers, strict=True)
                yield {"name": draws.label(Element(name, position)), **dict(cells)}


def intervals_text(group: xr.Dataset) -> str:
    rows = list(islice(intervals(group), ROWS_SHOWN + 1))
    if not rows:
        return "There is nothing to predict."
    table = pd.DataFrame(rows[:ROWS_SHOWN]).set_index("name").rename_axis(None)
    more = f"\nShowing the first {ROWS_SHOWN} rows; --json gives them all."
    return table.to_string(float_format="{:.5g}".format) + more * (len(rows) > ROWS_SHOWN)
