"""Folders, zips and .npz files: which part is read, and with which labels and columns."""

import io
import json
import zipfile

import numpy as np
import pytest

from tests.support.sensor_models import echo_build
from tinyarena_host import TinyArenaError, dataset
from tinyarena_host.inputs.data import load_samples

NAMES = ["up", "up fast", "train"]


def zipped(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.fixture
def build(tmp_path):
    (tmp_path / "labels.txt").write_text("\n".join(NAMES))
    return echo_build((1, 3), labels=tmp_path / "labels.txt")


@pytest.fixture(params=["folder", "zip"])
def save(request, tmp_path):
    def save(files):
        """In a list of names, each file holds its own place in the list."""
        files = files if isinstance(files, dict) else {name: f"{at},0,0" for at, name in enumerate(files)}
        if request.param == "zip":
            return zipped(tmp_path / "data.zip", files)
        for name, text in files.items():
            (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "data" / name).write_text(text, "utf-8")
        return tmp_path / "data"

    return save


def by_value(samples):
    return dict(zip(samples.inputs[0].reshape(len(samples), -1)[:, 0].tolist(), samples.labels, strict=True))


@pytest.mark.parametrize(
    "files",
    [
        "up.csv|up fast.csv",
        "up.1.csv|up_fast.1.2f9k.s3.csv",
        "Up_01.csv|UP-FAST (2).csv",
        "up1.csv|03_up_fast.csv",
        "up_anna_1.csv|up_fast_anna_1.csv",
        "export/up.1.csv|export/up fast.1.csv",
        "anna/up.csv|ben/up fast.csv",
        "anna/up/1.csv|ben/up fast/1.csv",
        "a/b/up/1.csv|a/b/up fast/1.csv|a/b/notes.txt|__MACOSX/a/._x.csv",
        "up/train.csv|up fast/up.csv",
        "testing/up.1.csv|testing/up fast.1.csv|training/up.2.csv",
        "set/test/up/1.csv|set/test/up fast/1.csv|set/val/up/1.csv|set/training/up/1.csv",
    ],
)
def test_labels_in_names(save, build, files):
    assert by_value(load_samples(save(files.split("|")), build, labelled=True)) == {0: "up", 1: "up fast"}


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ("b.csv|a.csv", ["a", "b"]),
        ("c2.1.csv|c1.1.csv|c1.2.csv|c2.2.csv", ["c1", "c2"]),
        ("set/a_1.csv|set/b_1.csv", ["a", "b"]),
        ("set/train/a/1.csv|set/train/b/1.csv|set/test/c/1.csv", ["a", "b"]),
        ("train/1.csv|car/1.csv", ["car", "train"]),
        ("take1.csv|take2.csv", []),
        ("3fa9c.csv|b71e0f.csv", []),
    ],
)
def test_labels_without_a_model(save, files, names):
    assert dataset(save(files.split("|"))).label_names == names


def test_doubtful_labels_get_a_note(save):
    result = dataset(save({"a.csv": "x,remark\n1,caf\xe9\n2,cafe\u0301\n3,Caf\xe9"}))
    assert result.labels.tolist() == [1, 1, 0]
    assert "'remark' was taken for the labels" in result.notes[1] and "count as two classes" in result.notes[2]


def test_a_class_may_be_named_train(save, build):
    assert load_samples(save(["train/1.csv", "up/1.csv"]), build, labelled=True).labels == ["train", "up"]


def test_labels_in_a_file_go_before_its_name(save, build):
    files = {"up.csv": "x,y,z,label\n0,0,0,train", "up fast.csv": "1,0,0"}
    assert by_value(load_samples(save(files), build, labelled=True)) == {0: "train", 1: "up fast"}


@pytest.mark.parametrize("files", [["Training/a.csv", "Testing/a.csv"], ["x/training.csv", "x/test.csv"]])
def test_each_job_takes_its_part(save, build, files):
    data = save(files)
    for how, wanted in (({"training": True}, [0]), ({"labelled": True}, [1]), ({}, [1, 0])):
        assert load_samples(data, build, **how).inputs[0][:, 0, 0].tolist() == wanted


def entry(path, category, label):
    return {"path": path, "category": category, "label": label}


@pytest.mark.parametrize("folder", ["", "testing/"])
def test_edge_impulses_list_goes_before_names(save, build, folder):
    stretches = [{"label": "up", "startIndex": 1, "endIndex": 1}, {"label": "train", "startIndex": 0, "endIndex": 0}]
    entries = [
        entry("testing/up.1.json", "testing", {"type": "label", "label": "up fast"}),
        entry("testing/two.json", "testing", {"type": "multi-label", "labels": stretches}),
        entry("testing/up.2.json", "testing", {"type": "unlabeled"}),
        entry("testing/up.3.json", "training", {"type": "label", "label": "up"}),
        entry("../../labels.txt", "testing", {"type": "label", "label": "up"}),
    ]
    values = {"up.1": [0], "two": [1, 2], "up.2": [3]}
    files = {f"testing/{name}.json": json.dumps([[x, 0, 0] for x in each]) for name, each in values.items()}
    samples = load_samples(save(files | {folder + "info.labels": json.dumps({"files": entries})}), build, True)
    assert by_value(samples) == {0: "up fast", 1: "train", 2: "up"} and "up.2.json was left out" in samples.notes[0]
    with pytest.raises(TinyArenaError, match="info.labels is damaged"):
        load_samples(save(files | {folder + "info.labels": '{"files": [1]}'}), build, True)


