"""`--frontend CALL` against what the libraries computed, which record_features.py has recorded."""

import io
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.support import audio, corpus, engines
from tests.support.audio import build_with, echo_model
from tests.support.sensor_models import quantised
from tinyarena import Model
from tinyarena.audio import Listener
from tinyarena_host import TinyArenaError, native
from tinyarena_host.api.dataset import dataset
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import run_samples, simulate
from tinyarena_host.inputs.features import is_call, read_call
from tinyarena_host.inputs.sensors.clips import audio_samples

RECORDED = {file.stem: np.load(file) for file in sorted((Path(__file__).parent / "recorded").glob("*.npz"))}
CASES = {
    f"{library}{index}": (str(call), recording[f"features{index}"])
    for library, recording in RECORDED.items()
    for index, call in enumerate(recording["calls"])
}
SOUNDS = RECORDED["librosa"]["sounds"]  # speech, noise and near-silence
SPEECH = SOUNDS[0]
MFCC = "librosa.mfcc(sr=16000, n_mfcc=13, n_fft=512, hop_length=320, n_mels=40)"
# Each form and each kind of stage. The numbers are a frame's features.
VARIED = {
    "mlperf_kws": 10,
    "librosa.power_to_db(librosa.melspectrogram(sr=16000, n_fft=400, hop_length=200, n_mels=12), ref=np.max)": 12,
    "librosa.melspectrogram(sr=8000, n_fft=63, hop_length=100, n_mels=5, center=False)": 5,
    "torchaudio.MFCC(n_mfcc=6, log_mels=True, melkwargs={'n_fft': 120, 'n_mels': 9, 'hop_length': 150})": 6,
}


def features(call, pcm, shape, *encoding, **options):
    build = build_with(echo_model(shape, *encoding or ["float32"]), frontend=call, **options)
    return audio_samples(build, pcm)


def streamed(model, pcm):
    """The model's input at each inference of a Listener, which is fed a few samples at a time."""
    seen, invoke = [], model.invoke
    model.invoke = lambda: (seen.append(bytes(model.inputs[0].data)), invoke())
    listener = Listener(model)
    for chunk in audio.uneven_chunks(pcm.tobytes(), seed=1):
        listener.feed(chunk)
    return seen


def checked(build):
    return Model(io.BytesIO(build.image(["host-checked"])), "ram", "native", native.host_loader(True))


@pytest.mark.parametrize("case", CASES)
def test_the_error_is_within_5_percent_of_the_librarys_deviation(case, tmp_path):
    call, expected = CASES[case]
    for index, pcm in enumerate(SOUNDS):
        soundfile.write(tmp_path / f"{index}.wav", pcm, read_call(call).rate or audio.RATE)
    found = dataset(tmp_path, frontend=call).inputs
    assert found.shape == expected.shape, call
    for ours, theirs in zip(found.astype(float), expected.astype(float), strict=True):
        error, deviation = np.sqrt(np.mean((ours - theirs) ** 2)), np.sqrt(theirs.var(axis=0).mean())
        # Far below the floor of its logarithm, a sound moves the features by no more than float32's rounding does.
        is_constant = deviation < 100 * np.spacing(np.float32(np.abs(theirs).max()))
        assert error <= (0.001 if is_constant else 0.05 * deviation), call


def test_a_tensorflow_graph_names_the_call_that_gives_its_mfccs():
    (expected,), _ = corpus.entry("arm_kws_ds_cnn_s").golden()
    with pytest.raises(TinyArenaError) as refusal:
        build_with(corpus.entry("arm_kws_ds_cnn_s").path.read_bytes())
    call = str(refusal.value).split('--frontend "')[1].split('"')[0]
    build = build_with(echo_model((1, 49, 10), "float32"), frontend=call)
    for name, theirs in zip(("yes", "no", "noise"), expected, strict=False):
        np.testing.assert_allclose(audio_samples(build, audio.clip(f"{name}_1000ms"))[0], theirs, atol=0.01)


