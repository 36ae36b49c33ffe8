"""Statements in LaTeX, as their author wrote them."""

import math
import re
from collections.abc import Iterable
from fractions import Fraction

from ppl_mh.language.syntax import Statement, Syntax, literal

_INFIX = {
    "<": "<", "<=": r"\le", ">": ">", ">=": r"\ge", "==": "=", "!=": r"\ne",
    "and": r"\land", "or": r"\lor",
}  # fmt: skip
_SETS = {"Reals": r"\mathbb{R}", "Integers": r"\mathbb{Z}"}
_GREEK = {
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda",
    "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega",
    "Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega",
}  # fmt: skip
_FENCES = {
    "Abs": ("|", "|"), "floor": (r"\lfloor", r"\rfloor"), "ceiling": (r"\lceil", r"\rceil"),
    "indicator": ("[", "]"), "FiniteSet": (r"\{", r"\}"),
}  # fmt: skip


def typeset(statement: Statement) -> str:
    left = _tree(statement.left) if statement.left else ""
    relation = {
        "~": r"\sim", "=": "=", "in": r"\in", "require": r"\text{require}\;",
        "logp": r"\log p \mathrel{+}=", "energy": r"\text{energy} =",
    }[statement.kind]  # fmt: skip
    guard = rf" \quad \text{{where}}\; {_tree(statement.guard)}" if statement.guard else ""
    return f"{left} {relation} {_tree(statement.right)}{guard}".strip()


def _word(word: str) -> str:
    if word in _GREEK:
        return f"\\{word}"
    safe = re.sub(r"[^\w']", "?", word).replace("_", r"\_")
    return safe if len(safe) <= 1 or safe.isdigit() else rf"\mathrm{{{safe}}}"


def _name(name: str, subscripts: Iterable[str]) -> str:
    parts = re.fullmatch(r"([^\W\d_]+)(?:_([^\W_]+)|_?(\d+))", name)
    head, below = _word(name), list(subscripts)
    if parts and not _word(parts[1]).startswith(r"\mathrm"):
        head, below = _word(parts[1]), [_word(parts[2] or parts[3]), *below]
    return (head or "x") + (f"_{{{','.join(below)}}}" if below else "")


def _fenced(text: str, left: str = "(", right: str = ")") -> str:
    return rf"\left{left} {text} \right{right}"


def _operand(tree: Syntax, *loose: str) -> str:
    """Part of an arithmetic expression, in brackets if it binds loosely."""
    text = _tree(tree)
    if tree.op in _INFIX or tree.op == "not":
        return _fenced(text, "[", "]")
    return _fenced(text) if tree.op in loose or (loose and text.startswith("-")) else text


def _number(value: float | Fraction) -> str:
    sign, size = "-" * (value < 0), abs(value)
    if isinstance(size, Fraction) and size.denominator > 1:
        return rf"{sign}\frac{{{size.numerator}}}{{{size.denominator}}}"
    digits, _, exponent = str(size).partition("e")
    scaled = digits + (rf" \cdot 10^{{{int(exponent)}}}" if exponent else "")
    return sign + (r"\infty" if size == math.inf else scaled)


def _product(factors: Iterable[Syntax]) -> str:
    sign, above, below = "", [], []
    for k, tree in enumerate(factors):
        power = tree.args[1] if tree.op == "^" else literal(1)
        if k == 0 and tree.op == "number" and tree.value < 0:
            sign = "-"
            above += [literal(-tree.value)] * (tree.value != -1)
        elif power.op == "number" and power.value < 0:
            base = tree.args[0]
            below.append(base if power.value == -1 else Syntax("^", [base, literal(-power.value)]))
        else:
            above.append(tree)

    def joined(trees: list[Syntax]) -> str:
        if len(trees) == 1 and below:
            return _operand(trees[0])
        parts = [_operand(t, "+", *(("sum", "product") * (t is not trees[-1]))) for t in trees]
        return "".join((r" \cdot " if p[0].isdigit() else r" \, ") * (k > 0) + p
                       for k, p in enumerate(parts)) or "1"  # fmt: skip

    return sign + (rf"\frac{{{joined(above)}}}{{{joined(below)}}}" if below else joined(above))


def _tree(tree: Syntax) -> str:
    op, value = tree.op, tree.value
    if op == "*":
        return _product(tree.args)
    if op == "+":
        return " + ".join(map(_operand, tree.args)).replace("+ -", "- ")
    if op == "^":
        base = _operand(tree.args[0], "+", "*", "^", "sum", "product")
        return f"{{{base}}}^{{{_tree(tree.args[1])}}}"
    if op in ("sum", "product"):
        signs = (rf"\{op[:4]}{_tree(limit)} " for limit in reversed(tree.args[1:]))
        return "".join(signs) + _operand(tree.args[0], "+")
    if op == "call" and value == "Piecewise":
        rows = [[_tree(part) for part in pair.args] for pair in tree.args]
        cases = (rf"{v} & " + (r"\text{otherwise}" if c == "1" else c) for v, c in rows)
        return r"\begin{cases} " + r" \\ ".join(cases) + r" \end{cases}"
    args = [_tree(arg) for arg in tree.args]
    listed = ", ".join(args)
    match op:
        case "number":
            return _number(value)
        case "name":
            return _SETS.get(value) or _name(value, args)
        case "limit":
            return (
                f"_{{{_word(value)}={args[0]}}}^{{{args[1]}}}" if args else f"_{{{_word(value)}}}"
            )
        case "keyword":
            return rf"\mathrm{{{_word(value)}}}={listed}"
        case "list":
            return _fenced(listed)
        case "not":
            return r"\lnot " + _fenced(listed)
        case "call" if value == "sqrt":
            return rf"\sqrt{{{listed}}}"
        case "call" if value in ("pi", "length"):
            return r"\pi" if value == "pi" else f"n{listed}"
        case "call" if value in _FENCES:
            return _fenced(listed, *_FENCES[value])
        case "call":
            listed = ", ".join(args[:2]) if value == "Interval" else listed
            return rf"\operatorname{{{value.replace('_', ' ')}}}" + _fenced(listed)
    parts = (_fenced(a) if t.op == "or" else a for t, a in zip(tree.args, args, strict=True))
    return f" {_INFIX[op]} ".join(parts)
