"""Data with gaps, shown as a textbook shows it: one array, in which the gaps are imputed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ppl_mh.algebra.arithmetic import factors
from ppl_mh.algebra.logic import require
from ppl_mh.algebra.sums import rewrite
from ppl_mh.algebra.terms import TRUE, ZERO, Array, Term, ordered, walk
from ppl_mh.language.joint import Factor, Joint, Sampled


@dataclass(frozen=True)
class Gaps:
    """An element of the data is `unknown[slot]` where `flag` is 1, and `given` elsewhere."""

    flag: Array
    slot: Array
    unknown: Array
    given: Array
    whole: Array  # stands for the completed data


def gaps_of(joint: Joint) -> list[Gaps]:
    """Those of each variable whose gaps have the law that its data has."""
    found: dict[str, Gaps] = {}
    other = {s.name for s in joint.sampled if s.event or s.family == "Censored"}
    for s in joint.sampled:
        if s.observed and s.present is not TRUE and s.target.op == "where" and s.name not in other:
            test, imputed, given = s.target.args
            flag = next(t.value for t in test.args if t.op == "element")
            ends = {"low": s.target.low, "high": s.target.high, "integer": s.target.integer}
            whole = replace(given.value, values=None, **ends)
            found[s.name] = Gaps(flag, imputed.args[0].value, imputed.value, given.value, whole)
    return list(found.values())


def completed(joint: Joint, moving: Sequence[Array] = ()) -> Sequence[Factor]:
    """The factors with no distinction between data and gaps, unless the gaps are what moves."""
    result, filled = list(joint.factors), [g for g in gaps_of(joint) if g.unknown not in moving]
    for gaps in filled:
        own = [s for s in joint.sampled if s.name == gaps.given.name]
        origins = {s.origin for s in own}
        result = [f for f in result if f.origin not in origins or _is_validity(f.term, gaps)]
        result += [f for s in own for f in _factors(s)]
    for gaps in filled:
        result = [replace(f, term=_filled(f.term, gaps)) for f in result]
    return result


def _is_validity(term: Term, gaps: Gaps) -> bool:
    """A constraint that was not written for the data alone, or for the gaps alone."""
    arrays = {t.value for t in walk(term) if t.op == "element"}
    alike = gaps.slot in arrays or arrays.isdisjoint((gaps.flag, gaps.unknown))
    return alike and any(f.op == "require" for f in factors(term))


def _factors(s: Sampled) -> list[Factor]:
    walls = [s.guard * require(test) for test in factors(s.support)]
    density = Factor(s.guard * s.log_density, s.indices, s.origin)
    return [density, *(Factor(wall, ordered(wall.indices), s.origin) for wall in walls)]


def _filled(term: Term, gaps: Gaps) -> Term:
    def rule(t: Term) -> Term | None:
        if t.value is gaps.flag:
            return ZERO
        if t.value is gaps.given:
            return gaps.whole[tuple(rewrite(s, rule) for s in t.args)]
        return None

    return rewrite(term, rule)
