import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy
import xarray as xr

from ppl_mh.errors import ModelError
from ppl_mh.language.datasets import gather, override

NAN = np.nan


def column(value):
    return gather({"y": value})["y"]


@pytest.mark.parametrize(
    ("value", "expected", "dtype"),
    [
        (3, 3, int),
        (sympy.Integer(3), 3, int),
        (sympy.sqrt(2) / 2, 2**-0.5, float),
        (-sympy.oo, -np.inf, float),
        ([Fraction(1, 4), 2], [0.25, 2], float),
        ([True, False], [1, 0], int),
        (range(2), [0, 1], int),
        ([1, None, "NA"], [1, NAN, NAN], float),
        ([[1, 2], [None, 4]], [[1, 2], [NAN, 4]], float),
        ([10**30], [1e30], float),
        (sympy.Matrix([[1, 2]]), [[1, 2]], int),
        (np.array([200], np.uint8), [200], int),
        (np.ma.masked_equal([1, -999], -999), [1, NAN], float),
        ([np.ma.masked_equal([1, -999], -999)], [[1, NAN]], float),
        ([[1, 2], np.ma.masked_equal([1, -999], -999)], [[1, 2], [1, NAN]], float),
        (pd.Series([1, None], dtype="Int64"), [1, NAN], float),
        (pd.Series([True, None], dtype="boolean"), [1, NAN], float),
        (["NA", "007", None, ""], ["NA", "007", None, None], object),
        (np.array([b"a", b"b"]), ["a", "b"], object),
        (pd.Series(["a", None]), ["a", None], object),
        (pd.Categorical(["Aa", "AA", None]), ["Aa", "AA", None], object),
        (pd.to_datetime(["2020-01-31", None]), ["2020-01-31", None], object),
    ],
)
def test_values(value, expected, dtype):
    found = column(value)
    assert found.problem is None
    assert found.values.dtype == dtype
    if dtype is object:
        assert found.values.tolist() == expected
    else:
        np.testing.assert_allclose(found.values, expected)


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        ([[1, 2], [3]], "different lengths"),
        ([np.zeros(2), np.zeros(3)], "different lengths"),
        ([1, "two"], "'two' among numbers, at position 1"),
        (["a", "a "], "case or spacing"),
        (sympy.Symbol("x"), "Symbol"),
        (sympy.I, "not a real number"),
        (np.array([1j]), "complex"),
        ({1, 2}, "set"),
        ([10**400], "too large"),
        ({"a": {"u": 1}, "b": {"v": 1}}, "different labels"),
    ],
)
def test_problems_wait_until_the_column_is_used(value, problem):
    assert problem in column(value).problem


def test_arrays_are_not_copied():
    x = np.arange(5.0)
    assert column(x).values is x
    frame = pd.DataFrame({"y": x})
    assert np.shares_memory(gather(frame)["y"].values, frame["y"].to_numpy())


@pytest.mark.parametrize(
    "value",
    [
        {"b": 1, "a": 2},
        pd.Series([1, 2], index=["b", "a"]),
        xr.DataArray([1, 2], coords={"county": ["b", "a"]}),
    ],
)
def test_labels(value):
    found = column(value)
    assert found.values.tolist() == [1, 2]
    assert found.labels[0].tolist() == ["b", "a"]
    assert found.row_name(1) == "position 1 (labelled a)"


def test_labels_on_two_axes():
    nested = {"a": {"u": 1, "v": 2}, "b": {"v": 4, "u": 3}}
    for found in column(nested), column(pd.DataFrame.from_dict(nested, orient="index")):
        assert found.values.tolist() == [[1, 2], [3, 4]]
        assert [labels.tolist() for labels in found.labels] == [["a", "b"], ["u", "v"]]
    assert column(np.eye(2)).labels == column(pd.DataFrame(np.eye(2))).labels == (None, None)


