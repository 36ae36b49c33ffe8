"""The right side of `~` or `in`, as a distribution whose parameters are terms."""

import math
from typing import Any

import numpy as np

from ppl_mh.algebra.functions import apply, log
from ppl_mh.algebra.logic import compare, equal, where
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import fresh, substitute
from ppl_mh.algebra.terms import INFINITY, ONE, ZERO, Array, Term, index
from ppl_mh.language.distributions import FAMILIES, Distribution
from ppl_mh.language.distributions.unnamed import Unnamed
from ppl_mh.language.limits import EXACT, MAX_LEVELS, MAX_ORDER
from ppl_mh.language.outline import SETS, family_of, innermost
from ppl_mh.language.regions import Region
from ppl_mh.language.syntax import Mistake, Syntax, suggestion
from ppl_mh.language.translation import Scope, Translator, is_constant, whole_number


def law_of(region: Region, translator: Translator) -> Distribution:
    statement, subscripts = region.statement, region.subscripts
    if statement.kind == "~":
        own = translator.namespace.outline.right_index[statement]
        law = read_distribution(statement.right, translator, region.scope, subscripts, own)
    else:
        law = _read_set(statement.right, translator, region.scope, subscripts)
    for k in range(len(subscripts) - law.rank, len(subscripts)):
        whole = range(translator.axes.length((statement.name, k)))
        if subscripts[k].range != whole or subscripts[k] in region.guard.indices:
            raise Mistake(f"the statement must be about every value of {subscripts[k].name}")
    return law


def _event(subscripts: tuple[Term, ...], rank: int) -> tuple[Term, ...]:
    event = subscripts[len(subscripts) - rank :] if rank <= len(subscripts) else ()
    if sum(i.op == "index" and subscripts.count(i) == 1 for i in event) < rank:
        raise Mistake(f"the left side must end like {'x[k]' if rank == 1 else 'X[i,j]'}")
    return event


def read_distribution(
    tree: Syntax,
    translator: Translator,
    scope: Scope,
    subscripts: tuple[Term, ...],
    right_index: str | None,
) -> Distribution:
    if tree.op == "call" and tree.value == "density":
        return _read_formula(tree, translator, scope)
    family, given = family_of(tree)
    if "dist" in given:
        inner = given.pop("dist")
        if innermost(inner)[0].rank:
            raise Mistake("only a distribution of one number can be truncated or censored")
        parameters: dict[str, Any] = {n: translator.expression(t, scope) for n, t in given.items()}
        parameters["dist"] = read_distribution(inner, translator, scope, subscripts, right_index)
        return family(parameters)
    own = _event(subscripts, family.rank)
    if right_index:
        own += (fresh(translator.index(right_index), scope.indices),)
        scope = scope.having(right_index, own[-1])
    for name, axes in family.arrays.items():
        if name in given and len(own) <= max(axes):  # a list stands for the missing index
            own += (fresh(own[0] if own else index("k", len(given[name].args)), scope.indices),)
    if own and not own[0].range:
        raise Mistake(f"{family.__name__} needs at least one value of {own[0].name}")
    if len(own) == 2 and len(own[0].range) > MAX_ORDER:
        raise Mistake(f"the matrix has {len(own[0].range):,} rows; the limit is {MAX_ORDER:,}")
    parameters = {}
    for name, value in given.items():
        spanned = tuple(own[k] for k in family.arrays.get(name, ()))
        parameters[name] = _array(value, spanned, translator, scope)
        if stray := parameters[name].indices.intersection(own).difference(spanned):
            raise Mistake(f"{name} cannot depend on {next(iter(stray)).name}", value.at)
    return family(parameters, own)


def _array(tree: Syntax, over: tuple[Term, ...], translator: Translator, scope: Scope) -> Term:
    """A parameter, with a literal list as a choice on an index."""
    if tree.op != "list" or not over:
        return translator.expression(tree, scope)
    if len(tree.args) != len(over[0].range):
        raise Mistake(f"the list needs {len(over[0].range)} entries", tree.at)
    if any((item.op == "list") != (len(over) > 1) for item in tree.args):
        raise Mistake(f"a list of {'lists' if len(over) > 1 else 'numbers'} is needed", tree.at)
    return _choice(over[0], [_array(item, over[1:], translator, scope) for item in tree.args])


