"""Ordinary Python gets the right answer or an exception, and never a wrong answer or a crash."""

import struct
from array import array

import numpy as np
import pytest

from tests.boards import BoardFailure
from tests.support.oracles import run_tflm
from tests.support.small_models import classifier, running_sum, tiny
from tests.support.tflite_builder import ModelBuilder
from tinyarena import loading
from tinyarena_host.arena.package import board_name
from tinyarena_host.compiler.build import LABELS, Equipment
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.project import pipeline


def copier(shape, dtype, **quantisation):
    model, size = ModelBuilder(), int(np.prod(shape))
    operands = [model.input(shape, dtype, **quantisation), model.constant([size])]
    model.op("RESHAPE", operands, [model.output((size,), dtype, **quantisation)])
    return pipeline.prepare_bytes(model.build(), "copy")


def test_a_tensor_cannot_be_detached(board):
    board.put_files({"a.arena": arena_of(tiny().build, [board.arch])})
    board.run("from tinyarena import Model\nmodel = Model('a.arena')")
    for target in ("model.inputs[0].data", "model.outputs[0].data", "model.inputs", "model.outputs"):
        with pytest.raises(BoardFailure, match="AttributeError"):
            board.run(f"{target} = bytearray(6)")
    board.run(f"model.inputs[0].data[:] = {tiny().inputs[0].tobytes()!r}\nmodel.invoke()")
    assert board.value("bytes(model.outputs[0].data)") == tiny().outputs[0].tobytes()


def test_a_timer_cannot_change_an_answer(get_board):
    board, example = get_board("pico"), classifier()
    board.put_files({"a.arena": arena_of(example.build, [board.arch])})
    board.run(f"""
from array import array
from machine import Timer
from tinyarena import Model
from tinyarena.frames import Frames
model, question, zeros = Model("a.arena", "file"), {example.inputs[0].tobytes()!r}, bytes(1440)
frames, tensor = Frames(model, 20, 24, "rgb888"), model.inputs[0]
reals = [((byte ^ 128) - 128 - tensor.zero_point) * tensor.scale for byte in question]
model.predict(zeros)
uses = [lambda: model.predict(zeros), lambda: frames.load(zeros), model.invoke, model.top, model.reset, model.close]
refused, answers = set(), []
def meddle(_):
    if model.{board_name("_flight")}[0]:  # or it would be in order
        try:
            use()
        except RuntimeError:
            refused.add(use)
for use in uses:
    timer = Timer(freq=300, callback=meddle)
    tensor.data[:] = question
    model.invoke()
    answers.append(bytes(model.outputs[0].data))
    model.predict(reals)
    answers.append(bytes(model.outputs[0].data))
    timer.deinit()
""")
    assert board.value("(len(refused), answers)") == (6, [example.outputs[0].tobytes()] * 12)


def test_predict_lets_nothing_in_between_its_input_and_its_output():
    model = simulate(tiny().build)

    class Meddling(list):
        def __getitem__(self, index):
            with pytest.raises(RuntimeError, match="under way"):
                model.invoke()
            return super().__getitem__(index)

    assert model.predict(Meddling(range(6))) == model.predict(list(range(6)))


def test_top_needs_little_ram_for_a_thousand_labels(get_board):
    board, names = get_board("m4", 64), [f"a long name for class № {index}" for index in range(1001)]
    build = copier((1, 1001), "int8", scale=0.5, zero_point=0)
    build = build.equipped(Equipment({LABELS: "\n".join(names).encode()}))
    values = np.random.default_rng(0).integers(-128, 127, 1001).astype(np.int8)
    values[1000] = 127
    board.put_files({"a.arena": arena_of(build, [board.arch]), "input": values.tobytes()})
    board.run("import gc\nfrom tinyarena import Model\nmodel = Model('a.arena')\nmodel.top()")
    board.run("open('input', 'rb').readinto(model.inputs[0].data)\nmodel.invoke()\ngc.collect()")
    board.run("ballast = None\nwhile gc.mem_free() > 8000:\n ballast = ballast, bytearray(200)\nbest = model.top(5)")
    expected = np.argsort(-values.astype(int), kind="stable")[:5]
    assert board.value("best") == [(names[index], values[index] / 2) for index in expected]


def test_top_puts_a_nan_last():
    model = simulate(copier((1, 4), "float32"))
    model.predict([float("nan"), 1, 3, 2])
    assert [index for index, _ in model.top(9)] == [2, 3, 1, 0]


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
def test_predict_rounds_alike_from_every_sequence(dtype):
    model, limits = simulate(copier((1, 8), dtype)), np.iinfo(dtype)
    values = [2.5, -2.5, 0.5, 3.5, -0.49, float("nan"), float("inf"), -1e30]
    for kind in (list, lambda values: array("f", values), lambda values: array("d", values), np.float32):
        model.predict(kind(values))
        assert list(model.outputs[0]) == [3, -3, 1, 4, 0, 0, limits.max, limits.min]


def test_predict_refuses_an_array_with_its_axes_in_another_order():
    model = simulate(copier((1, 4, 4, 3), "int8"))
    for shape in ((48,), (4, 4, 3), (1, 16, 3), (4, 12), (1, 4, 4, 3, 1), (2, 2, 4, 3)):
        assert list(model.predict(np.arange(48).reshape(shape))) == list(range(48))
    for shape in ((1, 3, 4, 4), (4, 3, 4), (3, 16)):
        with pytest.raises(ValueError, match=r"has the shape \(1, 4, 4, 3\), not"):
            model.predict(np.zeros(shape))


def test_a_scale_keeps_its_last_bits_where_floats_lose_them(monkeypatch):
    class ShortFloats:
        calcsize = struct.calcsize

        def unpack(layout, data):
            return struct.unpack(layout, bytes([data[0] & ~3]) + data[1:])

    scale, oracle = struct.unpack("<f", b"\x03\x00\x80\x3e")[0], ModelBuilder()
    oracle.op("DEQUANTIZE", [oracle.input((100,), "int8", scale, 0)], [oracle.output((100,))])
    monkeypatch.setattr(loading, "struct", ShortFloats)
    model = simulate(copier((1, 100), "int8", scale=scale, zero_point=0))
    assert model.inputs[0].scale == 0.25
    expected = run_tflm(oracle.build(), [[np.arange(100, dtype=np.int8)]])[0][0]
    assert model.predict(expected) == array("f", expected)


def test_a_compatible_install_refuses_another_cpu_and_other_inputs(board):
    others = {
        "rv32": (tiny().build, "rv32imc", "no machine code for this CPU"),
        "m0": (tiny().build, "armv6m", "lesser CPU"),
        "sum": (pipeline.prepare_bytes(running_sum(), "sum"), board.arch, r"inputs are \[\('float32', \(1, 3\)\)\]"),
    }
    files = {name: arena_of(build, [arch]) for name, (build, arch, _) in others.items()}
    good = arena_of(tiny().build, [board.arch])
    board.put_files(files | {"first": good, "second": good})
    board.run("from tinyarena import install\ninstall('first', 'net', compatible=True)")
    for name, (_, _, message) in others.items():
        with pytest.raises(BoardFailure, match=f"ArenaError: .*{message}"):
            board.run(f"install({name!r}, 'net', compatible=True)")
        assert board.read_file("net.arena") == good
    board.run("install('second', 'net', compatible=True)\ninstall('sum', 'net')")
    assert board.read_file("net.arena") == files["sum"]
