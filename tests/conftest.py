import signal
from pathlib import Path

import pytest

PROBLEMS = Path(__file__).parents[2] / "shared" / "problems"


def pytest_configure():
    """A shell starts background jobs with Ctrl-C ignored, and some tests press it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def problems():
    if not PROBLEMS.is_dir():
        pytest.skip("the reference problems are not in ../shared/problems")
    return PROBLEMS
