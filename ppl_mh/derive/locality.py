"""The rows of a factor that mention one element of an unknown, as a function of its value."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ppl_mh.algebra.arithmetic import add, factors, mul
from ppl_mh.algebra.logic import equal, negate, where
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import apart, fresh, rewrite, substitute, total
from ppl_mh.algebra.terms import FALSE, TRUE, Array, Term, mentions, node, ordered
from ppl_mh.language.joint import Variable

Place = tuple[Term | None, ...]  # subscripts; None for one that is not known outside the term
OWN_AXES = {"simplex": 1, "covariance": 2, "correlation": 2}


@dataclass(frozen=True, eq=False)
class Site:
    """The element `indices` of some unknowns of one shape, and stand-ins for its new values.

    A simplex or a matrix is one site, so its stand-in has the last axes.
    """

    variables: tuple[Variable, ...]

    @cached_property
    def indices(self) -> tuple[Term, ...]:
        first = self.variables[0]
        return first.indices[: len(first.indices) - OWN_AXES.get(first.space, 0)]

    @cached_property
    def own_indices(self) -> tuple[Term, ...]:
        return self.variables[0].indices[len(self.indices) :]

    @cached_property
    def stand_ins(self) -> dict[Array, Array]:
        return {
            a: Array(a.name + "'", a.shape[len(self.indices) :], a.integer, a.low, a.high)
            for a in (v.array for v in self.variables)
        }

    @property
    def old(self) -> tuple[Term, ...]:
        return tuple(a[self.variables[0].indices] for a in self.stand_ins)

    @property
    def new(self) -> tuple[Term, ...]:
        return tuple(a[self.own_indices] for a in self.stand_ins.values())

    def moves(self, term: Term) -> bool:
        """Whether a term depends on the unknowns."""
        return not term.unknowns.isdisjoint(self.stand_ins)

    def varies(self, term: Term) -> bool:
        """Whether a term depends on the new values, also through a recursion."""
        return any(
            a in self.stand_ins.values() or a.inputs & self.stand_ins.keys() for a in term.unknowns
        )

    def rows(
        self, term: Term, over: tuple[Term, ...]
    ) -> Iterator[tuple[Term, Term, tuple[Term, ...]]]:
        """Disjoint sets of rows that cover the site: a condition, the term there, the indices."""
        own = self.variables[0].indices
        renamed = {i: fresh(i, (*own, *over)) for i in over if i in own}
        over = tuple(renamed.get(i, i) for i in over)
        for gate, body in self._cases(apart(substitute(term, renamed), own), frozenset(), ()):
            yield gate, body, over

    def localise(self, term: Term) -> Term:
        """A term in the site's own indices, with the stand-ins in place of the site."""
        return self._localise(apart(term, self.variables[0].indices), frozenset(), ())

    def _cases(
        self, term: Term, true: frozenset[Term], missed: tuple[Place, ...]
    ) -> Iterator[tuple[Term, Term]]:
        places = self._places(term, true, missed)
        for n, place in enumerate(places):
            hit = self._hit(place, true)
            rivals = [p for p in places if p != place and _may_coincide(place, p)]
            earlier = [p for p in rivals if p in places[:n]]
            elsewhere = [p for p in places if p != place and (p in earlier or p not in rivals)]
            body = self._localise(term, true.union(factors(hit)), (*missed, *elsewhere))
            # Where g[i] == j, sigma[g[i]] is sigma[j], and can leave the sum over i.
            pairs = zip(place, self.indices, strict=True)
            body = substitute(body, {s: j for s, j in pairs if s and s.op == "element"})
            yield mul(hit, *(negate(self._hit(p, true)) for p in earlier)), body

    def _places(self, term: Term, true: frozenset[Term], missed: tuple[Place, ...]) -> list[Place]:
        anywhere = (None,) * len(self.indices)
        if any(a.inputs & self.stand_ins.keys() for a in term.unknowns):
            return [anywhere]
        found = dict.fromkeys(
            tuple(
                s if s.indices <= term.indices and not self.moves(s) else None
                for s in m.args[: len(self.indices)]
            )
            for array in self.stand_ins
            for m in mentions(term, array)
            if m.args[: len(self.indices)] not in missed
        )
        certain = [place for place in found if self._hit(place, true) is TRUE]
        return certain[:1] or list(found)

    def _hit(self, place: Place, true: frozenset[Term]) -> Term:
        tests = (equal(s, j) for s, j in zip(place, self.indices, strict=True) if s is not None)
        return mul(*(test for test in tests if test not in true))

    def _localise(self, term: Term, true: frozenset[Term], missed: tuple[Place, ...]) -> Term:
        def rule(t: Term) -> Term | None:
            if not self.moves(t):
                return t
            if t.op == "sum":
                cases = list(self._cases(t.args[0], true, missed))
                untouched = mul(*(negate(gate) for gate, _ in cases)) * t.args[0]
                return add(*(total(b, *t.bound) for b in (untouched, *(g * b for g, b in cases))))
            if t.op != "element" or t.value not in self.stand_ins:
                return None
            subscripts, n = tuple(rewrite(s, rule) for s in t.args), len(self.indices)
            hit = FALSE if subscripts[:n] in missed else self._hit(subscripts[:n], true)
            new = self.stand_ins[t.value][subscripts[n:]]
            return where(hit, new, node("element", subscripts, t.value))

        return rewrite(term, rule)


def _may_coincide(a: Place, b: Place) -> bool:
    """Whether two mentions can be one element, such as the ends of a loop in an edge list."""
    tests = [equal(s, t) for s, t in zip(a, b, strict=True) if s is not None and t is not None]
    known = [test for test in tests if not test.unknowns]
    return all(evaluate(t, ordered(t.indices)).any() for t in (*known, mul(*known)))
