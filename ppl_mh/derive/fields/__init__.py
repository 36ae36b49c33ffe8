"""Steps for large fields of finite states that interact."""

from ppl_mh.derive.fields.clusters import SwendsenWang, cluster_step
from ppl_mh.derive.fields.escalation import with_clusters
from ppl_mh.derive.fields.running import RunningSweep
from ppl_mh.derive.fields.sweep import ColouredSweep, sweep_step

__all__ = [
    "ColouredSweep",
    "RunningSweep",
    "SwendsenWang",
    "cluster_step",
    "sweep_step",
    "with_clusters",
]
