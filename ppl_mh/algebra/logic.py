"""Conditions and choices. A comparison that the ranges of its sides decide is decided at once."""

from ppl_mh.algebra.arithmetic import factors, mul
from ppl_mh.algebra.terms import FALSE, TRUE, ZERO, Operand, Term, as_term, node, ordered, size


def compare(op: str, left: Operand, right: Operand) -> Term:
    a, b = as_term(left), as_term(right)
    if op in (">", ">="):
        op, a, b = op.replace(">", "<"), b, a
    if op in ("==", "!="):
        gap = a - b if a.integer and b.integer else None
        if a is b or gap is ZERO:
            return TRUE if op == "==" else FALSE
        if a.high < b.low or b.high < a.low or (gap and (gap.low > 0 or gap.high < 0)):
            return FALSE if op == "==" else TRUE
        return node(op, ordered([a, b]))
    if a is b:
        return TRUE if op == "<=" else FALSE
    if a.high < b.low or (op == "<=" and a.high <= b.low):
        return TRUE
    if b.high < a.low or (op == "<" and b.high <= a.low):
        return FALSE
    return node(op, (a, b))


def equal(a: Operand, b: Operand) -> Term:
    return compare("==", a, b)


def within(value: Term, span: range) -> Term:
    """Whether a whole number lies in a range."""
    start = size(span.start) if span.start else ZERO
    return compare("<=", start, value) * compare("<", value, size(span.stop))


def either(*conditions: Term) -> Term:
    options = {o for c in conditions for o in (c.args if c.op == "or" else (c,))} - {FALSE}
    if TRUE in options:
        return TRUE
    return node("or", ordered(options)) if len(options) > 1 else next(iter(options), FALSE)


def negate(condition: Term) -> Term:
    match condition.op:
        case "number":
            return 1 - condition
        case "*":
            return either(*map(negate, factors(condition)))
        case "or":
            return mul(*map(negate, condition.args))
    opposite = {"<": ">=", "<=": ">", "==": "!=", "!=": "=="}
    return compare(opposite[condition.op], *condition.args)


def where(condition: Term, then: Operand, otherwise: Operand) -> Term:
    a, b = as_term(then), as_term(otherwise)
    if condition is TRUE or a is b:
        return a
    if condition is FALSE:
        return b
    if b is ZERO:
        return condition * a
    if a is ZERO:
        return negate(condition) * b
    if a.boolean and b.boolean:
        return either(condition * a, negate(condition) * b)
    return node("where", (condition, a, b))


def require(condition: Term) -> Term:
    """The log of a condition: 0 where it holds and -inf elsewhere."""
    return ZERO if condition is TRUE else node("require", (condition,))
