"""An energy over a discrete field must have known coefficients."""

from collections.abc import Iterable, Iterator

from ppl_mh.algebra.arithmetic import factors
from ppl_mh.algebra.terms import Term, walk
from ppl_mh.language.joint import Variable
from ppl_mh.language.outline import Outline
from ppl_mh.language.syntax import Mistake


def check_energy(energy: Term, variables: Iterable[Variable], outline: Outline) -> None:
    """exp(−βV(s)) is a distribution of s only after division by Z(β), which is intractable."""
    by_array = {variable.array: variable for variable in variables}
    for part in _interactions(energy):
        inside = [variable for array, variable in by_array.items() if array in part.unknowns]
        fields = [v.name for v in inside if v.discrete and v.array.shape] or [
            t.name
            for t in walk(part)
            if t.op == "element" and t.integer and not t.unknowns and outline.stated(t.name, "in")
        ]
        spins = [v.name for v in inside if v.space == "integer" and not outline.stated(v.name, "~")]
        fields = fields or spins or [v.name for v in inside if v.discrete][:1]
        if fields and (parameters := [v.name for v in inside if v.name not in fields]):
            raise Mistake(
                f"the unknown {parameters[0]} is a parameter of the energy of the discrete field "
                f"{fields[0]}, whose normaliser Z({parameters[0]}) is missing, so the posterior "
                f"would be wrong. Give {parameters[0]} as data or scan over it; to sample the "
                "joint density exactly as written, put it in logp with its sign reversed"
            )


def _interactions(term: Term) -> Iterator[Term]:
    """The parts that a term is a sum of."""
    varying = [f for f in factors(term) if f.unknowns]
    if term.op == "+":
        for part in term.args:
            yield from _interactions(part)
    elif term.op == "sum":
        yield from _interactions(term.args[0])
    elif len(varying) == 1 and varying[0].op in ("+", "sum"):
        yield from _interactions(varying[0])
    else:
        yield term