@pytest.mark.parametrize("short", ["", "\n", "x,y\n", "x,y\n1,2\n", "1000,1,2\n", "Started"])
def test_a_short_take_is_left_out_and_named(save, short):
    data = save({"a/0.csv": short, "a/1.csv": "1,2\n3,4", "b/1.csv": "5,6\n7,8"})
    for result in (load_samples(data, echo_build((1, 2, 2))), dataset(data, window=2)):
        assert np.ravel(result.inputs).tolist() == [*range(1, 9)] and "0.csv" in result.notes[0]


def test_columns_are_matched_across_a_folder(save):
    files = {"1.csv": "Z (g),x,y\n3,1,2", "2.csv": "time,x,y,z\n9,1,2,3", "3.txt": "y:2,z:3,x:1", "4.csv": "1,2,3"}
    samples = load_samples(save(files), echo_build((1, 3)))
    assert samples.inputs[0].reshape(-1, 3).tolist() == [[1, 2, 3]] * 4 and "1.csv has the columns" in samples.notes[0]


def test_the_commonest_order_is_the_models(save):
    data = save({"1.csv": "heat,wet\n2,1", "2.csv": "wet,heat\n1,2", "3.csv": "wet,heat\n1,2", "4.csv": "a,b\n1,2"})
    result = dataset(data)
    assert result.inputs.tolist() == [[1, 2]] * 4 and "were taken for 'wet', 'heat'" in result.notes[-1]


@pytest.mark.parametrize("header", ["y,x,w", "accZ,accY,accX"])
def test_columns_that_cannot_be_matched_are_refused(save, header):
    with pytest.raises(TinyArenaError, match="2.csv has the columns .* do not match 'x', 'y', 'z'.*--columns"):
        load_samples(save({"1.csv": "x,y,z\n1,2,3", "2.csv": header + "\n1,2,3"}), echo_build((1, 3)))


def test_a_zips_names_never_leave_it(tmp_path, build):
    (tmp_path / "up").mkdir()
    (tmp_path / "up" / "1.csv").write_text("9,9,9")
    (inner := tmp_path / "inner").mkdir()
    files = {"../up/1.csv": "0,0,0", "/train/1.csv": "1,0,0", "up fast\\1.csv": "2,0,0"}
    data = zipped(inner / "a.zip", files)
    before = sorted(tmp_path.rglob("*"))
    assert by_value(load_samples(data, build, labelled=True)) == {0: "up", 1: "train", 2: "up fast"}
    assert sorted(tmp_path.rglob("*")) == before and (tmp_path / "up" / "1.csv").read_text() == "9,9,9"


def patched(data, offset, value):
    at = data.rindex(b"PK\x01\x02") + offset
    return data[:at] + value + data[at + len(value) :]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-30], "damaged, cut short"),
        (lambda data: data.replace(b"1,2,3", b"1,2,4"), "a.csv is damaged"),
        (lambda data: patched(data, 8, b"\1"), "password"),
        (lambda data: patched(data, 10, b"\x0c"), "another method"),
        (lambda data: patched(data, 24, (65 << 20).to_bytes(4, "little")), "limit of 67,108,864 bytes"),
        (lambda data: patched(data, 24, (2 << 30).to_bytes(4, "little")), "limit is 1,073,741,824"),
        (lambda data: data + b"PK\x01\x02" * 200_000, "limit is 200,000"),
    ],
)
def test_a_bad_zip_is_refused(tmp_path, build, change, cause):
    data = zipped(io.BytesIO(), {"a.csv": "1,2,3"}, zipfile.ZIP_STORED).getvalue()
    (tmp_path / "a.zip").write_bytes(change(data))
    with pytest.raises(TinyArenaError, match=cause):
        load_samples(tmp_path / "a.zip", build)


@pytest.mark.parametrize(
    "keys",
    [
        "x_train y_train x_test y_test",
        "X_train Y_train X_TEST Y_TEST",
        "trainX trainY testX testY",
        "train_images train_labels val_images val_labels",
    ],
)
def test_the_parts_of_an_npz(tmp_path, build, keys):
    np.savez(
        tmp_path / "a.npz", **dict(zip(keys.split(), [np.zeros((2, 3)), [0, 0], np.ones((1, 3)), [2]], strict=True))
    )
    assert by_value(load_samples(tmp_path / "a.npz", build, labelled=True)) == {1: 2}
    assert load_samples(tmp_path / "a.npz", build, training=True).inputs[0].tolist() == [[[0, 0, 0]]] * 2
    assert dataset(tmp_path / "a.npz").labels.tolist() == [0, 0]


def test_an_npz_may_number_its_classes_otherwise(tmp_path, build):
    np.savez(tmp_path / "a.npz", X=np.eye(3)[:2], Y=[0, 1], label_names=["train", "up"], ids=[7, 8])
    assert load_samples(tmp_path / "a.npz", build, labelled=True).labels == ["train", "up"]
