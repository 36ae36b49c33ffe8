import numpy as np
import pytest
import sympy as sp

import ppl_mh as mh
from tests.predictive.made import flat, posterior

R = np.random.default_rng(0)
A, S = R.normal(size=(6, 2)), R.uniform(1, 2, 6)
TEXT = "a[j] ~ Normal(0, 1); s ~ HalfNormal(1); mu[i] = a[g[i]]*x[i]; y[i] ~ Normal(mu[i], s)"
DATA = {"g": ["u", "v", "u"], "x": [1.0, 2, 3], "y": [0.0, 1, 2], "spare": [5, 6, 7]}


@pytest.fixture(scope="module")
def evaluate():
    model, idata = mh.Model(TEXT, DATA), posterior({"g": ["u", "v"]}, a=(["g"], A), s=S)
    return lambda expression: model.evaluate(idata, expression)


@pytest.mark.parametrize(
    ("expression", "dims", "expected"),
    [
        ("s > 1.5", (), S > 1.5),
        (sp.log(sp.Symbol("s")), (), np.log(S)),
        ("Sum(a[j] > 0, j)", (), (A > 0).sum(1)),
        ("a[n]/s", ("g",), A / S[:, None]),
        ("spare[i] - mu[i]", ("i",), [5, 6, 7] - A[:, [0, 1, 0]] * [1, 2, 3]),
        ("a[j] - a[k]", ("g", "g_k"), A[:, :, None] - A[:, None]),
        ("2", (), np.full(6, 2)),
    ],
)
def test_values_dims_and_types(evaluate, expression, dims, expected):
    found = evaluate(expression)
    assert [dim.rstrip("_") for dim in found.dims] == ["chain", "draw", *dims]
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(flat(found), expected, atol=1e-14)
    assert all(list(found[dim].values) == ["u", "v"] for dim in dims if dim != "i")


def test_a_misspelt_name(evaluate):
    with pytest.raises(mh.ModelError, match="did you mean mu"):
        evaluate("mu_[i]")


def test_a_stored_definition_serves_when_its_unknowns_were_not_kept():
    model = mh.Model("s[i] ~ Bernoulli(0.5); M = Sum(s[i], i)/4", indices={"i": 4})
    np.testing.assert_allclose(flat(model.evaluate(posterior(M=S), "2*M")), 2 * S)
    with pytest.raises(mh.ModelError, match="no draws of s"):
        model.evaluate(posterior(M=S), "s[0]*M")


def test_each_point_of_a_scan_has_its_own_numbers():
    model = mh.Model("x ~ Normal(0, b)", {"b": 1.0})
    idata = posterior({"b": [2.0, 5.0]}, x=(["b"], A))
    np.testing.assert_allclose(flat(model.evaluate(idata, "x/b")), A / [2, 5])
    np.testing.assert_allclose(flat(model.evaluate(idata.sel(b=5.0), "x/b")), A[:, 1] / 5)
