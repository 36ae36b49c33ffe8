"""The further models in PyMC, for nutpie, in the forms of further_numpyro. Variants: low_rank."""

from functools import partial

from benchmarks import harness
from benchmarks.peers import inputs, pymc_nutpie

BEST = dict.fromkeys(["ordinal", "zero_inflated", "multinomial"], "low_rank")


def declare(name, d, _opts):
    import numpy as np
    import pymc as pm
    import pytensor.tensor as pt

    def coefficients(label, *shape):
        return pm.Normal(label, 0, 2.5, shape=shape)

    def dirichlet(label, shape):
        g = pm.Gamma(label, 0.5, 1, shape=shape)
        return g / g.sum(1, keepdims=True)

    if name == "ordinal":
        beta, ordered = coefficients("beta", 5), pm.distributions.transforms.ordered
        cut = pm.Normal("cut", 0, 5, shape=4, transform=ordered, initval=np.arange(4) - 1.5)
        signed, counts = inputs.ordinal_design(d)
        gaps = counts[1:-1] @ pt.log1mexp(-pt.diff(cut))
        odds = np.asfortranarray(signed) @ pt.concatenate([beta, cut])
        pm.Potential("y", gaps - pt.softplus(-odds).sum())
    elif name == "zero_inflated":
        beta, gamma, X, y = coefficients("beta", 4), coefficients("gamma", 4), d["X"], d["y"]
        zero, rest, whole = map(np.asfortranarray, (X[y == 0], X[y > 0], X))
        counted = beta @ (y @ X) + gamma @ rest.sum(0) - pt.exp(rest @ beta).sum()
        absent = pt.softplus(zero @ gamma - pt.exp(zero @ beta)).sum()
        pm.Potential("y", counted + absent - pt.softplus(whole @ gamma).sum())
    elif name == "volatility":  # the recursion in log2(T) vector steps
        mu, sigma = pm.Normal("mu", 0, 5), pm.HalfNormal("sigma", 1)
        phi = pm.Deterministic("phi", 2 * pm.Beta("u", 20, 1.5) - 1)
        z = pm.Normal("z", shape=len(d["y"]))
        path, power, lag = pt.set_subtensor(z[0], z[0] / pt.sqrt(1 - phi**2)), phi, 1
        while lag < len(d["y"]):
            path, power, lag = pt.inc_subtensor(path[lag:], power * path[:-lag]), power**2, 2 * lag
        h = pm.Deterministic("h", mu + sigma * path)
        pm.Potential("y", -(h + d["y"] ** 2 * pt.exp(-h)).sum() / 2)
    elif name == "spatial":
        a, b = pm.Normal("a", 0, 2), pm.Normal("b", 0, 2)
        tau, rho = pm.Gamma("tau", 2, 0.5), pm.Uniform("rho")
        (i, j), eigenvalues = inputs.car_structure(d)
        eta = pm.Flat("eta", shape=len(d["y"]))
        phi = pm.Deterministic("phi", eta - a - b * d["x"])
        form = (d["degree"] * phi**2).sum() - 2 * rho * (phi[i] * phi[j]).sum()
        pm.Potential("car", (pt.log(tau * (1 - rho * eigenvalues)).sum() - tau * form) / 2)
        pm.Potential("y", (d["y"] * eta - d["expected"] * pt.exp(eta)).sum())
    elif name == "topics":
        laws = dirichlet("theta", (50, 4)) @ dirichlet("phi", (4, 60))
        pm.Deterministic("first", laws[0])
        pm.Potential("y", (inputs.word_counts(d) * pt.log(laws)).sum())
    elif name == "multinomial":
        B, chosen = coefficients("B", 5, 3), d["X"].T @ np.eye(4)[d["y"], 1:]
        odds = pt.exp(B.T @ np.ascontiguousarray(d["X"].T))
        pm.Potential("y", (B * chosen).sum() - pt.log(1 + odds[0] + odds[1] + odds[2]).sum())


if __name__ == "__main__":
    harness.main("nutpie", partial(pymc_nutpie.build, declare=declare), BEST)
