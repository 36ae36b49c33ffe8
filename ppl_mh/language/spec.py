"""Spec files: a model, its data and how to sample it, in TOML."""

import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NoReturn

from ppl_mh.errors import ModelError
from ppl_mh.language.datasets import Column, gather, is_file_entry
from ppl_mh.language.layout import reading
from ppl_mh.language.steps import MH, NUTS, Gibbs, Slice, Step, SwendsenWang

MAX_BYTES = 1_000_000
MAX_NESTING = 32

KEYS = ("model", "logp", "energy", "indices", "data", "sample", "steps")
STEP_KEYS = ("update", "propose", "method", "target_accept")
METHODS = {step.__name__: step for step in (Gibbs, MH, Slice, NUTS, SwendsenWang)}
KEEP = ("draws", "marginals", "last", "none")


@dataclass(frozen=True)
class Spec:
    """A checked spec file. Its texts are padded, so that their lines and columns are the file's."""

    statements: str | None
    logp: str | None
    energy: str | None
    indices: dict[str, int | str]
    data: dict[str, Column]
    sample: dict[str, Any]
    steps: tuple[Step, ...]


def _whole(least: int) -> tuple[Callable[[Any], bool], str]:
    return lambda v: type(v) is int and v >= least, f"a whole number, at least {least}"


def _all_are(values: Any, kind: type) -> bool:
    """Whether this is one value of that kind, or a list of them."""
    listed = values if isinstance(values, list) else [values]
    return bool(listed) and all(isinstance(value, kind) for value in listed)


SAMPLE: dict[str, tuple[Callable[[Any], bool], str]] = {
    "draws": _whole(1),
    "chains": _whole(1),
    "warmup": _whole(0),
    "thin": _whole(1),
    "seed": _whole(0),
    "threads": _whole(1),
    "order": (lambda v: v in ("sweep", "random"), '"sweep" or "random"'),
    "check": (lambda v: isinstance(v, bool), "true or false"),
    "init": (lambda v: _all_are(v, dict), "a table of values, or a list with one for each chain"),
    "keep": (
        lambda v: isinstance(v, dict) and all(how in KEEP for how in v.values()),
        f"a table that gives each name one of {', '.join(KEEP)}",
    ),
}


def read_spec(path: str | Path) -> Spec:
    file = _File.read(Path(path))
    content = file.parse()
    file.check_keys(content, KEYS, "a spec file")
    if not content.keys() & {"model", "logp", "energy"}:
        file.fail("", "a spec file needs at least one of model, logp and energy")
    texts = {}
    for key in (key for key in ("model", "logp", "energy") if key in content):
        if not isinstance(content[key], str):
            file.fail(key, f"{key} must be text, in quotes")
        texts[key] = file.padding(key) + content[key]
    steps = content.get("steps", [])
    if not isinstance(steps, list) or (steps and not _all_are(steps, dict)):
        file.fail("steps", "write each step as a table headed [[steps]]")
    return Spec(
        statements=texts.get("model"),
        logp=texts.get("logp"),
        energy=texts.get("energy"),
        indices=_indices(content.get("indices", {}), file),
        data=_data(content.get("data", []), file),
        sample=_sample(content.get("sample", {}), file),
        steps=tuple(_step(step, part) for step, part in file.sections("steps", steps)),
    )


