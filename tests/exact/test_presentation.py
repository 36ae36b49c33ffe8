"""Files in; summaries and figures out."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

from ppl_mh import MarkovChain, ModelError
from ppl_mh.exact.files import read_matrix
from ppl_mh.exact.summary import as_text, summarise
from tests.exact.chains import FORMS, random_chain


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "P.csv").write_text(text.replace("|", "\n"))
        return read_matrix(tmp_path / "P.csv")

    return read


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("0.5,0.5|1,0", [0, 1]),
        ("a,b|0.5,0.5|1,0", ["a", "b"]),
        ("a,0.5,0.5|b,1,0", ["a", "b"]),
        (",a,b|a,0.5,0.5|b,1,0", ["a", "b"]),
        ("from,b,a|a,0.5,0.5|b,0,1", ["a", "b"]),
        (",1,2|1,0.5,0.5|2,1,0", ["1", "2"]),
        ("1,2|0.5,0.5|1,0", ["1", "2"]),
        ("a;b|0,5;0,5|1;0", ["a", "b"]),
        ("   0.5000   0.5000|   1.0000        0", [0, 1]),
        ('"","V1","V2"|"1",0.5,0.5|"2",1,0', ["1", "2"]),
        ('"a","b"|"a",0.5,0.5|"b",1,0', ["a", "b"]),
        (",a,b|0,0.5,0.5|1,1,0", ["a", "b"]),
        (",0,1|a,0.5,0.5|b,1,0", ["a", "b"]),
        (",a,b|a,50%,50.0 %|b,100%,", ["a", "b"]),
    ],
)
def test_layouts(read, text, states):
    chain = read(text)
    assert chain.states == states
    assert_allclose(chain.P, [[0.5, 0.5], [1, 0]])


def test_an_empty_first_cell_is_not_a_corner(read):
    assert_allclose(read(",0.5,0.5|1,,|0.2,,0.8").P, [[0, 0.5, 0.5], [1, 0, 0], [0.2, 0, 0.8]])


def test_fractions_stay_exact(read):
    assert read("1/3,2/3|0.1,0.9").stationary * 23 == sympy.Matrix([[3, 20]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5,0.5|1,x", "row 1, column 1 holds 'x'"),
        ("1/0,0|1,0", "row 0, column 0"),
        ("1/2,1e999999999|1,0", "row 0, column 1"),
        ("0.5,0.4|1,0", r"P\.csv: row 0 of P sums to 0\.9"),
        ("1,0|0,1|1,0", "square"),
        ("0.2,0.8|0.5,0.5|1,0", "square"),
        ("a,b,c|0.5,0.5,0|1,0,0", "square"),
        (",a,b,Total|a,0.5,0.5,1|b,1,0,1", "2 rows and 3 columns"),
        (",a,b|a,0.5,|b,1,0", r"row 0 \(state 'a'\) of P sums to 0\.5"),
        ("a,b,|0.5,0.5,a|1,0,b", "first column"),
        ("7,3|4,1", "counts"),
        (",A,B|b,0.5,0.5|a,1,0", "must label both"),
        (",a,c|a,0.5,0.5|b,1,0", "'b' must label both"),
    ],
)
def test_bad_files(read, text, message):
    with pytest.raises(ModelError, match=message):
        read(text)


def test_summary_of_an_exact_chain(read):
    summary = summarise(read("a,b|1/2,1/2|1,0"))
    assert as_text(summary).splitlines() == [
        "2 states, irreducible",
        "Reversible: yes",
        "Spectral gap: 1/2",
        "Mixing time (eps = 1/4): 2",
        "",
        "Closed class 1: 2 states, period 1",
        "  state  stationary  mean recurrence time",
        "  a      2/3         3/2",
        "  b      1/3         3",
    ]


@pytest.mark.parametrize("form", FORMS)
def test_summary_of_a_reducible_chain_is_strict_json(form):
    chain = MarkovChain(form([[1, 0, 0], [0.125, 0.5, 0.375], [0, 0, 1]]), [(0, 0), (0, 1), (1, 1)])
    summary = summarise(chain)
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    assert summary["absorption"] == {"probability": [[0.25, 0.75]], "time": [2]}
    assert summary["mixing_time"] == "inf"
    assert "2 closed classes and 1 transient state" in as_text(summary)


def test_a_summary_says_what_it_could_not_find():
    summary = summarise(MarkovChain([[1e-17, 1], [1, 0]]))
    assert summary["spectral_gap"] is None
    assert "nearly periodic" in as_text(summary)


@pytest.mark.parametrize("n", [3, 40])
def test_plot_shows_the_curve(n):
    chain = MarkovChain(random_chain(n), [f"$\\bad{i}$" for i in range(n)])
    figure = chain.plot()
    figure.canvas.draw()
    steps, distances = figure.axes[1].lines[0].get_data()
    assert_allclose(distances, chain.tv_distance(steps))
    plt.close(figure)


def test_plot_of_a_reducible_chain_says_why_it_has_no_curve():
    figure = MarkovChain(np.eye(2)).plot()
    assert "not unique" in figure.axes[1].texts[0].get_text()
    plt.close(figure)
