"""Autoencoders and regressions: their errors, alarms and figures, against LiteRT and numpy."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

import tinyarena_host
from tests.support import audio, corpus
from tests.support.oracles import run_litert, run_tflm
from tests.support.sensor_models import quantised
from tests.support.tflite_builder import ModelBuilder
from tinyarena.audio import Listener
from tinyarena_host.cli import main
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.inputs.data import load_samples
from tinyarena_host.project.options import BuildOptions
from tinyarena_host.project.pipeline import prepare

pytestmark = pytest.mark.filterwarnings("ignore:The model looks", "ignore:The alarm", "ignore:With")

SCALE, ZERO_POINT = 0.04, 5


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    def call(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    return call


def dense_model(*weights, dtype="float32", softmax=False):
    """Saved as m.tflite. Each matrix is outputs by inputs."""
    model, encoding = ModelBuilder(), (SCALE, ZERO_POINT) if dtype == "int8" else ()
    values = model.input((1, weights[0].shape[1]), dtype, *encoding)
    for matrix in weights:
        step = np.abs(matrix).max() / 127
        stored = (np.round(matrix / step), "int8", step) if encoding else (matrix, "float32")
        result = model.tensor((1, len(matrix)), dtype, *encoding)
        values = model.op("FULLY_CONNECTED", [values, model.constant(*stored), None], [result])
    model.output(model.op("SOFTMAX", [values], [model.tensor(values.shape)]) if softmax else values)
    Path("m.tflite").write_bytes(model.build())


def autoencoder(size=12, dtype="float32", seed=0):
    """It keeps three directions. Saves normal.npz along them, and test.npz, whose anomalies are noisier."""
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.normal(size=(size, 3)))[0]
    dense_model(basis.T, basis, dtype=dtype)
    labels = rng.integers(0, 2, 40)
    noise = np.append(np.full(200, 0.2), 0.2 + labels * 0.4 / size**0.5)[:, None] * rng.normal(size=(240, size))
    data = np.float32(rng.normal(size=(240, 3)) @ basis.T + noise)
    np.savez("normal.npz", in0=data[:200])
    np.savez("test.npz", in0=data[200:], labels=labels)
    return reference_errors(data[:200], dtype), reference_errors(data[200:], dtype), labels


def reference_errors(data, dtype="float32"):
    given = quantised(data, dtype, SCALE, ZERO_POINT)
    oracle = run_tflm if dtype == "int8" else run_litert
    made = np.array(oracle(Path("m.tflite").read_bytes(), [[row[None]] for row in given])).reshape(given.shape)
    return np.mean(((made.astype(float) - given) * (SCALE if dtype == "int8" else 1)) ** 2, axis=1)


def area_by_trapezoids(errors, labels):
    cuts = [np.inf, *np.unique(errors)[::-1]]
    false, true = (np.array([np.mean(errors[labels == kind] >= cut) for cut in cuts]) for kind in (0, 1))
    return np.sum(np.diff(false) * (true[1:] + true[:-1]) / 2)


@pytest.mark.parametrize("size, dtype", [(5, "float32"), (27, "int8"), (1024, "float32"), (2500, "int8")])
def test_the_error_the_threshold_and_the_figures(size, dtype):
    normal, errors, labels = autoencoder(size, dtype, seed=size)
    threshold = np.sort(normal)[-11]  # which ten of the two hundred exceed
    found = tinyarena_host.eval("m.tflite", "test.npz", normal="normal.npz", false_alarms=0.05)
    np.testing.assert_allclose(found.errors, errors, rtol=1e-4)
    assert found.threshold == pytest.approx(threshold, rel=1e-4)
    assert found.alarms == (errors > threshold).tolist()
    assert found.auc == pytest.approx(area_by_trapezoids(errors, labels))
    assert found.accuracy == np.mean((errors > threshold) == labels)
    assert [found.false_alarms, found.detected] == [np.mean(errors[labels == kind] > threshold) for kind in (0, 1)]
    assert sum(tinyarena_host.run("m.tflite", "normal.npz", threshold=found.threshold).alarms) == 10


def test_without_options_an_autoencoder_keeps_its_outputs_and_has_no_classes(cli):
    _, errors, labels = autoencoder()
    result = tinyarena_host.run("m.tflite", "test.npz")
    assert result.outputs[0].shape == (40, 1, 12) and result.top == result.alarms == []
    np.testing.assert_allclose(result.errors, errors, rtol=1e-4)
    assert cli("run m.tflite --input test.npz").out.startswith(f"sample 0: error {errors[0]:.4g}   out0 = [")
    assert f"(AUC): {area_by_trapezoids(errors, labels):.4f}\n" in cli("eval m.tflite test.npz").out
    assert len(tinyarena_host.load("m.tflite").top(2)) == 2  # a guess takes nothing away on the board
    with pytest.raises(ValueError, match="not classes"):
        tinyarena_host.load("m.tflite", task="anomaly").top()


@pytest.mark.parametrize("sizes", [(8, 6, 3), (8, 2, 3), (4, 8, 4), (4, 4), (4, 3, 4, "softmax")])
def test_a_classifier_without_labels_is_still_one(sizes, cli):
    rng, widths = np.random.default_rng(0), [size for size in sizes if size != "softmax"]
    weights = [rng.normal(size=shape) for shape in zip(widths[1:], widths, strict=False)]
    dense_model(*weights, softmax="softmax" in sizes)
    data = np.float32(rng.normal(size=(20, widths[0])))
    best = np.linalg.multi_dot([data, *(matrix.T for matrix in weights)]).argmax(axis=1)
    np.savez("x.npz", in0=data, labels=best % 2)
    assert cli("run m.tflite --input x.npz").out.startswith(f"sample 0: class {best[0]} ")
    assert tinyarena_host.eval("m.tflite", "x.npz").accuracy == np.mean(best < 2)


def test_a_classifier_that_looks_like_an_autoencoder(cli):
    autoencoder(4)
    np.savez("x.npz", in0=np.eye(4, dtype=np.float32), labels=range(4))
    assert "Accuracy" in cli("eval m.tflite x.npz").out
    assert "sample 0: class " in cli("run m.tflite --input x.npz --task classes").out


def test_equal_errors_count_half_and_nan_raises_the_alarm(cli):
    dense_model(np.ones((1, 2)))  # a model that gives its own score
    scores, labels = np.float32([1, 2, 2, 3, 2, 1, np.nan]), np.array([0, 0, 1, 1, 1, 1, 1])
    np.savez("x.npz", in0=np.stack([scores, np.zeros_like(scores)], axis=1), labels=labels)
    cli("build m.tflite --task anomaly --threshold 2")
    found = json.loads(cli("eval m.arena x.npz --json").out)
    assert found["auc"] == pytest.approx(area_by_trapezoids(np.nan_to_num(scores, nan=9), labels))
    assert found["errors"] == [1, 2, 2, 3, 2, 1, None] and found["alarms"] == [0, 0, 0, 1, 0, 0, 1]
    assert json.loads(cli("eval m.arena x.npz --json --min-accuracy 0.6", 1).out)["accuracy"] == 4 / 7


@pytest.mark.parametrize(
    "normal, faults",
    [("Normal", ["worn", "loose"]), ("OK", ["NG"]), ("idle", ["anomaly"]), ("1", ["-1"]), ("False", ["True"])],
)
def test_labels_as_people_write_them_and_the_area_by_files(normal, faults):
    _, errors, labels = autoencoder()
    means = []
    for kind in (0, 1):
        for index, chosen in enumerate(np.array_split(np.flatnonzero(labels == kind), 6)):
            folder = Path("data", faults[index % len(faults)] if kind else normal)
            folder.mkdir(parents=True, exist_ok=True)
            np.savetxt(folder / f"{index}.csv", np.load("test.npz")["in0"][chosen], delimiter=",")
            means.append(errors[chosen].mean())
    found = tinyarena_host.eval("m.tflite", "data", normal="data", false_alarms=0)
    assert found.auc == pytest.approx(area_by_trapezoids(errors, labels))
    assert found.file_auc == pytest.approx(area_by_trapezoids(np.array(means), np.repeat([0, 1], 6)))
    assert found.threshold == pytest.approx(errors[labels == 0].max(), rel=1e-4)


@pytest.mark.parametrize("size, dtype", [(12, "float32"), (2500, "int8")])
def test_an_arena_keeps_its_alarm_and_can_be_given_another(size, dtype):
    normal, errors, _ = autoencoder(size, dtype)
    tinyarena_host.build("m.tflite", normal="normal.npz")
    assert tinyarena_host.run("m.arena", "test.npz").alarms == (errors > np.sort(normal)[-3]).tolist()
    for options in ({"threshold": np.median(normal)}, {"normal": "normal.npz", "false_alarms": 0.5}):
        found = tinyarena_host.eval("m.arena", "test.npz", **options)
        assert found.threshold == pytest.approx(np.median(normal), rel=0.01)
        np.testing.assert_allclose(found.errors, errors, rtol=1e-4)
    assert tinyarena_host.run("m.arena", "test.npz", task="regression").outputs[0].shape == (40, 1, size)


def test_labels_in_the_names_of_files_as_mlperfs_clips_have_them():
    _, errors, labels = autoencoder()
    Path("test").mkdir()
    for index, (row, label) in enumerate(zip(np.load("test.npz")["in0"], labels, strict=True)):
        np.save(f"test/{('normal', 'anomaly')[label]}_id_01_{index:08}.npy", row)
    assert tinyarena_host.eval("m.tflite", "test").auc == pytest.approx(area_by_trapezoids(errors, labels))


def test_later_data_is_matched_to_the_columns_of_the_normal_data():
    _, errors, _ = autoencoder(4)
    np.savetxt("normal.csv", np.load("normal.npz")["in0"], delimiter=",", header="a,b,c,d", comments="")
    np.savetxt("test.csv", np.load("test.npz")["in0"][:, ::-1], delimiter=",", header="d,c,b,a", comments="")
    tinyarena_host.build("m.tflite", normal="normal.csv")
    np.testing.assert_allclose(tinyarena_host.run("m.arena", "test.csv").errors, errors, rtol=1e-4)


def test_the_error_of_a_large_model_takes_little_ram():
    autoencoder(16_000, "int8")
    assert tinyarena_host.build("m.tflite", task="anomaly").tensor_ram_bytes < 3 * 16_000


def test_calibration_does_not_clip_an_anomaly_into_the_normal_range():
    dense_model(np.full((1, 4), 0.5), np.full((4, 1), 0.5))  # four values that are normally equal
    rng = np.random.default_rng(0)
    np.savez("normal.npz", in0=np.float32(rng.random((200, 1)) + rng.normal(0, 0.02, (200, 4))))
    np.savez("high.npz", in0=np.full((1, 4), 5, np.float32))
    assert tinyarena_host.run("m.tflite", "high.npz", calibrate="normal.npz", normal="normal.npz").alarms == [True]


@pytest.mark.parametrize(
    "line, message",
    [
        ("eval m.tflite normal.npz", "needs both normal samples and anomalies"),
        ("eval m.tflite test.npz --min-accuracy 0.9", "Set its alarm with --normal"),
        ("eval m.tflite test.npz --task regression", "12 for each sample, but test.npz has 1"),
        ("build m.tflite --normal normal.npz --threshold 1", "Leave one of them out"),
        ("build m.tflite --false-alarms 0.1", "Name that data with --normal"),
        ("build m.tflite --normal normal.npz --task regression", "Give --task anomaly"),
        ("build m.tflite --normal normal.npz --to-tensor t2", "needs an autoencoder"),
        ("build m.tflite --normal normal.npz --labels labels.txt", "Leave out --labels"),
        ("build m.tflite --labels labels.txt", "no classes to name"),
        ("build m.tflite --normal normal.npz -o normal.npz", "normal.npz"),
        ("build m.tflite --normal faults.npz", "labelled as anomalies"),
    ],
)
def test_refusals(line, message, cli):
    autoencoder()
    Path("labels.txt").write_text("normal\nanomaly\n")
    np.savez("faults.npz", in0=np.ones((1, 12), np.float32), labels=["anomaly"])
    assert message in cli(line, 1).err


@pytest.mark.parametrize("width, form", [(1, "npz"), (3, "npz"), (1, "csv"), (1, "whole")])
def test_a_regression_has_errors(width, form, cli):
    rng = np.random.default_rng(width)
    weights, data = rng.normal(size=(width, 4)), np.float32(rng.normal(size=(30, 4)))
    dense_model(weights)
    targets = np.round(data @ weights.T + rng.normal(0, 0.3, (30, width)), 0 if form == "whole" else 3)
    np.savez("x.npz", in0=data, y=targets)
    np.savetxt("x.csv", np.hstack([data, targets]), delimiter=",", header="a,b,c,d,target", comments="")
    line, misses = f"eval m.tflite x.{'csv' if form == 'csv' else 'npz'}", np.abs(data @ weights.T - targets)
    r2 = np.mean(1 - (misses**2).sum(axis=0) / ((targets - targets.mean(axis=0)) ** 2).sum(axis=0))
    found = json.loads(cli(f"{line} --json").out)
    expected = [misses.mean(), np.sqrt(np.mean(misses**2)), misses.max(), r2]
    assert [found[name] for name in ("mae", "rmse", "max_error", "r2")] == pytest.approx(expected, rel=1e-4)
    assert f"(MAE): {misses.mean():.4g}\n" in cli(line).out
    assert "right or wrong" in cli(f"{line} --min-accuracy 0.5", 1).err
    assert "class" not in cli("run m.tflite --input x.npz --task regression").out


def test_a_listener_hears_no_words_from_a_regression():
    Path("m.tflite").write_bytes(audio.whistle_model())
    sound = audio.tone(500, 1).tobytes()
    assert Listener(tinyarena_host.load("m.tflite", frontend="speech", threshold=0.5)).feed(sound) == (1,)
    model = tinyarena_host.load("m.tflite", frontend="speech", task="regression")
    listener = Listener(model)
    assert listener.feed(sound) == () and listener.scores() == {} and listener.inferences() > 0
    assert model.outputs[0][1] > 100


@pytest.mark.parametrize(
    "name, arch", [("m0", "armv6m"), ("xtensa", "xtensawin"), pytest.param("minimal", None, marks=pytest.mark.campaign)]
)
def test_the_alarm_on_the_boards(name, arch, get_board):
    normal, errors, _ = autoencoder(1100, "int8")
    board, build = get_board(name), prepare("m.tflite", BuildOptions(normal="normal.npz", false_alarms=0.2))
    inputs = quantised(np.load("test.npz")["in0"][:6], "int8", SCALE, ZERO_POINT)
    board.put_files({"m.arena": arena_of(build, [arch] if arch else []), "inputs": inputs.tobytes()})
    board.run(
        "from tinyarena import Model\nm, file, found = Model('m.arena'), open('inputs', 'rb'), []\n"
        "while file.readinto(m.inputs[0].data):\n m.invoke()\n found.append([out[0] for out in m.outputs])"
    )
    found, alarms = np.transpose(board.value("found"))
    assert board.value("m.engine") == ("native" if arch else "python")
    np.testing.assert_allclose(found, errors[:6], rtol=1e-4)
    assert alarms.tolist() == (errors[:6] > np.sort(normal)[-41]).tolist() and 0 < alarms.sum() < 6


def test_eval_gates_on_a_board(get_board, cli):
    normal, errors, labels = autoencoder()
    port, accuracy = get_board("m0", package=False).port, np.mean((errors > np.sort(normal)[-3]) == labels)
    printed = cli(f"eval m.tflite test.npz --normal normal.npz --json --min-accuracy 0.99 --port {port}", 1)
    assert json.loads(printed.out)["accuracy"] == accuracy and "below --min-accuracy" in printed.err


def machine_sounds():
    """Saves a second of a hum as normal.wav. Returns more of it, with a whistle in its second half."""
    hum = audio.tone(200, 1.6) // 8 + np.random.default_rng(0).normal(0, 300, 25_600).astype(np.int16)
    soundfile.write("normal.wav", hum[:16_000], audio.RATE)
    return hum[16_000:] + np.append(audio.tone(0, 0.3), audio.tone(3000, 0.3) * 3)


LISTEN = """
from tinyarena import Model
from tinyarena.audio import Listener

