"""Costly functions of a few finite values, such as cos(s[i] - s[j]), read from small tables."""

from collections.abc import Mapping
from dataclasses import replace

from ppl_mh.algebra.arithmetic import may_be_log_zero
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import rewrite, substitute
from ppl_mh.algebra.terms import Array, Assignment, Loop, Term, count, data, index, walk
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.staging import is_costly
from ppl_mh.derive.sites import level_count, level_of, level_value
from ppl_mh.language.joint import Variable

MOST_ENTRIES = 2**14
USES_PER_ENTRY = 8  # for a table that depends on other unknowns, and so is made each time


def with_lookups(
    f: Routine, term: Term, finite: Mapping[Array, Variable], uses: int, *axes: Term
) -> Term:
    """`finite` has the unknown whose levels each array takes; `axes` are further short indices."""

    def varies(t: Term) -> bool:
        return not t.unknowns.isdisjoint(finite)

    def rule(t: Term) -> Term | None:
        parts = list(walk(t, into=varies))
        if t.bound or not any(map(is_costly, parts)):
            return t
        leaves = [u for u in parts if u.op == "element" and u.value in finite]
        keys = {
            u: index(f" key{n}", int(level_count(finite[u.value]))) for n, u in enumerate(leaves)
        }
        entry = substitute(t, {u: level_value(finite[u.value], k) for u, k in keys.items()})
        over = (*(i for i in axes if i in entry.indices), *keys.values())
        most = min(MOST_ENTRIES, uses // USES_PER_ENTRY) if entry.unknowns else MOST_ENTRIES
        if varies(entry) or not entry.indices <= set(over) or count(over) > most:
            return None
        at = {key: level_of(finite[u.value], u) for u, key in keys.items()}
        return _table(f, entry, over)[tuple(at.get(i, i) for i in over)]

    return rewrite(term, rule)


def _table(f: Routine, entry: Term, over: tuple[Term, ...]) -> Array:
    logs = may_be_log_zero(entry)
    if not entry.unknowns:
        return replace(data("table", evaluate(entry, over)), logs=logs)
    table = Array("table", tuple(len(i.range) for i in over), logs=logs)
    f.run_staged([Loop(over, (Assignment(table[over], entry),))])
    return table
