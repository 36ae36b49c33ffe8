from benchmarks.lattices import compare, compare_sizes

OURS = {"updates_per_s": 900.0, "bond": 0.7, "sd": 0.01, "MB": 500}


def peer(rate, bond=0.71):
    return {"case": "peer", "updates_per_s": rate, "mean_bond": bond}


def test_the_fastest_peer_sets_the_target_if_it_agrees():
    assert compare(OURS, [peer(50)], 10)["met"]
    assert not compare(OURS, [peer(50), peer(100)], 10)["met"]
    assert "met" not in compare(OURS, [peer(50, bond=0.6)], 10)
    assert compare(OURS, [peer(50), {"failed": "absent"}], 10) == {"failed": "peer: absent"}


def test_a_large_lattice_must_be_both_quick_and_small():
    assert compare_sizes(OURS | {"updates_per_s": 500.0}, OURS)["met"]
    assert not compare_sizes(OURS | {"updates_per_s": 400.0}, OURS)["met"]
    assert not compare_sizes(OURS | {"MB": 1100}, OURS)["met"]
