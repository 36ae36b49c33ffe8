"""A column that two tables share is the key that joins them, if it serves only as a subscript."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ppl_mh.language.columns import Column
from ppl_mh.language.labels import find_gaps, listed, positions
from ppl_mh.language.syntax import Statement, names


def join_tables(columns: dict[str, Column], statements: list[Statement]) -> dict[str, Column]:
    """Keep the key of the table of observations; in the others it labels the rows."""
    shared = {name for name, column in columns.items() if column.namesakes}
    if not shared:
        return columns
    trees = [t for s in statements for t, _ in names(*s.inputs, *filter(None, [s.left]))]
    subscripts = {id(a) for t in trees for a in t.args}
    used = {t.value for t in trees} - {t.value for t in trees if id(t) not in subscripts}
    observed = {columns[s.name].table for s in statements if s.name in columns}
    for name in sorted(shared & used):
        columns = _join(name, columns, observed)
    return columns


def _join(name: str, columns: dict[str, Column], observed: Collection[object]) -> dict[str, Column]:
    main, keys = columns[name], [c for c in columns[name].namesakes if _is_key(c)]
    if main.problem:
        rows = [c for c in main.namesakes if c not in keys]
        rows = rows or [c for c in keys if c.table in observed]
        if len(rows) != 1:
            return columns
        main = rows[0]
    labels = {key.table: key for key in keys if key is not main}
    members = {n: c for n, c in columns.items() if c.table in labels and n != name}
    if columns[name].problem and labels.keys() != {c.table for c in members.values()}:
        return columns
    for n, column in members.items():
        key = labels[column.table]
        members[n] = replace(column, labels=(key.values, *column.labels[1:]))
        absent = main.levels[positions(main.levels, key.values) < 0]
        if absent.size and find_gaps(absent) is None:
            problem = f"has no row for the {name} {listed(np.unique(absent))} in {key.source}"
            members[n] = replace(column, problem=problem)
    return columns | members | {name: main}


def _is_key(column: Column) -> bool:
    values = column.values
    if column.table is None or column.problem or values.ndim != 1:
        return False
    if len(column.levels) < len(values):
        return False
    return find_gaps(values) is None and len(set(values.tolist())) == len(values)
