"""New data of the same kind, or a new value of a constant, gives the same source."""

import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh.compile.driver import compile_plan
from ppl_mh.run.settings import Settings

DEFAULTS = {"draws": 1, "chains": 1, "warmup": None, "thin": 1, "seed": 1, "keep": None}
MODELS = {
    "regression": "a ~ Normal(0, c); b[k] ~ Normal(0, c); s ~ HalfNormal(c);"
    "y[i] ~ Normal(a + Sum(X[i,k]*b[k], k), s)",
    "hierarchy": "m ~ Normal(0, c); t ~ HalfCauchy(c); s ~ Gamma(c, 1); a[j] ~ Normal(m, t);"
    "b ~ Normal(0, c); y[i] ~ Normal(a[g[i]] + b*x[i], s)",
    "counts": "t ~ HalfNormal(c); a[j] ~ Normal(0, t); b ~ Normal(0, c);"
    "n[i] ~ Poisson(exp(a[g[i]] + b*x[i]))",
    "rates": "b ~ Gamma(c, c); r[j] ~ Gamma(c, b); n[i] ~ Poisson(r[g[i]])",
    "mixture": "m[k] ~ Normal(0, c); p ~ Beta(c, c); z[i] ~ Bernoulli(p);y[i] ~ Normal(m[z[i]], c)",
    "series": "a ~ HalfNormal(c); b ~ Beta(c, c); v[0] = c; v[t] = a + b*v[t-1] + y[t-1]^2/c;"
    "y[t] ~ Normal(0, var=v[t])",
}


def source(name, seed, rows, groups, c):
    rng, text = np.random.default_rng(seed), MODELS[name]
    data = {
        "X": rng.normal(size=(rows, groups // 4)),
        "x": rng.normal(size=rows),
        "y": rng.normal(c, size=rows),
        "n": rng.poisson(c, rows),
        "g": rng.permutation(np.arange(rows) % groups),
        "c": c,
    }
    model = mh.Model(text, data, indices={"k": 2} if name == "mixture" else None)
    return compile_plan(model._plan(), Settings.of(model._bound.joint, **DEFAULTS).keep).source


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "change", [(2, 400, 20, 2.5), (1, 400, 20, 7), (1, 400, 20, 0.3), (3, 900, 16, 1.5)]
)
def test_the_source_stays_as_it_is(name, change):
    assert source(name, *change) == source(name, 1, 400, 20, 2.5)
