"""Terms as text in the notation of spec files, and as LaTeX in which names stay text."""

import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import ClassVar

from ppl_mh.algebra.arithmetic import coefficient, factors
from ppl_mh.algebra.terms import MATRIX_FUNCTIONS, ONE, Number, Term, node, number
from ppl_mh.display.spelling import MIRRORED, fraction, is_mirrored, shortest, smallest
from ppl_mh.language import typeset

Binding = IntEnum("Binding", "MODULO SUM PRODUCT POWER ATOM")  # from the loosest to the tightest
GREEK = re.compile("([α-ξπρσ-ωΓΔΘΛΞΠΣΦΨΩ])")  # those that LaTeX has a command for
Written = tuple[str, Binding]


class Notation(ABC):
    """Writes spelt terms. `lengths` has each index that a sum may name without its limits."""

    words: ClassVar[dict[str, str]]
    templates: ClassVar[dict[str, str]]
    beside: ClassVar[tuple[str, ...]]  # what follows a fraction, rather than go above its line

    def __init__(self, lengths: Mapping[str, int], element: Term) -> None:
        self.lengths, self.element = lengths, element

    def __call__(self, t: Term) -> str:
        return self.write(t)[0]

    def word(self, text: str) -> str:
        return self.words.get(text, text)

    def tight(self, t: Term, least: Binding) -> str:
        text, binding = self.write(t)
        return self.templates["brackets"] % text if binding < least else text

    def condition(self, t: Term, inside: str = "") -> str:
        if t.op in ("*", "or"):
            glue = self.word(" and " if t.op == "*" else " or ")
            text = glue.join(self.condition(a, t.op) for a in t.args)
            return self.templates["brackets"] % text if inside else text
        (left, right), op = t.args, t.op
        if is_mirrored(left, right, self.element):
            left, right, op = right, left, MIRRORED[op]
        return f"{self(left)} {self.word(op)} {self(right)}"

    def write(self, t: Term) -> Written:
        if t.boolean and t.args and t.op != "*":
            return self.templates["indicator"] % self.condition(t), Binding.ATOM
        match t.op:
            case "number" if isinstance(t.value, int | float):
                value = shortest(t.value)
                text, binding = self.number(-value if value < 0 else value)
                return ("-" + text, Binding.SUM) if value < 0 else (text, binding)
            case "index" | "element":
                return self.name(t.name, t.args), Binding.ATOM
            case "pi":
                return self.word("pi"), Binding.ATOM
            case "+":
                first, *rest = (self.tight(a, Binding.SUM) for a in t.args)
                signed = (f" - {a[1:]}" if a.startswith("-") else f" + {a}" for a in rest)
                return first + "".join(signed), Binding.SUM
            case "*" if (body := smallest(t)) is not None:
                return self.binder("smallest", body, coefficient(t)[1].bound)
            case "*" | "^" | "number":
                return self.quotient(t)
            case "mod":
                operands = (self.tight(a, Binding.POWER) for a in t.args)
                return self.word(" % ").join(operands), Binding.MODULO
            case "where":
                cases = []
                while t.op == "where":
                    cases.append((self(t.args[1]), self.condition(t.args[0])))
                    t = t.args[2]
                return self.cases(cases, self(t)), Binding.ATOM
            case "sum" | "largest":
                return self.binder(t.op, t.args[0], t.bound)
            case op if op in MATRIX_FUNCTIONS:
                entry = t.args[0]  # an element that ends in the row and the column
                matrix = self.templates[op] % self.name(entry.name, entry.args[:-2])
                return self.entry(matrix, t.args[3:]), Binding.ATOM
        return self.call(t.op, [self(a) for a in t.args]), Binding.ATOM

    def quotient(self, t: Term) -> Written:
        negative, above, below = fraction(t)
        if t.op == "^" and not below:
            if t.args[1].op == "number" and t.args[1].value == 0.5:
                return self.call("sqrt", [self(t.args[0])]), Binding.ATOM
            return self.power(*t.args), Binding.POWER
        if below and not negative and [a.op for a in above] == ["exp"]:  # as a density is written
            powers = [_reciprocal(b) for b in below]
            text = self.word("*").join([*(self.power(*p) for p in powers), self(above[0])])
        elif below and above and above[-1].op in self.beside:
            text = self.ratio(above[:-1], below) + self.word("*") + self(above[-1])
        else:
            text = self.ratio(above, below) if below else self.product(above)
        return ("-" + text, Binding.SUM) if negative else (text, Binding.PRODUCT)

    def is_whole_axis(self, i: Term) -> bool:
        return i.range == range(self.lengths.get(i.name.rstrip("'"), -1))

    def call(self, name: str, arguments: Sequence[str]) -> str:
        listed = ", ".join(arguments)
        if name in self.templates:
            return self.templates[name] % listed
        return self.templates["function"] % name + self.templates["brackets"] % listed

    @abstractmethod
    def name(self, name: str, subscripts: Sequence[Term] = ()) -> str: ...
    @abstractmethod
    def entry(self, matrix: str, subscripts: Sequence[Term]) -> str: ...
    @abstractmethod
    def number(self, size: Number) -> Written: ...
    @abstractmethod
    def product(self, terms: Sequence[Term]) -> str: ...
    @abstractmethod
    def ratio(self, above: Sequence[Term], below: Sequence[Term]) -> str: ...
    @abstractmethod
    def power(self, base: Term, exponent: Term) -> str: ...
    @abstractmethod
    def cases(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str: ...
    @abstractmethod
    def binder(self, op: str, body: Term, over: Sequence[Term]) -> Written: ...


def _reciprocal(t: Term) -> tuple[Term, Term]:
    """1/t as a base and an exponent."""
    base, exponent = t.args if t.op == "^" and t.args[1].op == "number" else (t, ONE)
    return base, -exponent


class Text(Notation):
    beside = ("exp",)
    words: ClassVar = {}
    templates: ClassVar = {
        "brackets": "(%s)", "indicator": "(%s)", "function": "%s", "keyword": "%s=",
        "set": "{%s}", "prose": "%s", "abs": "Abs(%s)", "min": "Min(%s)", "max": "Max(%s)",
        "inverse": "inverse(%s)", "cholesky": "cholesky(%s)", "logdet": "logdet(%s)",
    }  # fmt: skip

    def name(self, name: str, subscripts: Sequence[Term] = ()) -> str:
        return self.entry(printable(name), subscripts)

    def entry(self, matrix: str, subscripts: Sequence[Term]) -> str:
        listed = re.sub(r" ([-+%]) ", r"\1", ",".join(map(self, subscripts)))
        return f"{matrix}[{listed}]" if listed else matrix

    def number(self, size: Number) -> Written:
        return "oo" if size == math.inf else str(size), Binding.ATOM

    def product(self, terms: Sequence[Term]) -> str:
        return "*".join(self.tight(t, Binding.POWER) for t in terms) or "1"

    def ratio(self, above: Sequence[Term], below: Sequence[Term]) -> str:
        bottom = self.product(below)
        return f"{self.product(above)}/" + (f"({bottom})" if len(below) > 1 else bottom)

    def power(self, base: Term, exponent: Term) -> str:
        return f"{self.tight(base, Binding.ATOM)}^{self.tight(exponent, Binding.ATOM)}"

    def cases(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
        pairs = (f"({value}, {test})" for value, test in (*cases, (otherwise, "True")))
        return f"Piecewise({', '.join(pairs)})"

    def binder(self, op: str, body: Term, over: Sequence[Term]) -> Written:
        limits = (
            self(i)
            if self.is_whole_axis(i)
            else f"({self(i)}, {i.range.start}, {i.range.stop - 1})"
            for i in over
        )
        inside = self.condition(body) if body.boolean and body.args else self(body)
        return self.call(op.capitalize(), [inside, *limits]), Binding.ATOM


class Latex(Notation):
    beside = ("exp", "sum")
    words: ClassVar = {
        " and ": r" \land ", " or ": r" \lor ", "<=": r"\le", ">=": r"\ge", "==": "=",
        "!=": r"\ne", " % ": r" \bmod ", "pi": r"\pi", "...": r"\dots", " in ": r" \in ",
        " | rest": r" \mid \cdot", " ~ ": r" \sim ", " ∝ ": r" \propto ",
        " for ": r", \quad ", " if ": r" \quad \text{if } ", "*": " ", ", ": r", \quad ",
        "P(accept)": r"P(\text{accept})", "Integers": r"\mathbb{Z}",
        ", else 0": r", \quad \text{else } 0", "where ": r"\text{where } ",
    }  # fmt: skip
    templates: ClassVar = {
        "brackets": r"\left(%s\right)", "indicator": r"\left[%s\right]",
        "function": r"\operatorname{%s}", "keyword": r"\mathrm{%s}=", "set": r"\{%s\}",
        "prose": r"\text{%s}", "sqrt": r"\sqrt{%s}", "abs": r"\left|%s\right|",
        "floor": r"\left\lfloor %s\right\rfloor", "ceiling": r"\left\lceil %s\right\rceil",
        "loggamma": r"\log\Gamma\left(%s\right)", "log_ndtr": r"\log\Phi\left(%s\right)",
        "ndtri": r"\Phi^{-1}\left(%s\right)", "exp": r"\exp\left(%s\right)",
        "log": r"\log\left(%s\right)", "min": r"\min\left(%s\right)", "max": r"\max\left(%s\right)",
        "inverse": "{%s}^{-1}", "cholesky": r"\operatorname{chol} %s",
        "logdet": r"\log\left|%s\right|",
    }  # fmt: skip

    def name(self, name: str, subscripts: Sequence[Term] = ()) -> str:
        plain = name.rstrip("'")
        written = typeset._name(plain, map(self, subscripts))
        return greek_commands(written) + name[len(plain) :]

    def entry(self, matrix: str, subscripts: Sequence[Term]) -> str:
        listed = ",".join(map(self, subscripts))
        return rf"\left({matrix}\right)_{{{listed}}}" if listed else matrix

    def number(self, size: Number) -> Written:
        text = typeset._number(size)
        return text, Binding.PRODUCT if r"\cdot" in text else Binding.ATOM

    def product(self, terms: Sequence[Term]) -> str:
        """A sum's sign reaches to the end of the product, so only the last goes bare."""
        parts = [self.tight(t, Binding.POWER) for t in terms[:-1]]
        parts += [self.tight(t, Binding.PRODUCT) for t in terms[-1:]]
        glued = ((r" \cdot " if p[0].isdigit() else r" \, ") + p for p in parts[1:])
        return "".join([*parts[:1], *glued]) or "1"

    def ratio(self, above: Sequence[Term], below: Sequence[Term]) -> str:
        top, bottom = (self(ts[0]) if len(ts) == 1 else self.product(ts) for ts in (above, below))
        return rf"\frac{{{top}}}{{{bottom}}}"

    def power(self, base: Term, exponent: Term) -> str:
        bare = base.op in ("element", "index", "pi", "abs") or type(base.value) is int
        text = self.tight(base, Binding.ATOM) if bare else self.templates["brackets"] % self(base)
        return (f"{{{text}}}" if text.endswith("'") else text) + f"^{{{self(exponent)}}}"

    def cases(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
        rows = (f"{value} & {test}" for value, test in (*cases, (otherwise, r"\text{otherwise}")))
        return r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}"

    def binder(self, op: str, body: Term, over: Sequence[Term]) -> Written:
        """Conditions go under the sign of a sum."""
        tests = [f for f in factors(body) if f.boolean and op == "sum" and not body.boolean]
        if tests:
            rest = tuple(f for f in factors(body) if f not in tests) or (ONE,)
            body = node("*", rest) if len(rest) > 1 else rest[0]
        sign, signs = {"sum": r"\sum", "largest": r"\max", "smallest": r"\min"}[op], []
        for i in over:
            below = ", ".join(self.condition(test) for test in tests if i is over[-1])
            below = below and rf" \,:\, {below}"
            first, last = (self(number(n)) for n in (i.range.start, i.range.stop - 1))
            span = f"{below}}}" if self.is_whole_axis(i) else f"={first}{below}}}^{{{last}}}"
            signs.append(f"{sign}_{{{self(i)}{span}")
        return " ".join([*signs, self.tight(body, Binding.PRODUCT)]), Binding.PRODUCT


def prose(text: str) -> str:
    """Words for math mode, with nothing that LaTeX, MathJax or HTML could take as markup."""
    safe = re.sub(r"[^\w .,;:()\[\]'=+/|-]", "?", text.replace("–", "-"))
    parts = enumerate(re.split(f"(_|{GREEK.pattern[1:-1]})", safe))
    return "".join(
        greek_commands(part).replace("_", r"\_") if n % 2 else rf"\text{{{part}}}"
        for n, part in parts
        if part
    )


def greek_commands(latex: str) -> str:
    """pdflatex takes no Greek letters in formulas."""

    def command(letter: re.Match[str]) -> str:
        name = unicodedata.name(letter[0]).split()[-1].lower().replace("lamda", "lambda")
        return f"{{\\{name.capitalize() if letter[0].isupper() else name}}}"

    return GREEK.sub(command, latex)


def printable(text: str) -> str:
    """With no line break, and nothing that a terminal would act on."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
