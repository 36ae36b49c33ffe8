"""Terms as Python expressions. Every choice is a select, so that loops vectorise."""

import math

from ppl_mh.algebra.arithmetic import add, addends, coefficient, mul, strong_zeros
from ppl_mh.algebra.functions import apply
from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.terms import COMPARISONS, ONE, Array, Term, node, number, walk
from ppl_mh.compile.memory import worth_tabulating
from ppl_mh.compile.source import Source

FUNCTION_WORK = 20


class Expressions(Source):
    def real(self, term: Term) -> str:
        return self.once(term, "real", self._real)

    def whole(self, term: Term) -> str:
        return self.once(term, "whole", self._whole)

    def test(self, term: Term) -> str:
        return self.once(term, "test", self._test)

    def reduce(self, term: Term) -> str:
        """A term that binds indices."""
        raise NotImplementedError

    def literal(self, x: float) -> str:
        return (
            repr(x) if math.isfinite(x) else repr(x).replace(repr(abs(x)), self.use(repr(abs(x))))
        )

    def place(self, element: Term) -> str:
        return f"{self.pointer(element.value)}[{self.offset(element.value, element.args)}]"

    def offset(self, array: Array, subscripts: tuple[Term, ...]) -> str:
        """Row-major. A subscript out of range is under a false condition, so it is clamped."""
        code = "0"
        for axis, (s, n) in enumerate(zip(subscripts, array.shape, strict=True)):
            at, safe = self.whole(s), s.low >= 0 and s.high < n and s.integer
            length = "" if safe and not axis else self.argument((array, axis), f"n_{array.name}", n)
            at = at if safe else f"max(min({at}, {length} - 1), 0)"
            code = at if not axis else f"{code if axis == 1 else f'({code})'} * {length} + {at}"
        return code

    def _table(self, term: Term, whole: bool) -> str:
        axes = tuple(i for i in self.bound() if i in term.indices)
        return self.place(self.memory.tabulate(term, axes, whole))

    def _real(self, t: Term) -> str:
        if not any(u.op in ("element", "index", "size", "random") for u in walk(t)):
            return self.literal(float(evaluate(t)))
        if worth_tabulating(t):
            return self._table(t, False)
        if t.boolean:
            return self.call("select", self.test(t), 1.0, 0.0)
        if t.bound:
            return self.reduce(t)
        args = t.args
        match t.op:
            case "index":
                return f"float({self.whole(t)})"
            case "element":
                exact = self.memory.address(t.value)[1] == "float64"
                return self.place(t) if exact else f"float({self.place(t)})"
            case "+":
                return self._sum(t)
            case "*":
                return self._product(t)
            case "^":
                return self._power(*args)
            case "where":
                return self.call("select", self.test(args[0]), *map(self.real, args[1:]))
            case "require":
                return self.call("select", self.test(args[0]), 0.0, self.literal(-math.inf))
            case "random":
                return self.call(t.value[0], self.pointer(self.memory.rng), *map(self.real, args))
        return self._function(t)

    def _function(self, t: Term) -> str:
        x = t.args[0]
        match t.op:
            case "abs":
                return f"abs({self.real(x)})"
            case "sign":
                return self.real(compare("<", 0, x) - compare("<", x, 0))
            case "min" | "max":
                a, b = map(self.real, t.args)
                return self.call("select", f"{a} {'<' if t.op == 'min' else '>'} {b}", a, b)
            case "mod":
                return (
                    f"float({self.whole(t)})" if t.integer else " % ".join(map(self.real, t.args))
                )
            case "logaddexp":
                top, gap = apply("max", *t.args), x - t.args[1]
                rest = self.call("softplus", f"-abs({self._signed(gap)})")
                both = f"({self.real(x)} == {self.real(t.args[1])})"  # also two infinities
                return f"{self.real(top)} + {self.call('select', both, math.log(2), rest)}"
        self.work += FUNCTION_WORK * self.scopes[-1].trips
        if t.op == "log" and x.op == "+" and x.args[-1] is ONE:
            return self.call("log1p", self.real(x - 1))
        if t.op in ("softplus", "expit"):
            return self.call(t.op, self._signed(x))
        return self.call(t.op, *map(self.real, t.args))

    def _signed(self, x: Term) -> str:
        """x and -x come from one value, so that their functions share exp(-|x|)."""
        return f"-{self.real(-x)}" if x.op == "+" and (-x).key < x.key else self.real(x)

    def _grouped(self, terms: list[Term], join: object) -> list[Term]:
        """The data among the terms as one, and what changes least first."""
        known = [t for t in terms if not t.unknowns]
        if len(known) > 1 and len(known) < len(terms):
            joined = (add if join is add else mul)(*known)
            if worth_tabulating(joined):
                terms = [joined, *(t for t in terms if t.unknowns)]
        return sorted(terms, key=self.depth)

    def _sum(self, t: Term) -> str:
        code = ""
        for term in self._grouped(list(t.args), add):
            minus = coefficient(term)[0] < 0 and bool(term.unknowns or term.op == "number")
            code += (" - " if minus else " + ") + self.real(-term if minus else term)
        return code[3:] if code[1] == "+" else "-" + code[3:]

    def _product(self, t: Term) -> str:
        zeros = strong_zeros(t)
        rest = self._grouped([f for f in t.args if not f.boolean], mul)
        code = " * ".join(map(self.real, rest))
        tests = [self.test(f) if f.boolean else f"({self.real(f)} != 0.0)" for f in zeros]
        return self.call("select", " & ".join(tests), code, 0.0) if tests else code

    def _power(self, base: Term, exponent: Term) -> str:
        p = exponent.value if exponent.op == "number" else None
        if p is None or (2 * p) % 1 or abs(p) > 64:
            if base.low > 0:
                return self.real(node("exp", (exponent * node("log", (base,)),)))
            self.work += 3 * FUNCTION_WORK * self.scopes[-1].trips
            return self.call("power", self.real(base), self.real(exponent))

        def raised(q: float) -> str:
            return self.real(base if q == 1 else node("^", (base, number(q))))

        if p == -1:
            return f"1.0 / {self.real(base)}"
        if p == -0.5:
            return f"1.0 / {raised(-p)}"
        if p == 0.5:
            return self.call("sqrt", self.real(base))
        first = p - int(p) if p % 1 else int(p / 2)
        return f"{raised(first)} * {raised(p - first)}"

    def _whole(self, t: Term) -> str:
        if t.op == "number":
            return str(int(t.value))
        if t.op == "size":
            return self.argument(t, "n", t.value)
        if t.op == "index":
            return self.bound()[t]
        if worth_tabulating(t):
            return f"int({self._table(t, True)})"
        if t.boolean:
            return self.call("select", self.test(t), 1, 0)
        match t.op if t.integer else "":
            case "element":
                return f"int({self.place(t)})"
            case "+":
                signed = ((coefficient(a)[0] < 0, a) for a in addends(t))
                parts = [
                    f"- {self.whole(-a)}" if minus else f"+ {self.whole(a)}" for minus, a in signed
                ]
                return " ".join(sorted(parts, key=lambda part: part[0])).removeprefix("+ ")
            case "*":
                return " * ".join(map(self.whole, t.args))
            case "min" | "max" | "abs":
                return f"{t.op}({', '.join(map(self.whole, t.args))})"
            case "where":
                return self.call("select", self.test(t.args[0]), *map(self.whole, t.args[1:]))
            case "mod":
                return self._remainder(*t.args)
        return f"int({self.real(t)})"

    def _remainder(self, x: Term, modulus: Term) -> str:
        a, n = self.whole(x), self.whole(modulus)
        if x.low >= 0 and x.high < 2 * modulus.low:
            return self.call("select", f"{a} >= {n}", f"{a} - {n}", a)
        if x.low >= -modulus.low and x.high < modulus.low:
            return self.call("select", f"{a} < 0", f"{a} + {n}", a)
        return f"{a} % {n}"

    def _test(self, t: Term) -> str:
        if t.op == "number":
            return str(bool(t.value))
        if worth_tabulating(t):
            return f"{self._table(t, True)} != 0"
        if t.op not in COMPARISONS:
            return (" | " if t.op == "or" else " & ").join(map(self.test, t.args))
        exact = all(a.integer and not any(u.bound for u in walk(a)) for a in t.args)
        return f" {t.op} ".join(map(self.whole if exact else self.real, t.args))
