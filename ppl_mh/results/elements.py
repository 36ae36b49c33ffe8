"""The scalar elements of a group's variables: their names, and their draws in small blocks."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

BLOCK = 2**19  # values handled at once, so that no step copies a large posterior
SAMPLE_DIMS = ("chain", "draw")


class Element(NamedTuple):
    variable: str
    position: int  # in the variable's own dimensions, flattened


def labeller(array: xr.DataArray) -> Callable[[int], str]:
    """From a position to an element's name, as ArviZ spells it: "a[ST LOUIS]"."""
    axes = [array.get_index(dim) for dim in array.dims if dim not in SAMPLE_DIMS]
    name, shape = str(array.name), [len(axis) for axis in axes]

    def label(position: int) -> str:
        place = zip(axes, np.unravel_index(position, shape), strict=True)
        return f"{name}[{', '.join(str(axis[i]) for axis, i in place)}]"

    return label if axes else lambda _: name


def blocks(count: int, values_each: int, most: int = BLOCK) -> Iterator[slice]:
    width = max(1, most // max(1, values_each))
    return (slice(start, start + width) for start in range(0, count, width))


class Draws:
    """A group's sampled variables, each viewed as values[chain, draw, position]."""

    def __init__(self, group: xr.Dataset | None) -> None:
        group = xr.Dataset() if group is None else group
        self.chains, self.length = (group.sizes.get(dim, 0) for dim in SAMPLE_DIMS)
        self.arrays = {
            str(name): array.transpose(*SAMPLE_DIMS, ...)
            for name, array in group.data_vars.items()
            if set(SAMPLE_DIMS) <= set(array.dims) and array.size
        }
        self.values = {
            name: _as_numbers(array.values).reshape(self.chains, self.length, -1)
            for name, array in self.arrays.items()
        }
        self._labellers = {name: labeller(array) for name, array in self.arrays.items()}

    def label(self, element: Element) -> str:
        return self._labellers[element.variable](element.position)

    def take(self, elements: Sequence[Element]) -> np.ndarray:
        """The draws as floats, x[element, chain, draw]."""
        x = np.empty((len(elements), self.chains, self.length))
        for row, (name, position) in zip(x, elements, strict=True):
            row[:] = self.values[name][:, :, position]
        return x

    def precedes(self, other: "Draws", element: Element) -> bool:
        """Whether these draws hold an earlier part of the element's chains in `other`."""
        name = element.variable
        return (
            name in self.values
            and self.chains == other.chains
            and self.arrays[name].shape[2:] == other.arrays[name].shape[2:]
        )


def _as_numbers(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "b":
        return values.view(np.int8)
    if values.dtype.kind in "iuf":
        return values
    return np.unique(values.astype(str), return_inverse=True)[1].reshape(values.shape)
