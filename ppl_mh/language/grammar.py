"""Text to syntax trees. Text is parsed, never evaluated."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from ppl_mh.language.hints import FUNCTIONS, syntax_hint
from ppl_mh.language.joint import Origin
from ppl_mh.language.limits import EXACT, MAX_CHARACTERS, MAX_DEPTH, MAX_STATEMENTS, MAX_TOKENS
from ppl_mh.language.syntax import Mistake, Position, Statement, Syntax, literal, located

GRAMMAR = r"""
?start: _STATEMENT statement | _EXPRESSION either | BREAK
statement: reference _relation _guarded | "require" _guarded -> requirement
_relation: TILDE | EQUALS | IN
_guarded: either ["where" either]

?either: both (("or" | "|") both)*
?both: negation (("and" | "&") negation)*
?negation: comparison | "not" negation -> opposite
?comparison: sum (COMPARE sum)*
?sum: product ((PLUS | MINUS) product)*
?product: unary ((STAR | SLASH | FLOOR | PERCENT) unary)*
?unary: power | (PLUS | MINUS) unary -> signed
?power: atom (("^" | "**") unary)?
?atom: NUMBER -> number
     | reference
     | NAME "(" _items? ")" -> call
     | "(" _items ")" -> group
     | "[" _items "]" -> items
reference: NAME ("[" _items "]")?
_items: argument ("," argument)* ","?
?argument: either | NAME EQUALS either -> keyword

