"""The steps that a user names, checked against the model."""

from collections.abc import Sequence
from typing import Any

from ppl_mh.derive.conditional import condition
from ppl_mh.derive.fields import cluster_step
from ppl_mh.derive.locality import OWN_AXES
from ppl_mh.derive.plan import gaussian_block
from ppl_mh.derive.proposals import Subscripts, metropolis
from ppl_mh.derive.quadratic import jointly_gaussian
from ppl_mh.derive.sites import exact_step, relevant
from ppl_mh.derive.steps import Hamiltonian, SliceStep, Step
from ppl_mh.derive.target import unconstrain
from ppl_mh.errors import ModelError
from ppl_mh.language import steps as asked
from ppl_mh.language.binding import Bound
from ppl_mh.language.joint import Factor, Variable

REASON = "you asked for it"


def named_steps(factors: Sequence[Factor], bound: Bound, requests: Any) -> list[Step]:
    requests = [requests] if isinstance(requests, asked.Step) else requests
    if not isinstance(requests, list | tuple) or not all(
        isinstance(r, asked.Step) for r in requests
    ):
        raise ModelError(
            "steps must be a list of mh.Gibbs, mh.MH, mh.Slice, mh.NUTS or mh.SwendsenWang."
        )
    return [step for request in requests for step in _steps(factors, bound, request)]


def _steps(factors: Sequence[Factor], bound: Bound, request: asked.Step) -> list[Step]:
    kind = type(request).__name__
    chosen = dict(_whole(bound, unknown) for unknown in request.unknowns)
    if not chosen and isinstance(request, asked.NUTS):
        chosen = {v: {} for v in bound.joint.variables if not v.discrete}
    if not chosen:
        raise ModelError(f"{kind} needs the unknowns that it is to move.")
    variables = list(chosen)
    if isinstance(request, asked.Gibbs):
        return [_gibbs(factors, variables)]
    if isinstance(request, asked.SwendsenWang):
        return [cluster_step(factors, v) for v in variables]
    if isinstance(request, asked.NUTS):
        return [_nuts(factors, variables, request.target_accept)]
    for v in variables:
        if v.space in OWN_AXES:
            raise ModelError(
                f"{kind} moves one element at a time, so {v.name} would not stay a {v.space}."
            )
    if isinstance(request, asked.MH):
        _same_shape(variables, kind)
        return [metropolis(factors, bound, _proposals(bound, request, chosen))]
    for v in variables:
        if v.levels is not None:
            raise ModelError(f"Slice needs a range, and {v.name} takes a set of values; use Gibbs.")
    return [SliceStep((v,), relevant(factors, v), REASON, condition(factors, v)) for v in variables]


def _whole(bound: Bound, unknown: Any) -> tuple[Variable, Subscripts]:
    variable, subscripts = bound.unknown(unknown)
    if subscripts is None:
        return variable, dict(zip(variable.indices, variable.indices, strict=True))
    at = dict(zip(subscripts, variable.indices, strict=True))
    if len(at) < len(subscripts) or any(
        s.op != "index" or s.range != i.range for s, i in at.items()
    ):
        raise ModelError(
            f"A step moves the whole of {variable.name}: write {variable.element!r}, not {unknown}."
        )
    return variable, at


def _same_shape(variables: list[Variable], kind: str) -> None:
    if len({v.array.shape for v in variables}) > 1:
        names = ", ".join(v.name for v in variables)
        raise ModelError(
            f"{kind} moves {names} together an element at a time, so they need one shape."
        )


def _proposals(
    bound: Bound, request: asked.MH, chosen: dict[Variable, Subscripts]
) -> dict[Variable, tuple[Any, Subscripts]]:
    names = ", ".join(v.name for v in chosen)
    if isinstance(request.proposal, dict):
        given = {
            v: (proposal, at)
            for x, proposal in request.proposal.items()
            for v, at in [_whole(bound, x)]
        }
        if given.keys() != chosen.keys():
            raise ModelError(f"MH on {names} needs one proposal for each of them, and no other.")
        return given
    if len(chosen) > 1 and request.proposal is not None:
        raise ModelError(f"MH on {names} needs a dict with a proposal for each of them.")
    return {v: (request.proposal, at) for v, at in chosen.items()}


def _gibbs(factors: Sequence[Factor], variables: list[Variable]) -> Step:
    names, step = ", ".join(v.name for v in variables), None
    if len(variables) == 1 or all(v.discrete for v in variables):
        _same_shape(variables, "Gibbs")
        step = exact_step(factors, condition(factors, *variables), REASON)
    elif jointly_gaussian(factors, variables) == variables:
        return gaussian_block(factors, variables, REASON) or _no_gibbs(
            names, "is too large to factorise"
        )
    return step or _no_gibbs(names, "is neither finite nor of a family that can be drawn directly")


def _no_gibbs(names: str, why: str) -> Step:
    raise ModelError(
        f"Gibbs cannot draw {names}: the conditional {why}. Use Slice, MH or NUTS, or name no step."
    )


def _nuts(
    factors: Sequence[Factor], variables: list[Variable], target_accept: float | None
) -> Step:
    for v in variables:
        if v.discrete:
            raise ModelError(f"NUTS needs gradients, and {v.name} is discrete.")
    if target_accept is not None and not (
        isinstance(target_accept, float) and 0 < target_accept < 1
    ):
        raise ModelError(f"target_accept must lie between 0 and 1, not {target_accept!r}.")
    own = relevant(factors, *variables)
    return Hamiltonian(tuple(variables), own, REASON, unconstrain(own, variables), target_accept)
