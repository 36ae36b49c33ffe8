"""A sweep in index order that keeps its sums over sites up to date."""

from collections.abc import Iterator
from contextlib import contextmanager

from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.sums import substitute
from ppl_mh.algebra.terms import Array, Assignment, Loop, Term, data, ordered
from ppl_mh.compile.context import Context
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.site import ahead
from ppl_mh.derive.fields import RunningSweep
from ppl_mh.derive.fields.totals import Total
from ppl_mh.derive.fields.windows import Windows


def running_sweep(context: Context, f: Routine, step: RunningSweep) -> None:
    c, (value,), level = step.conditional, step.values, step.level
    (old,), (new,) = c.site.old, c.site.new
    totals = [*step.totals, *(t for w in step.windows for t in w.totals)]
    writes = [old.value, *(t.element.value for t in totals)]
    weights = Array("weights", (len(level.range),))
    f.run_staged(
        [Loop(ordered(t.value.indices), (Assignment(t.element, t.value),)) for t in totals]
    )
    terms = ahead(context, f, c, step.log_weight, *(w.log_weight for w in step.windows))
    own, *listed = (substitute(term, {new: value}) for term in terms)
    with context.sites(f, c.site.indices, *writes):
        with f.loop(level):
            f.assign(weights[level], own)
            for w, term in zip(step.windows, listed, strict=True):
                total = f.let("total", "0.0")
                with _rows(f, w, old):
                    f.line(f"{total} += {f.real(f.with_matrices(term))}")
                f.line(f"{f.place(weights[level])} += {total}")
        chosen = Array("level", integer=True, low=0, high=weights.size - 1)[()]
        drawn = f.let("level", f.categorical(weights))
        f.fail_unless(f"{drawn} >= 0", f"No value of {step.names} has a positive, finite density.")
        f.assign(chosen, drawn)
        f.assign(new, substitute(value, {level: chosen}))
        with f.block(f"if {f.test(compare('!=', new, old))}"):
            f.run([Loop(ordered(t.value.indices), (_correction(t),)) for t in step.totals])
            for w in (w for w in step.windows if w.totals):
                with _rows(f, w, old, *writes[1:]):
                    f.run([Loop((), tuple(map(_correction, w.totals)))])
            f.assign(old, new)


def _correction(t: Total) -> Assignment:
    return Assignment(t.target, t.target + t.change)


@contextmanager
def _rows(f: Routine, w: Windows, site: Term, *writes: Array) -> Iterator[None]:
    x = site.value
    first, end = (data("starts", e.reshape(x.shape)) for e in (w.starts[:-1], w.starts[1:]))
    with f.loop(w.row, writes, first[site.args], end[site.args]):
        f.scopes[-1].trips = f.scopes[-2].trips * len(w.row.range) / x.size
        yield
