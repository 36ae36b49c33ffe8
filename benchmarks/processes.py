"""Each measurement has a process of its own, on one core, and reports in a line of JSON."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
SLOWED_BY = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # these hold BLAS to an older CPU's code


def confine():
    """Hold this process and its children to one core. Call it before numpy is imported."""
    for name in SLOWED_BY:
        os.environ.pop(name, None)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def measure(module, *arguments, python=sys.executable):
    """Run `python -m module`, and return what it emits, or {"failed": why}."""
    command = [str(word) for word in (python, "-m", module, *arguments)]
    job = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if job.returncode:
        print(job.stderr, file=sys.stderr)
        return {"failed": (job.stderr.strip() or f"status {job.returncode}").splitlines()[-1]}
    return json.loads(job.stdout.splitlines()[-1])


def peak_rss_mb(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def emit(row):
    short = {k: float(f"{v:.5g}") if isinstance(v, float) else v for k, v in row.items()}
    print(json.dumps(short), flush=True)
