"""Check many random models against their exact posteriors: `python -m benchmarks.calibration`.

Each verdict is appended to a log, and a run skips the seeds that have passed there: so it can be
stopped and resumed, and after a fix it repeats only the failures.
"""

import argparse
import gc
import json
import logging
import signal
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from tests.calibration.checks import check_density, check_draws
from tests.calibration.generator import generate

CHECKS = {"draws": check_draws, "density": check_density}
LONGEST = 120  # CPU seconds for one model


def verdict(check, seed):
    logging.disable()
    gc.set_threshold(200_000)  # compiling makes many small objects
    signal.setitimer(signal.ITIMER_PROF, LONGEST)  # it ends the process, even in compiled code
    start = time.process_time()
    try:
        row = {"result": CHECKS[check](generate(seed), seed)}
    except Exception:
        row = {"failed": traceback.format_exc(limit=-4)}
    return row | {"cpu_s": round(time.process_time() - start, 2)}


def verdicts(check, seeds):
    """Models run in another process, so that a crash or a hang is one more failure."""
    seeds = list(seeds)
    while seeds:
        with ProcessPoolExecutor(1, max_tasks_per_child=200) as pool:
            try:
                while seeds:
                    seed = seeds.pop(0)
                    yield {"seed": seed} | pool.submit(verdict, check, seed).result()
            except BrokenProcessPool:
                yield {"seed": seed, "failed": "the process crashed or ran out of time"}


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("log", type=Path, help="a file of JSON lines, one for each verdict")
    parser.add_argument("--check", choices=CHECKS, default="draws")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--models", type=int, default=1000)
    options = parser.parse_args(arguments)

    options.log.touch()
    rows = map(json.loads, options.log.read_text().splitlines())
    latest = {row["seed"]: row for row in rows if row["check"] == options.check}
    seeds = range(options.first, options.first + options.models)
    for row in verdicts(options.check, (s for s in seeds if "result" not in latest.get(s, ()))):
        latest[row["seed"]] = row
        with options.log.open("a") as log:
            print(json.dumps({"check": options.check} | row), file=log)
        if "failed" in row:
            print(f"# seed {row['seed']}\n{generate(row['seed'])}\n{row['failed']}\n", flush=True)
    failed = [s for s in seeds if "failed" in latest[s]]
    if options.check == "draws":
        used = Counter(r for s in seeds if s not in failed for r in latest[s]["result"]["rules"])
        print("Models that used each rule:", ", ".join(f"{r} {n}" for r, n in used.most_common()))
    print(f"{len(seeds) - len(failed)} of {len(seeds)} models passed. Failed seeds: {failed}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
