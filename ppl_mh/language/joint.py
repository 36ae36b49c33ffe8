"""The Joint: what every way of writing a model becomes."""

from dataclasses import dataclass
from typing import Any, Literal

from ppl_mh.algebra.terms import Array, Term

Space = Literal["real", "integer", "simplex", "covariance", "correlation"]


@dataclass(frozen=True)
class Origin:
    """Where a factor came from, for messages."""

    text: str
    line: int | None = None
    variable: str | None = None  # the name on the left of `~`

    def __str__(self) -> str:
        return f"`{self.text}`" + (f" (line {self.line})" if self.line else "")


@dataclass(frozen=True)
class Factor:
    """One term of the log-density, summed over its indices.

    A guard is a condition that multiplies the term. A constraint is `require(condition)`.
    """

    term: Term
    indices: tuple[Term, ...]
    origin: Origin


@dataclass(frozen=True, eq=False)
class Variable:
    """An unknown.

    Its support is its space (over the last axis for a simplex, the last two for a matrix), cut to
    [array.low, array.high] and to `levels`, if any. Narrower or moving bounds are factors.
    """

    array: Array
    indices: tuple[Term, ...]  # one for each axis, over the whole of it, with distinct names
    dims: tuple[str, ...]
    space: Space
    levels: tuple[float, ...] | None = None  # the values of a FiniteSet that is not a range
    # The gaps of an observed variable on which nothing else depends. Their own density is
    # normalised, so dropping the whole of it, constants included, integrates them out.
    predictive: bool = False

    @property
    def name(self) -> str:
        return self.array.name

    @property
    def element(self) -> Term:
        return self.array[self.indices]

    @property
    def discrete(self) -> bool:
        return self.space == "integer" or self.levels is not None


@dataclass(frozen=True, eq=False)
class Quantity:
    """A named value for each of its indices: a definition, or data."""

    name: str
    indices: tuple[Term, ...]
    dims: tuple[str, ...]
    term: Term


@dataclass(frozen=True, eq=False)
class Sampled:
    """A `~` statement, kept whole for pointwise likelihoods and predictive draws.

    Each row is one value of `indices` at which the guard holds. A vector or matrix distribution
    spans `event` too. Parameters may run over `own`: the event, then any index that appears only
    on the right (the categories, or the column of a covariance).
    """

    name: str
    origin: Origin
    observed: bool
    target: Term  # the value, with its gaps imputed
    subscripts: tuple[Term, ...]
    dims: tuple[str, ...]  # one for each subscript
    indices: tuple[Term, ...]
    event: tuple[Term, ...]
    guard: Term
    present: Term  # false at the gaps of an observed variable
    family: str
    parameters: dict[str, Term]  # for Truncated and Censored, with those of the inner family
    own: tuple[Term, ...]
    log_density: Term  # of one row, inside the support
    support: Term  # whether a row is inside it
    draw: Term | None


@dataclass(frozen=True, eq=False)
class Joint:
    """An unnormalised log-density: the sum of its factors."""

    variables: tuple[Variable, ...]
    factors: tuple[Factor, ...]
    definitions: tuple[Quantity, ...]  # those that depend on unknowns; factors have them inlined
    observed: tuple[Quantity, ...]  # NaN at the gaps
    constants: tuple[Quantity, ...]  # the rest of the data that the model names
    coords: dict[str, Any]  # dim -> labels, for labelled axes
    text: str  # the model as its author would read it
    latex: tuple[str, ...]
    notes: tuple[str, ...]  # what each run tells the user: what was observed, what is imputed
    sampled: tuple[Sampled, ...] = ()  # one for each `~` statement
    label_columns: tuple[tuple[str, str], ...] = ()  # a column of labels, and the dim they name