model, found, seen = Model("mlperf_ad_int8.arena"), [], 0
listener, block, file = Listener(model), bytearray(1024), open("sound", "rb")
while size := file.readinto(block):
    assert listener.feed(block, size) == ()
    if listener.inferences() != seen:
        seen = listener.inferences()
        found.append([output[0] for output in model.outputs])
"""


def test_mlperfs_autoencoder_listens_on_the_pico(get_board):
    path, sound = corpus.entry("mlperf_ad_int8").path, machine_sounds()
    unasked = Listener(tinyarena_host.load(path, frontend="mlperf_ad"))
    assert unasked.feed(sound.tobytes()) == () and unasked.scores() == {}

    soundfile.write("sound.wav", sound, audio.RATE)
    build = prepare(path, BuildOptions(frontend="mlperf_ad", normal="normal.wav"))
    (inputs,), (made,) = load_samples("sound.wav", build).inputs, prepare(path).graph.outputs
    outputs = np.array(run_tflm(path.read_bytes(), [[sample] for sample in inputs])).reshape(inputs.shape)
    ends = (outputs, made), (inputs, build.graph.inputs[0])
    errors = np.square(np.subtract(*((x.astype(float) - end.zero_point) * end.scale for x, end in ends))).mean((1, 2))

    board = get_board("pico")
    board.put_files({"mlperf_ad_int8.arena": arena_of(build, ["armv6m"]), "sound": sound.tobytes()})
    board.run(LISTEN)
    found, alarms = np.transpose(board.value("found"))
    assert len(found) == 3
    np.testing.assert_allclose(found, errors[::5][:3], rtol=1e-4)
    assert alarms[2] and not alarms[0]


MICROPHONE = """
import time
SAMPLE_RATE = 16000
def read():
    time.sleep_ms(20)
    return bytes(640)
"""


@pytest.mark.campaign
def test_a_live_run_on_sound_gives_errors_and_no_words(get_board, cli):
    dense_model(np.full((1, 80), 0.01), np.full((80, 1), 0.01))
    Path("microphone.py").write_text(MICROPHONE)
    line = "run m.tflite --frontend speech --threshold 1e9 --sensor microphone.py --seconds 0.5"
    lines = cli(f"{line} --port {get_board('m4', package=False).port}").out.splitlines()
    assert len(lines) > 3 and all(" s  normal, error " in each for each in lines)
