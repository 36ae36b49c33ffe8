import random

import numpy as np
import pytest

from ppl_mh.errors import ModelError
from ppl_mh.language.layout import SAMPLE_CHARACTERS
from ppl_mh.language.tables import read_cells, read_table, read_unnamed

CLEAN = "site,depth,n\nold pond,1.5,3\nlake,,4\nNone,-0.25,5\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        "Survey, by site;;\n;;\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("n,\n", "n\n"),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace(",,", ", NA ,"),
        CLEAN.replace("-", "−"),
        CLEAN.replace("1.5", '"1,5"').replace("-0.25", '"-0,25"'),
        "Depths\n" + CLEAN,
        "Depths, in metres\n\n" + CLEAN,
        "Depths, in metres, May 2020\n" + CLEAN,
        "# site, depth, count\n" + CLEAN,
        CLEAN.rstrip(),
    ],
)
def test_files_as_people_save_them(write, text):
    table = read_table(write(text))
    assert list(table) == ["site", "depth", "n"]
    assert [column.problem for column in table.values()] == [None] * 3
    assert table["site"].values.tolist() == ["old pond", "lake", "None"]
    np.testing.assert_array_equal(table["depth"].values, [1.5, np.nan, -0.25])
    assert table["n"].values.tolist() == [3, 4, 5]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("y\n1,5\n2,25\n", [1.5, 2.25]),
        ("Plant heights\ny\n1\nNA\n\n\n", [1, np.nan]),
        ("x;y\n1;1,234\n2;2,345\n", [1.234, 2.345]),
        ("x,y\n1,007\n2,7\n", ["007", "7"]),
        ("x,y\n1,NA\n2,EU\n", ["NA", "EU"]),
        ("x,y\n1,a\n2,\n", ["a", None]),
        ("x,y\n1,TRUE\n2,false\n3,NA\n", [1, 0, np.nan]),
        ("x,y\n1,2\nNA,NA\n,\n3,inf\n", [2, np.nan, np.inf]),
        (",y\n0,5\n1,6\n", [5, 6]),
        ("x,y\n1,\u00e9\n2,e\u0301\n", ["é", "é"]),
        ("x,y\nShell,2\nBP,4\nTotal,5\n", [2, 4, 5]),
    ],
)
def test_values(write, text, values):
    column = read_table(write(text))["y"]
    assert column.problem is None
    np.testing.assert_equal(column.values.tolist(), values)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Title\nx,y\n1,2\n\n2,oops\n3,4\n", "'oops' on line 5"),
        ("x,y\n1,Cook\n2,cook\n", "'Cook' and 'cook'"),
        ("x,y\n1,St Louis\n2,St  Louis\n", "case or spacing"),
        ("x,y\n1,pond\n2,NA\n", "'NA' on line 3"),
        ('x,y\n1,"1,234"\n2,15\n', "thousands separator"),
        ("x;y\n0,5;1.234\n2;15\n", "'1.234' on line 2"),
        ("x\ty\n1\t1,234\n", "thousands separator"),
        ("x,y,y\n1,2,3\n", "two columns"),
    ],
)
def test_a_doubtful_column_spoils_no_other(write, text, problem):
    table = read_table(write(text))
    assert problem in table["y"].problem
    assert table["x"].problem is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("1,2\n3,4\n", "add a header"),
        ("x,y\n1,2\n3\n4,5\n", "line 3 .* 1 cell,"),
        ("x,y\n1,2\n3,4,5\n4,5\n", "line 3 .* 3 cells"),
        ("x,y\n3,4,5\n1,2\n4,5\n", "line 2 .* 3 cells"),
        ("x,y\n1,2\n3,4\nSource: a survey\n", "line 4"),
        ("x,y\na,2\nb,4\nTotal,6\n", "line 4 .* sums up"),
        ("y\n1\n\n3\n", "line 3 .* blank"),
        ('x,y\n1,2\n3,"4\n', "quotation mark"),
    ],
)
def test_refusals_name_the_cause(write, text, cause):
    with pytest.raises(ModelError, match=cause):
        read_table(write(text))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_refused(write, encoding):
    with pytest.raises(ModelError, match="UTF-8"):
        read_table(write("x,y\né,1\n", encoding))


def test_rows_are_named_by_their_lines(write):
    table = read_table(write('Title\n\nx,y\n"two\nlines",1\n\nb,2\n'))
    assert [table["y"].row_name(k).split(" of ")[0] for k in (0, 1)] == ["line 4", "line 7"]


def test_faults_far_down_a_file(write):
    rows = SAMPLE_CHARACTERS // 2
    table = read_table(write("x,y\n" + "1,2\n" * rows + "\nNA,oops\n"))
    assert f"'oops' on line {rows + 3}" in table["y"].problem
    assert np.isnan(table["x"].values).nonzero()[0].tolist() == [rows]


def test_floats_come_back_as_written(write):
    x = np.random.default_rng(1).lognormal(0, 5, 1000)
    column = read_table(write("x\n" + "\n".join(map(repr, x.tolist()))))["x"]
    np.testing.assert_allclose(column.values, x, rtol=1e-11)


@pytest.mark.parametrize(
    "text",
    ["0.5,0.5\n1/3,2/3\n", "\ufeffA chain\r\n\r\n0,5;0,5;\r\n;;\r\n1/3; 2/3;\r\n"],
)
def test_cells_of_a_matrix(write, text):
    assert read_cells(write(text)) == [["0.5", "0.5"], ["1/3", "2/3"]]


def test_cells_keep_the_corner_of_a_labelled_matrix(write):
    cells = read_cells(write(",a,b\na,0,1\nb,1,0\n"))
    assert cells == [["", "a", "b"], ["a", "0", "1"], ["b", "1", "0"]]


@pytest.mark.filterwarnings("error")
def test_mutated_tables_are_read_or_refused(write):
    rng, outcomes = random.Random(1), set()
    pieces = [*'\n\r\t,;"|. #-0\0é', "NA", "1e999", "9" * 30, "true", "", "", ""]
    for _ in range(400):
        text = rng.choice([CLEAN, SEMICOLONS, "y\n1\n2\n"])
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 1, 5]) :]
        path = write(text)
        try:
            read_cells(path)
            table = read_table(path)
        except ModelError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            assert len({column.values.shape for column in table.values()}) == 1, text
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("number", ["1,250.75", "1.250,75", "1\xa0250,75", "1'250", "1,250,000"])
def test_thousands_separators_never_make_labels(write, number):
    column = read_table(write(f"x;y\n1;{number}\n2;{number}\n3;980\n"))["y"]
    assert "line 2" in column.problem and "thousands separator" in column.problem


def test_a_trailing_separator_adds_no_column_to_a_matrix(write):
    with pytest.raises(ModelError, match="ends in an empty cell"):
        read_unnamed(write("1,2,\n3,4,\n"))
    assert len(read_unnamed(write("1,2,\n3,4,5\n"))) == 3
