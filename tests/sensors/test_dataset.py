"""`tinyarena dataset` gives what numpy makes of the data, and what a model with the same options gets."""

import numpy as np
import pytest
import soundfile
from PIL import Image

from tests.support import audio
from tests.support.sensor_models import echo_model
from tinyarena_host import TinyArenaError, run
from tinyarena_host.api.dataset import dataset


def write_takes(folder, lengths):
    takes = {}
    for number, (label, length) in enumerate(lengths.items()):
        takes[label] = np.random.default_rng(number).normal(0, 2, (length, 3)).round(3)
        (folder / label).mkdir(parents=True)
        rows = [f"{20 * at},{x},{y},{z}" for at, (x, y, z) in enumerate(takes[label])]
        (folder / label / "1.csv").write_text("\n".join(["time_ms,ax,ay,az", *rows]))
    return takes


def write_clips(folder, **clips):
    for label, pcm in clips.items():
        (folder / label).mkdir(parents=True)
        soundfile.write(folder / label / "1.wav", pcm, audio.RATE)


def test_recordings_become_labelled_windows(tmp_path):
    takes = write_takes(tmp_path / "data", {"wave": 25, "idle": 14})
    dataset(tmp_path / "data", tmp_path / "x.npz", window=10, hop=4, mean=(0, 0, 1), std=2)
    saved = np.load(tmp_path / "x.npz")
    windows = [takes[label][at : at + 10] for label in ("idle", "wave") for at in range(0, len(takes[label]) - 9, 4)]
    assert saved["in0"].dtype == np.float32
    np.testing.assert_allclose(saved["in0"], (np.array(windows) - [0, 0, 1]) / 2, atol=1e-6)
    assert saved["labels"].tolist() == [0, 0, 1, 1, 1, 1]
    assert saved["label_names"].tolist() == ["idle", "wave"]


@pytest.mark.parametrize("shape", [(1, 10, 3), (1, 3, 10), (1, 30)])
def test_a_model_with_the_same_options_gets_the_same_windows(tmp_path, shape):
    write_takes(tmp_path / "data", {"wave": 25})
    (tmp_path / "m.tflite").write_bytes(echo_model(shape))
    windows = dataset(tmp_path / "data", window=10, hop=3, std=3).inputs
    (seen,) = run(tmp_path / "m.tflite", tmp_path / "data", window=10, hop=3, std=3).outputs
    assert seen.tobytes() == (windows.transpose(0, 2, 1) if shape[1] == 3 else windows).tobytes()


def test_a_labels_file_gives_the_order(tmp_path):
    write_takes(tmp_path / "data", {"wave": 2, "idle": 1})
    result = dataset(tmp_path / "data", labels=audio.label_file(tmp_path, "Wave", "knock", "idle"))
    assert (result.inputs.shape, result.labels.tolist()) == ((3, 3), [2, 0, 0])


def test_pictures_get_the_size_that_is_asked_for(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
    Image.fromarray(pixels.repeat(2, 0).repeat(2, 1)).save(tmp_path / "a.png")
    result = dataset(tmp_path / "a.png", shape="3,8,12", pixel_range=(-1, 1))
    np.testing.assert_allclose(result.inputs, [pixels.transpose(2, 0, 1) / 127.5 - 1], atol=1e-6)
    assert result.labels is None


def test_a_clip_is_one_sample_unless_a_window_is_given(tmp_path):
    write_clips(tmp_path, high=audio.tone(3000, 0.2), low=audio.tone(500, 0.15))
    whole = dataset(tmp_path, frontend="speech")
    assert whole.inputs.shape == (2, 9, 40) and "padded" in whole.notes[0]
    cut = dataset(tmp_path, frontend="speech", window=4, score_every=2)
    assert cut.labels.tolist() == [0, 0, 0, 1, 1]
    assert (cut.inputs[1] == whole.inputs[0, 2:6]).all()
    assert (dataset(tmp_path, frontend="waveform").inputs[0] == audio.tone(3000, 0.2) / 32768).all()


def test_what_is_missing_is_named_and_nothing_is_written(tmp_path):
    write_clips(tmp_path / "sound", a=audio.tone(500, 0.1), b=audio.tone(500, 0.1), c=audio.tone(500, 1))
    write_takes(tmp_path / "takes", {"wave": 5})
    Image.new("L", (9, 9)).save(tmp_path / "a.png")
    for data, options, message in [
        ("sound", {}, "--frontend"),
        ("sound", {"frontend": "speech"}, "one length, or give --window"),
        ("a.png", {}, "--shape 96,96,3"),
        ("takes", {"window": 6}, "only 5 readings"),
        ("takes", {"shape": "5,3"}, "Use --window"),
        ("absent.csv", {}, "does not exist"),
    ]:
        with pytest.raises(TinyArenaError, match=message):
            dataset(tmp_path / data, tmp_path / "x.npz", **options)
    assert not (tmp_path / "x.npz").exists()
