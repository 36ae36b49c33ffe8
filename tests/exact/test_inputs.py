from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy import sparse

from ppl_mh import MarkovChain, ModelError
from tests.exact.chains import random_chain

P = [[0.5, 0.5], [1, 0]]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.5, 0.5], [1]], "row 1 of P has 1 entries"),
        ([[0.5, 0.5]], "square"),
        ([], "square"),
        (None, "not a real number"),
        ([[1, 0], [np.nan, 1]], "row 1 of P has the missing entry"),
        ([[1, 0], [np.inf, 1]], "row 1 of P sums to inf"),
        ([[1, 0], [0, "1"]], r"holds '1' at \[1, 1\]"),
        ([[1j]], "not a real number"),
        ([[0.333] * 3] * 3, "give fractions"),
        (sparse.csr_array([[1, 0], [0, 0]]), "row 1 of P sums to 0"),
        (sympy.Matrix([[1, 0], [sympy.Symbol("a"), 0]]), "row 1 of P sums to a"),
        (sympy.Matrix([[2, -1], [0, 1]]), "row 0 of P has the negative entry -1"),
        (pd.DataFrame(P, ["a", "b"], ["a", "c"]), "'c' must label both"),
        (pd.DataFrame([[1, 0], [1, 1]], ["a", "b"], ["a", "b"]), r"row 1 \(state 'b'\)"),
    ],
)
def test_bad_matrices(matrix, message):
    with pytest.raises(ModelError, match=message):
        MarkovChain(matrix)


@pytest.mark.parametrize(
    ("states", "message"), [("abc", "3 states"), ("aa", "twice"), ([[0], [1]], "hashable")]
)
def test_bad_states(states, message):
    with pytest.raises(ModelError, match=message):
        MarkovChain(P, states)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("distribution", (1, "c"), "'c' is not a state"),
        ("distribution", (-1, "a"), "n must be a whole number"),
        ("distribution", (1, [0.5, 0.4]), "sums to 0.9"),
        ("distribution", (1, [2, -1]), "start is -1"),
        ("expect", ([1, 2, 3],), "one value for each of the 2 states"),
        ("expect", ({"c": 1},), "'c' is not a state"),
        ("expect", ([1, np.nan],), "nan at the state 'b'"),
        ("expect", ("x > 2",), "made from a model"),
        ("hitting_time", ([],), "no state"),
        ("hitting_time", ("ab",), "'ab' is not a state"),
        ("mixing_time", (0,), "eps"),
        ("path_probability", ([],), "no state"),
        ("sample", (0,), "draws"),
    ],
)
def test_bad_arguments(method, arguments, message):
    with pytest.raises(ModelError, match=message):
        getattr(MarkovChain(P, "ab"), method)(*arguments)


def test_a_data_frame_is_joined_by_label():
    table = pd.DataFrame(P, ["sun", "rain"], ["sun", "rain"])[["rain", "sun"]]
    assert MarkovChain(table).states == ["sun", "rain"]
    assert_allclose(MarkovChain(table).P, P)
    assert_allclose(MarkovChain(table, ["rain", "sun"]).stationary, [1 / 3, 2 / 3])
    assert MarkovChain(table).expect(pd.Series({"rain": 3, "sun": 0})) == pytest.approx(1)


def test_tuples_as_states_and_every_form_of_function():
    states = [(0, 1), (1, 0)]
    chain = MarkovChain(P, states, observable=lambda text: [str(s) == str(text) for s in states])
    for f in ([0, 1], {(1, 0): 1}, lambda state: state[0] > 0, "(1, 0)"):
        assert chain.expect(f) == pytest.approx(1 / 3)
    for target in ((1, 0), [(1, 0)], [False, True], lambda state: state[0], "(1, 0)"):
        assert_allclose(chain.hitting_time(target), [2, 0])
    assert_allclose(chain.distribution(1, (0, 1)), [0.5, 0.5])  # a state, though it looks a law
    assert chain.path_probability([(0, 1), (1, 0), (0, 1)]) == 0.5


def test_kinds_of_number():
    third = Fraction(1, 3)
    assert MarkovChain([[third, 2 * third], [1, 0]]).stationary[0] == sympy.Rational(3, 5)
    assert_allclose(MarkovChain(sympy.Matrix(P)).stationary, [2 / 3, 1 / 3])
    single = MarkovChain(random_chain(9).astype(np.float32))
    assert_allclose(single.stationary, MarkovChain(random_chain(9)).stationary, rtol=1e-6)


def test_a_stored_zero_is_not_a_move():
    stored = sparse.csr_array(([1.0, 0.0, 0.0, 1.0], [0, 1, 0, 1], [0, 2, 4]))
    assert MarkovChain(stored).classes == [[0], [1]]
    assert stored.nnz == 4


def test_a_chain_shares_no_array_with_its_user():
    given = np.array(P)
    chain = MarkovChain(given)
    given[:] = chain.P[:] = chain.stationary[:] = 0
    assert_allclose(chain.stationary, [2 / 3, 1 / 3])
    assert_allclose(chain.P, P)
