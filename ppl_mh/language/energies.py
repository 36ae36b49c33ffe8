"""An energy over a discrete field must have known coefficients."""

from collections.abc import Iterable, Iterator

from ppl_mh.algebra.arithmetic import factors, mul
from ppl_mh.algebra.terms import Array, Term, walk
from ppl_mh.language.joint import Variable
from ppl_mh.language.namespace import Namespace
from ppl_mh.language.syntax import Mistake


def check_energy(energy: Term, variables: Iterable[Variable], namespace: Namespace) -> None:
    """exp(−βV(s)) is a distribution of s only after division by Z(β), which is intractable."""
    variables = list(variables)
    for part in _interactions(energy):
        inside = [v for v in variables if v.array in part.unknowns]
        discrete = [v for v in inside if v.discrete]
        fields = (
            [v.name for v in discrete if v.array.shape]
            or _observed_fields(part, namespace)
            or [v.name for v in discrete if _is_spin(v, namespace)]
            or [v.name for v in discrete[:1]]
        )
        if fields and (parameters := [v.name for v in inside if v.name not in fields]):
            raise Mistake(
                f"the unknown {parameters[0]} is a parameter of the energy of the discrete field "
                f"{fields[0]}, whose normaliser Z({parameters[0]}) is missing, so the posterior "
                f"would be wrong. Give {parameters[0]} as data or scan over it; to sample the "
                "joint density exactly as written, put it in logp with its sign reversed"
            )


def _is_spin(variable: Variable, namespace: Namespace) -> bool:
    return variable.space == "integer" and not namespace.outline.stated(variable.name, "~")


def _observed_fields(part: Term, namespace: Namespace) -> list[str]:
    """Whole numbers in the data that are declared with `in`, or that meet their own neighbours."""
    found = [a for a in _whole_data([part], namespace) if namespace.outline.stated(a.name, "in")]
    statistic = _whole_data([f for f in factors(part) if not f.unknowns], namespace)
    return [a.name for a in (*found, *(a for a in statistic if statistic.count(a) > 1))]


def _whole_data(terms: list[Term], namespace: Namespace) -> list[Array]:
    """An array for each distinct element, also behind definitions that were worked out."""
    found = []
    for t in walk(*terms):
        if t.op == "element" and t.value in namespace.formulas:
            found += _whole_data([namespace.formulas[t.value]], namespace)
        elif t.op == "element" and t.integer and t.value.values is not None:
            found.append(t.value)
    return found


def _interactions(term: Term) -> Iterator[Term]:
    """The parts that a term is a sum of."""
    varying = [f for f in factors(term) if f.unknowns]
    if term.op == "+":
        for part in term.args:
            yield from _interactions(part)
    elif term.op == "sum":
        yield from _interactions(term.args[0])
    elif len(varying) == 1 and varying[0].op in ("+", "sum"):
        known = mul(*(f for f in factors(term) if not f.unknowns))
        yield from (known * part for part in _interactions(varying[0]))
    else:
        yield term
