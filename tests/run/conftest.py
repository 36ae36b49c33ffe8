import pytest

from tests.run.runs import OPTIONS, mixed


@pytest.fixture(scope="session")
def model():
    return mixed()


@pytest.fixture(scope="session")
def unbroken(model):
    return model.sample(120, thin=3, threads=1, **OPTIONS)
