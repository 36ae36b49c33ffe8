"""A second reading of a model's text, which shares no code with the product.

It goes one element at a time through a batch of states, simulating what it is not given. Laws of
vectors and matrices are always written over the indices k and l.
"""

import ast
import functools
import itertools
import operator
import re
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from tests.calibration.laws import LAWS, Flat

STATEMENT = re.compile(r"(\w+)(?:\[([\w, ]+)\])? (~|=|in) (.*?)(?: where (.*))?")
# The axes of the value, and of each parameter.
SHAPES = {
    "Categorical": (0, [1]),
    "Dirichlet": (1, [1]),
    "Simplex": (1, []),
    "Multinomial": (1, [0, 1]),
    "MvNormal": (1, [1, 2]),
    "Wishart": (2, [0, 2]),
    "InverseWishart": (2, [0, 2]),
    "LKJ": (2, [0]),
}
OPERATORS = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Mod: operator.mod},
    **{ast.Div: np.divide, ast.Pow: np.float_power, ast.Eq: operator.eq, ast.NotEq: operator.ne},
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
}
FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "floor")},
    **{name: getattr(special, name) for name in ("expit", "logit", "erf", "erfc", "digamma")},
    **{"Abs": np.abs, "Min": np.minimum, "Max": np.maximum, "loggamma": special.gammaln},
    **{"atan": np.arctan, "asinh": np.arcsinh, "atan2": np.arctan2, "cosh": np.cosh},
    **{"And": np.minimum, "Or": np.maximum, "KroneckerDelta": lambda a, b: 1 * (a == b)},
}


@dataclass
class Case:
    """A model as the product is given it. Observed variables are in `data` once simulated."""

    lines: list = field(default_factory=list)
    logp: list = field(default_factory=list)
    indices: dict = field(default_factory=dict)
    data: dict = field(default_factory=dict)

    @functools.cached_property
    def statements(self):
        found = {}
        for line in self.lines:
            if not line.startswith("require"):
                name, subscripts, kind, right, guard = STATEMENT.fullmatch(line).groups()
                subscripts = subscripts.replace(" ", "").split(",") if subscripts else []
                found.setdefault(name, []).append((subscripts, kind, right, guard or "True"))
        return found

    def shape(self, name):
        general = self.statements[name][-1][0]  # elements stated on their own come first
        return tuple(self.indices[i] for i in general)

    def is_defined(self, name):
        return all(kind == "=" for _, kind, _, _ in self.statements[name])


@functools.cache
def parse(text):
    return ast.parse(text, mode="eval").body


