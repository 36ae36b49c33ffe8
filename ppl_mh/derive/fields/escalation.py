"""Cluster updates beside the sweeps of a field, for a run in which those alone mix too slowly."""

from dataclasses import replace

from ppl_mh.derive.fields.clusters import SwendsenWang, cluster_step, is_negative
from ppl_mh.derive.fields.sweep import ColouredSweep
from ppl_mh.derive.steps import Plan, Step
from ppl_mh.errors import ModelError

MOST_SITES = 2**20  # with more, so long a run should be the user's choice
REASON = "one-site updates alone mixed too slowly"


def with_clusters(plan: Plan) -> Plan:
    """The plan itself, unless some field that was left to us would gain."""
    if any(isinstance(step, SwendsenWang) for step in plan.steps):
        return plan
    steps = tuple(s for step in plan.steps for s in (step, *_clusters(step)))
    return plan if len(steps) == len(plan.steps) else replace(plan, steps=steps)


def _clusters(step: Step) -> tuple[Step, ...]:
    if not isinstance(step, ColouredSweep) or step.in_order:
        return ()
    if step.variables[0].array.size > MOST_SITES:
        return ()
    try:
        clusters = cluster_step(step.factors, step.variables[0])
    except ModelError:
        return ()
    # Couplings that compete, or a field that differs from site to site, pin large clusters down.
    if any(b.coupling.unknowns or is_negative(b.coupling) for b in clusters.bonds):
        return ()
    if any(field.varies for field in clusters.fields):
        return ()
    return (replace(clusters, reason=REASON),)
