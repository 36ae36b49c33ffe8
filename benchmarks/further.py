"""The measure of `sampling` on six more kinds of model. The peer's means are the reference."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.further_models import PROBLEMS
from benchmarks.processes import measure
from benchmarks.sampling import compare

FASTEST = dict.fromkeys(PROBLEMS, "further_numpyro")
TARGET = 3
LIMIT = 60  # seconds for each run


def write_problem(root, name):
    """Lay a problem out as the reference problems are."""
    problem, folder = PROBLEMS[name](), Path(root) / name
    folder.mkdir()
    indices = ", ".join(f"{index} = {n}" for index, n in (problem.indices or {}).items())
    spec = f'model = """{problem.text}"""\ndata = "data.json"\nindices = {{ {indices} }}\n'
    (folder / "model.toml").write_text(spec)
    (folder / "data.json").write_text(json.dumps({k: x.tolist() for k, x in problem.data.items()}))
    _write_reference(folder, problem.judged)
    return folder


def _write_reference(folder, parameters):
    (folder / "reference.json").write_text(json.dumps({"parameters": parameters}))


def run(only=(), peers=True, peer_python=sys.executable, seeds=5):
    rows = []
    with tempfile.TemporaryDirectory() as root:
        for name in (name for name in PROBLEMS if name in only or not only):
            print(f"further {name}", file=sys.stderr)
            folder, arguments, theirs = (
                write_problem(root, name),
                (root, name, "--seeds", seeds),
                {},
            )
            if peers:
                theirs = measure(
                    f"benchmarks.peers.{FASTEST[name]}", *arguments, python=peer_python
                )
            if "means" in theirs:
                _write_reference(folder, theirs["means"])
            ours = measure("benchmarks.product", *arguments, limit=LIMIT * (1 + seeds))
            extra = {"target": f"ratio ≥ {TARGET}", "worst mean, in MCSE": ours.get("max_z")}
            rows.append(compare(name, ours, theirs) | extra)
    return rows
