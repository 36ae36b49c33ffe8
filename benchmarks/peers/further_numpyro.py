"""The further models in NumPyro, each in its best known form. Variants: dense."""

from functools import partial

from benchmarks import harness
from benchmarks.peers import inputs, numpyro_nuts

BEST = dict.fromkeys(["ordinal", "zero_inflated", "multinomial"], "dense")


def declare(name, d, _opts):
    import jax
    import jax.numpy as jnp
    import numpy as np
    import numpyro.distributions as dist
    from jax.nn import log_sigmoid, softplus
    from numpyro import deterministic, factor, sample

    def flat(label, shape, support=dist.constraints.real):
        return sample(label, dist.ImproperUniform(support, (), shape))

    def coefficients(label, *shape):
        return sample(label, dist.Normal(0, 2.5).expand(shape))

    def dirichlet(label, shape):
        """Normalised Gamma(1/2) variates, sampled by their logarithms."""
        g = flat(label, shape)
        factor(f"{label}_prior", (g / 2 - jnp.exp(g)).sum())
        return jnp.exp(g) / jnp.exp(g).sum(1, keepdims=True)

    if name == "ordinal":  # expit(b) - expit(a) = expit(b) expit(-a) (1 - exp(a - b))
        beta, cut = coefficients("beta", 5), flat("cut", (4,), dist.constraints.ordered_vector)
        signed, counts = inputs.ordinal_design(d)
        gaps = counts[1:-1] @ jnp.log(-jnp.expm1(-jnp.diff(cut)))
        factor("y", gaps + log_sigmoid(jnp.append(beta, cut) @ signed.T).sum())
        factor("cut_prior", dist.Normal(0, 5).log_prob(cut).sum())
    elif name == "zero_inflated":  # z is summed out
        beta, gamma, X, y = coefficients("beta", 4), coefficients("gamma", 4), d["X"], d["y"]
        zero, rest = X[y == 0].T, X[y > 0].T
        counted = beta @ (y @ X) + gamma @ rest.sum(1) - jnp.exp(beta @ rest).sum()
        absent = softplus(gamma @ zero - jnp.exp(beta @ zero)).sum()
        factor("y", counted + absent - softplus(gamma @ X.T).sum())
    elif name == "volatility":  # non-centred
        mu, sigma = sample("mu", dist.Normal(0, 5)), sample("sigma", dist.HalfNormal(1))
        phi = deterministic("phi", 2 * sample("u", dist.Beta(20, 1.5)) - 1)
        z = sample("z", dist.Normal().expand(d["y"].shape))
        z = z.at[0].divide(jnp.sqrt(1 - phi**2))
        _, path = jax.lax.scan(lambda last, push: (phi * last + push,) * 2, 0.0, z)
        h = deterministic("h", mu + sigma * path)
        factor("y", -(h + d["y"] ** 2 * jnp.exp(-h)).sum() / 2)
    elif name == "spatial":  # sparse CAR (Jin, Carlin and Banerjee 2005), centred on the predictor
        a, b = sample("a", dist.Normal(0, 2)), sample("b", dist.Normal(0, 2))
        tau, rho = sample("tau", dist.Gamma(2, 0.5)), sample("rho", dist.Uniform())
        (i, j), eigenvalues = inputs.car_structure(d)
        eta = flat("eta", d["y"].shape)
        phi = deterministic("phi", eta - a - b * d["x"])
        form = d["degree"] @ phi**2 - 2 * rho * phi[i] @ phi[j]
        factor("car", (jnp.log(tau * (1 - rho * eigenvalues)).sum() - tau * form) / 2)
        factor("y", d["y"] @ eta - d["expected"] @ jnp.exp(eta))
    elif name == "topics":  # z is summed out, and the words are counted
        laws = dirichlet("theta", (50, 4)) @ dirichlet("phi", (4, 60))
        deterministic("first", laws[0])
        factor("y", (inputs.word_counts(d) * jnp.log(laws)).sum())
    elif name == "multinomial":
        B, chosen = coefficients("B", 5, 3), d["X"].T @ np.eye(4)[d["y"], 1:]
        factor("y", (B * chosen).sum() - jnp.log(1 + sum(jnp.exp(B.T @ d["X"].T))).sum())


if __name__ == "__main__":
    harness.main("numpyro", partial(numpyro_nuts.build, declare=declare), BEST)