@pytest.mark.parametrize("call", VARIED)
def test_the_front_end_gives_the_same_bytes_on_every_cpu(call):
    frontend = build_with(echo_model((1, VARIED[call]), "float32"), frontend=call).nested["frontend"]
    size = frontend.graph.inputs[0].size
    extremes = [np.full(size, -32768), np.resize([32767, -32768], size), np.zeros(size), np.eye(size)[size // 2]]
    samples = [[window] for window in (SPEECH[2000 : 2000 + size], *extremes)]
    expected = engines.run(simulate(frontend, "python"), samples)
    for arch in ("host-checked", *engines.CPUS):
        engines.assert_close(engines.run(engines.load(frontend, arch), samples, sliced=True), expected, 0, arch)


@pytest.mark.parametrize("call", VARIED)
@pytest.mark.parametrize("encoding", [("int8", 0.3, 20), ("uint8", 1e-7, 3), ("int16", 0.004, 0)])
def test_a_quantised_input_gets_the_real_features_rounded(call, encoding):
    shape = (1, 4, VARIED[call])
    options = {"mean": np.linspace(-2, 1, shape[2]) * encoding[1], "std": np.linspace(0.5, 3, shape[2])}
    plain = features(call, SPEECH, shape)
    expected = quantised((plain - options["mean"]) / options["std"], *encoding).astype(int)
    found = features(call, SPEECH, shape, *encoding, **options)
    assert np.abs(found - expected).max() <= 1 and np.mean(found != expected) < 0.02


@pytest.mark.parametrize("call", VARIED)
@pytest.mark.parametrize("encoding", [("float32",), ("int8", 1e-3, 0)])
def test_a_stream_gets_a_clips_features_and_nothing_overflows(call, encoding):
    pcm = np.concatenate([np.zeros(700), np.resize([32767, 32767, -32768], 900), np.full(700, -32768), SPEECH])
    pcm = np.pad(pcm, 300).astype(np.int16)
    build = build_with(echo_model((1, 3, VARIED[call]), *encoding), frontend=call, score_every=1)
    expected = [sample.tobytes() for sample in audio_samples(build, pcm)]
    seen = streamed(checked(build), pcm)
    assert seen == expected[: len(seen)] and len(seen) >= len(expected) - 1


def test_each_window_is_scaled_by_its_own_peak():
    """The library's decibels of each window, worked out from its plain powers."""
    mels, powers = CASES["librosa2"]
    windows = np.lib.stride_tricks.sliding_window_view(10 * np.log10(np.maximum(powers[0], 1e-10)), 3, axis=0)
    expected = np.maximum(windows - windows.max(axis=(1, 2), keepdims=True), -30)
    found = features(f"librosa.power_to_db({mels}, ref=np.max, top_db=30)", SPEECH, expected.shape[1:])
    np.testing.assert_allclose(found, expected, atol=0.03)


def test_each_layout_gets_the_same_features():
    frames = features(MFCC, SPEECH, (1, 15, 13))[0, 0]
    assert (features(MFCC, SPEECH, (1, 1, 13, 15))[0, 0, 0] == frames.T).all()
    assert (features(MFCC, SPEECH, (1, 195))[0, 0] == frames.ravel()).all()
    assert (features(MFCC, SPEECH, (1, 195), first_axis="features")[0, 0] == frames.T.ravel()).all()
    square = features(MFCC, SPEECH, (1, 13, 13, 1))
    assert (features(MFCC, SPEECH, (1, 13, 13, 1), first_axis="features") == square.swapaxes(2, 3)).all()
    assert "--first-axis" in " ".join(build_with(echo_model((1, 13, 13), "float32"), frontend=MFCC).notes)


def test_a_short_clip_is_padded_before_it_is_framed():
    call = "torchaudio.MFCC(n_mfcc=5, melkwargs={'n_mels': 20})"
    assert (
        features(call, SPEECH[:900], (1, 11, 5)) == features(call, np.pad(SPEECH[:900], (0, 1100)), (1, 11, 5))
    ).all()


def test_calibrating_and_building_again_keep_the_call(tmp_path):
    soundfile.write(tmp_path / "a.wav", SPEECH, audio.RATE)
    real = features(MFCC, SPEECH, (1, 15, 13)).reshape(1, -1)
    first = build_with(echo_model((1, 15, 13), "float32"), frontend=MFCC, calibrate=tmp_path / "a.wav")
    again = build_with(arena_of(first), threshold=0.5)
    (found,) = run_samples(simulate(again), [audio_samples(again, SPEECH)])
    scale, zero_point = again.graph.outputs[0].scale, again.graph.outputs[0].zero_point
    assert found.dtype == np.int8 and np.abs((found[0].astype(int) - zero_point) * scale - real).max() <= scale


@pytest.mark.parametrize(
    ("call", "same"),
    [
        (
            "torchaudio.AmplitudeToDB(torchaudio.MelSpectrogram(), top_db=80)",
            "T.AmplitudeToDB(top_db=80)(T.MelSpectrogram())",
        ),
        ("nn.Sequential(T.MelSpectrogram(), T.AmplitudeToDB())", "T.AmplitudeToDB()(T.MelSpectrogram()(waveform))"),
        ("torchaudio.MFCC(melkwargs=dict(n_mels=2 * 32))", 'torchaudio.MFCC(melkwargs={"n_mels": 64})'),
        ("torchaudio.MFCC(melkwargs={n_mels: 64})", 'torchaudio.MFCC(melkwargs={"n_mels": 64})'),
        ("tf.square(tf.abs(tf.signal.stft(64, 32))) * 4", "tf.abs(tf.signal.stft(y * 2, 64,\n 32)) ** 2"),
    ],
)
def test_spellings_agree(call, same):
    shape = (1, 2, read_call(call).features)
    assert (features(call, SPEECH, shape) == features(same, SPEECH, shape)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("librosa.mfcc(sr=16000, dct_type=3)", "in librosa.mfcc, dct_type=3 is not supported"),
        ("librosa.mfcc(sr=16000, sr=8000)", "sr is given twice"),
        ("librosa.mfcc().mean(axis=1)", "method mean"),
        ("librosa.mfcc(dtype=np.int16)", "dtype=np.int16"),
        ("torchaudio.Spectrogram(onesided=False)", "onesided=False"),
        ("librosa.mfcc(colour=1)", "keyword colour"),
        ("librosa.mfcc(S=librosa.power_to_db(librosa.melspectrogram()), n_fft=512)", "keyword n_fft"),
        ("librosa.melspectrogram(n_mfcc=13)", "keyword n_mfcc"),
        ("librosa.mfcc(window='kaiser')", "window='kaiser'"),
        ("librosa.mfcc(n_fft=1e9)", "n_fft=1000000000.0"),
        ("librosa.mfcc(n_fft=1103)", "n_fft=1103 would be too slow"),
        ("librosa.mfcc(sr=sr)", "value of sr"),
        ("librosa.mfcc(power=1.3)", "power=1.3"),
        ("librosa.mfcc(16000)", "given the samples"),
        ("librosa.mfcc(y, 16000)", "by keyword"),
        ("librosa.mfcc(**settings)", "keywords out"),
        ("librosa.mfcc(fmin=20000, fmax=30000)", "no mel band"),
        ("librosa.power_to_db(librosa.melspectrogram(), ref=np.median)", "ref=np.median"),
        ("librosa.power_to_db(librosa.mfcc())", "before the logarithm"),
        ("librosa.feature.delta(librosa.mfcc())", "function librosa.feature.delta"),
        ("librosa.mfcc()[:, :10]", "slice"),
        ("librosa.mfcc() * 1e300 * 1e300", "too large"),
        ("librosa.mfcc() / 0", "divided by zero"),
        ("librosa.mfcc", "no features"),
        ("librosa.mfcc(sr=16000", "no Python expression"),
        ("torchaudio.MFCC(melkwargs={'n_ftt': 400})", "keyword n_ftt"),
        ("torchaudio.MFCC(n_mfcc=50, melkwargs={'n_mels': 40})", "n_mfcc=50"),
        ("torchaudio.MelSpectrogram(window_fn=torch.kaiser_window)", "window_fn=torch.kaiser_window"),
        ("tf.signal.stft(frame_length=480, frame_step=320)", "still complex"),
        ("tf.abs(tf.signal.stft(480, 320)) @ tf.signal.linear_to_mel_weight_matrix()", "num_spectrogram_bins=257"),
        ("__import__('os').getcwd()", "is not supported"),
        ("(" * 900 + "y" + ")" * 900, "--frontend"),
        ("librosa.mfcc()" + "+1" * 990, "nested too deeply"),
    ],
    ids=lambda text: text[:40],
)
def test_what_cannot_be_honoured_is_refused_by_name(call, message):
    with pytest.raises(TinyArenaError) as refusal:
        build_with(echo_model((1, 20), "float32"), frontend=call)
    assert message in str(refusal.value)


def test_options_and_inputs_that_contradict_the_call_are_refused():
    for model, options, message in [
        (echo_model((1, 4, 13), "float32"), {"hop": 160}, "--hop is 160, but the call"),
        (echo_model((1, 4, 13), "float32"), {"sample_rate": 8000}, "--sample-rate is 8000"),
        (echo_model((1, 4, 13), "float32"), {"window": 5}, "holds 4"),
        (echo_model((1, 4, 13), "float32"), {"first_axis": "features"}, "features first"),
        (echo_model((1, 4, 12), "float32"), {}, "13 features a frame"),
        (echo_model((1, 4, 13), "int32"), {}, "no scale"),
    ]:
        with pytest.raises(TinyArenaError, match=message):
            build_with(model, frontend=MFCC, **options)
    assert not is_call("features (1).tflite")
