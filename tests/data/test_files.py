"""Arrays, pictures, sounds and folders."""

import io
import shutil

import numpy as np
import pytest
import soundfile
from PIL import Image

from tests.support.sensor_models import echo_build, quantised
from tinyarena_host import TinyArenaError
from tinyarena_host.inputs.data import load_samples
from tinyarena_host.inputs.data.sounds import read_sound

INT8 = ("int8", 0.1, -3)
RANDOM = np.random.default_rng(0)
RAW = RANDOM.integers(-128, 128, (4, 1, 2, 3), np.int8)
COLOUR = RANDOM.integers(0, 256, (6, 8, 3), np.uint8)


@pytest.mark.parametrize(
    "arrays, wanted",
    [
        ({"in0": RAW, "out0": np.zeros(4)}, RAW),
        ({"in0": RAW[:, 0]}, RAW),
        ({"in0": RAW[0]}, RAW[:1]),
        ({"in0": np.asfortranarray(RAW)}, RAW),
        ({"x": RAW, "other": RAW + 1}, RAW),
        ({"specs": RAW, "labels": np.arange(4)}, RAW),
        ({"in0": (RAW / 7).astype(">f8")}, quantised(RAW / 7, *INT8)),
    ],
)
def test_npz_holds_the_models_own_inputs(tmp_path, arrays, wanted):
    np.savez(tmp_path / "x.npz", **arrays)
    (found,) = load_samples(tmp_path / "x.npz", echo_build((1, 2, 3), *INT8, mean=5)).inputs
    assert found.dtype == np.int8 and found.tolist() == wanted.tolist()


@pytest.mark.parametrize(
    "arrays, message",
    [
        ({"in0": RAW.reshape(4, 1, 3, 2)}, r"shape \(4, 1, 3, 2\).*Save it as \(samples, 1, 2, 3\)"),
        ({"in0": RAW[:0]}, "no samples"),
        ({"in0": RAW, "in1": RAW}, "holds in0, in1, but the model takes in0"),
        ({"a": RAW, "b": RAW}, "holds a, b"),
        ({"in0": RAW.astype(np.uint8)}, "could be raw values or real ones"),
        ({"in0": RAW * np.nan}, "NaN"),
        ({"in0": RAW.astype(str)}, "not real numbers"),
        ({"in0": RAW.astype(object)}, "Python objects"),
    ],
)
def test_a_wrong_npz_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(TinyArenaError, match=message):
        load_samples(tmp_path / "x.npz", echo_build((1, 2, 3), *INT8))


@pytest.mark.parametrize(
    "labels, wanted",
    [
        ([2.0, 0, 1, 1], [2, 0, 1, 1]),
        (np.eye(3)[[2, 0, 1, 1]], [2, 0, 1, 1]),
        ([b"a", b"b"] * 2, list("abab")),
        ([1], None),
    ],
)
def test_labels_in_npz(tmp_path, labels, wanted):
    np.savez(tmp_path / "x.npz", in0=RAW, labels=labels)
    assert load_samples(tmp_path / "x.npz", echo_build((1, 2, 3), *INT8), labelled=True).labels == wanted


def test_npy_and_raw_bytes(tmp_path):
    build = echo_build((1, 2, 3), *INT8)
    np.save(tmp_path / "x.npy", RAW)
    (tmp_path / "x.bin").write_bytes(RAW.tobytes())
    for name in ("x.npy", "x.bin"):
        assert load_samples(tmp_path / name, build).inputs[0].tolist() == RAW.tolist()
    (tmp_path / "x.bin").write_bytes(bytes(7))
    with pytest.raises(TinyArenaError, match="has 7 bytes.*takes 6"):
        load_samples(tmp_path / "x.bin", build)


def load_picture(path, channels=3):
    return load_samples(path, echo_build((1, 6, 8, channels), "uint8", 1.0))


@pytest.mark.parametrize("name", ["a.png", "a.BMP", "a.ppm", "a.tiff", "no_suffix"])
def test_picture_formats(tmp_path, name):
    Image.fromarray(COLOUR).save(tmp_path / name, None if "." in name else "PNG")
    assert load_picture(tmp_path / name).inputs[0][0, 0].tolist() == COLOUR.tolist()


