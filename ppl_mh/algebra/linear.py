"""Terms as linear combinations."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ppl_mh.algebra.arithmetic import partition
from ppl_mh.algebra.logic import negate
from ppl_mh.algebra.sums import open_sum
from ppl_mh.algebra.terms import ONE, Term


class Part(NamedTuple):
    """Σ_over weight · atom."""

    atom: Term
    weight: Term
    over: tuple[Term, ...]


def expand(term: Term, varies: Callable[[Term], Any], taken: tuple[Term, ...]) -> list[Part]:
    """Open every sum and choice that varies, down to atoms whose weights do not vary."""

    def parts(t: Term, weight: Term, over: tuple[Term, ...]) -> Iterator[Part]:
        atom, rest = partition(t, varies)
        weight = weight * rest
        if atom.op == "+":
            for addend in atom.args:
                yield from parts(addend, weight, over)
        elif atom.op == "sum":
            body, more = open_sum(atom, (*taken, *over))
            yield from parts(body, weight, over + more)
        elif atom.op == "where" and not varies(atom.args[0]):
            yield from parts(atom.args[1], weight * atom.args[0], over)
            yield from parts(atom.args[2], weight * negate(atom.args[0]), over)
        else:
            yield Part(atom, weight, over)

    return list(parts(term, ONE, ()))
