"""Every input gives a model, or a ModelError with a line and a column."""

import pytest

import ppl_mh as mh
from tests.language import fuzzing


@pytest.mark.parametrize("text", fuzzing.MODELS)
def test_the_models_that_get_garbled_are_sound(text):
    assert mh.Model(text, fuzzing.DATA, indices={"k": 3})


def test_text():
    assert {fuzzing.try_text(seed) for seed in range(1500)} == {True, False}


def test_spec_files(tmp_path):
    assert {fuzzing.try_spec(seed, tmp_path) for seed in range(500)} == {True, False}
