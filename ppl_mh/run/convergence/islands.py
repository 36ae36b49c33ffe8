"""States of a small finite model that no series of one-element moves leads to.

Such states may share every marginal with the rest, as the frozen colourings of a ring do. Then
neither the draws nor scouts show them, but listing all the states does.
"""

import math

import numpy as np
from scipy import sparse

from ppl_mh.derive.sites import level_count, levels
from ppl_mh.derive.steps import Plan, SiteStep
from ppl_mh.errors import ModelError
from ppl_mh.run.chains import Chains
from ppl_mh.run.convergence.scouts import tied_unknowns
from ppl_mh.run.enumeration import Configurations, log_count

MOST_CONFIGURATIONS = 2**18
NEGLIGIBLE = 1e-3  # a probability


def cut_off(plan: Plan, chains: Chains) -> dict[str, int]:
    """An unknown, and the position of an element in which such a state differs from a chain's."""
    joint = plan.joint
    singly = all(isinstance(step, SiteStep) and len(step.variables) == 1 for step in plan.steps)
    if plan.disturbed or not singly or log_count(joint.variables) > math.log(MOST_CONFIGURATIONS):
        return {}
    if not tied_unknowns(joint):
        return {}
    space = Configurations(joint)
    try:
        codes, weights = map(np.concatenate, zip(*space.support(), strict=True))
    except ModelError:  # the density is infinite somewhere, so no mass can be weighed
        return {}
    island = _islands(space, codes)
    at = sum(
        np.searchsorted(levels(v), chains[v.name]).reshape(len(chains), -1) @ strides.ravel()
        for v, strides in space.strides.items()
    )
    mass = np.exp(weights - weights.max())
    lost = np.where(np.isin(island, island[np.isin(codes, at)]), 0, mass / mass.sum())
    if lost.sum() < NEGLIGIBLE:
        return {}
    there = space.values(codes[[lost.argmax()]])
    differs = {array.name: x[0] != chains[array.name][0] for array, x in there.items()}
    return {name: int(flags.argmax()) for name, flags in differs.items() if flags.any()}


def _islands(space: Configurations, codes: np.ndarray) -> np.ndarray:
    """A label for each state. States that differ in one element only have the same label."""
    from scipy.sparse.csgraph import connected_components

    n, links = len(codes), []
    for v, strides in space.strides.items():
        for stride in strides.flat:
            rest = codes - codes // stride % int(level_count(v)) * stride
            first = np.empty(space.size, np.int32)
            first[rest] = np.arange(n)  # any one of the states that share the rest
            links.append(first[rest])
    rows = np.arange(n + 1) * len(links)
    graph = sparse.csr_array((np.ones(rows[-1]), np.transpose(links).ravel(), rows), (n, n))
    return connected_components(graph, directed=False)[1]
