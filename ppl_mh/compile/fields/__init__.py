"""Sweeps and cluster updates of large fields."""

from typing import Any

from ppl_mh.compile.fields.clusters import swendsen_wang
from ppl_mh.compile.fields.running import running_sweep
from ppl_mh.compile.fields.sweep import coloured_sweep
from ppl_mh.derive.fields import ColouredSweep, RunningSweep, SwendsenWang

WRITERS: dict[type, Any] = {
    ColouredSweep: coloured_sweep,
    RunningSweep: running_sweep,
    SwendsenWang: swendsen_wang,
}
