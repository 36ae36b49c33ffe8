"""JAGS through its command line, one process per chain.

Variants: noglm, noncentred, zero_mean.
"""

import subprocess

from benchmarks import harness
from benchmarks.peers import inputs
from benchmarks.references import read_reference, variables

BEST = {"eight_schools": "zero_mean", "radon": "zero_mean", "occupancy": "noglm"}
KEPT = {"pumps": 20000, "eight_schools": 50000}  # else 5000
# JAGS has no improper priors: "flat" is dnorm(0, 1e-10) or dunif(0, 1000).
# dscaled.gamma(s, 1) on a precision is exactly half-Cauchy(s) on the standard deviation.
MODELS = {
    "pumps": """
        alpha ~ dexp(1); beta ~ dgamma(0.1, 1)
        for (i in 1:N) { theta[i] ~ dgamma(alpha, beta); x[i] ~ dpois(theta[i] * t[i]) }""",
    "eight_schools": """
        mu ~ dnorm(0, 1 / 25); prec ~ dscaled.gamma(5, 1); tau <- 1 / sqrt(prec)
        for (j in 1:J) { theta[j] ~ dnorm(mu, prec); y[j] ~ dnorm(theta[j], sigma[j]^-2) }""",
    "eight_schools/noncentred": """
        mu ~ dnorm(0, 1 / 25); tau ~ dt(0, 1 / 25, 1) T(0,)
        for (j in 1:J) {
          z[j] ~ dnorm(0, 1); theta[j] <- mu + tau * z[j]; y[j] ~ dnorm(theta[j], sigma[j]^-2)
        }""",
    "kidiq": """
        a ~ dnorm(0, 1e-10); for (k in 2:3) { beta[k] ~ dnorm(0, 1e-10) }
        beta[1] <- a - beta[2] * Xmean[1] - beta[3] * Xmean[2]
        prec ~ dscaled.gamma(2.5, 1); sigma <- 1 / sqrt(prec)
        for (i in 1:N) {
          kid_score[i] ~ dnorm(a + beta[2] * Xc[i, 1] + beta[3] * Xc[i, 2], prec)
        }""",
    "radon": """
        mu_alpha ~ dnorm(0, 0.01); for (k in 1:2) { beta[k] ~ dnorm(0, 0.01) }
        sigma_alpha ~ dnorm(0, 1) T(0,); sigma_y ~ dnorm(0, 1) T(0,)
        pa <- sigma_alpha^-2; py <- sigma_y^-2
        for (j in 1:J) { alpha[j] ~ dnorm(mu_alpha, pa) }
        for (i in 1:N) {
          log_radon[i] ~ dnorm(alpha[county_idx[i]] + beta[1] * X[i, 1] + beta[2] * X[i, 2], py)
        }""",
    "wells": """
        a ~ dnorm(0, 1e-10); for (k in 1:5) { beta[k] ~ dnorm(0, 1e-10) }
        alpha <- a - inprod(Xmean, beta)
        for (i in 1:N) { logit(p[i]) <- a + inprod(Xc[i, ], beta); switched[i] ~ dbern(p[i]) }""",
    # sort() would cost conjugacy; the prior is symmetric, so run() orders each draw afterwards.
    "gauss_mix": """
        theta ~ dbeta(5, 5)
        for (k in 1:2) { mu[k] ~ dnorm(0, 0.25); sigma[k] ~ dnorm(0, 0.25) T(0,) }
        for (k in 1:2) { prec[k] <- sigma[k]^-2 }
        for (i in 1:N) { z[i] ~ dbern(theta); y[i] ~ dnorm(mu[2 - z[i]], prec[2 - z[i]]) }""",
    "garch11": """
        mu ~ dnorm(0, 1e-10); alpha0 ~ dunif(0, 1000)
        alpha1 ~ dbeta(1, 2); u ~ dunif(0, 1); beta1 <- (1 - alpha1) * u
        v[1] <- sigma1^2
        for (i in 2:T) { v[i] <- alpha0 + alpha1 * (y[i - 1] - mu)^2 + beta1 * v[i - 1] }
        for (i in 1:T) { y[i] ~ dnorm(mu, 1 / v[i]) }""",
    "rats": """
        mu_alpha ~ dnorm(0, 1e-4); mu_beta ~ dnorm(0, 1e-4)
        sigma_y ~ dunif(0, 1000); sigma_alpha ~ dunif(0, 1000); sigma_beta ~ dunif(0, 1000)
        py <- sigma_y^-2; pa <- sigma_alpha^-2; pb <- sigma_beta^-2
        for (j in 1:N) { alpha[j] ~ dnorm(mu_alpha, pa); beta[j] ~ dnorm(mu_beta, pb) }
        for (i in 1:Npts) { y[i] ~ dnorm(alpha[rat[i]] + beta[rat[i]] * (x[i] - xbar), py) }""",
    "seeds": """
        alpha0 ~ dnorm(0, 1e-6); alpha1 ~ dnorm(0, 1e-6)
        alpha2 ~ dnorm(0, 1e-6); alpha12 ~ dnorm(0, 1e-6)
        tau ~ dgamma(0.001, 0.001); sigma <- 1 / sqrt(tau)
        for (i in 1:I) {
          b[i] ~ dnorm(0, tau)
          logit(p[i]) <- alpha0 + alpha1 * X[i, 1] + alpha2 * X[i, 2] + alpha12 * X[i, 3] + b[i]
          n[i] ~ dbin(p[i], N[i])
        }""",
    # Given z, an empty site has no trials, which leaves p conjugate.
    "occupancy": """
        b0 ~ dnorm(0, 0.25); b1 ~ dnorm(0, 0.25); p ~ dbeta(1, 1); occupied <- sum(z)
        for (i in 1:S) {
          logit(psi[i]) <- b0 + b1 * elevation[i]
          z[i] ~ dbern(psi[i]); seen[i] ~ dbin(p, z[i] * visits[i])
        }""",
    "n_mixture": """
        lambda ~ dgamma(2, 0.25); p ~ dbeta(2, 2)
        for (i in 1:length(y[, 1])) {
          N[i] ~ dpois(lambda); for (j in 1:length(y[1, ])) { y[i, j] ~ dbin(p, N[i]) }
        }""",
}
# The glm module blocks random effects with fixed effects when the former have mean zero.
MODELS["eight_schools/zero_mean"] = MODELS["eight_schools"].replace(
    "theta[j] ~ dnorm(mu, prec)", "e[j] ~ dnorm(0, prec); theta[j] <- mu + e[j]"
)
MODELS["radon/zero_mean"] = MODELS["radon"].replace(
    "alpha[j] ~ dnorm(mu_alpha, pa)", "e[j] ~ dnorm(0, pa); alpha[j] <- mu_alpha + e[j]"
)
MODELS["rats/zero_mean"] = MODELS["rats"].replace(
    "alpha[j] ~ dnorm(mu_alpha, pa); beta[j] ~ dnorm(mu_beta, pb)",
    "e[j] ~ dnorm(0, pa); f[j] ~ dnorm(0, pb); "
    "alpha[j] <- mu_alpha + e[j]; beta[j] <- mu_beta + f[j]",
)
INITS = {
    "gauss_mix": {"mu": [-1, 1], "sigma": [1, 1]},
    "garch11": {"alpha0": 1},
    "rats": {"sigma_y": 1, "sigma_alpha": 1, "sigma_beta": 1},
}


