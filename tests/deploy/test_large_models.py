"""Models that fit only in bands, on the boards that people have."""

import numpy as np
import pytest

from tests.deploy.samples import sample
from tests.plan.picture_networks import PictureNetwork
from tests.support import corpus
from tinyarena.frames import Frames
from tinyarena_host import deploy, load, verify

LOAD = """
import gc, time
gc.collect()
before = gc.mem_free()
from tinyarena import Model
model = Model("net.arena", "file")
gc.collect()
used = before - gc.mem_free()
"""


def test_deploy_takes_a_slower_plan_only_where_ram_is_short(get_board, tmp_path):
    large = sample(1, 6, 120)
    model = large.save(tmp_path)
    assert deploy(model, port=get_board("m0", 192).port).notes == []
    board = get_board("m0", 88)
    (note,) = deploy(model, port=board.port).notes
    assert "times as long as the fastest" in note
    assert "times as long as the fastest" in verify(model, port=board.port).notes[0]
    board.put_files({"input": large.input})
    board.run(LOAD + "model.invoke(open('input', 'rb'))")
    assert board.value("bytes(model.outputs[0].data)") == large.answer


def test_bands_run_from_romfs_in_slices(deployed, tmp_path):
    small, board = sample(1, 6, 30), deployed()
    deploy(small.save(tmp_path), port=board.port, romfs=True, least_ram=True, stream_input=True)
    board.put_files({"input": small.input})
    board.run("from tinyarena import Model\nmodel = Model('/rom/net.arena')\nlist(model.steps(open('input', 'rb')))")
    assert board.value("len(model.inputs[0].data)") < len(small.input) // 4
    assert board.value("bytes(model.outputs[0].data)") == small.answer


def test_a_float_model_gets_advice_on_a_cpu_without_an_fpu(deployed, tmp_path):
    net = PictureNetwork(0, "float32")
    net.model.output(net.convolution(net.model.input((1, 16, 16, 3), "float32"), 8, filters=(3, 3), strides=(1, 1)))
    (tmp_path / "net.tflite").write_bytes(net.model.build())
    notes = deploy(tmp_path / "net.tflite", port=deployed().port).notes
    assert any("no FPU" in note and " ms " in note and "--calibrate" in note for note in notes)


def test_the_person_detector_runs_in_a_heap_of_64_kib(get_board):
    board, entry = get_board("m4", 64, package=False), corpus.entry("person_detect_int8")
    (inputs,), (outputs,) = entry.golden()
    deploy(entry.path, port=board.port, name="net")
    board.put_files({"input": inputs[0].tobytes()})
    board.run(LOAD + "open('input', 'rb').readinto(model.inputs[0].data)")
    board.run("import micropython\ndef infer():\n micropython.heap_lock()\n model.invoke()\n micropython.heap_unlock()")
    board.run("start = time.ticks_us()\ninfer()\nprint(used, time.ticks_diff(time.ticks_us(), start))")
    assert board.value("bytes(model.outputs[0].data)") == outputs[0].tobytes()
    assert board.value("used") <= 50_000
    assert board.value("model.top(1)[0][0]") == outputs[0].argmax()


@pytest.mark.campaign
@pytest.mark.parametrize("name", ["mobilenet_v2_035_160", "fomo_96_float_io"])
def test_the_pico_classifies_a_frame_that_is_in_ram_too(get_board, name):
    board, path = get_board("pico", package=False), corpus.entry(name).path
    frame = np.random.default_rng(0).integers(0, 256, (15, 20, 2), np.uint8).repeat(8, 0).repeat(8, 1).tobytes()
    plain = load(path)
    Frames(plain, 160, 120, "rgb565be").load(frame)
    plain.invoke()
    print(deploy(path, port=board.port, name="net", stream_input=True).notes)
    board.put_files({"frame": frame})
    board.run("frame = bytearray(38400)\nopen('frame', 'rb').readinto(frame)" + LOAD)
    board.run("from tinyarena.frames import Frames\nframes = Frames(model, 160, 120, 'rgb565be')\nframes.load(frame)")
    board.run("start = time.ticks_ms()\nmodel.invoke()\ntook = time.ticks_diff(time.ticks_ms(), start)\ngc.collect()")
    print(board.value("used, took, before - gc.mem_free()".join("()")))
    assert board.value("bytes(model.outputs[0].data)") == bytes(plain.outputs[0].data)