def test_columns_know_their_tables():
    rows = pd.DataFrame({"county": ["a", "a", "b"], "y": [1, 2, 3]}).set_index("county")
    groups = pd.DataFrame({"u": [5, 6]}, index=["b", "a"])
    data = gather([rows, groups, {"n": 3}])
    assert data["county"].values.tolist() == ["a", "a", "b"]
    assert data["county"].table == data["y"].table != data["u"].table
    assert data["n"].table is None
    assert data["y"].labels == (None,)
    assert data["u"].labels[0].tolist() == ["b", "a"]


def test_gathering_again_and_overriding():
    old = gather({sympy.Symbol("a"): 1, sympy.IndexedBase("b"): [2]})
    assert gather(old) == old
    assert gather(None) == {}
    new = override(old, {"b": [3]})
    assert (new["a"], new["b"].values.tolist(), new["b"].problem) == (old["a"], [3], None)
    assert "supplied twice" in gather([old, {"b": [3]}])["b"].problem


def test_every_format_gives_the_same(tmp_path):
    frame = pd.DataFrame({"g": ["é", "b"], "y": [1.5, NAN]})
    frame.to_csv(tmp_path / "d.csv", index=False)
    frame.to_csv(tmp_path / "d.TSV", sep="\t", index=False)
    frame.to_json(tmp_path / "rows.json", orient="records")
    frame.to_xarray().to_netcdf(tmp_path / "d.nc")
    np.savez(tmp_path / "d.npz", g=["é", "b"], y=frame["y"])
    text = '{"g": ["é", "b"],\r\n"y": [1.5, null]}'
    for encoding in "utf-8-sig", "utf-16":
        (tmp_path / f"{encoding}.json").write_bytes(text.encode(encoding))
    for path in tmp_path.iterdir():
        data = pickle.loads(pickle.dumps(gather(path)))
        assert data["g"].values.tolist() == ["é", "b"], path
        np.testing.assert_array_equal(data["y"].values, [1.5, NAN])


def test_arrays_from_files(tmp_path):
    sites, bare, array = (tmp_path / name for name in ("sites.csv", "bare.csv", "a.npy"))
    sites.write_text("site,y1,y2\na,1,NA\nb,0,1\n")
    bare.write_text("1;NA\n0;1\n")
    np.save(array, [[1, NAN], [0, 1]])
    data = gather([sites, {"y": {"file": sites, "columns": ["y1", "y2"]}}])
    assert data["y"].table == data["site"].table
    assert data["y"].row_name((1, 0)) == f"line 3 of {sites}"
    for found in data["y"], column({"file": bare}), column({"file": array}):
        np.testing.assert_array_equal(found.values, [[1, NAN], [0, 1]])
    assert column({"file": sites, "columns": "y1"}).values.tolist() == [1, 0]
    assert "mixes" in column({"file": sites, "columns": ["site", "y1"]}).problem
    for entry, cause in [
        ({}, "which columns"),
        ({"columns": ["y3"]}, "no column 'y3'"),
        ({"columns": [1]}, "list of names"),
        ({"column": "y1"}, "key 'column'"),
    ]:
        with pytest.raises(ModelError, match=cause):
            column({"file": sites} | entry)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("d.json", '{"y":\n [1,]}', "line 2, column"),
        ("d.json", '{"y": 1, "y": 2}', "supplied twice"),
        ("d.json", "[" * 100_000, "too deeply"),
        ("d.json", "[1]", "by name"),
        ("d.npz", "PK\3\4", "cannot read"),
        ("d.nc", "text", "cannot read"),
        ("d.npy", "", "no name"),
        ("d.pkl", "", "data files are"),
        ("d.csv", None, "does not exist"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_files(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(ModelError, match=cause):
        gather(tmp_path / name)


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.savez(tmp_path / "d.npz", y=np.array([1, None]))
    with pytest.raises(ModelError, match="Python objects"):
        gather(tmp_path / "d.npz")


def test_data_needs_names():
    with pytest.raises(ModelError, match="name an array"):
        gather([1, 2])
