"""PyMC models sampled by nutpie (numba backend).

Variants: low_rank, centred, mixture (gauss_mix), doubling (garch11), cells (radon).
"""

import os
import time

from benchmarks import harness
from benchmarks.peers import inputs
from benchmarks.references import read_reference, variables

BEST = {"radon": "cells", "gauss_mix": "low_rank", "garch11": "doubling,low_rank"}


def declare(name, d, opts):
    import numpy as np
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    def effects(label, loc, scale, size):
        if "centred" in opts:
            return pm.Normal(label, loc, scale, shape=size)
        return pm.Deterministic(label, loc + scale * pm.Normal("z", shape=size))

    if name == "pumps":
        alpha, beta = pm.Exponential("alpha", 1), pm.Gamma("beta", 0.1, 1)
        theta = pm.Gamma("theta", alpha, beta, shape=d["N"])
        pm.Poisson("x", theta * d["t"], observed=d["x"])
    elif name == "eight_schools":
        theta = effects("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), d["J"])
        pm.Normal("y", theta, d["sigma"], observed=d["y"])
    elif name == "kidiq":
        a, b = pm.Flat("a"), pm.Flat("b", shape=2)
        pm.Deterministic("beta", pt.concatenate([[a - b @ d["Xmean"]], b]))
        pm.Normal("y", a + d["Xc"] @ b, pm.HalfCauchy("sigma", 2.5), observed=d["kid_score"])
    elif name == "radon":
        loc, scale = pm.Normal("mu_alpha", 0, 10), pm.HalfNormal("sigma_alpha", 1)
        alpha, beta = effects("alpha", loc, scale, d["J"]), pm.Normal("beta", 0, 10, shape=2)
        sigma = pm.HalfNormal("sigma_y", 1)
        if "cells" in opts:
            county, x, n, ybar, within = inputs.radon_cells(d)
            mean = alpha[county] + beta[0] * x[:, 0] + beta[1] * x[:, 1]
            squares = within + (n * (ybar - mean) ** 2).sum()
            pm.Potential("y", -d["N"] * pt.log(sigma) - squares / (2 * sigma**2))
        else:
            slopes = beta[0] * d["log_uppm"] + beta[1] * d["floor_measure"]
            pm.Normal("y", alpha[d["county_idx"] - 1] + slopes, sigma, observed=d["log_radon"])
    elif name == "wells":
        a, beta = pm.Flat("a"), pm.Flat("beta", shape=5)
        pm.Deterministic("alpha", a - beta @ d["Xmean"])
        pm.Bernoulli("y", logit_p=a + np.asfortranarray(d["Xc"]) @ beta, observed=d["switched"])
    elif name == "gauss_mix":
        ordered = pm.distributions.transforms.ordered
        mu = pm.Normal("mu", 0, 2, shape=2, transform=ordered, initval=np.array([-1.0, 1.0]))
        sigma, w = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
        if "mixture" in opts:
            pm.NormalMixture("y", pt.stack([w, 1 - w]), mu=mu, sigma=sigma, observed=d["y"])
        else:
            lp = [pm.logp(pm.Normal.dist(mu[k], sigma[k]), d["y"]) for k in (0, 1)]
            pm.Potential("y", pt.logaddexp(pt.log(w) + lp[0], pt.log1p(-w) + lp[1]).sum())
    elif name == "garch11":
        mu, a0, a1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Beta("alpha1", 1, 2)
        b1 = pm.Deterministic("beta1", (1 - a1) * pm.Uniform("u"))  # uniform on the triangle
        first = pt.constant(d["sigma1"] ** 2, dtype="float64")
        pushes = a0 + a1 * (d["y"][:-1] - mu) ** 2
        if "doubling" in opts:  # the same linear recursion in log2(T) vector steps, without scan
            v, power, lag = pt.concatenate([[first], pushes]), b1, 1
            while lag < d["T"]:
                v, power, lag = pt.inc_subtensor(v[lag:], power * v[:-lag]), power**2, 2 * lag
        else:
            rest = pytensor.scan(
                lambda push, v, b: push + b * v, [pushes], [first], [b1], return_updates=False
            )
            v = pt.concatenate([[first], rest])
        pm.Normal("y", mu, pt.sqrt(v), observed=d["y"])
    elif name == "rats":
        alpha, beta = (
            pm.Normal(k, pm.Normal(f"mu_{k}", 0, 100), pm.HalfFlat(f"sigma_{k}"), shape=d["N"])
            for k in ("alpha", "beta")
        )
        mean = alpha[d["rat"] - 1] + beta[d["rat"] - 1] * (d["x"] - d["xbar"])
        pm.Normal("y", mean, pm.HalfFlat("sigma_y"), observed=d["y"])
    elif name == "seeds":
        a = [pm.Normal(k, 0, 1000) for k in ("alpha0", "alpha1", "alpha2", "alpha12")]
        sigma = pm.Deterministic("sigma", pm.Gamma("tau", 1e-3, 1e-3) ** -0.5)
        eta = a[0] + sum(a[k + 1] * d["X"][:, k] for k in range(3)) + effects("b", 0, sigma, d["I"])
        pm.Binomial("n", d["N"], logit_p=eta, observed=d["n"])


def build(folder, opts, scratch, declare=declare):
    os.environ.setdefault("PYTENSOR_FLAGS", f"base_compiledir={scratch}")  # cold caches
    os.environ.setdefault("NUMBA_CACHE_DIR", str(scratch / "numba"))
    import nutpie
    import pymc as pm

    name, d, reported = folder.name, inputs.load(folder), variables(read_reference(folder))
    with pm.Model() as model:
        declare(name, d, opts)
    compiled = nutpie.compile_pymc_model(model, backend="numba", var_names=reported)

    def run(seed):
        t = time.perf_counter()
        job = nutpie.sample(
            compiled,
            draws=harness.DRAWS,
            tune=harness.WARMUP,
            chains=harness.CHAINS,
            cores=1,
            seed=seed,
            progress_bar=False,
            adaptation="low_rank" if "low_rank" in opts else "diag",
            blocking=False,
        )
        job._sampler.wait(None)  # private, but leaves the conversion to xarray out of sample_s
        seconds = time.perf_counter() - t
        trace = job.wait()
        return {
            "draws": {k: trace["posterior"][k].values for k in reported},
            "sample_s": seconds,
            "divergences": int(trace["sample_stats"]["diverging"].sum()),
        }

    return run


if __name__ == "__main__":
    harness.main("nutpie", build, BEST)
