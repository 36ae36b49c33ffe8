"""The front end's door: a model and its data in, the Joint out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ppl_mh.algebra.terms import Term
from ppl_mh.errors import ModelError
from ppl_mh.language.assembly import Assembly
from ppl_mh.language.datasets import gather
from ppl_mh.language.densities import everywhere
from ppl_mh.language.distributions import FAMILIES, Censored
from ppl_mh.language.joint import Variable
from ppl_mh.language.laws import read_distribution
from ppl_mh.language.outline import Outline, check_rank
from ppl_mh.language.program import read_expression, read_program
from ppl_mh.language.syntax import Mistake, Syntax, blame, free_names, names, suggestion
from ppl_mh.language.translation import Scope, Translator


@dataclass(frozen=True)
class Density:
    """A distribution at a value."""

    log_density: Term  # normalised, and right inside the support
    support: Term  # a condition on the value
    valid: Term  # a condition on the parameters
    discrete: bool
    draw: Term | None


def bind(
    statements: Any = None,
    data: Any = None,
    *,
    logp: Any = None,
    energy: Any = None,
    require: Any = (),
    indices: Any = None,
) -> "Bound":
    """Join a model, as sympy objects or as text, to its data."""
    try:
        program = read_program(statements, logp, energy, require, indices)
        return Bound(Assembly(Outline(program, gather(data))))
    except RecursionError:
        raise ModelError("the model is nested too deeply; use indices and sums") from None
    except MemoryError as error:
        raise ModelError(f"the model does not fit in memory: {error}") from None


class Bound:
    """A Joint, and the means to read further expressions in the names of its model."""

    def __init__(self, assembly: Assembly) -> None:
        self.assembly, self.joint = assembly, assembly.joint()
        self._namespace = assembly.namespace
        self._variables = assembly.variables | {v.name: v for v in self.joint.variables}

    @cached_property
    def symbols(self) -> dict[str, Any]:
        """A sympy object for each name: the user's own, where there is one."""
        from sympy import IndexedBase, Symbol

        outline = self._namespace.outline
        ranks = dict.fromkeys(sorted(outline.index_names), 0) | outline.ranks
        made = {name: IndexedBase(name) if rank else Symbol(name) for name, rank in ranks.items()}
        return made | outline.program.symbols

    def term(self, expression: Any, extra_indices: Iterable[Term] = ()) -> Term:
        """An expression, with its definitions written out. Its free indices have their ranges."""
        with self._reading(expression, extra_indices) as (tree, translator, scope):
            return translator.expression(tree, scope)

    def unknown(self, x: Any) -> tuple[Variable, tuple[Term, ...] | None]:
        """The unknown that a name or an element belongs to, and the element's subscripts."""
        with self._reading(x) as (tree, translator, scope):
            if tree.op != "name":
                raise Mistake("an unknown is needed here, such as x or theta[i]")
            if (variable := self._variables.get(tree.value)) is None:
                known = ", ".join(v.name for v in self.joint.variables[:20])
                near = suggestion(tree.value, self._variables) or f"; the unknowns are {known}"
                raise Mistake(f"{tree.value} is not an unknown{near}")
            if not tree.args:
                return variable, None
            if variable.name != tree.value:
                raise Mistake(f"the unknown elements of {tree.value} are named {variable.name}")
            check_rank(tree, len(variable.indices))
            return variable, translator.subscripts(tree, scope)

    def is_distribution(self, x: Any) -> bool:
        tree = read_expression(x).right
        return tree.op == "call" and tree.value in (*FAMILIES, "density")

    def distribution(self, d: Any, value: Term) -> Density:
        """A distribution in the model's names, at a value whose free indices it may use."""
        with self._reading(d, value.indices) as (tree, translator, scope):
            taken = {i.name for i in value.indices}
            own = self._namespace.outline.own_index(tree, taken)
            scope = Scope({name: i for name, i in scope.names.items() if name != own})
            subscripts = value.args if value.op == "element" else ()
            law = read_distribution(tree, translator, scope, subscripts, own)
            if isinstance(law, Censored):
                raise Mistake("Censored describes data, and has no density to propose from")
            return Density(
                law.log_density(value),
                everywhere(law.support(value), law.own),
                everywhere(law.validity(), law.own),
                law.discrete,
                law.draw(),
            )

    @contextmanager
    def _reading(
        self, expression: Any, given: Iterable[Term] = ()
    ) -> Iterator[tuple[Syntax, Translator, Scope]]:
        statement = read_expression(expression)
        tree, outline = statement.right, self._namespace.outline
        with blame(statement):
            translator = Translator(self._namespace, self._new_lengths(tree))
            scope = {i.name: i for i in given}
            for name in (t.symbol for t in free_names(tree)):
                is_index = name in outline.index_names or name in translator.lengths
                if name and name not in scope and is_index and not self._is_value(name):
                    scope[name] = translator.index(name)
            yield tree, translator, Scope(scope)

    def _is_value(self, name: str) -> bool:
        return name in self._namespace.entries or self._namespace.outline.is_value(name)

    def _new_lengths(self, tree: Syntax) -> dict[str, int]:
        """Indices that the model gives no length range over the axis they subscript."""
        outline, axes = self._namespace.outline, self._namespace.axes
        lengths: dict[str, int] = {}
        for element, _ in names(tree):
            for k, subscript in enumerate(element.args if element.op == "name" else ()):
                name, array = subscript.symbol, element.value
                if not name or self._is_value(name):
                    continue
                column = outline.columns.get(array)
                new = column is not None and array not in outline.ranks and k < column.values.ndim
                if axes[name].length is not None:
                    if new:
                        axes.adopt(array, k, name)
                elif column is not None and new:
                    lengths.setdefault(name, column.values.shape[k])
                elif (length := axes[array, k].length) is not None:
                    lengths.setdefault(name, length)
        return lengths
