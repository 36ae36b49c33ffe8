"""ArviZ objects and files. Only this module knows how ArviZ 0.23 and 1.x differ."""

import io
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ppl_mh.errors import ModelError

ArviZData = Any  # arviz.InferenceData under 0.23, xarray.DataTree under 1.x
FilePath = str | os.PathLike[str]


@cache
def _is_legacy() -> bool:
    return version("arviz").startswith("0.")


@cache
def _legacy_arviz() -> Any:
    """Import ArviZ 0.23, which warns daily and needs a cache folder to remember that it did."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        try:
            return import_module("arviz")
        except OSError:
            from unittest import mock

            with (
                tempfile.TemporaryDirectory() as folder,
                mock.patch("platformdirs.user_cache_dir", return_value=folder),
            ):
                return import_module("arviz")


def from_groups(groups: dict[str, xr.Dataset]) -> ArviZData:
    """Wrap the groups, without copying them, as the installed ArviZ expects."""
    if not _is_legacy():
        return xr.DataTree.from_dict(groups)
    idata = _legacy_arviz().InferenceData()
    for name, dataset in groups.items():
        idata[name] = dataset  # the constructor would drop a group that has only attributes
    return idata


def to_groups(idata: ArviZData) -> dict[str, xr.Dataset]:
    """The groups of an object from either line of ArviZ."""
    if isinstance(idata, xr.DataTree):
        return {name: node.to_dataset() for name, node in idata.children.items()}
    if callable(getattr(idata, "groups", None)):
        return {name: idata[name] for name in idata.groups()}
    raise ModelError(f"expected ArviZ data, as sample returns, but got {type(idata).__name__}")


def add_group(idata: ArviZData, name: str, dataset: xr.Dataset) -> ArviZData:
    """Add a group in place, replacing any of that name."""
    if name in to_groups(idata):
        del idata[name]
    idata[name] = dataset
    return idata


def statistic(name: str, draws: np.ndarray, **options: Any) -> np.ndarray:
    """ArviZ's "rhat", "ess" or "mcse" of each element of draws[element, chain, draw]."""
    with np.errstate(all="ignore"):
        if not _is_legacy():
            return getattr(import_module("arviz_stats.base").array_stats, name)(draws, **options)
        function = getattr(_legacy_arviz(), name)
        return np.array([np.asarray(function(x, **options)).item() for x in draws], float)


@contextmanager
def _scratch_file(path: FilePath) -> Iterator[tuple[Path, Path]]:
    """A temporary file beside the target, and the target with its links followed."""
    try:
        target = Path(path).resolve()
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise ModelError(f"cannot write {path}: it exists and is not a writable file")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".ppl-mh-") as folder:
            yield Path(folder) / target.name, target
    except OSError as error:
        raise ModelError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only once it is whole and on disk."""
    with _scratch_file(path) as (scratch, target):
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(target)


def check_writable(path: FilePath) -> None:
    """Raise ModelError now if `save` could not create this file later."""
    with _scratch_file(path) as (scratch, _):
        scratch.write_bytes(b"\0")


def save(idata: ArviZData, path: FilePath) -> None:
    """Write uncompressed netCDF. A failure leaves any earlier file as it was."""
    tree = xr.DataTree.from_dict(to_groups(idata))
    tree.attrs = dict(idata.attrs)
    # HDF5 crashes the process when a write fails, so it is given memory to write to.
    contents = io.BytesIO()
    tree.to_netcdf(contents, engine="h5netcdf")
    with replacing(path) as scratch:
        scratch.write_bytes(contents.getvalue())  # a view held by a traceback crashes at exit


def load(path: FilePath) -> ArviZData:
    """Read a whole file into memory and close it."""
    if not Path(path).is_file():
        raise ModelError(f"cannot read {path}: there is no such file")
    try:
        with xr.open_datatree(Path(path), engine="h5netcdf") as tree:
            groups = to_groups(tree.load())
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot read {path} as ArviZ netCDF: {error}") from error
    if not groups:
        raise ModelError(f"{path} holds no ArviZ groups, such as posterior")
    idata = from_groups(groups)
    idata.attrs = dict(tree.attrs)
    return idata
