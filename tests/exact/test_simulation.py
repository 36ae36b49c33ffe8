import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from ppl_mh import MarkovChain
from ppl_mh.exact import simulation
from ppl_mh.kernels.markov import alias_tables
from tests.exact.chains import FORMS, random_chain


def paths(chain, *arguments, **options):
    return chain.sample(*arguments, **options).posterior["state"].values


def test_alias_tables_hold_the_matrix():
    P = random_chain(40, density=0.5) ** 6
    P = sparse.csr_array(P / P.sum(axis=1, keepdims=True))
    table = alias_tables(P.indptr, P.indices, P.data, 6)
    rows = np.repeat(np.arange(40), np.diff(P.indptr))
    keep, held = (table >> 6) / 2.0**58, np.zeros((40, 40))
    np.add.at(held, (rows, P.indices), keep)
    np.add.at(held, (rows, table & 63), 1 - keep)
    assert_allclose(held / np.diff(P.indptr)[:, None], P.toarray(), rtol=1e-12, atol=1e-17)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("n", "density"), [(8, 1), (7, 0.4)])
def test_transition_counts_match(form, n, density):
    P = random_chain(n, density=density)
    x = paths(MarkovChain(form(P)), 200_000, seed=1)
    counts = np.bincount((n * x[:, :-1] + x[:, 1:]).ravel(), minlength=n * n).reshape(n, n)
    visits = counts.sum(axis=1, keepdims=True)

    def fits(P):
        return (abs(counts - visits * P) <= 4 * np.sqrt(visits * P * (1 - P))).all()

    assert fits(P)
    assert not fits(0.95 * P + 0.05 * np.eye(n))


def test_both_classic_estimates_of_an_event():
    chain, event = MarkovChain(random_chain(6, density=0.3)), lambda state: state > 3
    long = chain.sample(400_000, chains=1, seed=2, observe={"event": event}).posterior["event"]
    error = np.sqrt(chain.asymptotic_variance(event) / 400_000)
    assert abs(long.mean() - chain.expect(event)) < 4 * error

    last = event(paths(chain, 1, chains=10_000, warmup=2, start=0, seed=2))
    off = [abs(last.mean() - chain.distribution(m, 0)[4:].sum()) / 0.005 for m in (2, 1)]
    assert off[0] < 4 < off[1]


def test_a_seed_fixes_the_draws_whatever_the_chunks(monkeypatch):
    chain = MarkovChain(random_chain(5))
    first = paths(chain, 100, seed=7)
    monkeypatch.setattr(simulation, "CHUNK", 28)
    assert_array_equal(paths(chain, 90, warmup=10, chains=2, seed=7), first[:2, 10:])
    others = [first, paths(chain, 100, seed=8), paths(chain, 100), paths(chain, 100)]
    assert len(np.unique(np.vstack(others), axis=0)) == 16


def test_numbers_are_recorded_as_they_are_and_other_states_by_position():
    swap = [[0, 1], [1, 0]]
    assert paths(MarkovChain(swap, [-1, 1]), 3, chains=1, start=1).tolist() == [[1, -1, 1]]
    assert paths(MarkovChain(swap, "ab"), 3, chains=1, start="b").tolist() == [[1, 0, 1]]


def test_arviz_reads_the_result(tmp_path):
    import arviz as az

    idata = MarkovChain(random_chain(5)).sample(seed=1)
    assert float(az.summary(idata).loc["state", "r_hat"]) < 1.01
    idata.to_netcdf(tmp_path / "paths.nc")
    assert az.from_netcdf(tmp_path / "paths.nc").posterior["state"].shape == (4, 1000)
