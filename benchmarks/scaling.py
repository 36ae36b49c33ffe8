"""What ten times the rows, groups, coefficients, statements or draws cost.

Each size is a process of its own, with compiled kernels and a model never seen before. Seconds run
from the model's text to the verdict on its chains; they and "MB" leave out the imports.
"""

import importlib
import sys
import tempfile
import time

from benchmarks.caches import forget_models
from benchmarks.processes import emit, measure, peak_rss_mb

GROWTH, DATA_COPIES = 12, 3
LIMIT = 120  # seconds
REGRESSION = """
a ~ Normal(0, 10); b[k] ~ Normal(0, 10); sigma ~ HalfNormal(5)
y[i] ~ Normal(a + Sum(X[i,k]*b[k], k), sigma)
"""


def rows(rng, n, p=5):
    X = rng.normal(size=(n, p))
    return REGRESSION, {"X": X, "y": rng.normal(X @ rng.normal(size=p), 2)}, 1000


def logistic_rows(rng, n):
    X = rng.normal(size=(n, 5))
    text = "a ~ Normal(0, 3); b[k] ~ Normal(0, 3); y[i] ~ Bernoulli(logit=a + Sum(X[i,k]*b[k], k))"
    return text, {"X": X, "y": 1 * (rng.logistic(size=n) < X @ [1, -1, 0.5, 0, 0.2])}, 1000


def groups(rng, n):
    """Ten rows to a group, on average. Every group's draws are kept and checked."""
    g, x = rng.permutation([*range(n), *rng.integers(n, size=9 * n)]), rng.normal(size=10 * n)
    text = """
    mu ~ Normal(0, 10); b ~ Normal(0, 10); tau ~ HalfNormal(5); sigma ~ HalfNormal(5)
    a[j] ~ Normal(mu, tau)
    y[i] ~ Normal(a[g[i]] + b*x[i], sigma)
    """
    return text, {"g": g, "x": x, "y": rng.normal(rng.normal(1, 0.5, n)[g] + x)}, 250


def coefficients(rng, p):
    return rows(rng, 5000, p)


def statements(rng, n):
    """Experiments of three kinds, each with its own two statements, which share one unknown."""
    kinds = [
        ("t{k} ~ Normal(mu, 1); y{k}[i{k}] ~ Normal(t{k}, 2)", lambda: rng.normal(1, 2, 30)),
        ("t{k} ~ Gamma(2, 1); y{k}[i{k}] ~ Poisson(t{k})", lambda: rng.poisson(2, 30)),
        (
            "t{k} ~ Normal(mu, 1); y{k}[i{k}] ~ Bernoulli(logit=t{k})",
            lambda: rng.integers(0, 2, 30),
        ),
    ]
    lines = [kinds[k % 3][0].format(k=k) for k in range(n // 2)]
    data = {f"y{k}": kinds[k % 3][1]() for k in range(n // 2)}
    return "\n".join(["mu ~ Normal(0, 5)", *lines]), data, 1000


def draws(rng, n):
    return *rows(rng, 100)[:2], n


SIZES = {
    rows: (10**4, 10**5, 10**6, 10**7),
    logistic_rows: (10**3, 10**4, 10**5),
    groups: (10**3, 10**4, 10**5),
    coefficients: (5, 50, 500),
    statements: (2, 20, 200),
    draws: (10**3, 10**4, 10**5, 10**6),
}
CASES = {case.__name__: case for case in SIZES}


def once(case, size):
    import numpy as np

    import ppl_mh as mh
    from ppl_mh.results.diagnosis import judge
    from ppl_mh.results.inference_data import to_groups
    from ppl_mh.run.sampling import thinned

    for module in ("arviz", "ppl_mh.model"):
        importlib.import_module(module)
    idle = peak_rss_mb()
    text, data, n = CASES[case](np.random.default_rng(1), size)
    start, cpu = time.perf_counter(), time.process_time()
    idata = mh.Model(text, data).sample(n, seed=1, threads=1, check=False, progress=False)
    sampled = time.perf_counter()
    diagnosis = judge(thinned(to_groups(idata)))  # the check that `sample` makes by default
    end, sampling = time.perf_counter(), float(idata["posterior"].attrs["sampling_time"])
    return {
        "seconds": end - start,
        "CPU s": time.process_time() - cpu,
        "derive and compile s": sampled - start - sampling,
        "check, % of time": 100 * (end - sampled) / (end - start),
        "MB": peak_rss_mb() - idle,
        "peak MB": peak_rss_mb(),
        "data MB": sum(x.nbytes for x in data.values()) / 2**20,
        "converged": bool(diagnosis.converged),
    }


def verdict(result, smaller, large_data):
    """Whether a size grew no faster than it may from the one before."""
    if "failed" in result or "seconds" not in smaller:
        return {}
    time_, memory = (result[key] / smaller[key] for key in ("seconds", "MB"))
    target, met = f"≤ {GROWTH} times", max(time_, memory) <= GROWTH
    if large_data:
        target += f", peak ≤ {DATA_COPIES} × data"
        met &= result["peak MB"] <= DATA_COPIES * result["data MB"]
    return {"time grew": time_, "MB grew": memory, "target": target, "met": met}


def run(only=()):
    table = []
    with tempfile.TemporaryDirectory() as cache:
        options = {"limit": LIMIT, "PPL_MH_CACHE": cache}
        for name in (name for name in CASES if name in only or not only):
            print(f"scaling {name}", file=sys.stderr)
            sizes, smaller = SIZES[CASES[name]], {}
            measure(__name__, name, sizes[1], **options)  # compiles the kernels that it needs
            for size in sizes:
                forget_models(cache)
                result = measure(__name__, name, size, **options)
                result.pop("process_s", None)
                judged = verdict(result, smaller, name == "rows" and size == sizes[-1])
                table.append(
                    {"case": name.replace("_", " "), "size": f"{size:,}"} | result | judged
                )
                smaller = result
    return table


if __name__ == "__main__":
    emit(once(sys.argv[1], int(sys.argv[2])))