TILDE: "~"
EQUALS: "="
IN: "in"
PLUS: "+"
MINUS: "-"
STAR: "*"
SLASH: "/"
FLOOR: "//"
PERCENT: "%"
COMPARE: /<=|>=|==|!=|<|>/
NAME: /[^\W\d²³][^\W²³]*/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
BREAK: /;|\n\s*/
%declare _STATEMENT _EXPRESSION
%ignore /[^\S\n]+|#[^\n]*/
"""


def _at(token: Any) -> Position:
    return token.line, token.column


def _negative(tree: Syntax, at: Position | None = None) -> Syntax:
    if tree.op == "number":
        return literal(-tree.value, at or tree.at)
    first, *rest = tree.args if tree.op == "*" else [tree]
    signed = [_negative(first, at)] if first.op == "number" else [literal(-1, at), first]
    return Syntax("*", [*signed, *rest])


def _limit(tree: Syntax) -> Syntax:
    first, *ends = tree.args if tree.op == "list" else (tree,)
    if first.symbol is None or len(ends) not in (0, 2):
        raise Mistake("a sum or product runs over an index: i, or (i, first, last)", tree.at)
    return Syntax("limit", ends, first.symbol, first.at)


class _Builder(Transformer[Token, Any]):
    def statement(self, parts: list[Any]) -> tuple[Any, ...]:
        left, kind, right, guard = parts
        return str(kind), right, left, guard

    def requirement(self, parts: list[Any]) -> tuple[Any, ...]:
        return "require", parts[0], None, parts[1]

    def either(self, parts: list[Syntax]) -> Syntax:
        return Syntax("or", parts)

    def both(self, parts: list[Syntax]) -> Syntax:
        return Syntax("and", parts)

    def opposite(self, parts: list[Syntax]) -> Syntax:
        return Syntax("not", parts)

    def comparison(self, parts: list[Any]) -> Syntax:
        links = [
            Syntax(str(op), s) for op, s in zip(parts[1::2], pairwise(parts[::2]), strict=True)
        ]
        return Syntax("and", links) if len(links) > 1 else links[0]

    def sum(self, parts: list[Any]) -> Syntax:
        rest = zip(parts[1::2], parts[2::2], strict=True)
        return Syntax("+", [parts[0], *(t if op == "+" else _negative(t) for op, t in rest)])

    def product(self, parts: list[Any]) -> Syntax:
        factors = [parts[0]]
        for op, tree in zip(parts[1::2], parts[2::2], strict=True):
            if op != "%":
                factors.append(tree if op == "*" else Syntax("^", [tree, literal(-1)]))
            if op in ("%", "//"):
                left = Syntax("*", factors) if len(factors) > 1 else factors[0]
                name, args = ("Mod", [left, tree]) if op == "%" else ("floor", [left])
                factors = [Syntax("call", args, name)]
        return Syntax("*", factors) if len(factors) > 1 else factors[0]

    def signed(self, parts: list[Any]) -> Syntax:
        return _negative(parts[1], _at(parts[0])) if parts[0] == "-" else parts[1]

    def power(self, parts: list[Syntax]) -> Syntax:
        return Syntax("^", parts)

    def number(self, parts: list[Token]) -> Syntax:
        value = float(parts[0])
        if math.isinf(value):
            raise Mistake("the number is too large; infinity is written oo", _at(parts[0]))
        return literal(int(value) if parts[0].isdigit() and value < EXACT else value, _at(parts[0]))

    def reference(self, parts: list[Any]) -> Syntax:
        name, at = str(parts[0]), _at(parts[0])
        if len(parts) == 1 and name in ("oo", "True", "False"):
            return literal({"oo": math.inf, "True": 1, "False": 0}[name], at)
        return Syntax("name", parts[1:], name, at)

    def call(self, parts: list[Any]) -> Syntax:
        name, args, at = str(parts[0]), parts[1:], _at(parts[0])
        if name in FUNCTIONS:  # at once, since its arguments would be refused for other reasons
            raise Mistake(f"there is no function {name}; write {FUNCTIONS[name]}", at)
        if name not in ("Sum", "Product"):
            return Syntax("call", args, name, at)
        if len(args) < 2:
            raise Mistake(f"{name} needs an index, as in {name}(x[i], i)", at)
        return Syntax(name.lower(), [args[0], *map(_limit, args[1:])], None, at)

    def items(self, parts: list[Syntax]) -> Syntax:
        return Syntax("list", parts)

    def group(self, parts: list[Syntax]) -> Syntax:
        return parts[0] if len(parts) == 1 and parts[0].op != "keyword" else self.items(parts)

    def keyword(self, parts: list[Any]) -> Syntax:
        return Syntax("keyword", parts[2:], str(parts[0]), _at(parts[0]))


@cache
def _parser() -> Lark:
    """Its input begins with a token that says what follows: a second start doubles the table."""
    return Lark(GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


def parse_statements(text: str) -> list[Statement]:
    statements, parts = [], list(_split(text))
    for tokens in parts[MAX_STATEMENTS:]:
        message = f"there are over {MAX_STATEMENTS:,} statements; use indices"
        raise located(message, _excerpt(text, tokens), _at(tokens[0]))
    for tokens in parts:
        kind, right, left, guard = _parse(text, tokens, "_STATEMENT")
        if left is not None and left.op != "name":
            raise located("a constant cannot be on the left", _excerpt(text, tokens), left.at)
        origin = Origin(_excerpt(text, tokens), tokens[0].line, left.value if kind == "~" else None)
        statements.append(Statement(kind, origin, right, left, guard))
    return statements


def parse_expression(text: str) -> tuple[Syntax, str]:
    """One expression, which may run over several lines, and its text on one line."""
    tokens = [token for token in _tokens(text) if token[0] != "\n"]
    if not tokens:
        raise located("the expression is empty", text, (1, 1))
    return _parse(text, tokens, "_EXPRESSION"), _excerpt(text, tokens)


def _tokens(text: str) -> Iterator[Token]:
    if len(stripped := text.lstrip()) > MAX_CHARACTERS:
        before = text[: len(text) - len(stripped) + MAX_CHARACTERS]
        at = before.count("\n") + 1, len(before) - before.rfind("\n")
        message = f"the text runs over the limit of {MAX_CHARACTERS:,} characters; use indices"
        raise located(message, stripped.partition("\n")[0], at)
    try:
        for k, token in enumerate(_parser().lex(text)):
            if k == MAX_TOKENS:
                message = f"the text has over {MAX_TOKENS:,} names, numbers and signs; use indices"
                raise located(message, _line(text, token), _at(token))
            yield token
    except UnexpectedCharacters as error:
        line = text.split("\n")[error.line - 1]
        hint = syntax_hint(line[: error.column - 1], line[error.column - 1 :])
        message = f"unexpected character {error.char!r}" + f"; {hint}" * bool(hint)
        raise located(message, _line(text, error), _at(error)) from None


def _line(text: str, token: Any) -> str:
    return text.split("\n")[token.line - 1].strip()


def _split(text: str) -> Iterator[list[Token]]:
    """Statements end at `;`, and at a line break outside brackets."""
    tokens: list[Token] = []
    opened: list[Token] = []
    for token in _tokens(text):
        if token.type != "BREAK":
            tokens.append(token)
        elif tokens and not opened:
            yield tokens
            tokens = []
        elif token == ";" and opened:
            break
        if token in ("(", "["):
            opened.append(token)
        elif token in (")", "]") and opened:
            opened.pop()
        if len(opened) > MAX_DEPTH:
            message = f"brackets are nested over {MAX_DEPTH} deep"
            raise located(message, _excerpt(text, tokens), _at(token))
    if opened:
        first_line = [token for token in tokens if token.line == opened[-1].line]
        message = f"this {opened[-1]} is never closed"
        raise located(message, _excerpt(text, first_line), _at(opened[-1]))
    if tokens:
        yield tokens


def _excerpt(text: str, tokens: list[Token]) -> str:
    lines = text[tokens[0].start_pos : tokens[-1].end_pos].split("\n")
    return " ".join(line.partition("#")[0].strip() for line in lines)


def _parse(text: str, tokens: list[Token], start: str) -> Any:
    parser = _parser().parse_interactive()
    try:
        for token in (Token(start, ""), *tokens):
            parser.feed_token(token)
        return parser.feed_eof(tokens[-1])
    except Mistake as mistake:
        raise located(str(mistake), _excerpt(text, tokens), mistake.at) from None
    except UnexpectedToken as error:
        ended = error.token.type == "$END"
        message = "something is missing at the end" if ended else f"unexpected `{error.token}`"
        start_at, stop_at = tokens[0].start_pos, tokens[-1].end_pos
        fault = stop_at if ended else error.token.start_pos
        if hint := syntax_hint(text[start_at:fault], text[fault:stop_at]):
            message += f"; {hint}"
        elif "TILDE" in error.expected:
            message += "; a statement is `x ~ distribution`, `x = value` or `x in set`"
        elif "STAR" in error.expected and error.token.type in ("NAME", "NUMBER", "LPAR"):
            message += "; write * for a product"
        raise located(message, _excerpt(text, tokens), _at(error.token)) from None
