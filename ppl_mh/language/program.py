"""Whatever `Model` was given, as one list of statements."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Origin
from ppl_mh.language.syntax import Statement, Syntax, literal

if TYPE_CHECKING:
    from ppl_mh.language.from_sympy import Reader


@dataclass(frozen=True)
class Program:
    statements: list[Statement]
    lengths: list[tuple[str, Syntax]]  # those that the user gave to indices
    symbols: dict[str, Any]  # the user's own sympy objects


class _Source:
    """Reads text and sympy objects alike, and imports only the library that it needs."""

    def __init__(self) -> None:
        self.symbols: dict[str, Any] = {}

    @cached_property
    def reader(self) -> "Reader":
        from ppl_mh.language.from_sympy import Reader

        return Reader(self.symbols)

    def statements(self, statements: Any) -> list[Statement]:
        if isinstance(statements, str):
            from ppl_mh.language.grammar import parse_statements

            return parse_statements(statements)
        if isinstance(statements, Mapping):
            return [s for entry in statements.items() for s in self.reader.entry(*entry)]
        if statements is not None:
            raise ModelError(
                "statements must be a dict or text; a log-density goes in logp=, and a spec file "
                "is read by mh.load"
            )
        return []

    def expression(self, value: Any, kind: Any = "expression") -> Statement:
        if isinstance(value, str):
            from ppl_mh.language.grammar import parse_expression

            tree, text = parse_expression(value)
        else:
            tree, text = self.reader.expression(value, kind)
        prefix = {"expression": "", "require": "require "}.get(kind, f"{kind} = ")
        return Statement(kind, Origin(prefix + text), tree)

    def lengths(self, indices: Any) -> Iterator[tuple[str, Syntax]]:
        if not isinstance(indices, Mapping):
            raise ModelError("indices must give lengths by name, like {'k': 3}")
        if self.symbols:
            yield from self.reader.lengths()
        for key, length in indices.items():
            if isinstance(length, Integral) and not isinstance(length, bool):
                yield str(key), literal(int(length))
            elif isinstance(length, str) or hasattr(length, "free_symbols"):
                yield str(key), self.expression(length).right
            else:
                raise ModelError(
                    f"the length of {key} must be a whole number or a name in the data"
                )


def read_program(statements: Any, logp: Any, energy: Any, require: Any, indices: Any) -> Program:
    source = _Source()
    found = source.statements(statements)
    require = () if require is None else require
    for condition in require if isinstance(require, list | tuple) else [require]:
        found.append(source.expression(condition, "require"))
    for kind, term in (("logp", logp), ("energy", energy)):
        if term is not None:
            found.append(source.expression(term, kind))
    if not found:
        raise ModelError("the model is empty: give it statements, logp or energy")
    lengths = list(source.lengths({} if indices is None else indices))
    source.symbols.pop("", None)  # the argument of a density from sympy.stats
    return Program(found, lengths, source.symbols)


def read_expression(value: Any) -> Statement:
    return _Source().expression(value)
