"""How long a user waits for `ppl-mh`, from the start of the process to the diagnostics.

Seconds are the least of a few runs, ours and the peers' alike, except for the very first run.
"""

import json
import os
import sys
import tempfile

from benchmarks.caches import forget_models
from benchmarks.processes import all_cores, execute

PROBLEMS = ("pumps", "eight_schools", "kidiq", "rats", "wells", "garch11")
PEERS = ("numpyro_nuts", "pymc_nutpie", *(["stan_cmdstan"] if os.environ.get("CMDSTAN") else []))
HEAVY = {"arviz", "llvmlite", "matplotlib", "numba", "numpy", "pandas", "scipy", "sympy", "xarray"}
COMMAND = (sys.executable, "-m", "ppl_mh.cli")
REPEATS = 2
LONG_RUN = ("wells", "--draws", 20_000)


def quickest(job):
    runs = [job() for _ in range(REPEATS)]
    return min(runs, key=lambda run: run.get("process_s", 0))


def row(case, job, limit, against=None, other=None):
    """`limit` is on the seconds, or on their share of the other job's."""
    seconds, theirs = job.get("process_s"), (other or {}).get("process_s")
    share = seconds / theirs if seconds and theirs else None
    judged = share if against else seconds
    return {
        "case": case,
        "seconds": seconds,
        "against": against,
        "its seconds": theirs,
        "times": share,
        "target": f"≤ {limit} {'times' if against else 's'}",
        "met": None if judged is None else judged <= limit,
        "failed": job.get("failed") or (other or {}).get("failed"),
    }


def _help():
    job = quickest(lambda: execute(*COMMAND, "--help"))
    log = execute(*COMMAND, "--help", PYTHONPROFILEIMPORTTIME=1).get("stderr", "")
    heavy = HEAVY & {line.split("|")[-1].strip() for line in log.splitlines()}
    verdict = {"target": "no heavy library", "met": bool(log) and not heavy}
    return row("--help", job, 0) | verdict


def _fastest_peer(problems, name, python):
    """Only the winner of a first round is run again."""

    def once(peer):
        return execute(python, "-m", f"benchmarks.peers.{peer}", problems, name, "--seeds", 0)

    jobs = {peer: once(peer) for peer in PEERS}
    peer = min(jobs, key=lambda peer: jobs[peer].get("process_s", 0))
    return peer, min(jobs[peer], once(peer), key=lambda job: job.get("process_s", 0))


def _threads(sample):
    """The time of the chains alone: imports and diagnostics take one core either way."""
    with all_cores() as cores:
        if cores < 2:
            return []
        jobs = [sample(*LONG_RUN, "--threads", n, "--json") for n in (1, 2)]
    case = {"case": f"4 chains on two cores, {LONG_RUN[0]}", "target": "≥ 1.7 times as fast"}
    if failed := next(filter(None, (job.get("failed") for job in jobs)), None):
        return [case | {"failed": failed}]
    one, two = (json.loads(job["stdout"])["sampling_time"] for job in jobs)
    figures = {"seconds": two, "against": "one core", "its seconds": one, "times": one / two}
    return [case | figures | {"met": one / two >= 1.7}]


def run(problems, only=(), peers=True, peer_python=sys.executable):
    names, rows = only or PROBLEMS, [_help()]
    arviz = quickest(lambda: execute(sys.executable, "-c", "import arviz"))
    with tempfile.TemporaryDirectory() as cache:

        def sample(name, *options):
            spec = problems / name / "model.toml"
            return execute(*COMMAND, "sample", spec, "--seed", 1, *options, PPL_MH_CACHE=cache)

        def unseen(name):
            return sample(name) if forget_models(cache) else {"failed": "no model was cached"}

        first = "garch11" if "garch11" in names else names[0]  # NUTS is the largest kernel
        rows.append(row(f"first run ever, {first}", sample(first), 20))
        for name in names:
            print(f"latency {name}", file=sys.stderr)
            sample(name)  # compiles any kernels that it is the first to need
            peer = _fastest_peer(problems, name, peer_python) if peers else ("the fastest peer",)
            rows.append(row(f"new model, {name}", quickest(lambda n=name: unseen(n)), 0.75, *peer))
            again = quickest(lambda n=name: sample(n))
            rows.append(row(f"again, {name}", again, 2.5, "import arviz", arviz))
        return rows + (_threads(sample) if LONG_RUN[0] in names else [])
