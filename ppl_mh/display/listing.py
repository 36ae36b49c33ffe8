"""Generated source set out for reading. The result computes what the source does.

The compiler names every intermediate value. Here those that are plain, or used once, are written
where they are used.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ppl_mh.display.notation import printable
from ppl_mh.display.wrapping import WIDTH, broken

HEADER = '''"""One iteration of the sampler, for numba. An `update` returns 0 unless it fails.

A holds the address of each array, and each size. A scalar is an array of one element. Arrays that
are not the model's hold the steps' own state, or tables that are computed once from the data.
"""
'''
LONGEST_FOLD = 60  # characters
TEMPORARY = re.compile(r"t\d+")
BINDING = re.compile(r"\w+ = (\w+\(A\[\d+\]\)|A\[\d+\])")
COMMENT = "__comment__"
PURE_MODULES = ("math", "ppl_mh.kernels.maths")
PURE = {"abs", "min", "max", "int", "float", "range", "select", "short_loop"}
EVERYTHING = "A"


def listing(source: str, methods: Mapping[str, str], failures: Sequence[str]) -> str:
    """`methods` has the words for each class of step, and `failures` each status's message."""
    marked = re.sub(r"(?m)^( *)# (.*)$", lambda m: f"{m[1]}{COMMENT}({m[2]!r})", source)
    module = ast.parse(marked)
    imports = [s for s in module.body if isinstance(s, ast.ImportFrom)]
    pure = PURE | {n.name for s in imports if s.module in PURE_MODULES for n in s.names}
    texts = [HEADER + "\n" + "\n".join(map(ast.unparse, imports))]
    for routine in (s for s in module.body if isinstance(s, ast.FunctionDef)):
        _Folder(routine, pure | {COMMENT}).fold(routine.body)
        texts.append("\n".join(_annotated(ast.unparse(routine).splitlines(), methods, failures)))
    return "\n\n\n".join(texts) + "\n"


def _annotated(
    lines: list[str], methods: Mapping[str, str], failures: Sequence[str]
) -> Iterator[str]:
    bindings = True
    for n, line in enumerate(lines):
        code = line.lstrip()
        indent = line.removesuffix(code)
        is_comment = code.startswith(COMMENT)
        if n > 1 and ((bindings and not BINDING.fullmatch(code)) or is_comment):
            bindings = False
            yield from [""] * (not lines[n - 1].endswith(":"))
        if is_comment:
            kind, colon, names = ast.literal_eval(code.removeprefix(COMMENT)).partition(":")
            yield f"{indent}# {methods.get(kind, kind)}{colon}{names}"
            continue
        if status := re.fullmatch(r"return ([1-9]\d*)\.0", code):
            for message in failures[int(status[1]) - 1 :][:1]:
                yield f"{indent}# {printable(re.split('[.,] ', message)[0].rstrip('.'))}."
        if len(line) > WIDTH and (parts := re.fullmatch(r"(\S+ [-+*]?=|return) (.*)", code)):
            inner = indent + "    "
            yield from [f"{indent}{parts[1]} (", *broken(parts[2], inner, inner), f"{indent})"]
        else:
            yield line


def _names(tree: ast.AST) -> list[ast.Name]:
    return [n for n in ast.walk(tree) if isinstance(n, ast.Name)]


class _Folder:
    def __init__(self, routine: ast.FunctionDef, pure: set[str]) -> None:
        self.pure = pure
        names = _names(routine)
        self.stores = Counter(n.id for n in names if isinstance(n.ctx, ast.Store))
        self.loads = Counter(n.id for n in names if isinstance(n.ctx, ast.Load))
        lines = (ast.unparse(s) for s in routine.body if isinstance(s, ast.Assign))
        self.bound = {line.split()[0] for line in lines if BINDING.fullmatch(line)}

    def fold(self, block: list[ast.stmt]) -> None:
        n = 0
        while n < len(block):
            for inner in ("body", "orelse"):
                self.fold(getattr(block[n], inner, []))
            if self._fold_into(block[n], block[n + 1 :]):
                del block[n]
            else:
                n += 1

    def _fold_into(self, statement: ast.stmt, later: list[ast.stmt]) -> bool:
        match statement:
            case ast.Assign([ast.Name(name)], value) if TEMPORARY.fullmatch(name):
                pass
            case _:
                return False
        span, seen = [], 0
        for s in later:
            if seen < self.loads[name]:
                span.append(s)
                seen += sum(n.id == name for n in _names(s))
        if not span or seen != self.loads[name] or self.stores[name] != 1:
            return False
        if not self._can_move(value, span, seen):
            return False
        for s in span:
            _Replace(name, value).visit(s)
        for n in _names(value):
            self.loads[n.id] += seen - 1
        return True

    def _can_move(self, value: ast.expr, span: list[ast.stmt], uses: int) -> bool:
        *between, last = span
        text, simple = ast.unparse(value), isinstance(last, ast.Assign | ast.AugAssign | ast.Return)
        plain = re.fullmatch(r"-?[\w.]+|\w+\[\w+\]", text)
        if not plain and (uses > 1 or not simple or len(text) > LONGEST_FOLD):
            return False
        # An assignment reads all that it needs before it stores.
        written = self._calls(last) if simple else self._writes(last)
        written = written.union(*map(self._writes, between))
        reads = {n.id for n in _names(value)}
        if self._calls(value):  # a random draw keeps its place among the others
            lazy = any(isinstance(n, ast.BoolOp | ast.IfExp) for n in ast.walk(last))
            stored = any(not isinstance(s, ast.Assign) for s in between)
            if lazy or stored or self._calls(value) != {"rng"}:
                return False
        in_memory = any(isinstance(n, ast.Subscript | ast.Call) for n in ast.walk(value))
        return reads.isdisjoint(written) and not (in_memory and EVERYTHING in written)

    def _calls(self, tree: ast.AST) -> set[str]:
        """The arrays that calls may change."""
        calls = (n for n in ast.walk(tree) if isinstance(n, ast.Call))
        impure = [c for c in calls if ast.unparse(c.func) not in self.pure]
        return {"rng" if self._only_draws(call) else EVERYTHING for call in impure}

    def _only_draws(self, call: ast.Call) -> bool:
        read = {id(n.value) for n in ast.walk(call) if isinstance(n, ast.Subscript)}
        passed = {n.id for a in call.args for n in _names(a) if id(n) not in read}
        return passed & {*self.bound, EVERYTHING} == {"rng"}

    def _writes(self, statement: ast.stmt) -> set[str]:
        written = self._calls(statement)
        for n in ast.walk(statement):
            if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store):
                written.add(n.id)
            elif isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store):
                array = ast.unparse(n.value)
                written.add(array if array in self.bound else EVERYTHING)
        return written


class _Replace(ast.NodeTransformer):
    def __init__(self, name: str, value: ast.expr) -> None:
        self.name, self.value = name, value

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.value if node.id == self.name else node
