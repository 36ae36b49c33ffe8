"""Finite chains on which the usual methods give a plausible and wrong answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import ppl_mh as mh
from tests.judge import assert_mean, run

forms = pytest.mark.parametrize("form", [np.array, sparse.csr_array])

# Exact analysis


@forms
def test_a_uniform_law_and_no_second_eigenvalue_do_not_mean_quick_mixing(form):
    """A register of 8 bits shifts in a fair bit. Every eigenvalue but one is 0, in Jordan blocks.

    An eigenvalue routine finds |λ₂| near 0.01; a bound from the true gap promises one step.
    """
    i, P = np.arange(256), np.zeros((256, 256))
    P[i, 2 * i % 256] = P[i, (2 * i + 1) % 256] = 0.5
    chain = mh.MarkovChain(form(P))
    assert not chain.is_reversible
    assert_allclose(chain.stationary, 1 / 256)
    assert_allclose(chain.tv_distance(range(9)), 1 - 2.0 ** np.arange(-8, 1), atol=1e-15)
    assert chain.mixing_time() == 8
    assert_allclose(chain.hitting_time(255)[0], 2**9 - 2)  # the wait for 8 heads in a row
    with pytest.raises(mh.ModelError, match="too sensitive to rounding"):
        _ = chain.spectral_gap


@forms
def test_a_current_through_rare_states_breaks_detailed_balance(form):
    """States 1, 2, 3 hold 1e-20 of the law and circle one way: allclose(flow, flow.T) is true."""
    e = 1e-20
    rows = [[1, e, 0, 0], [0.5, 0, 0.4, 0.1], [0, 0.2, 0, 0.8], [0, 0.8, 0.2, 0]]
    chain = mh.MarkovChain(form(rows))
    assert not chain.is_reversible
    assert_allclose(chain.stationary, [1, 2 * e, e, e], rtol=1e-12)
    assert_allclose(chain.mean_recurrence_time, [1, 0.5 / e, 1 / e, 1 / e], rtol=1e-12)


# Samplers that cycle, or cannot reach the whole support


def test_a_proposal_that_keeps_parity():
    """Steps of 2 move freely and mix well. From even starts the mean is 4, not 3.5."""
    model, i = mh.Model("x in Range(8)"), np.arange(8)
    Q = 0.5 * np.isin((i[:, None] - i) % 8, [2, 6])
    step = mh.MH("x", Q)
    assert model.exact([step]).closed_classes == [[0, 2, 4, 6], [1, 3, 5, 7]]
    with pytest.warns(mh.ConvergenceWarning, match=r"\bx\b"):
        model.sample(4000, seed=1, steps=[step])


def colourings(k):
    text = "s[i] in Range(k); require s[i] != s[(i+1) % 6]; opposite = s[0] == s[3]"
    return mh.Model(text, {"k": k}, indices={"i": 6})


def test_colourings_that_single_sites_cannot_join():
    """A ring of 6 in 3 colours has 66 colourings. In 6 of them, as 012012, no site can change.

    The other 60 mix well and have the right marginals, but give `opposite` 1/10, not 2/11.
    """
    model = colourings(3)
    assert sorted(map(len, model.exact().closed_classes)) == [1] * 6 + [60]
    with pytest.warns(mh.ConvergenceWarning, match=r"constraint keeps the chains from .* s\["):
        idata = model.sample(4000, seed=1, init={"s": [0, 1] * 3})
    assert not mh.diagnose(idata).converged


def test_a_fourth_colour_joins_them():
    """Of the 3⁶ + 3 colourings, 4 · 6² close a triangle on each side."""
    assert_mean(run(colourings(4))["opposite"], 144 / 732)
