"""A log-density as Σ η_k T_k(x): expanded along x alone, with the rest left opaque."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce

from ppl_mh.algebra.arithmetic import add, factors, mul, partition
from ppl_mh.algebra.functions import log
from ppl_mh.algebra.logic import equal, negate, where
from ppl_mh.algebra.sums import fresh, matrix_function, rebuild, substitute, total
from ppl_mh.algebra.terms import ONE, ZERO, Term, number, walk
from ppl_mh.derive.locality import Site

Natural = dict[Term, Term]  # statistic -> coefficient; the constant stands under ONE
HIGHEST_POWER = 4
MOST_STATISTICS = 16  # in one product; beyond it, expanding costs more than it saves


def statistics(term: Term, site: Site, about: Term = ZERO) -> Natural:
    """Expand a term in the site's new value x. Powers are taken of x - about.

    For a simplex or a matrix, statistics and coefficients are summed over the site's own indices.
    """
    return _Expander(site, about).expand(term)


def assemble(natural: Natural) -> Term:
    return add(*(statistic * weight for statistic, weight in natural.items()))


def of_matrix(op: str, site: Site) -> Term:
    """The statistic `inverse` or `logdet` of the site's matrix."""
    own = site.own_indices
    row = fresh(own[0], own)
    column = fresh(own[1], (*own, row))
    entry = site.new[0].value[row, column]
    return matrix_function(op, entry, row, column, *(own if op == "inverse" else ()))


def _merge(pairs: Iterable[tuple[Term, Term]]) -> Natural:
    weights = defaultdict(list)
    for statistic, weight in pairs:
        weights[statistic].append(weight)
    return {s: weight for s, w in weights.items() if (weight := add(*w)) is not ZERO}


def _product(a: Natural, b: Natural) -> Natural:
    return _merge((s * t, u * v) for s, u in a.items() for t, v in b.items())


class _Expander:
    def __init__(self, site: Site, about: Term) -> None:
        self.site, self.about = site, about
        self.done: dict[Term, Natural] = {}

    def expand(self, term: Term) -> Natural:
        if term not in self.done:
            self.done[term] = self._expand(term) if self.site.varies(term) else {ONE: term}
        return self.done[term]

    def _expand(self, t: Term) -> Natural:
        varies = self.site.varies
        if t.op == "+":
            varying = [pair for a in t.args if varies(a) for pair in self.expand(a).items()]
            return _merge([*varying, *((ONE, a) for a in t.args if not varies(a))])
        if t.op == "*":
            part, weight = partition(t, varies)
            return _product({ONE: weight}, self._multiply(part, factors(part)))
        if t.op == "sum":
            inner = self.expand(t.args[0])
            if any(s.indices.intersection(t.bound) for s in inner):
                return {t: ONE}
            return _merge((s, total(weight, *t.bound)) for s, weight in inner.items())
        if t.op == "where" and not varies(t.args[0]):
            branches = zip((t.args[0], negate(t.args[0])), t.args[1:], strict=True)
            return _merge((s, c * w) for c, b in branches for s, w in self.expand(b).items())
        if self.site.own_indices:
            return self._component(t)
        if t is self.site.new[0]:
            return _merge([(t - self.about, ONE), (ONE, self.about)])
        if t.op == "^" and t.args[1] in map(number, range(2, HIGHEST_POWER + 1)):
            return self._multiply(t, (t.args[0],) * t.args[1].value)
        simpler = self._lift_choice(t) or self._factorise(t)
        return {t: ONE} if simpler is None or simpler is t else self.expand(simpler)

    def _multiply(self, whole: Term, parts: tuple[Term, ...]) -> Natural:
        if len(parts) == 1:
            return self.expand(whole)
        if self.site.own_indices or any(p.boolean for p in parts):
            return {whole: ONE}
        expanded = [self.expand(part) for part in parts]
        if reduce(lambda n, e: n * len(e), expanded, 1) > MOST_STATISTICS:
            return {whole: ONE}
        return reduce(_product, expanded)

    def _lift_choice(self, t: Term) -> Term | None:
        """f(c ? x : y) = c ? f(x) : f(y), also for a product with a 0-or-1 unknown."""
        varies = self.site.varies
        for inner in walk(t, into=lambda u: varies(u) and not u.bound):
            if inner.op == "where" and not varies(inner.args[0]):
                condition, a, b = inner.args
                return where(condition, substitute(t, {inner: a}), substitute(t, {inner: b}))
            for z in factors(inner) if inner.op == "*" and t.op in ("log", "^") else ():
                if z.op != "number" and z.integer and z.low >= 0 and z.high <= 1 and not varies(z):
                    on, off = (substitute(t, {z: value}) for value in (ONE, ZERO))
                    return where(z if z.boolean else equal(z, 1), on, off)
        return None

    def _factorise(self, t: Term) -> Term | None:
        """log(a x + b x) = log((a + b) x) and log(a - a x) = log(a (1 - x)); powers likewise."""
        if t.op not in ("log", "^") or t.args[0].op not in ("+", "sum") or self.about is not ZERO:
            return None
        inner, x = self.expand(t.args[0]), self.site.new[0]
        if len(inner) == 1:
            return rebuild(t, (assemble(inner), *t.args[1:]))
        if inner.keys() == {ONE, x} and inner[ONE] + inner[x] is ZERO:
            return rebuild(t, (inner[ONE] * (1 - x), *t.args[1:]))
        return None

    def _component(self, t: Term) -> Natural:
        """f(x[s]) = Σ_k [s == k] f(x[k])."""
        x = self.site.new[0]
        inner = t.args[0] if t.args else t
        whole = inner.value is x.value and inner.args == t.bound
        if t.value is x.value:
            statistic, subscripts = x, t.args
        elif t.op == "log" and inner.value is x.value:
            statistic, subscripts = log(x), inner.args
        elif t.op in ("inverse", "logdet") and whole:
            statistic, subscripts = of_matrix(t.op, self.site), t.args[3:]
        else:
            lifted = self._lift_choice(t)
            return {t: ONE} if lifted is None else self.expand(lifted)
        return {statistic: mul(*map(equal, subscripts, self.site.own_indices))}
