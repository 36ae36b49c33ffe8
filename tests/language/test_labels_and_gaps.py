"""Labelled axes, joins by label, misspelt headers and gaps."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp
import xarray as xr
from pytest import approx
from scipy import stats as st

import ppl_mh as mh
from ppl_mh.language.datasets import override
from tests.language.joints import joint, log_p, refusal, shapes

GROUPS = "a[j] in Reals; y[i] ~ Normal(a[county[i]], 1)"
JOINED = "a[j] ~ Normal(u[j], 1); y[i] ~ Normal(a[county[i]], 1)"
ROWS = {"county": ["LAKE", "COOK", "ST LOUIS", "COOK"], "y": [1.0, 2.0, 3.0, 4.0]}
U = {"ST LOUIS": 30.0, "COOK": 10.0, "LAKE": 20.0}
MEAN = "m in Reals; y[i] ~ Normal(m, 1)"
normal = st.norm.logpdf


def test_strings_label_an_axis_in_sorted_order():
    i, j = mh.indices("i j")
    a, y, county = sp.symbols("a y county", cls=sp.IndexedBase)
    for statements in (GROUPS, {a[j]: sp.Reals, y[i]: mh.Normal(a[county[i]], 1)}):
        model = joint(statements, pd.DataFrame(ROWS))
        assert model.variables[0].dims == ("county",)
        assert model.coords["county"].tolist() == ["COOK", "LAKE", "ST LOUIS"]
        assert log_p(model, a=[5, 6, 7]) == approx(normal(ROWS["y"], [6, 5, 7, 5]).sum())


def test_labels_become_coordinates():
    posterior = mh.Model(GROUPS, ROWS).sample(2000, seed=1).posterior
    assert float(posterior["a"].sel(county="LAKE").mean()) == approx(1, abs=0.05)


def test_whole_numbers_are_labels_unless_something_fixes_the_length():
    data = ROWS | {"county": [7, 3, 4, 3]}
    labelled, placed = joint(GROUPS, data), joint(GROUPS, data, indices={"j": 8})
    assert labelled.coords["county"].tolist() == [3, 4, 7] and not placed.coords
    assert log_p(labelled, a=[3, 4, 7]) == approx(log_p(placed, a=range(8)))
    assert "must be in 0..6, but is 7" in refusal(GROUPS, data, indices={"j": 7})


@pytest.mark.parametrize(
    "u",
    [
        {"u": U},
        {"u": pd.Series(U)},
        {"u": U | {"AITKIN": 0.0}},
        {"u": xr.DataArray(list(U.values()), {"name": list(U)})},
        pd.DataFrame({"name": list(U), "u": U.values()}),
        pd.DataFrame({"county": list(U), "u": U.values()}),
        pd.DataFrame({"county": list(U), "u": U.values()}).set_index("county"),
        xr.Dataset({"u": ("county", list(U.values()))}, {"county": list(U)}),
    ],
)
def test_other_data_is_joined_by_label(u):
    expected = normal([5, 6, 7], [10, 20, 30]).sum() + normal(ROWS["y"], [6, 5, 7, 5]).sum()
    assert log_p(joint(JOINED, [pd.DataFrame(ROWS), u]), a=[5, 6, 7]) == approx(expected)


@pytest.mark.parametrize("key", ["county", "id"])
def test_a_table_keyed_by_whole_numbers_is_joined_by_label(key):
    rows = pd.DataFrame(ROWS | {"county": [1, 0, 2, 0]})
    counties = pd.DataFrame({key: [2, 0, 1], "u": U.values()})
    counties = counties if key == "county" else counties.set_index(key)
    expected = normal([5, 6, 7], [10, 20, 30]).sum() + normal(ROWS["y"], [6, 5, 7, 5]).sum()
    assert log_p(joint(JOINED, [rows, counties]), a=[5, 6, 7]) == approx(expected)


@pytest.mark.parametrize("order", [1, -1])
def test_tables_that_both_have_one_row_for_each_label(order):
    tables = [pd.DataFrame(ROWS)[:3], pd.DataFrame({"county": list(U), "u": U.values()})]
    expected = normal([5, 6, 7], [10, 20, 30]).sum() + normal([1, 2, 3], [6, 5, 7]).sum()
    assert log_p(joint(JOINED, tables[::order]), a=[5, 6, 7]) == approx(expected)


def test_a_table_stays_joined_when_the_rows_are_replaced():
    tables = [pd.DataFrame(ROWS), pd.DataFrame({"county": list(U), "u": U.values()})]
    model = joint(JOINED, override(tables, pd.DataFrame({"county": ["LAKE"], "y": [1.0]})))
    assert log_p(model, a=[5]) == approx(normal(5, 20) + normal(1, 5))


def test_a_label_of_a_label():
    text = "b[s] in Reals; y[i] ~ Normal(b[state[county[i]]], 1)"
    model = joint(text, ROWS | {"state": {"ST LOUIS": "MO", "LAKE": "IN", "COOK": "IL"}})
    assert log_p(model, b=[5, 6, 7]) == approx(normal(ROWS["y"], [6, 5, 7, 5]).sum())


def test_two_columns_share_one_axis():
    games = {"home": ["b", "c"], "away": ["a", "b"], "y": [1, 2]}
    model = joint("s[j] in Reals; y[i] ~ Normal(s[home[i]] - s[away[i]], 1)", games)
    assert log_p(model, s=[0, 10, 30]) == approx(normal([1, 2], [10, 20]).sum())


def test_series_on_one_axis_are_matched_by_their_index():
    y, x = pd.Series({"p": 1.0, "q": 2.0}), pd.Series({"q": 20.0, "p": 10.0})
    model = joint("b in Reals; y[i] ~ Normal(b*x[i], 1)", {"x": x, "y": y})
    assert log_p(model, b=0.1) == approx(2 * normal(0))


@pytest.mark.parametrize(
    ("text", "more", "message"),
    [
        (JOINED, {"u": [10, 20, 30]}, "never joined by order"),
        (JOINED, {"u": {"COOK": 1, "LAKE": 2}}, "no row for 'ST LOUIS'"),
        (JOINED, {"u": {"COOK": 1, "LAKE": 2, "St Louis": 3}}, "only in case or spacing"),
        (JOINED, pd.DataFrame({"name": [*U, "COOK"], "u": range(4)}), "2 rows for 'COOK'"),
        (JOINED, pd.DataFrame({"county": ["COOK", "LAKE"], "u": 1}), "county 'ST LOUIS'"),
        (JOINED, pd.DataFrame({"county": [*U, "COOK"], "u": 1}), "supplied twice"),
        (GROUPS + "; c = a[0]", {}, "no arithmetic or literal subscript"),
        (GROUPS + "; d[j] = a[j] - a[j-1]", {}, "no arithmetic or literal subscript"),
        (GROUPS.replace("[i]]", "[i] - 1]"), {}, "no arithmetic"),
        (GROUPS + "; e[i] = a[other[i]]", {"other": ["Cook"] * 4}, "only in case or spacing"),
        (GROUPS + "; e[i] = a[other[i]]", {"other": [1] * 4}, "on the same axis"),
        (MEAN + "; e[i] = m*county[i]", {}, "holds text"),
        (GROUPS, {"y": [1, 2, 3, 4]}, "supplied twice"),
        (GROUPS, pd.DataFrame(ROWS)[["county"]], "supplied twice"),
    ],
)
def test_bad_joins(text, more, message):
    assert message in refusal(text, [pd.DataFrame(ROWS), more])


@pytest.mark.parametrize("twin", ["cook", "COOK ", " COOK", "CO OK", "COOK\u00a0"])
def test_labels_that_differ_only_in_case_or_spacing_are_refused(twin):
    rows = ROWS | {"county": ["LAKE", "COOK", twin, "COOK"]}
    for data in (rows, pd.DataFrame(rows), rows | {"county": np.array(rows["county"])}):
        assert "only in case or spacing" in refusal(GROUPS, data)


def test_columns_that_the_model_does_not_name_are_ignored():
    model = joint(MEAN, ROWS | {"notes": [None, "a", 1], "other": [np.nan]})
    assert [q.name for q in (*model.observed, *model.constants)] == ["y"]


def test_a_misspelt_header_never_turns_data_into_unknowns():
    text = "b in Reals; height[i] ~ Normal(b*x[i], 1)"
    assert "nothing is observed" in refusal(text, pd.DataFrame({"x": [1, 2], "cm": [1, 2]}))
    for header in ("heigth", "Height", "height_cm", "hieght"):
        assert repr(header) in refusal(text, {"x": [1, 2], header: [1, 2]})
    second = {"x": [1, 2], "w": [1, 2], "heigth": [1, 2]}
    assert "'heigth'" in refusal(text + "; w[i] ~ Normal(b, 1)", pd.DataFrame(second))
    assert "'Rho'" in refusal(None, {"Rho": 0.5}, logp="-x^2*rho")
    assert shapes(joint(text, {"x": [1, 2]})) == {"b": (), "height": (2,)}


@pytest.mark.parametrize(
    "y",
    [
        [1, np.nan, 3],
        [1, None, 3],
        [1, "NA", 3],
        np.ma.masked_equal([1, -999, 3], -999),
        pd.array([1, pd.NA, 3], "Int64"),
    ],
)
def test_a_gap_in_an_observed_variable_is_imputed(y):
    model = joint(MEAN, {"y": y})
    assert log_p(model, m=2, y_unobserved=[7]) == approx(normal([1, 7, 3], 2).sum())
    assert "y has 1 gap, imputed as y_unobserved: position 1." in model.notes


def test_gaps_in_a_matrix_of_counts_that_other_rows_read():
    y = [[1, None], [None, 4]]
    model = joint("y[i,0] ~ Poisson(2); y[i,t] ~ Poisson(1 + y[i,t-1])", {"y": y})
    assert model.coords["y_unobserved_at"].tolist() == ["1,0", "0,1"]
    expected = st.poisson.logpmf([1, 5, 3, 4], [2, 2, 2, 6]).sum()
    assert log_p(model, y_unobserved=[5, 3]) == approx(expected)


def test_a_gap_in_a_normal_vector():
    model = joint("y[n,i] ~ MvNormal(0, [[2, 1], [1, 3]])", {"y": [[1, None], [0, 2]]})
    expected = st.multivariate_normal(cov=[[2, 1], [1, 3]]).logpdf([[1, 5], [0, 2]]).sum()
    assert log_p(model, y_unobserved=[5]) == approx(expected)


def test_a_gap_in_anything_else_names_the_column_and_row(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("x,county,y\n1,a,1\n,b,2\n3,,\n")
    assert f"x has a gap at line 3 of {path}" in refusal(
        "b in Reals; y[i] ~ Normal(b*x[i], 1)", path
    )
    assert f"county has a gap at line 4 of {path}" in refusal(GROUPS, path)
    assert "no `~` covers, at line 4" in refusal(MEAN + " where i < 2", path)
