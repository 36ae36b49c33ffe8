from fractions import Fraction

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy import sparse
from sympy import Matrix, Rational, oo

from ppl_mh import MarkovChain, ModelError
from tests.exact.chains import FORMS, Pixels, from_moves

HALF = Rational(1, 2)


def in_floats(form):
    return lambda P: form(np.array(P, float))


every_form = pytest.mark.parametrize(
    "form", [Matrix, *map(in_floats, FORMS)], ids=["exact", "dense", "sparse"]
)


def close(found, expected, rtol=1e-12):
    found = found.toarray() if sparse.issparse(found) else found
    assert_allclose(np.array(found, float).squeeze(), expected, rtol=rtol)


def test_two_states_exactly():
    chain = MarkovChain(Matrix([[HALF, HALF], [1, 0]]))
    assert list(chain.stationary) == [Rational(2, 3), Rational(1, 3)]
    assert list(chain.mean_recurrence_time) == [Rational(3, 2), 3]
    assert chain.stationary * chain.P == chain.stationary
    assert chain.distribution(3, 0) == chain.P[0, :] * chain.P**2
    assert chain.path_probability([0, 0, 1, 0], [HALF, HALF]) == Rational(1, 8)
    assert chain.spectral_gap == HALF
    assert chain.asymptotic_variance([1, 0]) == Rational(2, 27)
    close(chain.distribution(1, [0.534161, 0.465839]), [0.73292, 0.26708], 1e-5)
    close(chain.distribution(10, [0.534161, 0.465839]), [0.66654, 0.33346], 1e-5)


def test_two_states_in_symbols():
    a, b = sympy.symbols("a b", positive=True)
    chain = MarkovChain(Matrix([[1 - a, a], [b, 1 - b]]))
    assert list(chain.stationary) == [b / (a + b), a / (a + b)]
    assert list(chain.hitting_time(1)) == [1 / a, 0]
    assert chain.is_reversible
    assert chain.spectral_gap == 1 - abs(a + b - 1)
    assert chain.distribution(2, 0)[1].equals(a * (2 - a - b))
    assert chain.asymptotic_variance([0, 1]).equals(a * b * (2 - a - b) / (a + b) ** 3)
    with pytest.raises(ModelError, match="substitute values for a, b"):
        chain.sample()


def test_irrational_entries():
    p = sympy.exp(-1)
    chain = MarkovChain(Matrix([[1 - p, p], [1 / sympy.sqrt(2), 1 - 1 / sympy.sqrt(2)]]))
    close(chain.stationary, np.array([2**-0.5, np.exp(-1)]) / (2**-0.5 + np.exp(-1)))


def test_pixels_by_random_flips():
    pixels = Pixels()
    chain = MarkovChain.metropolis_hastings(pixels.weights, pixels.proposal(), pixels.states)
    assert np.exp(-1) / chain.stationary[0] == pytest.approx(2.4388448430, abs=1e-10)
    assert chain.expect(pixels.V) == pytest.approx(3.4838213932, abs=1e-10)
    assert chain.is_reversible
    assert chain.spectral_gap == pytest.approx(0.0143899912, abs=1e-10)
    assert chain.mixing_time(1 / 4) == 62
    assert chain.tv_distance(61) > 1 / 4 >= chain.tv_distance(62)


def test_pixels_by_gibbs_sweep():
    pixels = Pixels()
    chain = MarkovChain(pixels.sweep(lambda ratio: ratio / (1 + ratio)))
    close(chain.stationary, pixels.weights / pixels.weights.sum())
    assert not chain.is_reversible
    assert chain.spectral_gap == pytest.approx(0.1735028049, abs=1e-10)


def test_metropolis_sweep_on_the_torus_is_reducible():
    chain = MarkovChain(Pixels(torus=True).sweep(lambda ratio: np.minimum(1, ratio)))
    assert not chain.is_irreducible
    assert sorted(map(len, chain.classes)) == [2, 2, 2, 2, 504]
    assert chain.spectral_gap == 0
    with pytest.raises(ModelError, match="5 closed classes"):
        chain.expect(np.ones(512))


@every_form
def test_reducible(form):
    P = np.zeros((7, 7), object)
    moves = "0 1 1/2, 0 2 1/2, 1 0 1/3, 1 4 2/3, 2 3 1, 3 2 1, 4 5 1, 6 4 1, 5 4 1/4, 5 6 3/4"
    for i, j, p in map(str.split, moves.split(",")):
        P[int(i), int(j)] = Fraction(p)
    chain = MarkovChain(form(P))
    assert chain.classes == [[0, 1], [2, 3], [4, 5, 6]]
    assert chain.closed_classes == [[2, 3], [4, 5, 6]]
    assert chain.transient_states == [0, 1]
    assert chain.periods == [2, 1]
    close(chain.return_probability(0), 1 / 6)
    close(chain.mean_recurrence_time, [np.inf, np.inf, 2, 2, 2.75, 2.75, 11 / 3])
    close(chain.stationary_laws * 22, [[0, 0, 11, 11, 0, 0, 0], [0, 0, 0, 0, 8, 8, 6]])
    absorption = chain.absorption()
    close(absorption.probability[:, 0], [0.6, 0.2, 1, 1, 0, 0, 0])
    close(absorption.time, [1.8, 1.6, 0, 0, 0, 0, 0])
    for name in ("stationary", "period"):
        with pytest.raises(ModelError, match="closed classes"):
            getattr(chain, name)


