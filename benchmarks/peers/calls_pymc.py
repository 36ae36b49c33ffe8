"""PyMC's pointwise log-likelihood and posterior predictions for radon, at the draws in a file."""

import json
import sys
from pathlib import Path

from benchmarks.calls import COMPARED_REPEATS, moments, timed
from benchmarks.processes import emit


def main(folder, fit):
    import arviz as az
    import numpy as np
    import pymc as pm

    d = {k: np.asarray(v) for k, v in json.loads((folder / "data.json").read_text()).items()}
    idata = az.from_netcdf(fit)
    idata["posterior"].load()
    with pm.Model():
        mu, tau = pm.Normal("mu_alpha", 0, 10), pm.HalfNormal("sigma_alpha", 1)
        alpha = pm.Normal("alpha", mu, tau, shape=int(d["J"]))
        beta, sigma = pm.Normal("beta", 0, 10, shape=2), pm.HalfNormal("sigma_y", 1)
        mean = alpha[d["county_idx"] - 1] + beta[0] * d["log_uppm"] + beta[1] * d["floor_measure"]
        pm.Normal("log_radon", mean, sigma, observed=d["log_radon"])

        options = {"extend_inferencedata": False, "progressbar": False}
        jobs = {
            "log_likelihood": lambda: pm.compute_log_likelihood(idata, **options),
            "predict": lambda: pm.sample_posterior_predictive(idata, random_seed=1, **options)[
                "posterior_predictive"
            ],
        }
        calls = {}
        for name, job in jobs.items():
            calls[name], result = timed(job, COMPARED_REPEATS)
            calls[name]["moments"] = moments(result["log_radon"].values)
    emit({"calls": calls})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
