"""The starts that the user gives."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Joint, Variable
from ppl_mh.run.settings import by_name
from ppl_mh.run.starts.dispersal import EVENT_AXES, storage_type

TOLERANCE = 1e-6


class Given(NamedTuple):
    chains: np.ndarray  # those for which a start is given
    values: np.ndarray  # one for each of them, or one for all


def read_init(joint: Joint, n: int, init: Any) -> dict[Variable, Given]:
    if init is None:
        return {}
    shared = isinstance(init, Mapping)
    if not shared and (isinstance(init, str) or not isinstance(init, Sequence)):
        raise ModelError(
            f"init must be a dict, or a list with one for each chain, not {init!r:.80}"
        )
    if not shared and len(init) != n:
        raise ModelError(f"init has {len(init)} entries, but there are {n} chains")
    names = dict.fromkeys(v.name for v in joint.variables)
    entries = [by_name("init", one, names, "an unknown") for one in ([init] if shared else init)]
    given = {}
    for variable in joint.variables:
        if chains := [k for k, entry in enumerate(entries) if variable.name in entry]:
            values = np.stack(
                [_checked(joint, variable, entries[k][variable.name]) for k in chains]
            )
            given[variable] = Given(np.arange(n) if shared else np.array(chains), values)
    return given


def _in_order(joint: Joint, variable: Variable, value: Any) -> Any:
    """A labelled value, in the order of the unknown's own labels."""
    labels = [joint.coords.get(dim) for dim in variable.dims]
    if hasattr(value, "dims") and set(value.dims) == set(variable.dims):
        value = value.transpose(*variable.dims)
        return value.sel(
            {dim: list(joint.coords[dim]) for dim in value.indexes if dim in joint.coords}
        )
    if hasattr(value, "keys") and len(labels) == 1 and labels[0] is not None:
        return [value[label] for label in labels[0]]
    return value


def _checked(joint: Joint, variable: Variable, value: Any) -> np.ndarray:
    name, array = variable.name, variable.array
    try:
        x = np.asarray(_in_order(joint, variable, value))
        x = (
            x
            if x.dtype.kind in "iuf"
            else x.astype(float, casting="same_kind" if x.dtype.kind == "c" else "unsafe")
        )
    except KeyError as error:
        raise ModelError(f"init for {name} lacks a label: {error}") from None
    except (TypeError, ValueError, OverflowError):
        raise ModelError(f"init for {name} must be numbers, but is {value!r:.80}") from None
    try:
        if x.ndim or variable.space in EVENT_AXES:  # one number for a large field is checked once
            x = np.broadcast_to(x, array.shape)
    except ValueError:
        raise ModelError(f"init for {name} has shape {x.shape}, not {array.shape}") from None

    stated = next((f" by {f.origin}" for f in joint.factors if f.origin.variable == name), "")

    def demand(holds: Any, rule: str) -> None:
        if not np.all(holds):
            place = tuple(np.argwhere(~holds)[0]) if np.ndim(holds) else ()
            label = f"{name}[{', '.join(map(str, place))}]" if place else name
            shown = np.array2string(np.asarray(x[place]), threshold=10, separator=", ")
            raise ModelError(f"init has {label} = {shown}, but{stated} it must be {rule}")

    demand(np.isfinite(x), "finite")
    if variable.levels is not None:
        demand(
            np.isin(x, variable.levels), f"one of {', '.join(map('{:g}'.format, variable.levels))}"
        )
    elif variable.discrete:
        demand((x == np.floor(x)) & (abs(x) <= np.float64(2**53)), "a whole number, within 2^53")
    for end, outward, words in [
        (array.low, -1, "at least,above"),
        (array.high, 1, "at most,below"),
    ]:
        beyond = np.nextafter(end, outward * np.inf)
        is_open = len(repr(float(beyond))) < len(repr(float(end)))  # see Array
        rule = f"{words.split(',')[is_open]} {beyond if is_open else end:.15g}"
        demand(x >= end if outward < 0 else x <= end, rule)
    if variable.space == "simplex":
        demand(abs(x.sum(-1) - 1) < TOLERANCE, "a simplex, which sums to 1")
        x = x / x.sum(-1, keepdims=True)
    elif variable.space in ("covariance", "correlation"):
        demand(np.isclose(x, x.mT, TOLERANCE, 0).all((-2, -1)), "symmetric")
        x = (x + x.mT) / 2
        demand(np.linalg.eigvalsh(x)[..., 0] > 0, "positive definite")
        if variable.space == "correlation":
            demand((abs(x.diagonal(0, -2, -1) - 1) < TOLERANCE).all(-1), "1 on its diagonal")
    return np.broadcast_to(x.astype(storage_type(variable)), array.shape)
