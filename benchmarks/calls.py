"""What a user does with draws: diagnostics, plots, the report, densities and predictions.

Each fit has 4 chains of 1,000 draws. `first` is the seconds of a first call on a new model,
imports and compilation included. `seconds` is the least of the later calls, ours and PyMC's alike.
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.processes import ROOT, emit, execute, measure

REPEATS = 2
COMPARED_REPEATS = 7  # the time to get 400 MB of fresh memory varies tenfold
TARGET = 2  # times as fast as PyMC
GRADIENTS = 1000
FITS = ("orchards", "radon", "newts", "many_ponds", "many_levels")


def timed(job, repeats):
    """The seconds of the first call and of the quickest later one, and the result."""
    seconds = []
    for _ in range(1 + repeats):
        result = None  # a large one is freed off the clock
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return {"first": seconds[0], "seconds": min(seconds[1:])}, result


def moments(values):
    """Enough of values[chain, draw, row] to tell whether two tools computed the same thing."""
    some = values[:, ::10]
    return {"mean": float(some.mean()), "sd": float(some.std())}


def _model(name, problems):
    import numpy as np

    import ppl_mh as mh

    rng = np.random.default_rng(0)
    if name == "many_ponds":
        shade = rng.random(5000)
        present = rng.random(5000) < 1 / (1 + np.exp(4 * shade - 2))
        seen = present[:, None] & (rng.random((5000, 4)) < 0.45)
        return mh.load(ROOT / "models/newts.toml", {"shade": shade, "seen": seen})
    if name == "many_levels":
        text = "p ~ Beta(1, 1); z[i] ~ Bernoulli(p); y[i] ~ Normal(4*z[i], 1)"
        return mh.Model(text, {"y": rng.normal(4 * (rng.random(100_000) < 0.3))})
    return mh.load(
        problems / "radon/model.toml" if name == "radon" else ROOT / f"models/{name}.toml"
    )


def _calls(name, model, idata, folder):
    import matplotlib.pyplot as plt
    import numpy as np

    import ppl_mh as mh
    from ppl_mh.results.diagnosis import judge
    from ppl_mh.results.inference_data import from_groups, to_groups

    groups = to_groups(idata)

    def fresh():
        return from_groups(groups)

    def plot():
        mh.plot_burn_in(idata).savefig(folder / "burn_in.png")
        plt.close()

    def gradients():
        f = model.log_density()
        return [f.gradient(x) for x in np.zeros((GRADIENTS, f.dimension))]

    checks = {
        "the check in sample": lambda: judge(groups),
        "diagnose": lambda: mh.diagnose(idata),
        "plot_burn_in": plot,
        "report": lambda: mh.report(idata, folder / "fit.html"),
    }
    if name == "many_levels":
        return checks
    if name in ("newts", "many_ponds"):
        return {"log_likelihood, states summed out": lambda: model.log_likelihood(fresh())}
    expression, new = "level[j] > mean", {"orchard": ["New"], "girth": [30], "pruned": [1]}
    if name == "radon":
        constants = groups["constant_data"]
        columns = ("county_idx", "log_uppm", "floor_measure")
        expression, new = "alpha[j] > mu_alpha", {c: constants[c].values[::10] for c in columns}
    return checks | {
        "log_likelihood": lambda: model.log_likelihood(fresh()),
        "log_prior": lambda: model.log_prior(fresh()),
        "prior_predictive": lambda: model.prior_predictive(seed=1),
        "predict": lambda: model.predict(fresh(), seed=1),
        "predict, new rows": lambda: model.predict(fresh(), new, new_levels="draw", seed=1),
        "evaluate": lambda: model.evaluate(idata, expression),
        f"log_density and {GRADIENTS:,} gradients": gradients,
    }


def _time_calls(name, problems, folder):
    from ppl_mh.results.inference_data import save

    model = _model(name, problems)
    keep = {"z": "draws"} if name == "many_levels" else None
    idata = model.sample(1000, seed=1, threads=1, keep=keep, check=False)
    if name in ("orchards", "radon"):
        save(idata, folder / f"{name}.nc")
    rows = {}
    for call, job in _calls(name, model, idata, folder).items():
        group = {"log_likelihood": "log_likelihood", "predict": "posterior_predictive"}.get(call)
        compared = name == "radon" and group
        rows[call], result = timed(job, COMPARED_REPEATS if compared else REPEATS)
        if compared:
            rows[call]["moments"] = moments(result[group]["log_radon"].values)
    return rows


def _beside(ours, theirs):
    if "failed" in theirs:
        return theirs
    if any(abs(ours["moments"][k] - v) > 0.005 for k, v in theirs["moments"].items()):
        return {"failed": f"PyMC gives {theirs['moments']}, and ppl_mh {ours['moments']}"}
    ratio = theirs["seconds"] / ours["seconds"]
    return {
        "PyMC": theirs["seconds"],
        "ratio": ratio,
        "target": f"≥ {TARGET}",
        "met": ratio >= TARGET,
    }


def _commands(name, problems, folder, environment):
    spec = problems / "radon/model.toml" if name == "radon" else ROOT / f"models/{name}.toml"
    for command, *files in (["diagnose"], ["predict", spec]):
        words = (sys.executable, "-m", "ppl_mh.cli", command, *files, folder / f"{name}.nc")
        job = execute(*words, **environment)
        figures = {"seconds": job.get("process_s"), "failed": job.get("failed")}
        yield {"fit": name, "call": f"ppl-mh {command}", **figures}


def run(problems, only=(), peers=True, peer_python=sys.executable):
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        environment = {"PPL_MH_CACHE": folder / "cache", "MPLBACKEND": "agg"}
        for name in (fit for fit in FITS if not only or fit in only):
            print(f"calls {name}", file=sys.stderr)
            ours, theirs = measure(__name__, name, problems, folder, **environment), {}
            if "failed" in ours:
                rows.append({"fit": name, **ours})
                continue
            if name == "radon" and peers:
                peer = "benchmarks.peers.calls_pymc"
                job = measure(peer, problems / name, folder / "radon.nc", python=peer_python)
                theirs = job.get("calls") or dict.fromkeys(("log_likelihood", "predict"), job)
            for call, found in ours["calls"].items():
                row = {"fit": name, "call": call} | {k: found[k] for k in ("first", "seconds")}
                rows.append(row | (_beside(found, theirs[call]) if call in theirs else {}))
            if (folder / f"{name}.nc").exists():
                rows += _commands(name, problems, folder, environment)
    return rows


if __name__ == "__main__":
    emit({"calls": _time_calls(sys.argv[1], *map(Path, sys.argv[2:]))})
