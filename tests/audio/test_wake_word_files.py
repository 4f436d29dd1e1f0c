"""microWakeWord's JSON files."""

import json

import pytest

from tests.support.audio import WAKE_WORD, build_with, echo_model, label_file
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host import TinyArenaError

MICRO = WAKE_WORD["micro"]


@pytest.fixture(scope="module")
def detector():
    model = ModelBuilder()
    operands = [model.input((1, 40)), model.constant([[1.0] * 40]), None]
    model.op("FULLY_CONNECTED", operands, [model.output((1, 1))])
    return model.build()


def saved(folder, record, encoding="utf-8"):
    (folder / "word.json").write_text(record if isinstance(record, str) else json.dumps(record), encoding)
    return folder / "word.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_stands_for_the_options_that_it_names(detector, tmp_path, encoding):
    options = {"frontend": "speech", "hop": 160, "threshold": 0.97, "smoothing": 5}
    spelt_out = build_with(detector, labels=label_file(tmp_path, "Okay Nabu"), **options)
    from_file = build_with(detector, wake_word=saved(tmp_path, WAKE_WORD, encoding))
    assert from_file.labels == ["Okay Nabu"]
    assert from_file.attachments["audio 1"] == spelt_out.attachments["audio 1"]


def test_options_override_the_file_and_the_first_version_is_understood(detector, tmp_path):
    record = {"wake_word": "hey", "version": 1, "micro": {"probability_cutoff": 0.5, "sliding_window_average_size": 10}}
    from_file = build_with(detector, wake_word=saved(tmp_path, record), threshold=0.8)
    spelt_out = build_with(detector, frontend="speech", hop=320, threshold=0.8, smoothing=10)
    assert from_file.attachments["audio 1"] == spelt_out.attachments["audio 1"]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("<!DOCTYPE html>", r"not valid JSON \(line 1"),
        ("[" * 100_000, "not valid JSON"),
        ([1], 'no "micro" section'),
        ({"micro": MICRO}, '"wake_word" in .* is missing'),
        ({"wake_word": "a\nb", "micro": MICRO}, "a name on one line"),
        *(
            ({"wake_word": "a", "micro": MICRO | {key: value}}, f'"{key}" in .* and must be')
            for key, values in {
                "probability_cutoff": [None, 97, "0.9", float("nan"), 0],
                "feature_step_size": [None, 0.01, -10, float("inf")],
                "sliding_window_size": [None, 2.5, True, 0],
            }.items()
            for value in values
        ),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_file_is_explained(detector, tmp_path, record, message):
    with pytest.raises(TinyArenaError, match=message):
        build_with(detector, wake_word=saved(tmp_path, record))


def test_a_file_for_another_kind_of_model_is_refused(tmp_path):
    with pytest.raises(TinyArenaError, match="a model with one score, and this one has 40"):
        build_with(echo_model((1, 40), "float32"), wake_word=saved(tmp_path, WAKE_WORD))