def starts(name, d):
    """Latent states must begin where the data is possible."""
    if name == "occupancy":
        return {"z": (d["seen"] > 0).astype(int)}
    if name == "n_mixture":
        return {"N": d["y"].max(1) + 1}
    return INITS.get(name, {})


def r_dump(values):
    import numpy as np

    lines = []
    for key, value in values.items():
        x = np.asarray(value)
        text = f"c({','.join(map(repr, x.ravel('F').tolist()))})"
        if x.ndim > 1:
            text = f"structure({text}, .Dim=c{x.shape})"
        lines.append(f'"{key}" <- {text}\n')
    return "".join(lines)


def build(folder, opts, scratch):
    import numpy as np

    name, d, reported = folder.name, inputs.load(folder), variables(read_reference(folder))
    kept = KEPT.get(name, 5000)
    text = MODELS["/".join([name, *(opts & {"noncentred", "zero_mean"})])]
    (scratch / "model.bug").write_text(f"model {{{text}\n}}\n")
    (scratch / "data.R").write_text(r_dump(d))
    # JAGS has no clock: the times of two small files that it writes bracket the sampling.
    script = [
        "" if "noglm" in opts else "load glm",
        'model in "model.bug"\ndata in "data.R"\ncompile, nchains(1)',
        'parameters in "init.R"\ninitialize\nsamplers to "begun"',
        f"adapt {harness.WARMUP // 2}\nupdate {harness.WARMUP // 2}",
        *(f"monitor {k}" for k in reported),
        f'update {kept}\nsamplers to "ended"\ncoda *\nexit\n',
    ]
    (scratch / "run.cmd").write_text("\n".join(script))

    def run(seed):
        chains, seconds, compiling = [], 0.0, 0.0
        for chain in range(harness.CHAINS):
            init = r_dump(starts(name, d) | {".RNG.seed": 100 * seed + chain})
            (scratch / "init.R").write_text(init + '".RNG.name" <- "base::Mersenne-Twister"\n')
            job = subprocess.run(
                ["jags", "run.cmd"], cwd=scratch, capture_output=True, text=True, check=False
            )
            if job.returncode:
                raise RuntimeError(job.stdout + job.stderr)
            t0, t1, t2 = ((scratch / f).stat().st_mtime for f in ("init.R", "begun", "ended"))
            compiling, seconds = compiling + t1 - t0, seconds + t2 - t1
            chains.append(np.loadtxt(scratch / "CODAchain1.txt", usecols=1).reshape(-1, kept).T)
        labels = (scratch / "CODAindex.txt").read_text().split()[::3]
        x, draws = np.stack(chains), {}
        for k in reported:
            where = [i for i, label in enumerate(labels) if label.split("[")[0] == k]
            draws[k] = x[:, :, where if len(where) > 1 else where[0]]
        if name == "gauss_mix":
            swap = draws["mu"][..., 0] > draws["mu"][..., 1]
            draws["theta"] = np.where(swap, 1 - draws["theta"], draws["theta"])
            for k in ("mu", "sigma"):
                draws[k] = np.where(swap[..., None], draws[k][..., ::-1], draws[k])
        used = {row.split("\t")[1] for row in (scratch / "ended").read_text().splitlines()}
        return {
            "draws": draws,
            "sample_s": seconds,
            "compile_s": compiling,
            "samplers": sorted(used),
        }

    return run


if __name__ == "__main__":
    harness.main("jags", build, BEST)
