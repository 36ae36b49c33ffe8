"""Random potentials, and two judges that use nothing but the joint density as it was written."""

import itertools

import numpy as np
from scipy import special, stats

import ppl_mh as mh
from ppl_mh.algebra.numeric import evaluate_batch
from ppl_mh.algebra.sums import total
from ppl_mh.derive.sites import levels

SETS = {
    2: ["Range(2)", "FiniteSet(-1, 1)", "FiniteSet(-0.5, 0.5)"],
    3: ["Range(3)", "FiniteSet(-1, 0, 2)", "Range(-1, 2)"],
    4: ["Range(4)", "FiniteSet(-3, -1, 1, 3)"],
    5: ["Range(5)"],
}
FORMS = {
    1: ["{0}", "{0}^2/2", "cos({0})"],
    2: ["({0} == {1})", "({0} != {1})", "{0}*{1}/2", "Abs({0} - {1})", "({0} < {1})"],
    3: ["{0}*{1}*{2}/4", "({0} == {1})*({1} == {2})", "Max({0}, {1}, {2})"],
}


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_lattice(rng, shape, k, strength):
    axes, data, terms = "ijl"[: len(shape)], {}, []
    periodic = rng.random(len(shape)) < 0.5
    here = f"s[{', '.join(axes)}]"

    def sites(n, reach):
        steps = rng.integers(-reach, reach + 1, (n, len(shape)))
        steps[0] = 0
        names = [
            ", ".join(
                f"({a} + {d}) % {size}" if wraps else f"{a} + {d}"
                for a, d, size, wraps in zip(axes, step, shape, periodic, strict=True)
            ).replace("+ -", "- ")
            for step in steps
        ]
        limits = [
            a if wraps else f"({a}, {-d.min()}, {size - 1 - d.max()})"
            for a, d, size, wraps in zip(axes, steps.T, shape, periodic, strict=True)
        ]
        return [f"s[{name}]" for name in names], ", ".join(limits)

    for n, arity in enumerate([2, pick(rng, [2, 3]), 1]):
        names, limits = sites(arity, 2 if min(shape) > 8 else 1)
        weight = f"c{n}" if rng.random() < 0.7 else f"c{n}[{', '.join(axes)}]"
        values = rng.normal(size=shape) if rng.random() < 0.5 else rng.choice([-1, 1.5], shape)
        data[f"c{n}"] = strength * (values if "[" in weight else values.flat[0])
        terms.append(f"Sum({weight}*({pick(rng, FORMS[arity]).format(*names)}), {limits})")
    text = f"{here} in {pick(rng, SETS[k])}"
    if rng.random() < 0.4:
        other = here.replace(axes[-1], f"({axes[-1]} + 1) % {shape[-1]}")
        text += f"\nrequire {here} + {other} <= {0.5 if '0.5' in text else 1}"
    return mh.Model(text, data, logp=" + ".join(terms), indices=dict(zip(axes, shape, strict=True)))


def random_graph(rng, n, k, strength):
    """Edges come twice, and some are loops."""
    a, b, c = rng.integers(n, size=(3, 2 * n))
    a[1], b[1], b[2], c[3] = a[0], b[0], a[2], b[3]
    data = {"a": a, "b": b, "w": strength * rng.normal(size=2 * n), "h": rng.normal(size=n)}
    logp = (
        f"Sum(w[e]*({pick(rng, FORMS[2]).format('s[a[e]]', 's[b[e]]')}), e) + Sum(h[i]*s[i], i)/2"
    )
    text = f"s[i] in {pick(rng, SETS[k])}"
    if rng.random() < 0.5:
        data["c"] = c
        logp += f" + Sum(w[e]*({pick(rng, FORMS[3]).format('s[a[e]]', 's[b[e]]', 's[c[e]]')}), e)/2"
    if rng.random() < 0.5:
        data["u"], data["v"] = rng.integers(n, size=(2, n // 2))
        text += f"\nrequire s[u[r]] + s[v[r]] <= {0.5 if '0.5' in text else 1}"
    return mh.Model(text, data, logp=logp, indices={"i": n})


def field_of(model):
    return next(v for v in model._bound.joint.variables if v.name == "s")


def log_density(model, states):
    joint, n = model._bound.joint, len(states["s"])
    values = {v.array: states[v.name] for v in joint.variables}
    parts = sum(evaluate_batch(total(f.term, *f.indices), (), values, n) for f in joint.factors)
    return np.nan_to_num(parts, nan=-np.inf, neginf=-np.inf)


def draws_of(model, draws, **options):
    keep = {v.name: "draws" for v in model._bound.joint.variables}
    options = {"chains": 1, "seed": 1, "keep": keep, "check": False, "progress": False} | options
    posterior = model.sample(draws, **options).posterior
    return {name: posterior[name].values[0] for name in keep}


def joint_p_value(model, draws):
    """Pearson's test of nearly independent draws against every state's probability."""
    x = field_of(model)
    values, shape = levels(x), x.array.shape
    states = np.array(list(itertools.product(values, repeat=x.array.size))).reshape(-1, *shape)
    expected = len(draws) * special.softmax(log_density(model, {"s": states}))
    digits = np.searchsorted(values, draws.reshape(len(draws), -1))
    codes = np.ravel_multi_index(tuple(digits.T), (len(values),) * x.array.size)
    seen = np.bincount(codes, minlength=len(states))
    if seen[expected == 0].any():
        return 0.0
    # The states, by probability, are pooled so that none of the cells is rare.
    order = np.argsort(expected)
    cells = np.maximum(np.cumsum(expected[order]) // 20, 1).astype(int)
    seen, expected = (np.bincount(cells, v[order]) for v in (seen, expected))
    return stats.chisquare(seen[expected > 0], expected[expected > 0]).pvalue


def sweep_p_value(model, draws, order):
    """Whether each site of each sweep, taken in that order, came from its conditional.

    Given the past, the randomised distribution function of a right draw is uniform, however
    slowly the chain mixes. So these are independent, and a draw that is very unlikely stands out.
    """
    values, rng = levels(field_of(model)), np.random.default_rng(0)
    states = {name: x[:-1].copy() for name, x in draws.items()}
    n, uniforms = len(states["s"]), []
    now, after = states["s"].reshape(n, -1), draws["s"][1:].reshape(n, -1)
    assert sorted(order) == list(range(now.shape[1]))
    for site in order:
        weights = []
        for value in values:
            now[:, site] = value
            weights.append(log_density(model, states))
        now[:, site] = after[:, site]
        p = special.softmax(weights, axis=0)
        drawn = p[np.searchsorted(values, now[:, site]), np.arange(n)]
        # Levels are ranked by probability, so a surprise is a small value.
        uniforms.append((p * (p < drawn)).sum(0) + (p * (p == drawn)).sum(0) * rng.random(n))
    with np.errstate(divide="ignore"):
        by_site = stats.gamma.sf(-np.log(uniforms).sum(1), n)
    return min(stats.kstest(np.ravel(uniforms), "uniform").pvalue, len(order) * by_site.min())
