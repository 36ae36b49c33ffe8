"""Each measurement has a process of its own, on one core, and reports in a line of JSON."""

import contextlib
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
CORES = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
SLOWED_BY = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # these hold BLAS to an older CPU's code


def confine():
    """Hold this process and its children to one core. Call it before numpy is imported."""
    for name in SLOWED_BY:
        os.environ.pop(name, None)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(CORES)})


@contextlib.contextmanager
def all_cores():
    """Lift `confine` for a while. Gives the number of cores."""
    if not hasattr(os, "sched_setaffinity"):
        yield os.cpu_count()
        return
    held = os.sched_getaffinity(0)
    os.sched_setaffinity(0, CORES)
    try:
        yield len(CORES)
    finally:
        os.sched_setaffinity(0, held)


def execute(*command, limit=None, **environment):
    """Run a command, and return its output and its seconds, or {"failed": why}."""
    words = [str(word) for word in command]
    env = os.environ | {name: str(value) for name, value in environment.items()}
    start = time.perf_counter()
    try:
        job = subprocess.run(
            words, cwd=ROOT, env=env, capture_output=True, text=True, timeout=limit
        )
    except subprocess.TimeoutExpired:
        return {"failed": f"not finished in {limit} s"}
    if job.returncode:
        print(job.stderr, file=sys.stderr)
        return {"failed": (job.stderr.strip() or f"status {job.returncode}").splitlines()[-1]}
    return {"stdout": job.stdout, "stderr": job.stderr, "process_s": time.perf_counter() - start}


def measure(module, *arguments, python=sys.executable, **options):
    """Run `python -m module`, and return what it emits, or {"failed": why}."""
    job = execute(python, "-m", module, *arguments, **options)
    if "failed" in job:
        return job
    return json.loads(job["stdout"].splitlines()[-1]) | {"process_s": job["process_s"]}


def peak_rss_mb(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def emit(row):
    short = {k: float(f"{v:.5g}") if isinstance(v, float) else v for k, v in row.items()}
    print(json.dumps(short), flush=True)
