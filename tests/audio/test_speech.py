"""Real recordings through the commands, and the listener's defaults on speech that is less tidy than they are."""

import numpy as np
import pytest
import soxr

import tinyarena_host
from tests.support import audio, corpus
from tinyarena.audio import Listener

pytestmark = corpus.needs_corpus


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    return {"frontend": "speech", "labels": audio.label_file(tmp_path_factory.mktemp("labels"), *audio.SPEECH_LABELS)}


@pytest.fixture(scope="module")
def hear(options):
    listener = Listener(tinyarena_host.load(corpus.entry("micro_speech_int8").path, **options))

    def hear(pcm):
        listener.reset()
        return list(listener.feed(pcm.clip(-32768, 32767).astype(np.int16)))

    return hear


def in_a_room(pcm, seed):
    """The room's noise is there from the first sample, as when a microphone starts."""
    rng = np.random.default_rng(seed)
    padded = np.pad(pcm, (int(rng.integers(20_000, 30_000)), 24_000))
    return padded + (
        np.resize(audio.clip("silence_1000ms"), len(padded)) if seed % 2 else rng.normal(0, 30, len(padded))
    )


@pytest.mark.parametrize("word", ["yes", "no"])
def test_run_names_the_word_with_a_front_end_from_a_file(word, options):
    result = tinyarena_host.run(
        corpus.entry("micro_speech_int8").path,
        corpus.FOLDER / "inputs" / f"{word}_1000ms.wav",
        **options | {"frontend": corpus.entry("audio_preprocessor_int8").path},
    )
    assert [label for label, _ in result.top] == [word]


@pytest.mark.parametrize("word", ["yes", "no"])
def test_a_word_is_heard_once_at_any_pace_and_level(hear, word):
    pcm = audio.clip(f"{word}_1000ms").astype(float)
    assert hear(pcm) == [word]
    variants = [soxr.resample(pcm, pace, 1) * level for pace in (0.85, 1, 1.15) for level in (0.15, 0.5, 1.5)]
    heard = [hear(in_a_room(variant, seed)) for seed, variant in enumerate(variants)]
    assert all(words[0] == word and words.count(word) == 1 for words in heard), heard
    assert sum(map(len, heard)) <= len(variants) + 1, heard  # this model now and then scores hiss as "no"


@pytest.mark.parametrize("words", [["yes", "no"], ["no", "yes"], ["yes", "yes"], ["no", "no"]], ids="-".join)
def test_words_a_second_and_a_half_apart_are_both_heard(hear, words):
    first, second = (audio.clip(f"{word}_1000ms") for word in words)
    assert hear(in_a_room(np.concatenate([first, np.zeros(8000), second]), seed=1)) == words


def test_noise_is_no_word(hear):
    for seed, level in enumerate((0, 0.03, 0.1, 0.3, 1)):
        assert hear(in_a_room(np.tile(audio.clip("noise_1000ms") * level, 2), seed)) == []
