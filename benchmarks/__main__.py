"""Run ppl_mh and its fastest peers side by side, and print Markdown tables."""

import argparse
import inspect
import json
import shutil
import statistics
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.processes import confine

# A suite is a module of this package with run(...) -> list[dict], a dict for each row. It is given
# those of the options below that it names; a column called "ratio" gets a geometric mean.
SUITES = [
    "sampling",
    "further",
    "latency",
    "scaling",
    "chains",
    "calls",
    "lattices",
]


def parse(arguments):
    def names(text):
        return text.split(",")

    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("problems", type=lambda text: Path(text).absolute(), help="the folder of the problems")
    add("--suite", type=names, default=SUITES[:1], help=f"some of {','.join(SUITES)}, or all")
    add("--only", type=names, default=(), help="some problems, as in pumps,rats")
    add("--no-peers", dest="peers", action="store_false", help="run only ppl_mh")
    add("--peer-python", default=sys.executable, help="the Python in which the peers are installed")
    add("--seeds", type=int, default=5, help="timed runs, after an untimed one")
    add("--json", action="store_true", help="print JSON in place of Markdown")
    options = parser.parse_args(arguments)
    options.suite = SUITES if options.suite == ["all"] else options.suite
    if not set(options.suite) <= set(SUITES):
        parser.error(f"the suites are {', '.join(SUITES)}")
    if not options.problems.is_dir():
        parser.error(f"{options.problems} is not a folder")
    if not (python := shutil.which(options.peer_python)):
        parser.error(f"{options.peer_python} is not a program")
    options.peer_python = Path(python).absolute()
    return options


def markdown(rows):
    """A table of the columns that hold anything."""
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = [key for key in keys if any(row.get(key) is not None for row in rows)]
    cells = [columns, ["---"] * len(columns), *([_cell(r.get(c)) for c in columns] for r in rows)]
    lines = [f"| {' | '.join(line)} |" for line in cells]
    if ratios := [row["ratio"] for row in rows if row.get("ratio") is not None]:
        mean = statistics.geometric_mean(ratios) if all(ratios) else 0.0
        lines += ["", f"Geometric mean of the ratios ({len(ratios)} of {len(rows)}): {_cell(mean)}"]
    return "\n".join(lines)


def _cell(value):
    if isinstance(value, float):
        rounded = float(f"{value:.3g}")
        return f"{rounded:,.0f}" if abs(rounded) >= 1000 else f"{rounded:g}"
    return "" if value is None else str(value).replace("|", r"\|")


def main(arguments=None):
    options, results = parse(arguments), {}
    confine()
    for name in options.suite:
        suite = import_module(f"benchmarks.{name}")
        wanted = inspect.signature(suite.run).parameters
        results[name] = suite.run(**{k: v for k, v in vars(options).items() if k in wanted})
        if not options.json:
            print(f"## {name}\n\n{markdown(results[name])}\n", flush=True)
    if options.json:
        print(json.dumps(results, default=float))
    return int(any(row.get("failed") for rows in results.values() for row in rows))


if __name__ == "__main__":
    sys.exit(main())
