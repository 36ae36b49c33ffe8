"""Which of the planner's rules a plan has used, so that none goes unchecked."""

from ppl_mh.algebra.terms import walk
from ppl_mh.derive import steps
from ppl_mh.derive.fields import ColouredSweep
from ppl_mh.derive.summands import is_constraint


def rules(plan):
    found = {rule for step in plan.steps for rule in _of_step(step)}
    found |= {rule for factor in plan.factors for rule in _of_factor(factor)}
    found |= {"gaps" for v in plan.joint.variables if v.name.endswith("_unobserved")}
    return found | ({"random order"} if plan.random_order else set())


def _of_step(step):
    yield type(step).__name__
    yield from (rule for rule in ("summed out", "integrated out") if rule in step.reason)
    if isinstance(step, steps.Draw):
        yield "truncated family" if step.law.truncated else step.law.family
    elif isinstance(step, steps.GaussianBlock) and getattr(step.precision, "band", 0):
        yield "banded block"
    elif isinstance(step, steps.Hamiltonian) and any(t.centring for t in step.target.transforms):
        yield "centring"
    elif isinstance(step, ColouredSweep):
        yield "stencil" if step.stencil else "coloured graph"


def _of_factor(factor):
    """Rewritten factors are known by the names of the tables that they read."""
    tables = {t.value.name for t in walk(factor.term) if t.op == "element"}
    if "eigenvalue" in tables:
        yield "pencil"
    if any(i.name == "row" for i in factor.indices):
        if is_constraint(factor):
            yield "merged constraints"
        else:
            yield "QR" if "R" in tables else "merged rows" if "weight" in tables else "dropped rows"
