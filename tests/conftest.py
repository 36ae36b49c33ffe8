from pathlib import Path

import pytest

PROBLEMS = Path(__file__).parents[2] / "shared" / "problems"


@pytest.fixture(scope="session")
def problems():
    if not PROBLEMS.is_dir():
        pytest.skip("the reference problems are not in ../shared/problems")
    return PROBLEMS
