"""Whatever the user gives as data, as columns by name."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ppl_mh.errors import ModelError
from ppl_mh.language.columns import Column, as_column, index_labels, is_instance, unusable
from ppl_mh.language.layout import reading
from ppl_mh.language.tables import read_table, read_unnamed

__all__ = ["Column", "gather", "is_file_entry", "override"]

TEXT_TABLES = (".csv", ".tsv", ".tab", ".txt")
NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")

_table_numbers = count()
_Files = dict[Path, dict[str, Column]]


def gather(data: Any) -> dict[str, Column]:
    """Read a dict, a DataFrame, an xarray Dataset, a path, or a list of these."""
    columns: dict[str, Column] = {}
    for name, column in _entries(data, {}):
        if name in columns:
            first = columns[name]
            places = " and in ".join(dict.fromkeys([first.source, column.source]))
            namesakes = (*(first.namesakes or [first]), *(column.namesakes or [column]))
            column = replace(first, problem=f"is supplied twice, in {places}", namesakes=namesakes)
        columns[name] = column
    return columns


def override(old: Any, new: Any) -> dict[str, Column]:
    """The old data, with each name that the new data supplies replaced."""
    columns = gather(old)
    for name, column in gather(new).items():
        if name in columns and not column.problem:  # other tables may still be joined by it
            column = replace(column, namesakes=columns[name].namesakes)
        columns[name] = column
    return columns


def is_file_entry(value: Any) -> bool:
    """Whether a value is `{file = ..., columns = [...]}`, and not a dict by label."""
    return isinstance(value, Mapping) and isinstance(value.get("file"), str | os.PathLike)


def _entries(data: Any, files: _Files) -> Iterator[tuple[str, Column]]:
    if data is None:
        return
    if isinstance(data, str | os.PathLike):
        yield from _read(Path(data), files).items()
    elif isinstance(data, list | tuple):
        for part in data:
            yield from _entries(part, files)
    elif is_instance(data, "pandas", "DataFrame"):
        yield from _from_frame(data)
    elif is_instance(data, "xarray", "Dataset"):
        yield from _from_dataset(data, "the Dataset").items()
    elif isinstance(data, Mapping):
        for key, value in data.items():
            name = str(getattr(key, "base", key))  # y, for the sympy keys y and y[i]
            if is_file_entry(value):
                yield name, _from_file_entry(name, value, files)
            else:
                yield name, as_column(value, "the data")
    else:
        raise ModelError(
            "data must be a dict, a DataFrame, an xarray Dataset, a path or a list of these, "
            f"not {type(data).__name__}; name an array like this: {{'y': values}}"
        )


def _from_frame(frame: Any) -> Iterator[tuple[str, Column]]:
    table, labels = next(_table_numbers), (index_labels(frame.index),)
    named = [(name, series.array) for name, series in frame.items()]
    for level, name in enumerate(frame.index.names):
        if name is not None and name not in frame.columns:
            named.append((name, frame.index.get_level_values(level).array))
    for name, values in named:
        column = as_column(values, "the DataFrame")
        yield str(name).strip(), replace(column, table=table, labels=labels)


def _from_dataset(dataset: Any, source: str) -> dict[str, Column]:
    tables = {dim: next(_table_numbers) for dim in dataset.dims}
    return {
        str(name): replace(
            as_column(dataset[name], source), table=tables[array.dims[0]] if array.dims else None
        )
        for name, array in dataset.variables.items()
    }


def _read(path: Path, files: _Files) -> dict[str, Column]:
    """Each file is read once, so that all that comes from it shares its rows."""
    if path not in files:
        with reading(path):
            files[path] = _read_file(path)
    return files[path]


def _read_file(path: Path) -> dict[str, Column]:
    suffix = path.suffix.lower()
    if suffix in TEXT_TABLES:
        return _one_table(read_table(path))
    if suffix == ".json":
        return _read_json(path)
    if suffix in (".npz", *NETCDF):
        return _read_arrays(path)
    if suffix == ".npy":
        raise ModelError(
            f'{path} holds an array with no name: write y = {{ file = "{path.name}" }}'
        )
    raise ModelError(f"cannot read {path}: data files are .csv, .tsv, .json, .npz, .npy or .nc")


def _one_table(columns: dict[str, Column]) -> dict[str, Column]:
    table = next(_table_numbers)
    return {name: replace(column, table=table) for name, column in columns.items()}


def _read_json(path: Path) -> dict[str, Column]:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, value in pairs:
            if key in entries:
                raise ValueError(f"{key!r} is supplied twice")
            entries[key] = value
        return entries

    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=once_each)
    except json.JSONDecodeError as error:
        raise ModelError(
            f"{path}, line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    except UnicodeDecodeError:
        raise
    except ValueError as error:
        raise ModelError(f"{path}: {error}") from None
    except RecursionError:
        raise ModelError(f"{path} is nested too deeply") from None
    if isinstance(content, dict):
        return {name.strip(): as_column(value, str(path)) for name, value in content.items()}
    if isinstance(content, list) and content and all(isinstance(row, dict) for row in content):
        names = dict.fromkeys(name for row in content for name in row)
        return _one_table(
            {name: as_column([row.get(name) for row in content], str(path)) for name in names}
        )
    raise ModelError(f'{path} must give values by name, like {{"y": [1, 2]}}, or a list of rows')


def _read_arrays(path: Path) -> dict[str, Column]:
    """The arrays of a binary file; that of an .npy file is named ""."""
    try:
        if path.suffix.lower() in NETCDF:
            import xarray as xr

            return _from_dataset(xr.load_dataset(path), str(path))
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            arrays = {"": content} if isinstance(content, np.ndarray) else dict(content)
    except Exception as error:  # a damaged file can raise almost anything in these libraries
        cause = "it is damaged, or holds Python objects" if "pickle" in str(error) else error
        raise ModelError(f"cannot read {path}: {cause}") from None
    return {name: as_column(array, str(path)) for name, array in arrays.items()}


def _from_file_entry(name: str, entry: Mapping[str, Any], files: _Files) -> Column:
    if extra := [key for key in entry if key not in ("file", "columns")]:
        raise ModelError(f"the data for {name} has the key {extra[0]!r}; it takes file and columns")
    path, wanted = Path(entry["file"]), entry.get("columns")
    if wanted is None:
        return _whole_file(name, path, files)
    names = [wanted] if isinstance(wanted, str) else wanted
    if not (isinstance(names, list | tuple) and names and all(isinstance(n, str) for n in names)):
        raise ModelError(f"the columns for {name} must be a name or a list of names")
    columns = _read(path, files)
    for missing in (n for n in names if n not in columns):
        near = get_close_matches(missing, columns) or list(columns)[:10]
        raise ModelError(f"{path} has no column {missing!r} for {name}; it has {', '.join(near)}")
    if isinstance(wanted, str):
        return columns[wanted]
    return _side_by_side([(n, columns[n]) for n in names])


def _whole_file(name: str, path: Path, files: _Files) -> Column:
    if path.suffix.lower() in TEXT_TABLES and (unnamed := read_unnamed(path)):
        numbered = [(str(j + 1), column) for j, column in enumerate(unnamed)]
        return unnamed[0] if len(unnamed) == 1 else _side_by_side(numbered)
    with reading(path):
        columns = _read_arrays(path) if path.suffix.lower() == ".npy" else _read(path, files)
    if name in columns:
        return columns[name]
    if len(columns) == 1:
        return next(iter(columns.values()))
    raise ModelError(
        f"say which columns of {path} make {name}: columns = {json.dumps(list(columns)[:10])}"
        + "; a first row that is not all numbers is a header" * (path.suffix.lower() in TEXT_TABLES)
    )


def _side_by_side(named: list[tuple[str, Column]]) -> Column:
    """A matrix. The headers do not label its second axis, which stays open to arithmetic."""
    first = named[0][1]
    for name, column in named:
        if column.problem:
            return unusable(f"takes the column {name}, which {column.problem}", first.source)
        values = column.values
        if values.ndim != 1 or values.shape != first.values.shape:
            return unusable(f"takes {name}, which is not a column like the others", first.source)
        if (values.dtype == object) != (first.values.dtype == object):
            return unusable(f"mixes numbers and text, in {named[0][0]} and {name}", first.source)
    values = np.column_stack([column.values for _, column in named])
    return replace(first, values=values, labels=(first.labels[0], None), coded=None)
