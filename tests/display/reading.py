"""Shown formulas read back as numbers: sympy objects, and the text of an explanation.

`values` maps each name to a number or an array. A false condition cancels what it multiplies.
"""

import ast
import itertools
import math
import operator
import re
from collections import namedtuple

import numpy as np
import sympy as sp
from scipy import special, stats

from ppl_mh.display import objects
from ppl_mh.language.statements import indicator
from ppl_mh.language.symbolic import Symbolic

Law = namedtuple("Law", "family args keywords")
FUNCTIONS = {
    "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "Abs": abs, "Min": min, "Max": max,
    "Mod": operator.mod, "floor": np.floor, "sin": np.sin, "cos": np.cos, "erf": special.erf,
    "erfc": special.erfc, "loggamma": special.gammaln, "expit": special.expit,
    "log_ndtr": special.log_ndtr, "inverse": np.linalg.inv, "cholesky": np.linalg.cholesky,
    "logdet": lambda a: np.linalg.slogdet(a)[1],
}  # fmt: skip
REDUCTIONS = {"Sum": sum, "Largest": max, "Smallest": min}
OPERATORS = {
    "Add": operator.add, "Sub": operator.sub, "Mod": operator.mod, "Lt": operator.lt,
    "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge, "Eq": operator.eq,
    "NotEq": operator.ne, "In": lambda x, values: x in values,
}  # fmt: skip
RELATIONS = {"<": "Lt", "<=": "LtE", ">": "Gt", ">=": "GtE", "==": "Eq", "!=": "NotEq"}


def element(array, subscripts):
    assert min(subscripts) >= 0, "a subscript must not wrap"
    return np.float64(array[tuple(map(int, subscripts))])


def points(values, spans):
    for point in itertools.product(*spans.values()):
        yield values | dict(zip(spans, point, strict=True))


def product(factors):
    """Of functions that give the factors."""
    result = np.float64(1)
    for factor in factors:
        if (value := factor()) == 0:
            return np.float64(0)
        result *= value
    return result


def from_sympy(e, values):
    def value(part):
        return from_sympy(part, values)

    if isinstance(e, Symbolic):
        pairs = e.arguments()
        keywords = {key: value(v) for key, v in pairs if key}
        return Law(type(e).__name__, [value(v) for key, v in pairs if not key], keywords)
    if isinstance(e, sp.Indexed):
        return element(values[e.base.name], list(map(value, e.indices)))
    if isinstance(e, sp.Symbol | sp.Idx):
        return np.float64(values[e.name])
    if e.is_Atom:
        return np.float64(bool(e) if e in (sp.true, sp.false) else e)
    if isinstance(e, sp.Sum | objects.Binder):
        spans = {i.name: range(first, last + 1) for i, first, last in e.limits}
        entries = [from_sympy(e.function, point) for point in points(values, spans)]
        if (kind := type(e).__name__) in REDUCTIONS:
            return REDUCTIONS[kind](entries)
        result = FUNCTIONS[kind.lower()](np.reshape(entries, list(map(len, spans.values()))))
        return element(result, list(map(value, e.subscripts))) if e.subscripts else result
    if isinstance(e, sp.Piecewise):
        return next(value(case) for case, test in e.args if value(test))
    if isinstance(e, sp.Mul | sp.And):
        tests_first = sorted(
            e.args, key=lambda f: (not isinstance(f, indicator), f.has(sp.Indexed))
        )
        return product(lambda f=f: value(f) for f in tests_first)
    if isinstance(e, sp.Pow):
        return value(e.base) ** exponent if (exponent := value(e.exp)) else np.float64(1)
    if e.is_Relational:
        return np.float64(OPERATORS[RELATIONS[e.rel_op]](*map(value, e.args)))
    if isinstance(e, sp.Or):
        return np.float64(any(map(value, sorted(e.args, key=lambda test: test.has(sp.Indexed)))))
    if isinstance(e, sp.Add | indicator):
        return sum(map(value, e.args))
    return FUNCTIONS[type(e).__name__](*map(value, e.args))


def in_set(x, support, values):
    if isinstance(support, sp.ConditionSet):
        return in_set(x, support.base_set, values) and from_sympy(support.condition, values)
    if isinstance(support, sp.Interval):
        return from_sympy(support.start, values) <= x <= from_sympy(support.end, values)
    if isinstance(support, sp.FiniteSet):
        return x in list(map(float, support))
    return isinstance(support, objects.Space) or int(x) in support


def parse(text):
    text = re.sub(r"\blambda\b", "λ", text.replace("^", "**").replace("'", "ʹ"))
    return ast.parse(text, mode="eval").body


def _name(node):
    return node.id.replace("λ", "lambda").replace("ʹ", "'")


