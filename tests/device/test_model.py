"""The device's Model under CPython."""

import asyncio
import io
import struct
import zlib
from array import array

import numpy as np
import pytest

import tinyarena_host
from tests.support.oracles import run_tflm
from tests.support.small_models import classifier, running_sum, tiny
from tests.support.tflite_builder import ModelBuilder
from tinyarena import ArenaError, Model, checksum
from tinyarena.arena_file import VERSION, ArenaFile
from tinyarena_host.arena.writer import seal
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.project import pipeline

ENGINES = pytest.mark.parametrize("engine", ["python", "native"])


def test_a_bare_model_runs_the_python_engine(tmp_path, capsys):
    example = tiny()
    (tmp_path / "a.arena").write_bytes(arena_of(example.build, ["armv6m"]))
    with Model(tmp_path / "a.arena") as model:
        io.BytesIO(example.inputs[0].tobytes()).readinto(model.inputs[0].data)
        model.invoke()
        assert (model.engine, capsys.readouterr().out) == ("python", "")
        assert list(model.outputs[0]) == example.outputs[0].ravel().tolist()
        assert (model.outputs[0].shape, model.outputs[0].dtype, len(model.outputs[0])) == ((1, 4), "int8", 4)
    with pytest.raises(ValueError, match="closed"):
        model.invoke()
    with pytest.raises(ArenaError, match="tinyarena_host.load"):
        Model(tmp_path / "a.arena", engine="native")
    for choice in ({"engine": "fast"}, {"weights": "flash"}):
        with pytest.raises(ValueError, match="must be"):
            Model(tmp_path / "a.arena", **choice)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64", "float32"])
def test_elements_have_the_tensor_s_own_type(dtype):
    builder = ModelBuilder()
    builder.op("RESHAPE", [builder.input((1, 2, 2), dtype), builder.constant([4])], [builder.output((4,), dtype)])
    model = simulate(pipeline.prepare_bytes(builder.build(), "copy"), "python")
    limits = (np.finfo if dtype == "float32" else np.iinfo)(dtype)
    values = np.array([limits.min, limits.max, 0, 1], dtype)
    for index, value in enumerate(values.tolist()):
        model.inputs[0][index] = value
    model.invoke()
    assert bytes(model.outputs[0].data) == values.tobytes()
    assert (list(model.outputs[0]), model.outputs[0][-3]) == (values.tolist(), values[1])
    with pytest.raises(IndexError):
        model.inputs[0][4] = 0
    for wrong in () if dtype == "float32" else (int(limits.max) + 1, int(limits.min) - 1, 0.5):
        with pytest.raises(ValueError, match=dtype):
            model.inputs[0][0] = wrong


@ENGINES
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_predict_converts_as_tflm_quantises_and_dequantises(engine, dtype):
    count, quantisation = 150, {"scale": 0.375, "zero_point": -7 if dtype == "int8" else 0}
    oracle, ours = ModelBuilder(), ModelBuilder()
    stored = oracle.op("QUANTIZE", [oracle.input((count,))], [oracle.tensor((count,), dtype, **quantisation)])
    oracle.op("DEQUANTIZE", [stored], [oracle.output((count,))])
    ours.op(
        "RESHAPE",
        [ours.input((1, count), dtype, **quantisation), ours.constant([count])],
        [ours.output((count,), dtype, **quantisation)],
    )
    model = simulate(pipeline.prepare_bytes(ours.build(), "copy"), engine)

    rng = np.random.default_rng(0)
    reals = np.concatenate([rng.normal(0, 30, count - 22), (np.arange(-10, 10) + 0.5) * 0.375, [-1e6, 1e6]]).astype(
        np.float32
    )
    whole = rng.integers(0, 120, count)
    for values in (
        *(reals.tolist(), reals.reshape(10, 15), array("f", reals), array("d", reals), memoryview(array("f", reals))),
        *(
            bytes(whole.tolist()),
            bytearray((2 * whole).tolist()),
            array("b", -whole),
            array("h", -200 * whole),
            tuple(whole),
        ),
    ):
        expected = run_tflm(oracle.build(), [[np.array(list(values), np.float32).ravel()]])[0][0]
        assert model.predict(values) == array("f", expected)


def test_predict_names_the_shape_that_it_wanted():
    model = simulate(tiny().build, "python")
    with pytest.raises(ValueError, match=r"\(1, 6\).* 6 numbers.* not 5"):
        model.predict([0] * 5)
    with pytest.raises(TypeError, match="1 inputs"):
        model.predict([0] * 6, [0])


