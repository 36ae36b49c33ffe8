"""Sweeps and cluster updates of large fields."""

from typing import Any

from ppl_mh.compile.fields.clusters import swendsen_wang
from ppl_mh.compile.fields.sweep import coloured_sweep
from ppl_mh.derive.fields import ColouredSweep, SwendsenWang

WRITERS: dict[type, Any] = {ColouredSweep: coloured_sweep, SwendsenWang: swendsen_wang}
