"""Random values for an unknown, spread over its support."""

import math
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from ppl_mh.language.joint import Variable

SPREAD = 2.0  # ordinary values are uniform on (-SPREAD, SPREAD), on the unconstrained scale
FEW_LEVELS = 10_000  # up to so many integers are equally likely
EVENT_AXES = {"simplex": 1, "covariance": 2, "correlation": 2}


def storage_type(variable: Variable) -> np.dtype:
    array = variable.array
    if not (variable.discrete and array.integer):
        return np.dtype(float)
    kinds = (np.iinfo(kind) for kind in (np.int8, np.int16, np.int32))
    return np.dtype(
        next((k.dtype for k in kinds if k.min <= array.low and array.high <= k.max), "i8")
    )


def disperse(variable: Variable, n: int, rng: np.random.Generator) -> np.ndarray:
    """Ordinary values for n chains."""
    array, dtype = variable.array, storage_type(variable)
    shape = (n, *array.shape)
    if variable.space in EVENT_AXES:
        return structured(variable.space, shape, SPREAD, rng)
    if variable.levels is not None:
        levels = np.array(variable.levels, dtype)
        return levels[rng.integers(len(levels), size=shape, dtype=np.min_scalar_type(len(levels)))]
    if variable.discrete and array.high - array.low < FEW_LEVELS:
        return rng.integers(math.ceil(array.low), math.floor(array.high), shape, dtype, True)
    return between(variable, array.low, array.high, np.full(shape, SPREAD), rng).astype(dtype)


def plain(variable: Variable, n: int, rng: np.random.Generator) -> np.ndarray:
    """Values at or near zero, which meet most limits on a count or a norm."""
    x, array = disperse(variable, n, rng), variable.array
    if variable.levels is not None:
        return np.full_like(x, min(variable.levels, key=abs))
    if variable.space in EVENT_AXES:
        return x
    origin = np.clip(0, array.low, array.high)
    return (
        np.full_like(x, origin) if variable.discrete else origin + (x - origin) / (10 * array.size)
    )


def between(
    variable: Variable, low: Any, high: Any, spread: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Values in [low, high], or as near to that as the unknown's own range allows."""
    array, shape = variable.array, spread.shape
    low, high = np.clip(low, array.low, array.high), np.clip(high, array.low, array.high)
    if variable.levels is not None:
        levels = np.sort(variable.levels)
        first, end = np.searchsorted(levels, low), np.searchsorted(levels, high, "right")
        chosen = (first + rng.random(shape) * (end - first)).astype(int)
        return levels[chosen.clip(0, len(levels) - 1)]
    u = spread * rng.uniform(-1, 1, shape)
    if variable.discrete:
        low, high = np.ceil(low), np.floor(high)
    with np.errstate(all="ignore"):
        free = np.where(spread > SPREAD, rng.choice([-1, 1], shape) * np.exp(u), u)
        # A step from a large bound must not be lost in rounding.
        above, below = (np.exp(u) * np.maximum(1, 1e-12 * abs(end)) for end in (low, high))
        width = high - low
        x = np.select(
            [np.isfinite(width), np.isfinite(low), np.isfinite(high)],
            [low + width * expit(u), low + above, high - below],
            free,
        )
        if variable.discrete:
            x = np.where(width < FEW_LEVELS, low + np.floor(rng.random(shape) * (width + 1)), x)
            x = np.round(x).clip(-(2.0**53), 2.0**53)
    return np.clip(x, array.low, array.high)


def structured(
    space: str, shape: tuple[int, ...], spread: float, rng: np.random.Generator
) -> np.ndarray:
    """Simplexes, or positive definite matrices that are far from singular."""
    if space == "simplex":
        return softmax(rng.uniform(-spread, spread, shape), axis=-1)
    size = shape[-1]
    root = np.eye(size) + np.tril(rng.uniform(-1, 1, shape), -1) * min(spread, 4) / math.sqrt(size)
    root /= np.linalg.norm(root, axis=-1, keepdims=True)
    if space == "covariance":
        root *= np.exp(rng.uniform(-spread, spread, (*shape[:-1], 1)) / 2)
    matrix = root @ root.mT
    matrix = (matrix + matrix.mT) / 2
    return np.where(np.eye(size, dtype=bool), 1.0, matrix) if space == "correlation" else matrix
