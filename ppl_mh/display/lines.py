"""A conditional or an acceptance probability written out, in text and in LaTeX at once."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace

from ppl_mh.algebra.sums import fresh
from ppl_mh.algebra.terms import FALSE, INFINITY, ONE, TRUE, Term, number, walk
from ppl_mh.derive.sites import level_count
from ppl_mh.display.abbreviations import SHORT, Definitions, Names, rejoined
from ppl_mh.display.laws import SPACES, Kernel, Known
from ppl_mh.display.notation import Latex, Notation, Text
from ppl_mh.display.ratio import Acceptance
from ppl_mh.display.spelling import spelt
from ppl_mh.display.tidy import exponential, parts
from ppl_mh.language.distributions import FAMILIES
from ppl_mh.language.joint import Joint, Quantity, Variable

FEW_VALUES = 6  # a longer range is written with dots


@dataclass(frozen=True)
class Formula:
    text: str
    latex: str  # empty if the formula is left out
    where: tuple["Formula", ...] = ()  # the names that were made up for it
    defined: tuple[str, ...] = ()  # the model's definitions that it names


class Writer:
    def __init__(self, joint: Joint) -> None:
        owners: list[Variable | Quantity] = [*joint.variables, *joint.definitions]
        owners += [*joint.observed, *joint.constants]
        self.lengths = {i.name: len(i.range) for owner in owners for i in owner.indices}
        self.taken = frozenset(owner.name for owner in owners).union(self.lengths)
        self.definitions = Definitions(joint)

    def __call__(self, shown: Known | Kernel | Acceptance) -> Formula:
        x, names, seen = shown.element, Names(self.taken), []

        def short(t: Term) -> Term:
            seen.append(names.matrices(self.definitions.fold(t)))
            return seen[-1]

        def both(write: Callable[[Notation], str]) -> Formula:
            return Formula(write(Text(self.lengths, x)), write(Latex(self.lengths, x)))

        def spell(t: Term) -> Term:
            return spelt(short(t), x)

        if isinstance(shown, Known):
            given = _with_precision_named(shown, names, short)
            known = replace(
                shown,
                subject=spell(shown.subject),
                parameters={name: spell(t) for name, t in given.items()},
                bounds={side: spell(t) for side, t in shown.bounds.items()},
            )
            formula = both(lambda n: _known(n, known))
        elif isinstance(shown, Kernel):
            density = exponential(
                short(rejoined(shown.log_density)), lambda t: x.value in t.unknowns
            )
            lower, upper, allowed = map(spell, (shown.lower, shown.upper, shown.allowed))
            kernel = replace(shown, lower=lower, upper=upper, allowed=allowed)
            density = spelt(density, x)
            formula = both(lambda n: f"p({n(x)}{n.word(' | rest')}){_kernel(n, density, kernel)}")
        else:
            ratio, allowed = spell(shown.ratio), spell(shown.allowed)
            formula = both(lambda n: n.word("P(accept)") + " = " + _accept(n, ratio, allowed))

        def meaning(name: Term, value: Term) -> Formula:
            value = spelt(value, name if name.args else x)
            return both(lambda n: f"{n.word('where ')}{n(name)} = {n(value)}")

        elements = (t for t in walk(*seen, *(v for _, v in names.given)) if t.op == "element")
        defined = dict.fromkeys(t.name.rstrip("'") for t in elements if t.value.inputs)
        where = tuple(meaning(*pair) for pair in names.given)
        return replace(formula, where=where, defined=tuple(defined))


def _with_precision_named(
    law: Known, names: Names, short: Callable[[Term], Term]
) -> dict[str, Term]:
    """A normal's mean is divided by its precision, which is then written only once."""
    given, precision = law.parameters, law.parameters.get("prec", ONE)
    if law.family == "MvNormal":
        row = law.element.args[-1]
        own = row, fresh(row, law.element.args)
        return given | {"prec": names.name(short(precision), "P", own)}
    if precision.op != "+" or parts(precision) <= SHORT:
        return given
    name = names.name(short(precision), "P")
    return {"mu": given["mu"] * precision / name, "prec": name}


def _known(n: Notation, law: Known) -> str:
    def arguments(given: dict[str, Term], positional: Container[str]) -> Iterator[str]:
        for name, value in given.items():
            yield ("" if name in positional else n.templates["keyword"] % name) + n(value)

    text = n.call(law.family, [*arguments(law.parameters, FAMILIES[law.family].signature)])
    if law.bounds:
        text = n.call("Truncated", [text, *arguments(law.bounds, ())])
    return n(law.subject) + n.word(" | rest") + n.word(" ~ ") + text


def _kernel(n: Notation, density: Term, law: Kernel) -> str:
    support = n.word(", ").join(_support(n, law))
    return n.word(" ∝ ") + n(density) + (support and n.word(" for ") + support)


def _support(n: Notation, law: Kernel) -> Iterator[str]:
    variable, x, low, high = law.variable, n(law.element), law.lower, law.upper
    array, member = variable.array, x + n.word(" in ")
    if variable.space in SPACES:
        whole = n.name(variable.name, law.element.args[: -1 if variable.space == "simplex" else -2])
        yield whole + n.word(" in ") + n.templates["prose"] % SPACES[variable.space]
        low, high = -INFINITY, INFINITY
    elif level_count(variable) < INFINITY.value:
        values = variable.levels or range(int(array.low), int(array.high) + 1)
        listed = variable.levels is not None or values[FEW_VALUES:] == range(0)
        shown = sorted(values) if listed else [values[0], None, values[-1]]
        members = (n.word("...") if v is None else n(number(v)) for v in shown)
        yield member + n.templates["set"] % ", ".join(members)
        low = -INFINITY if low.op == "number" and low.value <= array.low else low
        high = INFINITY if high.op == "number" and high.value >= array.high else high
    elif variable.discrete:
        yield member + n.word("Integers")
    less, more = map(n.word, ("<=", ">=") if variable.discrete else ("<", ">"))
    if high is not INFINITY:
        yield f"{n(low)} {less} " * (low is not -INFINITY) + f"{x} {less} {n(high)}"
    elif low is not -INFINITY:
        yield f"{x} {more} {n(low)}"
    if law.allowed is not TRUE:
        yield n.condition(law.allowed)


def _accept(n: Notation, ratio: Term, allowed: Term) -> str:
    if allowed is FALSE:
        return "0"
    value = "1" if ratio is ONE else n.call("min", ["1", n(ratio)])
    if allowed is TRUE:
        return value
    return value + n.word(" if ") + n.condition(allowed) + n.word(", else 0")