@dataclass(frozen=True)
class _File:
    """The text of a spec, in which keys are found again for messages: tomllib keeps no places."""

    path: Path
    text: str
    start: int = 0

    @classmethod
    def read(cls, path: Path) -> "_File":
        with reading(path):
            if path.stat().st_size > MAX_BYTES:
                raise ModelError(
                    f"{path} is over the limit of {MAX_BYTES:,} bytes for a spec file; "
                    "move its data to a CSV or JSON file"
                )
            return cls(path, path.read_text(encoding="utf-8-sig"))

    def parse(self) -> dict[str, Any]:
        too_deep = f"tables and lists may be nested at most {MAX_NESTING} deep"
        # tomllib takes quadratic time over a long dotted key.
        part = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
        if dotted := re.search(f"(?:{part}){{{MAX_NESTING}}}", self.text):
            self.fail_at(dotted.start(), too_deep)
        try:
            content = tomllib.loads(self.text)
        except RecursionError:
            self.fail("", too_deep)
        except ValueError as error:
            self.fail_to_parse(str(error))
        level: list[Any] = [content]
        for _ in range(MAX_NESTING + 1):
            nested = [v.values() if isinstance(v, dict) else v for v in level]
            level = [v for values in nested for v in values if isinstance(v, dict | list)]
        if level:
            self.fail("", too_deep)
        return content

    def fail_to_parse(self, error: str) -> NoReturn:
        cause, _, place = error.partition(" (at ")
        if numbers := re.fullmatch(r"line (\d+), column (\d+)\)", place):
            line = self.text.split("\n")[int(numbers[1]) - 1]
            if "\\" in line:
                cause += "; write paths with / in place of \\"
            elif re.search("[“”‘’]", line):
                cause += '; use straight quotes (")'
            elif re.search(r"[^\S \t\r]", line):
                cause += "; the line has a no-break space or the like in place of a plain one"
            raise ModelError(f"{self.path}, {numbers[0][:-1]}: {cause}") from None
        self.fail_at(len(self.text) if place else None, cause)

    def find(self, key: str) -> re.Match[str] | None:
        """The first place where the key is set, outside comments and strings of several lines."""
        skipped = r"#[^\n]*|\"{3}.*?\"{3}|'{3}.*?'{3}"
        setting = rf"""(?<![\w-])(?P<key>["']?{re.escape(key)}["']?)[ \t]*+(?:=[ \t]*|[.\]])"""
        matches = re.compile(f"{skipped}|{setting}", re.S).finditer(self.text, self.start)
        return next((match for match in matches if match["key"]), None)

    def place(self, offset: int) -> tuple[int, int]:
        return self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)

    def padding(self, key: str) -> str:
        """White space as long as all that comes before the key's string."""
        found = self.find(key)
        quotes = found and re.compile("\"{3}\n?|'{3}\n?|[\"']").match(self.text, found.end())
        line, column = self.place(quotes.end() if quotes else 0)
        return "\n" * (line - 1) + " " * (column - 1)

    def sections(self, name: str, tables: list[Any]) -> list[tuple[Any, "_File"]]:
        """Each [[name]] table, with the file from its heading on."""
        starts = [heading.start() for heading in re.finditer(rf"\[\[{name}\]\]", self.text)]
        if len(starts) != len(tables):
            starts = [0] * len(tables)
        return [(t, _File(self.path, self.text, s)) for t, s in zip(tables, starts, strict=True)]

    def fail(self, key: str, message: str) -> NoReturn:
        found = self.find(key) if key else None
        self.fail_at(found.start() if found else self.start or None, message)

    def fail_at(self, offset: int | None, message: str) -> NoReturn:
        place = "" if offset is None else ", line {}, column {}".format(*self.place(offset))
        raise ModelError(f"{self.path}{place}: {message}") from None

    def check_keys(self, table: Mapping[str, Any], known: Collection[str], owner: str) -> None:
        for key in (key for key in table if key not in known):
            if key in KEYS:
                hint = "move it above the first [heading]"
            elif key in SAMPLE:
                hint = f"write sample = {{ {key} = ... }}"
            elif near := get_close_matches(key[:100].lower(), known, 1):
                hint = f"did you mean {near[0]}?"
            else:
                hint = f"its keys are {', '.join(known)}"
            self.fail(key[:100], f"{owner} has no key {key[:100]!r}; {hint}")


def _indices(indices: Any, file: _File) -> dict[str, int | str]:
    if not isinstance(indices, dict):
        file.fail("indices", 'indices must be a table, like { k = 3, j = "J" }')
    for name, length in indices.items():
        if not (isinstance(length, str) or (type(length) is int and length >= 0)):
            file.fail(name, f"the length of {name} must be a whole number or a name in the data")
    return indices


def _data(data: Any, file: _File) -> dict[str, Column]:
    def resolve(path: str) -> Path:
        return file.path.absolute().parent / path.replace("\\", "/")

    def entry(value: Any) -> Any:
        return value | {"file": resolve(value["file"])} if is_file_entry(value) else value

    parts: list[Any] = []
    for part in data if isinstance(data, list) else [data]:
        if isinstance(part, str):
            parts.append(resolve(part))
        elif is_file_entry(part):
            file.fail("file", 'write data = "f.csv", or name an array: { y = { file = "f.csv" } }')
        elif isinstance(part, dict):
            parts.append({name: entry(value) for name, value in part.items()})
        else:
            file.fail("data", "data must be a path, a table of values, or a list of these")
    try:
        return gather(parts)
    except ModelError as error:
        file.fail("data", str(error))


def _sample(sample: Any, file: _File) -> dict[str, Any]:
    if not isinstance(sample, dict):
        file.fail("sample", "sample must be a table, like { draws = 1000, seed = 1 }")
    file.check_keys(sample, SAMPLE, "sample")
    for key, value in sample.items():
        valid, expected = SAMPLE[key]
        if not valid(value):
            file.fail(key, f"{key} must be {expected}")
    return sample


def _step(step: dict[str, Any], file: _File) -> Step:
    file.check_keys(step, STEP_KEYS, "a step")
    update, propose = step.get("update"), step.get("propose")
    if not _all_are(update, str):
        file.fail(
            "update" * ("update" in step), "a step needs update: an unknown or a list of them"
        )
    if propose is None and "method" not in step:
        file.fail("update", "a step needs either propose or method")
    name = re.sub("[-_ ]", "", str(step.get("method", "MH"))).lower()
    method = next((kind for known, kind in METHODS.items() if known.lower() == name), None)
    if method is None:
        file.fail("method", f"method must be one of {', '.join(METHODS)}")
    if propose is not None and method is not MH:
        file.fail("propose", f"{method.__name__} takes no proposal; give either propose or method")
    if "target_accept" in step:
        target = step["target_accept"]
        if method is not NUTS or not (isinstance(target, float) and 0 < target < 1):
            file.fail("target_accept", "target_accept is a number between 0 and 1, for NUTS")
        return NUTS(update, target_accept=target)
    if propose is None:
        return method(update)
    block = isinstance(propose, dict) and _all_are(list(propose.values()), str)
    matrix = isinstance(propose, list) and _all_are(propose, list)
    if not (isinstance(propose, str) or block or matrix):
        file.fail("propose", "propose must be text, a table of text by unknown, or a matrix")
    return MH(update, propose)
