"""Which name is what: an index, data, a definition or an unknown."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from functools import cached_property

from ppl_mh.errors import ModelError
from ppl_mh.language.columns import Column
from ppl_mh.language.distributions import FAMILIES, Distribution
from ppl_mh.language.hints import DISTRIBUTIONS, NAMES
from ppl_mh.language.keys import join_tables
from ppl_mh.language.limits import MAX_AXES
from ppl_mh.language.program import Program
from ppl_mh.language.syntax import Mistake, Statement, Syntax, blame, free_names, names, suggestion

RESERVED = ("chain", "draw", "sample")
SETS = ("Reals", "Integers", "Naturals", "Naturals0", "Simplex")


def family_of(tree: Syntax) -> tuple[type[Distribution], dict[str, Syntax]]:
    """The family that a call names, and its arguments by name."""
    if tree.op != "call" or tree.value not in FAMILIES:
        if tree.op not in ("call", "name"):
            raise Mistake(
                "this is not a distribution; ~ takes just one, with any arithmetic inside its "
                "parameters, as in Normal(a + b*x[i], sigma)",
                tree.at,
            )
        name = tree.value
        hint = f"; give its parameters, as in {name}(...)" if name in FAMILIES else ""
        hint = f"; write {DISTRIBUTIONS[name]}" if name in DISTRIBUTIONS else hint
        raise Mistake(f"{name} is not a distribution{hint or suggestion(name, FAMILIES)}", tree.at)
    keywords = {a.value: a.args[0] for a in tree.args if a.op == "keyword"}
    args = [a for a in tree.args if a.op != "keyword"]
    if len(args) + len(keywords) < len(tree.args) or list(tree.args[: len(args)]) != args:
        raise Mistake("keywords come last, and once each", tree.at)
    return FAMILIES[tree.value], FAMILIES[tree.value].by_name(args, keywords)


def innermost(tree: Syntax) -> tuple[type[Distribution], dict[str, Syntax]]:
    """As `family_of`, looking inside Truncated and Censored."""
    if tree.op == "call" and tree.value == "density":
        return Distribution, {}
    family, given = family_of(tree)
    return innermost(given["dist"]) if "dist" in given else (family, given)


class Outline:
    def __init__(self, program: Program, columns: dict[str, Column]) -> None:
        self.program = program
        self.columns = columns = join_tables(columns, program.statements)
        self.declared: dict[str, list[Statement]] = {}
        for statement in program.statements:
            if statement.left:
                self.declared.setdefault(statement.name, []).append(statement)
        self.raw = not self.declared
        self.has_raw_term = any(s.kind in ("logp", "energy") for s in program.statements)
        self.index_names = {name for name, _ in program.lengths}
        for statement in program.statements:
            self.index_names |= {t.value for t, _ in names(*statement.inputs) if t.op == "limit"}
        self.left_indices = {s: self._left_indices(s) for s in program.statements}
        self.index_names.update(*self.left_indices.values())
        self.right_index: dict[Statement, str | None] = {}
        self.ranks: dict[str, int] = {}  # of every name but the indices, in order of appearance
        self.reads: dict[Statement, list[str]] = {}
        for statement in program.statements:
            with blame(statement):
                self._survey(statement)
        self.unknowns = [
            name
            for name in (self.ranks if self.raw else self.declared)
            if name not in columns and (self.raw or self.stated(name, "~", "in"))
        ]
        self._check_headers()
        self._check_raw_terms()

    def stated(self, name: str, *kinds: str) -> list[Statement]:
        return [s for s in self.declared.get(name, ()) if s.kind in kinds]

    def is_observed(self, name: str) -> bool:
        return name in self.columns and bool(self.stated(name, "~"))

    @cached_property
    def readers(self) -> dict[str, set[str]]:
        """For each name that is read, the names of the statements that read it."""
        found: dict[str, set[str]] = {}
        for statement, read in self.reads.items():
            for name in read:
                found.setdefault(name, set()).add(statement.name)
        return found

    def is_read(self, name: str) -> bool:
        return name in self.readers

    def reached_from(self, statement: Statement) -> set[str]:
        """The names that a statement uses, also through definitions."""
        found: set[str] = set()
        waiting = list(self.reads[statement])
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += [n for s in self.stated(name, "=") for n in self.reads[s]]
        return found

    def is_value(self, name: str) -> bool:
        """Whether a name without subscripts can stand for a number of the model."""
        column = self.columns.get(name)
        return name in self.declared or (column is not None and column.values.ndim == 0)

    def _left_indices(self, statement: Statement) -> list[str]:
        """The indices that are free in a statement; in a `require`, any that it mentions."""
        if statement.kind == "require":
            return []
        free = [t.value for t in free_names(*statement.subscripts) if not t.args]
        return list(dict.fromkeys(n for n in free if n in self.index_names or not self.is_value(n)))

    def loose_indices(self, *trees: Syntax, taken: Collection[str] = ()) -> list[str]:
        """The free names that can only be indices."""
        free = free_names(*trees)
        bare = {s.symbol for t, _ in names(*trees) if t.op == "name" for s in t.args}
        bare = set() if self.raw else bare - {n for n in bare if n and self.is_value(n)}
        found = (t.value for t in free if not t.args and t.value not in taken)
        return list(dict.fromkeys(n for n in found if n in self.index_names or n in bare))

    def own_index(self, tree: Syntax, taken: Collection[str]) -> str | None:
        """The index of a distribution that appears only on the right: categories, or columns."""
        family, given = innermost(tree)
        spanning = [t for n, t in given.items() if family.rank in family.arrays.get(n, ())]
        if not spanning or spanning[0].op == "list":
            return None
        loose = self.loose_indices(*spanning, taken=taken) or [
            t.value
            for t in free_names(*spanning)
            if not (t.args or t.value in taken or self.is_value(t.value) or t.value in self.columns)
        ]
        loose = [name for name in loose if not self.is_value(name)] or loose
        if len(set(loose)) != 1:
            example = "cov=C[i,j]" if family.rank else "p[k]"
            raise Mistake(
                f"{family.__name__} needs a list, or exactly one index that is not on the left, "
                f"as in {example}",
                tree.at,
            )
        return loose[0]

    def _survey(self, statement: Statement) -> None:
        name, free = statement.name, self.left_indices[statement]
        if statement.kind == "require":
            free += [n for n in self.loose_indices(*statement.inputs) if not self.is_value(n)]
        own = self.own_index(statement.right, free) if statement.kind == "~" else None
        self.right_index[statement] = own
        self.index_names.update(free, [own] if own else [])
        if statement.left:
            self._note(statement.left)
            if name in self.columns and statement.kind == "=":
                raise Mistake(
                    f"{name} is both defined and supplied in {self.columns[name].source}; "
                    "to observe it, give it a distribution with ~"
                )
            if clash := [i for i in free if i in self.declared]:
                raise Mistake(f"{clash[0]} is both an index and a variable")
        self.reads[statement] = []
        loose = self.loose_indices(*statement.inputs)
        for tree in free_names(*statement.inputs):
            if tree.value in (*free, own):
                if tree.args:
                    raise Mistake(f"{tree.value} is an index, and takes no subscripts", tree.at)
            elif (tree is statement.right and statement.kind in ("in", "~") and not tree.args) or (
                tree.value in SETS and tree.at is None
            ):
                continue
            elif tree.symbol != "pi" or self.is_value("pi") or (self.raw and tree.at is None):
                self._check_known(tree, loose)
                self._note(tree)
                self.reads[statement].append(tree.value)

    def _check_known(self, tree: Syntax, loose: list[str]) -> None:
        name = tree.value
        known = self.raw or name in self.declared or name in self.columns
        near = "" if known else suggestion(name, [*self.declared, *self.columns])
        near = f"; {NAMES[name]}" if name in NAMES else near
        is_data = name in self.columns and name not in self.index_names
        if tree.symbol in loose and not (self.is_value(name) or is_data):
            message = f"the index {name} is neither on the left nor summed over: Sum(..., {name})"
            raise Mistake(message + near * (name not in self.index_names), tree.at)
        if not known:
            raise Mistake(f"{name} is neither in the data nor in a statement{near}", tree.at)

    def _note(self, tree: Syntax) -> None:
        name, rank = tree.value, len(tree.args)
        column = self.columns.get(name)
        if column is not None and column.problem:
            raise Mistake(f"{name} {column.problem}", tree.at)
        if name in RESERVED and column is None:
            raise Mistake(f"ArviZ keeps the name {name} for itself; choose another", tree.at)
        if rank > MAX_AXES:
            raise Mistake(f"{name} has over {MAX_AXES} subscripts", tree.at)
        check_rank(tree, self.ranks.setdefault(name, column.values.ndim if column else rank))

    def _check_headers(self) -> None:
        """A misspelt header must never turn data into unknowns."""
        unused = {n: c for n, c in self.columns.items() if n not in self.ranks}
        spellings: dict[bool, dict[str, str]] = {False: {}, True: {}}  # of numbers, and of arrays
        for name, column in unused.items():
            spellings[bool(column.values.ndim)][_plain(name)] = name
        for name in self._possibly_data():
            alike = spellings[bool(self.ranks[name])]
            for near in (alike[s] for s in get_close_matches(_plain(name), alike, 1, 0.75)):
                raise ModelError(
                    f"{name} is not in the data, but the unused column {near!r} of "
                    f"{unused[near].source} nearly matches it; spell them alike, or drop the "
                    f"column if {name} is really an unknown"
                )
        tables = [c.source for c in self.columns.values() if c.table is not None]
        terms = [s for s in self.program.statements if s.kind in ("logp", "energy")]
        used = any(self.reached_from(s) & self.columns.keys() for s in terms)
        if tables and not used and not any(map(self.is_observed, self.declared)):
            raise ModelError(
                f"nothing is observed: no `~` statement or raw term names a column of {tables[0]}, "
                f"which has {', '.join(list(self.columns)[:20])}"
            )

    def _check_raw_terms(self) -> None:
        """Among the statements, `logp = ...` would be a mere definition, and change nothing."""
        for name in () if self.has_raw_term else ("logp", "energy"):
            for statement in self.stated(name, "="):
                if not (statement.subscripts or self.is_read(name)):
                    with blame(statement):
                        raise Mistake(
                            f"this only defines a quantity; to add it to the density, give {name} "
                            "beside the statements, as an argument or a key, or else rename it"
                        )

    def _possibly_data(self) -> Iterator[str]:
        for name in self.unknowns:
            if self.raw or (self.stated(name, "~") and self.readers.get(name, set()) <= {name}):
                yield name


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))[:40]


def check_rank(tree: Syntax, rank: int) -> None:
    if len(tree.args) != rank:
        example = f", as in {tree.value}[{','.join('ijklmnop'[:rank])}]" if rank else ""
        wanted = {0: "no subscripts", 1: "1 subscript"}.get(rank, f"{rank} subscripts")
        raise Mistake(f"{tree.value} takes {wanted}{example}, not {len(tree.args)}", tree.at)
