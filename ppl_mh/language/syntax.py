"""The tree that text and sympy input both become. Nothing in it is simplified."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Origin
from ppl_mh.language.limits import MAX_DEPTH, MAX_PARTS

Position = tuple[int, int]  # line, column


class Mistake(ModelError):
    """A fault in a statement; `blame` adds which statement."""

    def __init__(self, message: str, at: Position | None = None) -> None:
        super().__init__(message)
        self.at = at


class Syntax:
    """One node.

    op                     value           args
    number                 the number
    name                   the name        subscripts
    call                   the function    arguments, of which some may be keywords
    keyword                the keyword     its value
    sum, product                           body, limits
    limit                  the index       none, or the first and last value
    + * ^ and or not list                  operands
    < <= > >= == !=                        the two sides
    """

    __slots__ = ("args", "at", "depth", "op", "parts", "value")

    def __init__(
        self, op: str, args: Iterable[Syntax] = (), value: Any = None, at: Position | None = None
    ) -> None:
        self.op, self.args, self.value = op, tuple(args), value
        self.at: Position | None = at or next((a.at for a in self.args if a.at), None)
        self.depth: int = 1 + max((a.depth for a in self.args), default=0)
        self.parts: int = 1 + sum(a.parts for a in self.args)
        if self.depth > MAX_DEPTH:
            raise Mistake(f"the expression is nested over {MAX_DEPTH} deep", self.at)
        if self.parts > MAX_PARTS:
            raise Mistake(f"the expression has over {MAX_PARTS:,} parts; use a Sum", self.at)

    @property
    def symbol(self) -> str | None:
        """The name, if this is a name without subscripts."""
        return self.value if self.op == "name" and not self.args else None


@dataclass(frozen=True, eq=False)
class Statement:
    """`left kind right where guard`, or an expression on its own."""

    kind: Literal["~", "=", "in", "require", "logp", "energy", "expression"]
    origin: Origin
    right: Syntax
    left: Syntax | None = None
    guard: Syntax | None = None

    @property
    def name(self) -> str:
        return self.left.value if self.left else ""

    @property
    def subscripts(self) -> tuple[Syntax, ...]:
        return self.left.args if self.left else ()

    @property
    def inputs(self) -> tuple[Syntax, ...]:
        """All but the name on the left."""
        return (*self.subscripts, self.right, *([self.guard] if self.guard else []))


def literal(value: Any, at: Position | None = None) -> Syntax:
    return Syntax("number", (), value, at)


def names(*roots: Syntax) -> Iterator[tuple[Syntax, dict[str, Syntax]]]:
    """Each name and limit, with the limits of the sums round it."""
    stack: list[tuple[Syntax, dict[str, Syntax]]] = [(root, {}) for root in reversed(roots)]
    while stack:
        tree, limits = stack.pop()
        if tree.op in ("name", "limit"):
            yield tree, limits
        if tree.op in ("sum", "product"):
            for limit in reversed(tree.args[1:]):  # as in sympy, the last is outermost
                stack.append((limit, limits))
                limits = limits | {limit.value: limit}
            stack.append((tree.args[0], limits))
        elif tree.op == "call" and tree.value == "density":
            stack.extend((a, limits | {"": tree}) for a in tree.args)
        else:
            stack.extend((a, limits) for a in reversed(tree.args))


def free_names(*roots: Syntax) -> list[Syntax]:
    """The names that no sum binds, in order of appearance."""
    return [t for t, limits in names(*roots) if t.op == "name" and t.value not in limits]


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about a name that is not known."""
    known = [k for k in known if len(k) <= 40]  # matching takes quadratic time
    near = [k for k in known if k.casefold() == name.casefold()] or get_close_matches(name, known)
    return f"; did you mean {' or '.join(near)}?" if near else ""


def located(message: str, text: str, at: Position | None) -> ModelError:
    shown = text if len(text) <= 200 else text[:197] + "..."
    message = message if len(message) <= 1000 else f"{message[:500]} ... {message[-200:]}"
    place = f" (line {at[0]}, column {at[1]})" if at else ""
    return ModelError(f"in `{shown}`{place}: {message}")


@contextmanager
def blame(statement: Statement) -> Iterator[None]:
    """Name the statement in any mistake found inside."""
    try:
        yield
    except Mistake as mistake:
        at = mistake.at or (statement.left or statement.right).at
        raise located(str(mistake), statement.origin.text, at) from None