def _choice(k: Term, options: list[Term], first: int = 0) -> Term:
    if len(options) > 8:  # by halves, since a long chain would be too deep
        half = len(options) // 2
        low, high = _choice(k, options[:half], first), _choice(k, options[half:], first + half)
        return where(compare("<", k, first + half), low, high)
    if len(options) == 1:
        return options[0]
    return where(equal(k, first), options[0], _choice(k, options[1:], first + 1))


def _read_formula(tree: Syntax, translator: Translator, scope: Scope) -> Distribution:
    if len(tree.args) != 2 or tree.at:
        raise Mistake("density is not a distribution; write a formula in logp", tree.at)
    law = _read_set(tree.args[1], translator, scope, ())
    x = Array("", (), law.space == "integer")[()]
    density = translator.expression(tree.args[0], scope.having("", x))
    law.formula = lambda value: log(substitute(density, {x: value}))
    return law


def _read_set(
    tree: Syntax, translator: Translator, scope: Scope, subscripts: tuple[Term, ...]
) -> Unnamed:
    name = tree.value if tree.op == "call" or tree.symbol else "this"
    if name in FAMILIES:
        raise Mistake(f"{name} is a distribution, so write ~ for `in`", tree.at)
    called = tree.op == "call" and name in ("Interval", "Range", "FiniteSet", *SETS)
    args = [translator.expression(a, scope) for a in tree.args] if called else None
    match name, args:
        case "Reals", None:
            return Unnamed.on(-INFINITY, INFINITY)
        case "Integers" | "Naturals" | "Naturals0", None:
            low = {"Integers": -INFINITY, "Naturals": ONE, "Naturals0": ZERO}[name]
            return Unnamed.on(low, INFINITY, "integer")
        case "Simplex", None:
            return Unnamed.on(0, 1, "simplex", rank=1, own=_event(subscripts, 1))
        case "Interval", [low, high]:
            return Unnamed.on(low, high)
        case "Interval", [low, high, left_open, right_open]:
            ends = tuple("<=" if end is ZERO else "<" for end in (left_open, right_open))
            return Unnamed.on(low, high, ends=ends)
        case "Range", [stop]:
            return _range(ZERO, stop, 1)
        case "Range", [start, stop]:
            return _range(start, stop, 1)
        case "Range", [start, stop, step]:
            return _range(start, stop, whole_number(step))
        case "FiniteSet", [*values] if values:
            if not all(map(is_constant, values)):
                raise Mistake("the members of a FiniteSet must be fixed numbers", tree.at)
            return _levels([float(evaluate(value)) for value in values])
    sets = "Interval(a, b), Range(a, b), FiniteSet(a, b, ...), " + ", ".join(SETS)
    near = suggestion(name, {"Interval", "Range", "FiniteSet", *SETS} - {name})
    raise Mistake(f"a set is one of {sets}{near}", tree.at)


def _range(start: Term, stop: Term, step: int) -> Unnamed:
    if step == 1:
        low, high = (
            e if e in (INFINITY, -INFINITY) else apply("ceiling", e) for e in (start, stop)
        )
        return Unnamed.on(low, high - 1, "integer")
    if step == 0:
        raise Mistake("the step of a Range cannot be 0")
    return _levels(list(range(whole_number(start), whole_number(stop), step)[: MAX_LEVELS + 1]))


def _levels(values: list[Any]) -> Unnamed:
    if not 0 < len(values) <= MAX_LEVELS or not all(map(math.isfinite, values)):
        raise Mistake(f"the set must list between 1 and {MAX_LEVELS:,} finite numbers")
    levels = np.unique(np.array(values, float))
    low, high = float(levels[0]), float(levels[-1])
    if np.any(levels % 1) or max(-low, high) >= EXACT:
        return Unnamed.on(low, high, levels=tuple(levels.tolist()))
    unbroken = len(levels) == high - low + 1
    return Unnamed.on(low, high, "integer", levels=None if unbroken else tuple(map(int, levels)))