class TextReader:
    """`lengths` has each index's length, and `named` the lines that begin with "where"."""

    def __init__(self, lengths, named=()):
        self.lengths, self.named = lengths, {}
        for line in named:
            left, right = map(parse, line.removeprefix("where ").split(" = ", 1))
            indices = [_name(i) for i in left.slice.elts] if hasattr(left, "slice") else []
            self.named[_name(left.value if indices else left)] = indices, right

    def __call__(self, text, values):
        return self.read(parse(text), values)

    def log(self, node, values):
        """Of a density, which itself may underflow."""
        match node:
            case ast.BinOp(left, ast.Mult(), right):
                return self.log(left, values) + self.log(right, values)
            case ast.Call(ast.Name("exp"), [exponent]):
                return self.read(exponent, values)
            case ast.BinOp(base, ast.Pow(), exponent):
                weight = self.read(exponent, values)
                return weight and weight * np.log(abs(self.read(base, values)))
        return np.log(self.read(node, values))

    def span(self, limit, values):
        if isinstance(limit, ast.Name):
            return _name(limit), range(self.lengths[_name(limit).rstrip("'")])
        first, last = (int(self.read(end, values)) for end in limit.elts[1:])
        return _name(limit.elts[0]), range(first, last + 1)

    def look_up(self, name, values):
        if name not in self.named:
            return (values | {"oo": np.inf, "pi": np.pi, "Integers": range(-999, 999)})[name]
        indices, tree = self.named[name]
        spans = {i: range(self.lengths[i.rstrip("'")]) for i in indices}
        entries = [self.read(tree, point) for point in points(values, spans)]
        return np.reshape(entries, list(map(len, spans.values())))[()]

    def read(self, node, values):
        def value(part):
            return self.read(part, values)

        match node:
            case ast.Constant(number):
                return np.float64(number)
            case ast.Name():
                return self.look_up(_name(node), values)
            case ast.Set([first, ast.Constant(dots), last]) if dots is ...:
                return range(int(value(first)), int(value(last)) + 1)
            case ast.Set(members) | ast.Tuple(members):
                return list(map(value, members))
            case ast.Subscript(array, subscripts):
                return element(value(array), np.ravel(value(subscripts)))
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, ast.Mult(), right):
                return product([lambda: value(left), lambda: value(right)])
            case ast.BinOp(left, ast.Div(), right):
                return product([lambda: value(left), lambda: 1 / value(right)])
            case ast.BinOp(left, ast.Pow(), right):
                return value(left) ** exponent if (exponent := value(right)) else np.float64(1)
            case ast.BinOp(left, op, right):
                return OPERATORS[type(op).__name__](value(left), value(right))
            case ast.BoolOp(op, tests):
                return np.float64((all if isinstance(op, ast.And) else any)(map(value, tests)))
            case ast.Compare(left, ops, others):
                pairs = zip(ops, itertools.pairwise(map(value, [left, *others])), strict=True)
                return np.float64(all(OPERATORS[type(op).__name__](*ab) for op, ab in pairs))
            case ast.Call(ast.Name("Piecewise"), cases):
                return next(value(case.elts[0]) for case in cases if value(case.elts[1]))
            case ast.Call(ast.Name(name), [body, *limits]) if name in REDUCTIONS:
                spans = dict(self.span(limit, values) for limit in limits)
                return REDUCTIONS[name](self.read(body, at) for at in points(values, spans))
            case ast.Call(ast.Name(name), args, keywords):
                if name in FUNCTIONS:
                    return FUNCTIONS[name](*map(value, args))
                return Law(name, list(map(value, args)), {k.arg: value(k.value) for k in keywords})
        raise AssertionError(f"cannot read {ast.unparse(node)}")


def log_density(laws, x):
    """By scipy. For a vector or a matrix there is a law for each element of x, and else one."""
    family, args, keywords = laws[0]
    if family == "Truncated":
        inside = keywords.get("lower", -np.inf) <= x <= keywords.get("upper", np.inf)
        return log_density(args, x) if inside else -np.inf
    if np.ndim(x):
        entries = np.reshape([law.args[-1] for law in laws], x.shape)
        if family == "Dirichlet":
            return stats.dirichlet.logpdf(x, entries)
        wishart = {"Wishart": stats.wishart, "InverseWishart": stats.invwishart}[family]
        assert np.allclose(entries, entries.T)
        return wishart.logpdf(x, args[0], entries)
    a, b = [*args, keywords.get("prec", 1) ** -0.5, None][:2]
    return {
        "Bernoulli": lambda: (
            stats.bernoulli.logpmf(x, a)
            if args
            else special.log_expit((2 * x - 1) * keywords["logit"])
        ),
        "Beta": lambda: stats.beta.logpdf(x, a, b),
        "Gamma": lambda: stats.gamma.logpdf(x, a, scale=1 / b),
        "Geometric": lambda: stats.geom.logpmf(x, a),
        "InverseGamma": lambda: stats.invgamma.logpdf(x, a, scale=b),
        "LogNormal": lambda: stats.lognorm.logpdf(x, b, scale=math.exp(a)),
        "NegativeBinomial": lambda: stats.nbinom.logpmf(x, b, b / (a + b)),
        "Normal": lambda: stats.norm.logpdf(x, a, b),
        "Pareto": lambda: stats.pareto.logpdf(x, a, scale=b),
        "Poisson": lambda: stats.poisson.logpmf(x, a),
        "Uniform": lambda: stats.uniform.logpdf(x, a, b - a),
    }[family]()