def test_palette_opaque_alpha_and_wide_pictures(tmp_path):
    palette = Image.fromarray(np.arange(48, dtype=np.uint8).reshape(6, 8))
    palette.putpalette(COLOUR.tobytes())
    grey = COLOUR[..., 0]
    for image, wanted in [
        (palette, COLOUR),
        (Image.fromarray(COLOUR).convert("RGBA"), COLOUR),
        (Image.fromarray(grey).convert("LA"), grey[..., None].repeat(3, 2)),
        (Image.fromarray(grey.astype(np.uint16) * 257), grey[..., None].repeat(3, 2)),
        (Image.fromarray(grey > 99), 255 * (grey > 99)[..., None].repeat(3, 2)),
    ]:
        image.save(tmp_path / "a.png")
        samples = load_picture(tmp_path / "a.png")
        assert samples.inputs[0][0, 0].tolist() == wanted.tolist() and not samples.notes


def test_a_drawing_on_a_clear_ground_lies_on_white(tmp_path):
    ink = np.zeros((6, 8, 4), np.uint8)
    ink[2, :, 3] = 255
    Image.fromarray(ink).save(tmp_path / "a.png")
    samples = load_picture(tmp_path / "a.png", 1)
    assert samples.inputs[0].reshape(6, 8)[:, 0].tolist() == [255, 255, 0, 255, 255, 255]
    assert "laid on white" in samples.notes[0]


@pytest.mark.parametrize("orientation, turns", [(3, 2), (6, 1), (8, 3)])
def test_a_photo_is_turned_upright(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(COLOUR, turns)).save(tmp_path / "a.png", exif=exif)
    assert load_picture(tmp_path / "a.png").inputs[0][0, 0].tolist() == COLOUR.tolist()


@pytest.mark.parametrize("name, mode", [("a.jpg", "RGB"), ("a.jpg", "CMYK"), ("a.webp", "RGB"), ("a.gif", "RGB")])
def test_lossy_pictures(tmp_path, name, mode):
    Image.new("RGB", (80, 60), (200, 90, 30)).convert(mode).save(tmp_path / name)
    assert np.abs(load_picture(tmp_path / name).inputs[0] - np.array([200, 90, 30])).max() < 5


