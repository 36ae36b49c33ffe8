"""Digests that tell whether saved chains belong to a model."""

import hashlib
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from ppl_mh.algebra.terms import Array, walk
from ppl_mh.compile.program import Buffer, Program
from ppl_mh.errors import ModelError
from ppl_mh.kernels.cache import KERNELS
from ppl_mh.language.joint import Joint
from ppl_mh.run.chains import Layout

FORMAT = 1  # of checkpoints and of the group sampler_state
_DIFFERENCES = {
    "format": "in another format, by another version of ppl_mh",
    "model": "for another model",
    "data": "for other data",
    "order": 'with order="{}"',
    "steps": "with other steps: {}",
    "plan": "by another version of ppl_mh",
}


def digest(parts: Iterable[Any]) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(np.ascontiguousarray(part).data)
            part = part.dtype.str, part.shape
        hasher.update(repr(part).encode())
    return hasher.hexdigest()[:32]


def checksum(array: np.ndarray) -> int:
    """Compiled code trusts a chain's state, so one that was altered must not reach it."""
    return zlib.crc32(np.ascontiguousarray(array).data)


def _data(joint: Joint) -> list[np.ndarray]:
    quantities = (*joint.definitions, *joint.observed, *joint.constants)
    terms = [factor.term for factor in joint.factors] + [q.term for q in quantities]
    arrays: dict[Array, None] = {}
    while found := [t.value for t in walk(*terms) if t.op == "element" and t.value not in arrays]:
        arrays |= dict.fromkeys(found)
        steps = [a for array in found for loop in array.definition for a in loop.assignments]
        terms = [term for step in steps for term in (step.target, step.value)]
    return [array.values for array in arrays if array.values is not None]


def of_joint(joint: Joint) -> dict[str, Any]:
    labels = [(dim, [str(label) for label in joint.coords[dim]]) for dim in sorted(joint.coords)]
    shapes = [variable.array.shape for variable in joint.variables]
    data = digest([*_data(joint), labels, shapes])
    return {"format": FORMAT, "model": digest([joint.text, joint.latex]), "data": data}


def of_program(program: Program) -> dict[str, Any]:
    """The table's arrays are left out: they follow from the data, but for rounding."""
    table = [
        entry.shape if isinstance(entry, np.ndarray | Buffer) else str(entry)
        for entry in program.table
    ]
    return {"plan": digest([KERNELS, program.source, table, Layout(program).size])}


def require_same(saved: dict[str, Any], current: dict[str, Any], source: str) -> None:
    for key, value in current.items():
        if saved.get(key) != value:
            how = _DIFFERENCES[key].format(saved.get(key))
            raise ModelError(f"cannot resume: {source} was made {how:.400}")
