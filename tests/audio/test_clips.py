"""How audio becomes a model's input. The host's reader runs the device's own code, so this tests both."""

import numpy as np
import pytest
import soundfile

from tests.support.audio import build_with, echo_model, tone, windows
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host import TinyArenaError
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.inputs.sensors.clips import audio_samples
from tinyarena_host.inputs.sensors.options import stored_options
from tinyarena_host.project import pipeline

PCM = np.random.default_rng(0).integers(-32768, 32768, 203, np.int16)


@pytest.fixture
def frontend(tmp_path):
    def save(model):
        (tmp_path / "frontend.tflite").write_bytes(model)
        return tmp_path / "frontend.tflite"

    return save


@pytest.mark.parametrize("hop", [1, 3, 4, 9])
def test_a_model_without_state_sees_a_sliding_window_of_frames(frontend, hop):
    build = build_with(echo_model((1, 5, 4), "int16"), frontend=frontend(echo_model((4,), "int16")), hop=hop)
    frames = windows(PCM, 4, hop)
    expected = [frames[start : start + 5] for start in range(len(frames) - 4)]
    np.testing.assert_array_equal(audio_samples(build, PCM)[:, 0], expected)
    np.testing.assert_array_equal(audio_samples(build, PCM[:-hop])[:, 0], expected[:-1])


def test_a_model_with_state_gets_each_frame_once(frontend):
    model = ModelBuilder()
    flat = model.op("RESHAPE", [model.input((1, 3, 4), "int16"), model.constant([12])], [model.tensor((12,), "int16")])
    model.op("SignalDelay", [flat], [model.output((12,), "int16")], delay_length=1)
    build = build_with(model.build(), frontend=frontend(echo_model((4,), "int16")), hop=2)
    np.testing.assert_array_equal(audio_samples(build, PCM), windows(PCM, 4, 2)[:99].reshape(33, 1, 3, 4))
    with pytest.raises(TinyArenaError, match="each frame exactly once"):
        build_with(model.build(), frontend=frontend(echo_model((4,), "int16")), hop=2, score_every=1)


def test_an_input_with_time_last_is_filled_that_way(frontend):
    build = build_with(echo_model((1, 1, 4, 7), "float32"), frontend=frontend(echo_model((4,), "float32")))
    np.testing.assert_array_equal(audio_samples(build, PCM[:28])[0, 0, 0], PCM[:28].reshape(7, 4).T / 32768)


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point"), [("float32", None, 0), ("int8", 1 / 64, -5), ("uint8", 1 / 128, 128)]
)
def test_frames_are_converted_to_the_models_type_and_scale(dtype, scale, zero_point):
    build = build_with(echo_model((1, 8), dtype, scale, zero_point), frontend="waveform", hop=4)
    expected = windows(PCM, 8, 4) / 32768
    if scale:
        steps = np.trunc(expected / scale + np.copysign(0.5, expected))
        expected = np.clip(steps + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max)
    np.testing.assert_array_equal(audio_samples(build, PCM)[:, 0], expected.astype(dtype))


@pytest.mark.parametrize(
    ("scale", "zero_point", "is_converted"),
    [(0.10171568, -128, False), (26 / 255, -128, False), (None, 0, False), (20 / 255, -128, True), (26 / 255, 0, True)],
)
def test_speech_features_keep_their_bytes_for_models_calibrated_on_them(scale, zero_point, is_converted):
    build = build_with(echo_model((1, 80), "int8", scale, zero_point), frontend="speech")
    assert ("adapter" in build.nested) == is_converted


def test_a_short_clip_is_padded_with_silence():
    build = build_with(echo_model((1, 300), "int16"), hop=7)  # an int16 input needs no front end
    np.testing.assert_array_equal(audio_samples(build, PCM), np.pad(PCM, (0, 97))[None, None])
    assert not audio_samples(build, PCM[:0]).any()


