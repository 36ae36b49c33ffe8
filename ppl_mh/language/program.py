"""Whatever `Model` was given, as one list of statements."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp

from ppl_mh.errors import ModelError
from ppl_mh.language.distributions import Distribution
from ppl_mh.language.from_sympy import Reader, is_random
from ppl_mh.language.joint import Origin
from ppl_mh.language.statements import SimplexSet, as_condition
from ppl_mh.language.syntax import Mistake, Statement, Syntax, literal, located


@dataclass(frozen=True)
class Program:
    statements: list[Statement]
    lengths: list[tuple[str, Syntax]]  # those that the user gave to indices
    symbols: dict[str, Any]  # the user's own sympy objects


def read_program(statements: Any, logp: Any, energy: Any, require: Any, indices: Any) -> Program:
    reader, found = Reader(), []
    if isinstance(statements, str):
        found += _parse(statements)
    elif isinstance(statements, Mapping):
        for key, value in statements.items():
            found += _entry(key, value, reader)
    elif statements is not None:
        raise ModelError("statements must be a dict or text; a log-density goes in logp=")
    for condition in require if isinstance(require, list | tuple) else [require]:
        condition = condition if isinstance(condition, str) else as_condition(condition)
        found.append(read_expression(condition, reader, "require"))
    for kind, term in (("logp", logp), ("energy", energy)):
        if term is not None:
            found.append(read_expression(term, reader, kind))
    lengths = list(_lengths(indices or {}, reader))
    reader.symbols.pop("", None)  # the argument of a density from sympy.stats
    return Program(found, lengths, reader.symbols)


def read_expression(value: Any, reader: Reader, kind: Any = "expression") -> Statement:
    prefix = {"expression": "", "require": "require "}.get(kind, f"{kind} = ")
    if isinstance(value, str):
        from ppl_mh.language.grammar import parse_expression

        return Statement(kind, Origin(prefix + " ".join(value.split())), parse_expression(value))
    try:
        tree = reader.distribution(value) if kind == "expression" else reader.read(value)
    except Mistake as mistake:
        raise ModelError(f"in the {kind}: {mistake}") from None
    return Statement(kind, Origin(prefix + _text(value)), tree)


def _parse(text: str) -> list[Statement]:
    from ppl_mh.language.grammar import parse_statements

    return parse_statements(text)


def _text(value: Any) -> str:
    if is_random(value):
        return str(value.pspace.distribution)
    return sp.sstr(value, order="none", full_prec=False)


def _entry(key: Any, value: Any, reader: Reader) -> Iterator[Statement]:
    key = key.symbol if is_random(key) else key
    for item in value if isinstance(value, list) else [value]:
        right, guard = item if isinstance(item, tuple) and len(item) == 2 else (item, None)
        kind: Any = "="
        if isinstance(right, Distribution) or is_random(right):
            kind = "~"
        elif isinstance(right, sp.Set | SimplexSet | range | set | frozenset):
            kind = "in"
        try:
            if not isinstance(key, sp.Symbol | sp.Indexed):
                raise Mistake("a key must be a symbol such as mu, or an element such as y[i]")
            left, tree = reader.read(key), reader.distribution(right)
            condition = None if guard is None else reader.read(as_condition(guard))
        except Mistake as mistake:
            raise located(str(mistake), f"{key} {kind} ...", None) from None
        text = f"{key} {kind} {_text(right)}" + ("" if guard is None else f" where {guard}")
        late = [i for i in key.atoms(sp.Idx) if i.lower not in (None, 0)]
        if starts := [Syntax("<=", map(reader.read, (i.lower, i))) for i in sorted(late, key=str)]:
            condition = Syntax("and", [*starts, *([condition] if condition else [])])
        origin = Origin(text, None, left.value if kind == "~" else None)
        yield Statement(kind, origin, tree, left, condition)


def _lengths(indices: Any, reader: Reader) -> Iterator[tuple[str, Syntax]]:
    if not isinstance(indices, Mapping):
        raise ModelError("indices must give lengths by name, like {'k': 3}")
    for name, symbol in list(reader.symbols.items()):
        if isinstance(symbol, sp.Idx) and symbol.upper is not None and symbol.upper != sp.oo:
            yield name, reader.read(symbol.upper + 1)
    for key, length in indices.items():
        if isinstance(length, str):
            yield str(key), read_expression(length, reader).right
        elif isinstance(length, sp.Expr):
            yield str(key), reader.read(length)
        elif hasattr(length, "__index__") and not isinstance(length, bool):
            yield str(key), literal(int(length))
        else:
            raise ModelError(f"the length of {key} must be a whole number or a name in the data")
