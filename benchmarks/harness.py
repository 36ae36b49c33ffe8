"""Time one sampler on one problem. The product and its peers all go through this code."""

import argparse
import resource
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.processes import emit, peak_rss_mb
from benchmarks.references import element_draws, elements, read_reference

START = time.perf_counter()
CHAINS, WARMUP, DRAWS = 4, 1000, 1000


def judge(draws, reference):
    """The smallest bulk ESS, the largest R-hat, and the worst mean's error in standard errors.

    A reference that is only a list of variables has no means to compare with: they are returned.
    """
    import arviz as az
    import numpy as np
    import xarray as xr

    names = list(reference) if isinstance(reference, dict) else elements(draws, reference)
    x = np.stack([element_draws(draws, name) for name in names], axis=2).astype(float)
    dataset = xr.Dataset({"x": (("chain", "draw", "k"), x)})
    ess = az.ess(dataset, method="bulk")["x"].values
    ess[(x.min(1) == x.max(1)).any(0)] = 0  # ArviZ gives a frozen chain full marks
    means, errors = x.mean((0, 1)), az.mcse(dataset)["x"].values
    if isinstance(reference, dict):
        mean, mcse = np.array([[p["mean"], p["mcse_mean"]] for p in reference.values()]).T
        verdict = {"max_z": float(np.abs((means - mean) / np.hypot(errors, mcse)).max())}
    else:
        rows = zip(names, means.tolist(), errors.tolist(), strict=True)
        verdict = {"means": {name: {"mean": m, "mcse_mean": e} for name, m, e in rows}}
    return verdict | {
        "min_ess": float(ess.min()),
        "worst": names[ess.argmin()],
        "max_rhat": float(az.rhat(dataset)["x"].values.max()),
        "draws_per_chain": x.shape[1],
    }


def main(tool, build, best=None):
    """build(folder, variants, scratch) imports and compiles, and returns run(seed).

    run(seed) returns a dict: draws, sample_s, and optionally compile_s (compilation inside the
    run), divergences and samplers. `best` gives the fastest variant known for each problem.
    """
    parser = argparse.ArgumentParser(description=f"Time {tool} on one problem.")
    parser.add_argument("problems", type=Path, help="the folder that holds the problems")
    parser.add_argument("problem")
    parser.add_argument("--opt", help="comma-separated variants, or 'plain' (default: the fastest)")
    parser.add_argument("--seeds", type=int, default=5, help="timed runs, after an untimed one")
    options = parser.parse_args()
    folder = options.problems / options.problem
    reference = read_reference(folder)
    variants = options.opt or (best or {}).get(options.problem, "plain")

    with tempfile.TemporaryDirectory() as scratch:
        run = build(folder, set(variants.split(",")), Path(scratch))
        ready = time.perf_counter()
        first = _timed(run, 1, reference)
        row = {"tool": tool, "problem": options.problem, "opt": variants}
        row |= {  # what a user waits for: start, compile, sample once, diagnose
            "import_compile_s": ready - START + first.get("compile_s", 0),
            "wall_s": time.perf_counter() - START,
            "rss_mb": peak_rss_mb(),
            "child_rss_mb": peak_rss_mb(resource.RUSAGE_CHILDREN),
        }
        runs = [_timed(run, 2 + k, reference) for k in range(options.seeds)] or [first]

    for key in first.keys() & {"sample_s", "call_s", "call_cpu_s", "min_ess", "ess_per_s", "max_z"}:
        row[key] = statistics.median(r[key] for r in runs)
    row["ess_per_s_range"] = [round(end(r["ess_per_s"] for r in runs), 1) for end in (min, max)]
    row |= {key: max(r[key] for r in runs) for key in ("max_rhat", "divergences") if key in first}
    best = max(runs, key=lambda r: r["min_ess"])
    emit(row | {k: best[k] for k in ("worst", "draws_per_chain", "samplers", "means") if k in best})


def _timed(run, seed, reference):
    start, cpu = time.perf_counter(), time.process_time()
    result = run(seed)
    result |= {"call_s": time.perf_counter() - start, "call_cpu_s": time.process_time() - cpu}
    result |= judge(result.pop("draws"), reference)
    return result | {"ess_per_s": result["min_ess"] / result["sample_s"]}