class Batch:
    """n states, with their log-density and their log-weight as draws from the posterior.

    `given` holds values with the batch as their first axis; the rest are drawn from their priors.
    """

    def __init__(self, case, n, rng=None, given=()):
        self.case, self.n, self.rng, self.given = case, n, rng, dict(given)
        self.elements, self.log_density, self.log_weight = {}, np.zeros(n), np.zeros(n)
        with np.errstate(all="ignore"):
            self.values = {name: np.moveaxis(self._whole(name), -1, 0) for name in case.statements}
            for line in (line for line in case.lines if line.startswith("require")):
                self._require(parse(line.removeprefix("require ")))
            for term in case.logp:
                self._weigh(self._value(parse(term), {}))
        for total in (self.log_density, self.log_weight):
            total[~np.isfinite(total)] = -np.inf

    def _weigh(self, term):
        self.log_density += term
        self.log_weight += term

    def _require(self, tree):
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        free = [i for i in self.case.indices if i in names]
        for place in np.ndindex(*(self.case.indices[i] for i in free)):
            self._weigh(np.log(self._value(tree, dict(zip(free, place, strict=True)))))

    def _whole(self, name):
        out = np.empty((*self.case.shape(name), self.n))
        for place in np.ndindex(out.shape[:-1]):
            out[place] = self._element(name, place)
        return out

    def _element(self, name, place):
        if name not in self.case.statements:
            return np.asarray(self.case.data[name])[place]
        if (name, place) not in self.elements:
            self._state(name, place)
        return self.elements[name, place]

    def _state(self, name, place):
        for subscripts, kind, right, guard in self.case.statements[name]:
            at = dict(zip(subscripts, place, strict=True))
            own = all(int(s) == p for s, p in at.items() if s.isdigit())
            if own and self._value(parse(guard), at):
                if kind == "=":
                    self.elements[name, place] = self._value(parse(right), at)
                else:
                    self._sample(name, place, parse(right), at)
                return
        raise LookupError(f"no statement covers {name}{place}")

    def _sample(self, name, place, tree, at):
        family = tree.id if isinstance(tree, ast.Name) else tree.func.id
        rank, ranks = SHAPES.get(family, (0, itertools.repeat(0)))
        trees = getattr(tree, "args", [])
        named = {k.arg: k.value for k in getattr(tree, "keywords", [])}
        values = [self._array(t, at, r) for t, r in zip([*trees, *named.values()], ranks)]  # noqa: B905
        if family in ("LKJ", "Simplex"):
            d = self.case.indices["k"]
            law = LAWS[family](*values, d if values else np.ones((d, self.n)))
        else:
            keywords = dict(zip(named, values[len(trees) :], strict=True))
            law = LAWS[family](*values[: len(trees)], **keywords)
        lead = place[: len(place) - rank]
        x = np.asarray(self.case.data[name])[lead] if name in self.case.data else np.nan
        if not np.isnan(x).any():
            x = x[..., None] if rank else x
            self._weigh(law.log_density(x))
        elif name in self.given:
            x = np.moveaxis(self.given[name], 0, -1)[lead].astype(float)
            self.log_density += law.log_density(x)
        else:
            x = law.draw(self.rng, self.n).astype(float)
            self.log_density += np.nan  # not needed, so not worked out
            self.log_weight += 0 * x.sum(tuple(range(rank)))  # a draw that overflowed is dropped
            if isinstance(law, Flat):
                self.log_weight -= law.cover.log_density(x)
        for own in np.ndindex(np.shape(x)[:rank]):
            self.elements[name, lead + own] = x[own] if rank else x

    def _array(self, tree, at, rank):
        if not rank:
            return self._value(tree, at)
        out = np.empty((*[self.case.indices["k"]] * rank, self.n))
        for place in np.ndindex(out.shape[:-1]):
            entry = tree.elts[place[0]] if isinstance(tree, ast.List) else tree
            out[place] = self._value(entry, at | dict(zip("kl", place, strict=False)))
        return out

    def _value(self, tree, at):
        match tree:
            case ast.Constant(value):
                return value
            case ast.Name("oo"):
                return np.inf
            case ast.Name(name):
                return at[name] if name in at else self._element(name, ())
            case ast.UnaryOp(ast.USub(), operand):
                return -self._value(operand, at)
            case ast.BinOp(left, op, right):
                return OPERATORS[type(op)](self._value(left, at), self._value(right, at))
            case ast.Compare(left, [op], [right]):
                return 1 * OPERATORS[type(op)](self._value(left, at), self._value(right, at))
            case ast.Subscript(ast.Name(name), inside):
                subscripts = inside.elts if isinstance(inside, ast.Tuple) else [inside]
                return self._gather(name, tuple(self._value(s, at) for s in subscripts))
            case ast.Call(ast.Name("Sum" | "Product" as name), [body, *limits]):
                return self._reduce(sum if name == "Sum" else _product, body, limits, at)
            case ast.Call(ast.Name("Piecewise"), pieces):
                return self._piecewise(pieces, at)
            case ast.Call(ast.Name(name), args, keywords):
                named = {k.arg: self._value(k.value, at) for k in keywords}
                return (FUNCTIONS.get(name) or LAWS[name])(
                    *(self._value(a, at) for a in args), **named
                )
        raise SyntaxError(ast.unparse(tree))

    def _gather(self, name, place):
        for axis, s in enumerate(place):
            if np.ndim(s):
                out = np.empty(self.n)
                for level in np.unique(s):
                    picked = self._gather(name, (*place[:axis], level, *place[axis + 1 :]))
                    np.copyto(out, picked, where=s == level)
                return out
        assert min(place) >= 0
        return self._element(name, tuple(map(int, place)))

    def _reduce(self, combine, body, limits, at):
        if not limits:
            return self._value(body, at)
        if isinstance(limit := limits[-1], ast.Name):
            i, values = limit.id, range(self.case.indices[limit.id])
        else:
            i, low, high = limit.elts[0].id, *(self._value(end, at) for end in limit.elts[1:])
            values = range(low, high + 1)
        return combine(self._reduce(combine, body, limits[:-1], at | {i: v}) for v in values)

    def _piecewise(self, pieces, at):
        value, condition = pieces[0].elts
        holds = self._value(condition, at)
        if np.ndim(holds):
            return np.where(holds, self._value(value, at), self._piecewise(pieces[1:], at))
        return self._value(value, at) if holds else self._piecewise(pieces[1:], at)


def _product(terms):
    return functools.reduce(operator.mul, terms, 1)