def test_top_gives_labels_and_real_scores(tmp_path):
    example = classifier()
    (tmp_path / "model.tflite").write_bytes(example.data)
    (tmp_path / "labels.txt").write_text("zero\none\ntwo\nthree\nfünf\n", encoding="utf-8")
    scores = (example.outputs[0].ravel().astype(int) + 128) / 256
    best = np.argsort(-scores, kind="stable")[:3]
    for labels, options in (
        (range(5), {}),
        (["zero", "one", "two", "three", "fünf"], {"labels": tmp_path / "labels.txt"}),
    ):
        model = tinyarena_host.load(tmp_path / "model.tflite", **options)
        model.inputs[0].data[:] = example.inputs[0].tobytes()
        model.invoke()
        assert model.top(3) == [(labels[index], scores[index]) for index in best]


def test_top_names_the_class_that_an_arg_max_has_chosen(tmp_path):
    builder = ModelBuilder()
    builder.op("ARG_MAX", [builder.input((1, 3)), builder.constant(1)], [builder.output((1,), "int32")], output_type=2)
    (tmp_path / "model.tflite").write_bytes(builder.build())
    (tmp_path / "labels.txt").write_text("a\nb\nc\n")
    model = tinyarena_host.load(tmp_path / "model.tflite", labels=tmp_path / "labels.txt")
    model.predict([0, 1, 5])
    assert model.top() == [("c", 1.0)]


def test_only_one_inference_is_in_flight():
    example = classifier()
    model = simulate(example.build)
    slices = model.steps()
    next(slices)
    for start in (model.invoke, model.steps, model.top, lambda: model.predict(bytes(1440))):
        with pytest.raises(RuntimeError, match="under way"):
            start()
    model.reset()
    with pytest.raises(RuntimeError, match="reset"):
        next(slices)
    for _ in model.steps():
        break  # without state, nothing is spoilt
    model.inputs[0].data[:] = example.inputs[0].tobytes()
    assert len(list(model.steps())) > len(example.build.layout.program.steps)
    assert bytes(model.outputs[0].data) == example.outputs[0].tobytes()


@ENGINES
def test_an_abandoned_inference_with_state_needs_a_reset(engine):
    model = simulate(pipeline.prepare_bytes(running_sum(), "sum"), engine)
    assert [list(model.predict([1, 2, 3])) for _ in range(2)] == [[1, 2, 3], [2, 4, 6]]
    slices = model.steps()
    next(slices)
    slices.close()
    with pytest.raises(RuntimeError, match=r"reset\(\)"):
        model.invoke()
    model.reset()
    assert list(model.predict([5, 6, 7])) == [5, 6, 7]


def test_a_cancelled_awaitable_frees_the_model():
    example = classifier()
    model = simulate(example.build)

    async def cancel_and_run():
        task = asyncio.create_task(model.invoke_async())
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        model.inputs[0].data[:] = example.inputs[1].tobytes()
        await model.invoke_async()

    asyncio.run(cancel_and_run())
    assert bytes(model.outputs[0].data) == example.outputs[1].tobytes()


def test_any_damaged_or_missing_byte_is_refused():
    arena = arena_of(tiny().build)
    for at in range(len(arena)):
        for damaged in (arena[:at], arena[:at] + bytes([arena[at] ^ 1 << at % 8]) + arena[at + 1 :]):
            with pytest.raises(ArenaError):
                Model(io.BytesIO(damaged))


def test_another_format_version_is_refused():
    arena = bytearray(arena_of(tiny().build))
    struct.pack_into("<I", arena, ArenaFile(io.BytesIO(arena))._field(VERSION), 99)
    with pytest.raises(ArenaError, match="format version 99"):
        Model(io.BytesIO(seal(arena)))


@ENGINES
@pytest.mark.parametrize("change", ["cut", "replace", "swap"])
def test_weights_that_change_under_a_model_never_give_a_wrong_answer(engine, change):
    example = classifier()
    model = simulate(example.build, engine, weights="file")
    stream, middle = model._file.stream, model._constants_at + 12_000
    original = stream.getvalue()
    if change == "cut":
        stream.truncate(middle)
    else:
        stream.seek(middle)
        swapped = original[middle + 128 : middle + 256] + original[middle : middle + 128]
        stream.write(swapped if change == "swap" else classifier(6).build.image()[middle:])
    with pytest.raises(ArenaError, match="no longer"):
        model.invoke()
    stream.seek(0)
    stream.write(original)
    model.inputs[0].data[:] = example.inputs[0].tobytes()
    model.invoke()
    assert bytes(model.outputs[0].data) == example.outputs[0].tobytes()


def test_the_plain_checksum_is_crc32():
    data = np.random.default_rng(0).bytes(999)
    assert checksum.plain_crc32(data[300:], checksum.plain_crc32(data[:300])) == zlib.crc32(data)
