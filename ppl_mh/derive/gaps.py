"""Gaps in the data that say nothing about the other unknowns."""

from ppl_mh.algebra.arithmetic import may_be_undefined
from ppl_mh.language.joint import Factor, Joint, Variable


def ignorable(joint: Joint) -> dict[Variable, list[Factor]]:
    """Each with the factors of its own density, which integrates to 1.

    They are known by their rows, since a uniform density does not mention its value. A gap whose
    parameters may be undefined is not ignorable: it rules those points out.
    """
    found = {}
    for gap in (v for v in joint.variables if v.predictive):
        stated = [s for s in joint.sampled if s.observed and gap.array in s.target.unknowns]
        if not any(may_be_undefined(p) for s in stated for p in s.parameters.values()):
            origins, row = {s.origin for s in stated}, gap.indices[0].name
            own = (f for f in joint.factors if f.origin in origins)
            found[gap] = [f for f in own if any(i.name == row for i in f.indices)]
    return found