def tone(rate):
    return 0.4 * np.sin(2 * np.pi * 440 * np.arange(rate // 4) / rate)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
@pytest.mark.parametrize("gains", [[1], [1, 1], [0, 1]], ids=str)
def test_sample_formats_and_channels_change_no_bit(tmp_path, subtype, gains):
    pcm = RANDOM.integers(-32768, 32768, 500)
    data = np.outer(pcm, gains)
    soundfile.write(
        tmp_path / "a.wav", (data << 16).astype(np.int32) if "PCM" in subtype else data / 32768, 16000, subtype
    )
    assert read_sound(tmp_path / "a.wav", 16000).tolist() == pcm.tolist()


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_other_rates_are_resampled_without_aliases(tmp_path, rate):
    whistle = 0.3 * np.sin(2 * np.pi * 12000 * np.arange(rate // 4) / rate) if rate > 24000 else 0
    soundfile.write(tmp_path / "a.wav", tone(rate) + whistle, rate)
    found = read_sound(tmp_path / "a.wav", 16000)
    assert len(found) == 4000 and np.abs(found - 32768 * tone(16000))[200:-200].max() < 8


@pytest.mark.parametrize("name", ["a.flac", "a.aiff", "a.ogg", "a.mp3"])
def test_other_sound_formats(tmp_path, name):
    soundfile.write(tmp_path / name, tone(16000), 16000)
    assert read_sound(tmp_path / name, 16000)[1000:3000].std() == pytest.approx(32768 * tone(16000).std(), rel=0.05)


def test_a_clip_gives_a_sample_at_each_hop(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.arange(100, dtype=np.int16), 16000)
    found = load_samples(tmp_path / "a.wav", echo_build((1, 40), "int16", hop=25)).inputs[0]
    assert found[:, 0].tolist() == [list(range(start, start + 40)) for start in (0, 25, 50)]


@pytest.mark.parametrize("name", ["a.wav", "a.aiff"])
def test_a_sound_that_is_cut_short_is_named(tmp_path, name):
    build, file = echo_build((1, 1600), "int16"), tmp_path / name
    soundfile.write(file, tone(16000), 16000)
    assert not load_samples(file, build).notes
    file.write_bytes(file.read_bytes()[:-4000])
    (note,) = load_samples(file, build).notes
    assert f"{name} is cut short: it has 0.125 s of the 0.25 s" in note


def test_a_padded_sound_is_named_and_an_empty_one_left_out(tmp_path):
    for length in (0, 1200, 1600):
        soundfile.write(tmp_path / f"{length}.wav", tone(16000)[:length], 16000)
    samples = load_samples(tmp_path, echo_build((1, 1600), "int16"))
    assert len(samples) == 2 and "0.wav holds no sound" in samples.notes[0]
    assert samples.notes[1].endswith(f"padded with silence: {tmp_path / '1200.wav'} by 0.025 s.")


def encoded(save):
    stream = io.BytesIO()
    save(stream)
    return stream.getvalue()


FILES = {
    "a.npz": encoded(lambda stream: np.savez(stream, in0=np.ones((2, 8, 8), np.int16))),
    "a.npy": encoded(lambda stream: np.save(stream, np.ones((2, 8, 8), np.int16))),
    "a.png": encoded(lambda stream: Image.fromarray(COLOUR).save(stream, "PNG")),
    "a.jpg": encoded(lambda stream: Image.fromarray(COLOUR).save(stream, "JPEG")),
    "a.csv": b"# title\ntime,a,b,c,d,e,f,g,h,label\n" + b'12:00,1,2,3,4,5,6,7,"8",x\n' * 8,
}


@pytest.mark.parametrize("name", FILES)
def test_damage_gives_samples_or_a_clear_message(tmp_path, name):
    build, random, refusals = echo_build((1, 8, 8), "int16", 1.0), np.random.default_rng(1), 0
    for _ in range(80):
        data = bytearray(FILES[name][: random.integers(len(FILES[name]) * 2)])
        for at in random.integers(0, len(data), 3) if data else ():
            data[at] = random.choice(list(b',;"\n#0. a\xff'))
        (tmp_path / name).write_bytes(data)
        try:
            assert load_samples(tmp_path / name, build, labelled=True).inputs[0].shape[1:] == (1, 8, 8)
        except TinyArenaError as error:
            refusals += name in str(error)
    assert refusals > 20


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.wav", b"RIFF\0\0\0\0WAVEjunk", "damaged"),
        ("a.wav", encoded(lambda stream: soundfile.write(stream, [], 16000, format="WAV")), "no sound"),
        ("a.wav", encoded(lambda stream: soundfile.write(stream, [900.0], 16000, "FLOAT", format="WAV")), "far beyond"),
        ("a.png", FILES["a.png"], "is not one picture"),
        ("a.xlsx", b"PK\3\4", "Save its sheet as CSV"),
        ("missing.csv", None, "does not exist"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsuitable_file_is_refused(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(TinyArenaError, match=message):
        load_samples(tmp_path / name, echo_build((1, 2, 3), *INT8))


def test_a_folder_has_a_sub_folder_for_each_label(tmp_path):
    files = {"up/10.csv": "3,3", "up/2.csv": "1,1\n2,2", "down/day 1/a.CSV": "0,0", "up/notes.docx": "?"}
    clutter = ["up/.DS_Store", "up/._2.csv", "up/Thumbs.db", "__MACOSX/up/a.csv", "README.txt", "labels.txt"]
    for name, text in (files | dict.fromkeys(clutter, "junk")).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "up" / "loop").symlink_to(tmp_path)
    samples = load_samples(tmp_path, echo_build((1, 2)), labelled=True)
    assert samples.inputs[0][:, 0, 0].tolist() == [0, 1, 2, 3]
    assert samples.labels == ["down", "up", "up", "up"]
    assert [recording.count for recording in samples.recordings] == [1, 2, 1]
    assert len(samples.notes) == 1 and "notes.docx was left out" in samples.notes[0]


@pytest.mark.parametrize("name", ["license", "readme", "classes"])
@pytest.mark.parametrize("pattern", ["{}/1.csv", "{}.1.csv"])
@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_class_may_have_the_name_of_a_file_that_is_passed_over(tmp_path, name, pattern, is_zipped):
    files = {pattern.format(name): "1,1", pattern.format("ticket"): "2,2"}
    path, clutter = tmp_path / "set", ["LICENSE.txt", "README.roboflow.txt", "Readme.md", "labels/1.txt"]
    for file, text in (files | dict.fromkeys(clutter, "junk")).items():
        (path / file).parent.mkdir(parents=True, exist_ok=True)
        (path / file).write_text(text)
    samples = load_samples(shutil.make_archive(path, "zip", path) if is_zipped else path, echo_build((1, 2)), True)
    assert samples.labels == [name, "ticket"]
    assert not any("left out" in note for note in samples.notes)


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(TinyArenaError, match="has no data files"):
        load_samples(tmp_path, echo_build((1, 2)))
