"""Long parts of a formula replaced by names: the model's own definitions, or new ones."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import count, permutations

from ppl_mh.algebra.arithmetic import add, addends, factors, mul
from ppl_mh.algebra.sums import fresh, rewrite, substitute, total
from ppl_mh.algebra.terms import MATRIX_FUNCTIONS, ZERO, Array, Term, index, node, ordered
from ppl_mh.display.spelling import spelt
from ppl_mh.display.tidy import parts, tidy
from ppl_mh.language.joint import Joint

SHORT = 6  # parts; anything up to this reads better than a name for it
LONGEST_DEFINITION = 600
MOST_INDICES = 3


class Definitions:
    """Puts back the names of the model's definitions, which the factors have written out."""

    def __init__(self, joint: Joint) -> None:
        self.joint = joint
        self.tidied: dict[Term, Term] = {}

    @cached_property
    def _candidates(self) -> dict[frozenset[Array], list[tuple[Term, Term]]]:
        found = defaultdict(list)
        for d in self.joint.definitions:
            if set(d.indices) == d.term.indices and len(d.indices) <= MOST_INDICES:
                shape = tuple(i.range.stop for i in d.indices)
                name = Array(d.name, shape, inputs=d.term.unknowns)
                found[d.term.unknowns].append((name[d.indices], d.term))
        return found

    def fold(self, term: Term) -> Term:
        def rule(t: Term) -> Term | None:
            if not t.unknowns:
                return t
            if t.op == "element":
                return None
            for element, value in self._candidates.get(t.unknowns, ()):
                if value not in self.tidied:
                    worth = SHORT < parts(value) <= LONGEST_DEFINITION
                    self.tidied[value] = tidy(value) if worth else element
                if (named := _instance(t, element, self.tidied[value])) is not None:
                    return named
            return None

        return rewrite(term, rule) if self.joint.definitions else term


def _instance(t: Term, element: Term, value: Term) -> Term | None:
    """±element at other indices, if the term is ±value there."""
    if (t.op, len(t.args), len(t.indices)) != (value.op, len(value.args), len(element.args)):
        return None
    for order in permutations(ordered(t.indices)):
        renamed = dict(zip(element.args, order, strict=True))
        there = substitute(value, renamed)
        for sign in (1, -1):
            if _same(sign * there, t):
                return sign * element.value[order]
    return None


def _same(a: Term, b: Term) -> bool:
    """But for primes on the indices that they bind."""
    return a is b or spelt(a, ZERO) is spelt(b, ZERO)


def rejoined(term: Term) -> Term:
    """f(k) + Σ_{j ≠ k} f(j) = Σ_j f(j): an element put back in the sum that it was taken from."""

    def rule(t: Term) -> Term | None:
        if t.op == "where" and t.args[0].op == "==":
            for j, k in permutations(t.args[0].args):
                if j.op == "index" and substitute(t.args[2], {j: k}) is t.args[1]:
                    return t.args[2]
        for addend in t.args if t.op == "+" else ():
            for whole, missing in _completions(addend):
                if set(addends(missing)) <= set(t.args):
                    return rewrite(add(t, -addend, -missing, whole), rule)
        return None

    return rewrite(term, rule)


def _completions(addend: Term) -> Iterator[tuple[Term, Term]]:
    """For a sum that leaves out one value of its index: the whole sum, and what is left out."""
    for s in (f for f in factors(addend) if f.op == "sum" and len(f.bound) == 1):
        (j,), weight = s.bound, mul(*(f for f in factors(addend) if f is not s))
        for test in (f for f in factors(s.args[0]) if f.op == "!=" and j in f.args):
            k = test.args[test.args[0] is j]
            if j not in k.indices and k.integer and j.low <= k.low and k.high <= j.high:
                body = mul(*(f for f in factors(s.args[0]) if f is not test))
                yield weight * total(body, j), weight * substitute(body, {j: k})


class Names:
    """New names for the parts of one formula. `given` has each one's element and value."""

    def __init__(self, taken: frozenset[str]) -> None:
        self.taken = taken
        self.given: list[tuple[Term, Term]] = []

    def name(self, value: Term, letter: str, last: tuple[Term, ...] = ()) -> Term:
        """An element that stands for a value; its subscripts end in `last`."""
        indices = (*ordered(value.indices.difference(last)), *last) if last else ()
        for element, known in self.given:
            renamed = dict(zip(element.args, indices, strict=False))
            if len(element.args) == len(indices) and _same(substitute(known, renamed), value):
                return element.value[indices]
        taken = self.taken | {element.name for element, _ in self.given}
        name = next(n for k in count() if (n := letter + str(k or "")) not in taken)
        array = Array(name, tuple(i.range.stop for i in indices))
        plain: list[Term] = []
        for i in indices:
            plain.append(fresh(index(i.name.rstrip("'"), i.range.stop, i.range.start), plain))
        self.given.append(
            (array[*plain], substitute(value, dict(zip(indices, plain, strict=True))))
        )
        return array[indices]

    def matrices(self, term: Term) -> Term:
        """A name for each matrix that is inverted or has its determinant taken, if it has none."""

        def rule(t: Term) -> Term | None:
            if t.op not in MATRIX_FUNCTIONS:
                return None
            entry, own = rewrite(t.args[0], rule), t.bound
            whole = entry.op == "element" and entry.args[-2:] == own
            if not whole or any(s.indices & set(own) for s in entry.args[:-2]):
                entry = self.name(entry, "M", own)
            return node(t.op, (entry, *t.args[1:]))

        return rewrite(term, rule)
