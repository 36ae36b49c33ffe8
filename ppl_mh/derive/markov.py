"""Finite states that interact only with their neighbours along the last axis."""

from collections.abc import Sequence

from ppl_mh.algebra.arithmetic import add, mul
from ppl_mh.algebra.logic import equal
from ppl_mh.algebra.sums import apart, fresh, substitute, total
from ppl_mh.algebra.terms import ONE, Term, index, mentions
from ppl_mh.derive.sites import level_count, level_value, relevant
from ppl_mh.derive.steps import ForwardBackward
from ppl_mh.language.joint import Factor, Variable

MOST_POTENTIALS = 2**24  # length times levels squared


def forward_backward(factors: Sequence[Factor], variable: Variable) -> ForwardBackward | None:
    z, at, own = variable.array, variable.indices, relevant(factors, variable)
    if not at or z.size * level_count(variable) ** 2 > MOST_POTENTIALS:
        return None
    previous, level = (index(name, int(level_count(variable))) for name in ("previous", "level"))
    values = level_value(variable, previous), level_value(variable, level)
    terms = []
    for factor in own:
        renamed = {i: fresh(i, (*at, *factor.indices)) for i in factor.indices}
        term = apart(substitute(factor.term, renamed), at)
        pair = _in_order(mentions(term, z), term)
        if pair is None or any(z in a.inputs for a in term.unknowns):
            return None
        body = substitute(term, dict(zip(pair, values[-len(pair) :], strict=True)))
        terms.append(total(mul(*map(equal, pair[-1].args, at)) * body, *renamed.values()))
    reason = "its states form a chain"
    return ForwardBackward((variable,), own, reason, previous, level, values[1], add(*terms))


def _in_order(named: list[Term], term: Term) -> list[Term] | None:
    """One mention, or two that are neighbours, the earlier first."""
    subscripts = [(s, n) for m in named for s, n in zip(m.args, m.value.shape, strict=True)]
    if any(
        s.unknowns or not s.indices <= term.indices or s.low < 0 or s.high >= n
        for s, n in subscripts
    ):
        return None
    if len(named) == 1:
        return named
    for a, b in (named, named[::-1]) if len(named) == 2 else ():
        if a.args[:-1] == b.args[:-1] and b.args[-1] - a.args[-1] is ONE:
            return [a, b]
    return None