def test_a_front_end_that_frames_its_own_audio_gives_only_its_valid_frames(frontend):
    model = ModelBuilder()
    outputs = [model.output((1, 10), "int16"), model.output((), "bool")]
    model.op("SignalFramer", [model.input((4,), "int16")], outputs, frame_size=10, frame_step=4, prefill=False)
    build = build_with(echo_model((1, 10), "int16"), frontend=frontend(model.build()))
    np.testing.assert_array_equal(audio_samples(build, PCM[:200])[:, 0], windows(PCM[:198], 10, 4))
    with pytest.raises(TinyArenaError, match="Use --hop 4"):
        build_with(echo_model((1, 10), "int16"), frontend=frontend(model.build()), hop=2)


@pytest.mark.parametrize("is_built_in", [False, True])
def test_an_arena_keeps_its_front_end_and_options(frontend, is_built_in):
    options = {"frontend": "speech" if is_built_in else frontend(echo_model((40,), "float32")), "sample_rate": 32000}
    model = echo_model((1, 80), "float32")
    arena = arena_of(build_with(model, hop=20, threshold=0.3, smoothing=2, **options))
    assert arena_of(pipeline.prepare_bytes(arena, "model")) == arena
    changed, fresh = build_with(arena, hop=30), build_with(model, hop=30, threshold=0.3, smoothing=2, **options)
    assert changed.image() == fresh.image()
    assert stored_options(changed).rate == 32000


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (((1, 49, 10), "float32"), {"frontend": "speech"}, r"40 features a frame.*\(1, 49, 10\)"),
        (((1, 48, 10), "float32"), {"frontend": "speech"}, "40 features a frame"),
        (((1, 80), "int32"), {"frontend": "speech"}, "has no scale to convert by"),
        (((1, 80), "float32"), {"frontend": "speach"}, "takes speech, waveform or a feature model.*speach does not"),
        (((1, 80), "int8", 0.1), {}, "needs a front end.*--frontend speech"),
        (((1, 80), "int8", 1 / 256, -128), {"frontend": "speech", "threshold": 97}, "would never be met.*0 to 0.996"),
        (((1, 80), "int8", 1 / 256, -128), {"frontend": "speech", "threshold": 0}, "would always be met"),
        (((1, 80), "int8", 0.1), {"frontend": "speech", "smoothing": 1000}, "at most 250"),
    ],
)
def test_what_does_not_fit_is_refused(model, options, message):
    with pytest.raises(TinyArenaError, match=message):
        audio_samples(build_with(echo_model(*model), **options), PCM)


def test_features_without_a_scale_are_not_guessed_at(frontend):
    with pytest.raises(TinyArenaError, match="gives int16 and the model takes float32"):
        build_with(echo_model((1, 8), "float32"), frontend=frontend(echo_model((4,), "int16")))


def test_mean_and_std_normalise_each_feature(frontend):
    options = {"frontend": frontend(echo_model((2,), "float32")), "mean": (0.25, -0.5), "std": 4}
    build = build_with(echo_model((1, 3, 2), "float32"), **options)
    expected = (PCM[:6].reshape(3, 2) / 32768 - (0.25, -0.5)) / 4
    np.testing.assert_array_equal(audio_samples(build, PCM[:6])[0, 0], expected)


def test_a_float_model_is_calibrated_on_the_features_of_recordings(tmp_path):
    pcm = np.concatenate([tone(0, 0.1), tone(500, 0.1) // 2000, tone(3000, 0.1) // 2000])
    soundfile.write(tmp_path / "clip.wav", pcm, 16000)
    model = ModelBuilder()
    model.op("RELU", [model.input((1, 2, 40))], [model.output((1, 2, 40))])
    real = audio_samples(build_with(model.build(), frontend="speech"), pcm)
    build = build_with(model.build(), frontend="speech", calibrate=tmp_path / "clip.wav")
    (source,) = build.graph.inputs
    assert source.dtype == np.int8 and 1 < real.max() < 24  # narrower than the front end's own range
    steps = audio_samples(build, pcm).astype(float) - source.zero_point
    np.testing.assert_allclose(steps * source.scale, real, atol=0.51 * source.scale)


def test_a_waveform_model_with_state_gets_each_sample_once():
    model = ModelBuilder()
    model.op("SignalDelay", [model.input((400,), "int16")], [model.output((400,), "int16")], delay_length=1)
    pcm = np.tile(PCM, 4)
    np.testing.assert_array_equal(audio_samples(build_with(model.build()), pcm), pcm[:800].reshape(2, 400))
