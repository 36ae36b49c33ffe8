"""NumPyro NUTS in float64, a whole chain under one jax.jit.

Variants: dense, centred, unjitted (plain repeated MCMC.run calls), cells (radon).
"""

import time

from benchmarks import harness
from benchmarks.peers import inputs
from benchmarks.references import read_reference, variables

BEST = {"pumps": "dense", "gauss_mix": "dense", "garch11": "dense"}


def declare(name, d, opts):
    import jax
    import jax.numpy as jnp
    import numpyro.distributions as dist
    from numpyro import deterministic, factor, sample

    def flat(label, shape=(), support=dist.constraints.real):
        return sample(label, dist.ImproperUniform(support, (), shape))

    def effects(label, loc, scale, size):
        if "centred" in opts:
            return sample(label, dist.Normal(loc, scale).expand([size]))
        return deterministic(label, loc + scale * sample("z", dist.Normal().expand([size])))

    positive = dist.constraints.positive
    if name == "pumps":
        alpha, beta = sample("alpha", dist.Exponential(1.0)), sample("beta", dist.Gamma(0.1, 1.0))
        theta = sample("theta", dist.Gamma(alpha, beta).expand([d["N"]]))
        sample("x", dist.Poisson(theta * d["t"]), obs=d["x"])
    elif name == "eight_schools":
        mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfCauchy(5))
        sample("y", dist.Normal(effects("theta", mu, tau, d["J"]), d["sigma"]), obs=d["y"])
    elif name == "kidiq":
        a, b, sigma = flat("a"), flat("b", (2,)), sample("sigma", dist.HalfCauchy(2.5))
        deterministic("beta", jnp.append(a - b @ d["Xmean"], b))
        sample("y", dist.Normal(a + b @ d["Xc"].T, sigma), obs=d["kid_score"])
    elif name == "radon":
        loc = sample("mu_alpha", dist.Normal(0, 10))
        alpha = effects("alpha", loc, sample("sigma_alpha", dist.HalfNormal(1)), d["J"])
        beta = sample("beta", dist.Normal(0, 10).expand([2]))
        sigma = sample("sigma_y", dist.HalfNormal(1))
        if "cells" in opts:
            county, x, n, ybar, within = inputs.radon_cells(d)
            squares = within + (n * (ybar - alpha[county] - beta @ x.T) ** 2).sum()
            factor("y", -d["N"] * jnp.log(sigma) - squares / (2 * sigma**2))
        else:
            mean = alpha[d["county_idx"] - 1] + beta @ d["X"].T
            sample("y", dist.Normal(mean, sigma), obs=d["log_radon"])
    elif name == "wells":
        a, beta = flat("a"), flat("beta", (5,))
        deterministic("alpha", a - beta @ d["Xmean"])
        sample("y", dist.Bernoulli(logits=a + beta @ d["Xc"].T), obs=d["switched"])
    elif name == "gauss_mix":
        mu = flat("mu", (2,), dist.constraints.ordered_vector)
        factor("mu_prior", dist.Normal(0, 2).log_prob(mu).sum())
        sigma = sample("sigma", dist.HalfNormal(2).expand([2]))
        w = sample("theta", dist.Beta(5, 5))
        lp = [dist.Normal(mu[k], sigma[k]).log_prob(d["y"]) for k in (0, 1)]
        factor("y", jnp.logaddexp(jnp.log(w) + lp[0], jnp.log1p(-w) + lp[1]).sum())
    elif name == "garch11":
        mu, a0, a1 = flat("mu"), flat("alpha0", (), positive), sample("alpha1", dist.Beta(1, 2))
        b1 = deterministic("beta1", (1 - a1) * sample("u", dist.Uniform()))
        pushes = a0 + a1 * (d["y"] - mu) ** 2
        _, v = jax.lax.scan(lambda v, push: (push + b1 * v, v), d["sigma1"] ** 2, pushes)
        sample("y", dist.Normal(mu, jnp.sqrt(v)), obs=d["y"])
    elif name == "rats":
        coef = []
        for k in ("alpha", "beta"):
            loc, scale = sample(f"mu_{k}", dist.Normal(0, 100)), flat(f"sigma_{k}", (), positive)
            coef.append(sample(k, dist.Normal(loc, scale).expand([d["N"]]))[d["rat"] - 1])
        mean = coef[0] + coef[1] * (d["x"] - d["xbar"])
        sample("y", dist.Normal(mean, flat("sigma_y", (), positive)), obs=d["y"])
    elif name == "seeds":
        a = [sample(k, dist.Normal(0, 1000)) for k in ("alpha0", "alpha1", "alpha2", "alpha12")]
        sigma = deterministic("sigma", sample("tau", dist.Gamma(1e-3, 1e-3)) ** -0.5)
        eta = a[0] + sum(a[k + 1] * d["X"][:, k] for k in range(3)) + effects("b", 0, sigma, d["I"])
        sample("n", dist.Binomial(d["N"], logits=eta), obs=d["n"])


def build(folder, opts, _scratch, declare=declare):
    import jax
    import numpy as np
    import numpyro
    from numpyro.infer import MCMC, NUTS

    name, d, reported = folder.name, inputs.load(folder), variables(read_reference(folder))
    numpyro.enable_x64()
    numpyro.enable_validation(False)

    def sampler():
        kernel = NUTS(lambda: declare(name, d, opts), dense_mass="dense" in opts)
        return MCMC(
            kernel, num_warmup=harness.WARMUP, num_samples=harness.DRAWS, progress_bar=False
        )

    def chain(key):
        mcmc = shared or sampler()
        mcmc.run(key)
        return mcmc.get_samples(), mcmc.get_extra_fields()

    shared = sampler() if "unjitted" in opts else None
    compiled = chain if shared else jax.jit(chain).lower(jax.random.key(0)).compile()

    def run(seed):
        keys = list(jax.random.split(jax.random.key(seed), harness.CHAINS))
        t = time.perf_counter()
        out = [jax.block_until_ready(compiled(key)) for key in keys]
        seconds = time.perf_counter() - t
        return {
            "draws": {k: np.stack([x[k] for x, _ in out]) for k in reported},
            "sample_s": seconds,
            "divergences": sum(int(extra["diverging"].sum()) for _, extra in out),
        }

    return run


if __name__ == "__main__":
    harness.main("numpyro", build, BEST)
