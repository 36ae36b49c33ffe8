"""The stated limits, and that nothing in a spec file is ever run."""

import ast
import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import ppl_mh as mh
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.language import limits
from ppl_mh.language.columns import LONG
from tests.language.joints import joint, refusal

X = "x ~ Normal(0, 1); "
N = "Normal(0, 1)"
BEYOND = [  # text, the length of the index i, and part of the refusal
    (X + "c = x*9^9^9", 2, "too large"),
    (X + "c = (9*x)^(9^9)", 2, "too large"),
    (X + "c = x + exp(9^9*log(9))", 2, "too large"),
    (X + "c = x + gamma(10^8)", 2, "too large"),
    (X + "c = x*binomial(10^9, 10^8)", 2, "too large"),
    (X + "c = x*1e999999999", 2, "too large"),
    (X + "c = x*" + "9" * 50_000, 2, "too large"),
    (X + "a0 = 3;" + ";".join(f"a{k + 1} = a{k}*a{k}" for k in range(99)), 2, "too large"),
    ("a in Range(10^17, 10^18)", 2, "2^53"),
    (X + "#" * 100_000, 2, "100,000 characters"),
    (X + "c = " + "x+" * 10_000 + "x", 2, "20,000 names"),
    (X + ";".join(f"a{k} = 1" for k in range(1000)), 2, "1,000 statements"),
    (X + "c = " + "(" * 5000 + "x" + ")" * 5000, 2, "100 deep"),
    (X + "c = " + "x^" * 9000 + "x", 2, "100 deep"),
    (X + "require " + "not " * 9000 + "x > 0", 2, "100 deep"),
    (X + "c = " + "logit(" * 60 + "x" + ")" * 60, 2, "50,000 parts"),
    ("a0 in Reals;" + ";".join(f"a{k + 1} = sin(a{k}) + cos(a{k})" for k in range(99)), 2, "parts"),
    ("a0 in Reals;" + ";".join(f"a{k + 1} = sin(a{k})" for k in range(900)), 2, "200 deep"),
    (X + "c = Piecewise(" + "(1, x > 0), " * 100 + "(0, True))", 2, "100 cases"),
    ("a in Range(0, 10^15, 2)", 2, "1,000 finite numbers"),
    (f"a[i,j,k,l,m,n,o,p,q] ~ {N}", 2, "8 subscripts"),
    (f"a[i] ~ {N}", 10**9, "length 1,000,000,000"),
    (f"a[10^9] ~ {N}", 2, "1,000,000,001 elements"),
    (f"a[i,j] ~ {N}; b[i] = a[i,i]", 10**8, "elements"),
    (X + "c = Sum(x*k, (k, 0, 10^12))", 2, "100,000,000 values"),
    ("v[0] = 0; v[i] ~ Normal(Sum(1, (k, oo, i)), 1)", 2, "100,000,000 values"),
    (X + "c = Sum(sin(x*k*l), (k, 0, 10^6), (l, 0, 10^6))", 2, "10,000,000,000 terms"),
    ("a[i] ~ MvNormal(0, cov=exp(-Abs(i - j)))", 5001, "the limit is 5,000"),
    ("a[i] in Reals; u in Range(5000); v in Range(5000); c = a[(u*v) % 7 + u]", 5001, "together"),
    (X + "h[0] = 1; h[i] = h[i-1]/2", 10**6 + 1, "1,000,000 steps"),
    (X + "h[i,j,k,l] = x + (i > 0)*h[i-1,j,k,l]; c[i] = h[i,i,i,i]", 2, "3 axes"),
]  # fmt: skip

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))  # for all of them together: a hang is killed
from tests.language.joints import refusal
json.dump([refusal(text, indices={"i": n}) for text, n, _ in json.load(sys.stdin)], sys.stdout)
"""
ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")
def test_what_is_beyond_a_limit_is_refused_in_little_time_and_memory():
    output = subprocess.check_output(
        [sys.executable, "-c", CAPPED],
        input=json.dumps(BEYOND).encode(),
        cwd=ROOT,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    for (_, _, expected), message in zip(BEYOND, json.loads(output), strict=True):
        assert expected in message.partition("column")[2] and len(message) < 1500


def test_the_manual_gives_every_limit():
    page = (ROOT / "docs" / "language.md").read_text(encoding="utf-8").partition("## Limits")[2]
    assert [n for name, n in vars(limits).items() if "MAX" in name and f"{n:,}" not in page] == []


def test_a_distant_bound_on_a_whole_number_does_not_strand_the_chains():
    idata = mh.Model("a in Range(10^18); y ~ Normal(a, 0.5)", {"y": 3}).sample(seed=1)
    assert float(idata.posterior["a"].mean()) == approx(3, abs=0.1)


def test_numbers_at_the_edge_of_floating_point():
    assert joint("z in FiniteSet(-1e308, 1)").variables[0].space == "real"
    assert "on the left" in refusal("a[n[i] % i] in Reals", {"n": [1, 2]})


def test_long_columns_are_not_copied():
    x = np.linspace(0, 1, 2 * 10**6)
    text = "a in Reals; y[i] ~ Normal(a*x[i], 1)"
    joint(text, {"x": x[:2], "y": x[:2]})
    tracemalloc.start()
    joint(text, {"x": x, "y": x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4


@pytest.mark.parametrize("kind", [np.array, pd.Series, pd.Categorical, lambda g: g.astype(object)])
@pytest.mark.parametrize("levels", [["b", "c", "a"], [70, 900, -5]])
def test_long_columns_of_labels_read_as_short_ones_do(kind, levels):
    text, codes = "a[j] in Reals; c[i] = a[g[i]]", np.random.default_rng(0).integers(3, size=LONG)
    g = np.array(levels)[codes]
    model = joint(text + "; e[i] ~ Normal(c[i], 1)", {"g": kind(g), "e": np.zeros(LONG)})
    assert model.coords["g"].tolist() == sorted(levels)
    (c,), (a,) = model.definitions, model.variables
    assert np.array_equal(evaluate(c.term, c.indices, {a.array: np.array([2, 0, 1])}), codes)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (None, "gap at position 77"),
        ("", "gap at position 77"),
        ("A", "differ only in case"),
        (1.5, "among numbers, at position 0"),
        ([1], "different lengths"),
    ],
)
def test_faults_in_a_long_column_of_labels(cell, message):
    g = np.full(LONG, "a", object)
    g[77] = cell
    assert message in refusal("a[j] in Reals; c[i] = a[g[i]]", {"g": g})


# Words of Python and of the generated code, and names that Python would reject or take for one.
NAMES = "__import__ exec lambda def None np math range rng ϕ φ ﬁ fi ｅｘｐ x½ _ __debug__".split()  # noqa: SIM905


def test_names_labels_and_comments_stay_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "open('ran', 'w')"
    labels = [f'"""; {code} #', f"'''\n{code}\n'''", f"\r{code}\\", f"{{{code}}}"]
    lines = [f"{name} ~ Normal({k},\r\f\x85\u2028 0.01) # \r{code}" for k, name in enumerate(NAMES)]
    lines += ["eval[j] ~ Laplace(0, 1)", "print[for] ~ Normal(eval[open[for]], 0.01)"]
    spec = {"model": "\n".join(lines), "logp": f'0 # """\r{code}'}
    text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in spec.items())
    data = f"data = {{ open = {json.dumps(labels)}, print = [0, 1, 2, 3] }}"
    (path := tmp_path / "it's {a} model.toml").write_text(text + data)

    model = mh.load(path)
    posterior = model.sample(200, seed=1, check=False).posterior
    means = [float(posterior[name].mean()) for name in NAMES]
    assert means == approx(range(len(NAMES)), abs=0.01)
    assert posterior["eval"].sel(open=labels).mean(["chain", "draw"]).values == approx(
        range(4), abs=0.01
    )
    source = model.explain().source()
    assert "'ran'" not in source and not (tmp_path / "ran").exists()
    called = {ast.unparse(n.func) for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Call)}
    assert called and called.isdisjoint({"open", "exec", "eval", "print", "__import__"})