@every_form
def test_nearly_split(form):
    e = Rational(1, 10**18)
    rows = [
        [HALF, HALF, 0, 0],
        [HALF / 2, 3 * HALF / 2 - e, e, 0],
        [0, 0, HALF, HALF],
        [5 * e, 0, HALF, HALF - 5 * e],
    ]
    chain = MarkovChain(form(rows))
    law = np.array([5, 10, 2, 2]) / 19
    assert chain.is_irreducible
    assert chain.period == 1
    close(chain.stationary, law)
    close(chain.mean_recurrence_time, [3.8, 1.9, 9.5, 9.5])
    close(chain.hitting_time(2)[0], 1.5e18)
    # Seen from afar it has two states, which it leaves at the rates 2e/3 and 5e/2.
    gap = 19 / 6 * 1e-18
    close(chain.spectral_gap, gap, 1e-9)
    close(chain.mixing_time(), np.log(4 * 15 / 19) / gap, 1e-9)
    close(chain.asymptotic_variance([1, 1, 0, 0]), 2 * 15 * 4 / 19**2 / gap, 1e-9)


@pytest.mark.parametrize("form", FORMS)
def test_row_sums(form):
    rows = [[0.7, 0.2, 0.1], [0.3, 0.3, 0.4], [0.5, 0, 0.5]]
    close(MarkovChain(form(rows)).stationary, [7 / 12, 1 / 6, 1 / 4])
    close(MarkovChain(form(rows)).mean_recurrence_time, [12 / 7, 6, 4])
    with pytest.raises(ModelError, match=r"row 1 of P sums to 0\.9,"):
        MarkovChain(form([rows[0], [0.3, 0.3, 0.3], rows[2]]))
    with pytest.raises(ModelError, match=r"row 0 .* the columns sum to 1"):
        MarkovChain(form(np.transpose(rows)))
    with pytest.raises(ModelError, match=r"row 2 .* negative entry -0\.1 in column 1"):
        MarkovChain(form([*rows[:2], [0.6, -0.1, 0.5]]))


@every_form
def test_a_target_that_may_be_missed(form):
    """A linear solve is singular here, and a pseudo-inverse gives finite times."""
    chain = MarkovChain(form([[1, 0, 0, 0], [HALF, 0, HALF, 0], [0, 0, 0, 1], [0, 0, 0, 1]]))
    assert list(chain.hitting_time(2)) == [oo, oo, 0, oo]
    assert list(chain.hitting_time(3)) == [oo, oo, 1, 0]
    assert list(chain.hitting_time({0, 2})) == [0, 1, 0, oo]
    close(chain.hitting_probability(3), [0, 0.5, 1, 1])


@pytest.mark.parametrize("is_dense", [True, False])
def test_two_wells_behind_a_barrier_that_underflows(is_dense):
    """The top has probability 1e-600. A product of ratios reaches 0 and loses the second well."""
    i = np.arange(600)
    up, down = np.where(i < 300, 0.005, 0.5), np.where(i < 300, 0.5, 0.005)
    down[-1] /= 3
    P = from_moves(601, (i, i + 1, up), (i + 1, i, down))
    law = MarkovChain(P.toarray() if is_dense else P).stationary
    close(law[[0, -1]], np.array([1, 3]) / (4 + 2 / 99))


@every_form
def test_a_period_that_no_single_cycle_shows(form):
    """Cycles of 4 and 6 steps share a state. Powers of P never settle, but time averages do."""
    P = np.zeros((9, 9), object)
    P[[1, 2, 3, 4, 5, 6, 7, 8], [2, 3, 0, 5, 6, 7, 8, 0]] = 1
    P[0, [1, 4]] = HALF
    chain = MarkovChain(form(P))
    assert (chain.period, chain.spectral_gap, chain.mixing_time()) == (2, 0, np.inf)
    close(chain.stationary, [0.2] + [0.1] * 8)
    close(chain.tv_distance(10**12), 0.5)
    close(chain.asymptotic_variance({0: 1}), 1 / 125)  # renewals: variance / mean³


@pytest.mark.parametrize("is_dense", [True, False])
def test_the_gap_of_a_drifting_walk(is_dense):
    """π spans 190 orders of magnitude, and the eigenvalues of P itself are lost in rounding."""
    i = np.arange(199)
    P = from_moves(200, (i, i + 1, 0.05), (i + 1, i, 0.45))
    gap = MarkovChain(P.toarray() if is_dense else P).spectral_gap
    close(gap, 0.5 - 0.3 * np.cos(np.pi / 200))
