import numpy as np

from benchmarks.__main__ import markdown
from benchmarks.harness import judge
from benchmarks.sampling import compare

REFERENCE = {name: {"mean": 0, "mcse_mean": 0} for name in ("x[0]", "x[1]")}


def test_the_slowest_parameter_sets_the_score():
    x = np.random.default_rng(1).normal(size=(4, 1000, 2))
    x[:, :, 1] = x[:, ::10, 1].repeat(10, axis=1)
    result = judge({"x": x}, REFERENCE)
    assert result["worst"] == "x[1]" and 300 < result["min_ess"] < 500
    assert result["max_z"] < 4.5 < judge({"x": x + 0.2}, REFERENCE)["max_z"]
    x[0, :, 0] = 0
    assert judge({"x": x}, REFERENCE)["min_ess"] == 0


def test_only_right_answers_get_a_ratio():
    peer = {"tool": "jags", "ess_per_s": 1000.0, "max_z": 1}
    rows = [
        compare("a", {"ess_per_s": 2000.0, "max_z": 1}, peer),
        compare("b", {"ess_per_s": 8000.0, "max_z": 1}, peer),
        compare("wrong", {"ess_per_s": 9000.0, "max_z": 9}, peer),
        compare("crashed", {"failed": "Error"}, peer),
        compare("alone", {"ess_per_s": 1.0, "max_z": 1}, {}),
    ]
    assert [row["ratio"] for row in rows] == [2, 8, None, None, None]
    table = markdown(rows)
    assert "| a | 2,000 | jags | 1,000 | 2 |" in table
    assert table.endswith("(2 of 5): 4")
