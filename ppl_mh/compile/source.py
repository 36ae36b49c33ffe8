"""A routine's text, in nested scopes that know what each may compute once and reuse."""

import builtins
import keyword
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module

from numba.core.extending import _Intrinsic

from ppl_mh.algebra.terms import CHANCE, Array, Term
from ppl_mh.compile.memory import Memory
from ppl_mh.kernels.functions import Native

_KERNELS = ("nuts", "fields", "slice", "linalg", "special", "variates", "random", "maths", "native")
_MATH = "sin cos tan asin acos atan atan2 sinh cosh asinh acosh atanh inf nan"
# What generated code may use, and the module that it is imported from.
_LIBRARY = {
    name: module.__name__
    for module in (import_module(f"ppl_mh.kernels.{stem}") for stem in _KERNELS)
    for name, value in vars(module).items()
    if not name.startswith("_") and (name == "routine" or isinstance(value, Native | _Intrinsic))
} | dict.fromkeys(_MATH.split(), "math")
_RESERVED = {*keyword.kwlist, *dir(builtins), *_LIBRARY, "A", "iteration", "site"}


def identifier(name: str) -> str:
    """Only plain letters, digits and underscores of a user's name reach the source."""
    word = re.sub(r"[^A-Za-z0-9]+", "_", name.replace("'", "_new")).strip("_")[:40]
    return word if word[:1].isalpha() else "x" + word


@dataclass
class Scope:
    indices: dict[Term, str] = field(default_factory=dict)
    writes: set[Array] = field(default_factory=set)
    sealed: bool = False  # nothing may be computed ahead of it
    trips: float = 1
    lines: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)  # follows the inner scope that is open
    known: dict[tuple[Term, str], str] = field(default_factory=dict)


class Source:
    def __init__(self, memory: Memory, name: str) -> None:
        self.memory, self.name = memory, name
        self.scopes = [Scope()]
        self.imports = {"routine"}
        self.work = 0.0  # a rough count of operations
        self._bindings: dict[Hashable, str] = {}
        self._head: list[str] = []
        self._taken = set(_RESERVED)
        self._counts: dict[str, int] = {}

    def text(self) -> str:
        body = [*self._head, *self.scopes[0].lines]
        body += [] if body and body[-1].startswith("return") else ["return 0.0"]
        return "\n    ".join([f"@routine\ndef {self.name}(A, iteration, site):", *body]) + "\n"

    def local(self, hint: str) -> str:
        name = stem = identifier(hint)
        while name in self._taken or name == "t":
            self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"{stem}{self._counts[stem]}"
        self._taken.add(name)
        return name

    def use(self, name: str) -> str:
        self.imports.add(name)
        return name

    def call(self, function: str, *arguments: object) -> str:
        return f"{self.use(function)}({', '.join(map(str, arguments))})"

    def line(self, text: str, work: float = 1) -> None:
        self.scopes[-1].lines.append(text)
        self.work += work * self.scopes[-1].trips

    def comment(self, text: str, *names: str) -> None:
        self.line(f"# {text} {', '.join(map(identifier, names))}", 0)

    def let(self, hint: str, code: str) -> str:
        self.line(f"{(name := self.local(hint))} = {code}")
        return name

    def pointer(self, array: Array) -> str:
        if array not in self._bindings:
            slot, dtype = self.memory.address(array)
            self._bind(array, array.name, self.call(f"{dtype}s", f"A[{slot}]"))
        return self._bindings[array]

    def argument(self, key: Hashable, hint: str, value: int | str) -> str:
        """A number from the data's shape, or a routine's address."""
        if key not in self._bindings:
            self._bind(key, hint, f"A[{self.memory.slot(key, value)}]")
        return self._bindings[key]

    def _bind(self, key: Hashable, hint: str, code: str) -> None:
        self._bindings[key] = self.local(hint)
        self._head.append(f"{self._bindings[key]} = {code}")

    @contextmanager
    def block(self, header: str, scope: Scope | None = None) -> Iterator[None]:
        scope, outer = scope or Scope(sealed=True), self.scopes[-1]
        scope.trips *= outer.trips
        self.scopes.append(scope)
        yield
        self.scopes.pop()
        outer.lines += [
            f"{header}:",
            *("    " + line for line in scope.lines or ["pass"]),
            *outer.after,
        ]
        outer.after.clear()

    def fail_unless(self, test: str, message: str) -> None:
        with self.block(f"if not ({test})"):
            self.line(f"return {self.memory.failure(message)}.0", 0)

    def wrote(self, *arrays: Array) -> None:
        for scope in self.scopes:
            scope.writes.update(arrays)
            scope.known = {k: v for k, v in scope.known.items() if k[0].unknowns.isdisjoint(arrays)}

    def depth(self, *terms: Term) -> int:
        """The outermost scope in which the terms have the values that they have here."""
        for depth in range(len(self.scopes) - 1, 0, -1):
            scope = self.scopes[depth]
            if scope.sealed or any(
                CHANCE in t.unknowns
                or not (t.indices.isdisjoint(scope.indices) and t.unknowns.isdisjoint(scope.writes))
                for t in terms
            ):
                return depth
        return 0

    @contextmanager
    def at(self, depth: int) -> Iterator[None]:
        """Write ahead of the scopes that are open deeper than this."""
        inner, self.scopes = self.scopes[depth + 1 :], self.scopes[: depth + 1]
        waiting, self.scopes[-1].after = self.scopes[-1].after, []
        yield
        self.scopes[-1].after = waiting
        self.scopes += inner

    def once(self, term: Term, kind: str, write: Callable[[Term], str]) -> str:
        """Code for a term, computed as far out as it can be and then reused."""
        depth = self.depth(term)
        known = self.scopes[depth].known
        if (term, kind) not in known:
            with self.at(depth):
                code = write(term)
                simple = re.fullmatch(r"[\w.]+", code)
                self.scopes[depth].known[term, kind] = code if simple else self.let("t", code)
        return self.scopes[depth].known[term, kind]

    def bound(self) -> dict[Term, str]:
        """The indices in scope, outermost first."""
        names: dict[Term, str] = {}
        for i, name in (pair for scope in self.scopes for pair in scope.indices.items()):
            names.pop(i, None)
            names[i] = name
        return names


def module_text(routines: Iterable[Source]) -> str:
    routines = list(routines)
    homes: dict[str, list[str]] = {}
    for name in sorted(set().union(*(r.imports for r in routines))):
        homes.setdefault(_LIBRARY[name], []).append(name)
    imports = [f"from {home} import {', '.join(names)}" for home, names in sorted(homes.items())]
    return "\n\n".join(["\n".join(imports) + "\n", *(r.text() for r in routines)])
