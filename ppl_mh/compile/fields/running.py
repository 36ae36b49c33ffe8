"""A sweep in index order that keeps its sums over all sites up to date."""

from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.sums import substitute
from ppl_mh.algebra.terms import Array, Assignment, Loop
from ppl_mh.compile.context import Context
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.site import ahead
from ppl_mh.derive.fields import RunningSweep


def running_sweep(context: Context, f: Routine, step: RunningSweep) -> None:
    c, (value,) = step.conditional, step.values
    (old,), (new,) = c.site.old, c.site.new
    weights = Array("weights", (len(step.level.range),))
    f.run_staged([Loop(t.element.args, (Assignment(t.element, t.value),)) for t in step.totals])
    (term,) = ahead(context, f, c, step.log_density)
    with context.sites(f, c.site.indices, old.value, *(t.element.value for t in step.totals)):
        with f.loop(step.level):
            f.assign(weights[step.level], substitute(term, {new: value}))
        chosen = Array("level", integer=True, low=0, high=weights.size - 1)[()]
        level = f.let("level", f.categorical(weights))
        f.fail_unless(f"{level} >= 0", f"No value of {step.names} has a positive, finite density.")
        f.assign(chosen, level)
        f.assign(new, substitute(value, {step.level: chosen}))
        with f.block(f"if {f.test(compare('!=', new, old))}"):
            for t in step.totals:
                f.run([Loop(t.element.args, (Assignment(t.element, t.element + t.change),))])
            f.assign(old, new)
