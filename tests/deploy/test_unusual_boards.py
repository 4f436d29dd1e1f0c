"""Boards with a second filesystem, another kind of ROMFS, an unknown CPU, old firmware or a rival module."""

import pytest

from tests.deploy.samples import outside_package, runs, sample
from tests.support.audio import whistle_model
from tinyarena_host import TinyArenaError, deploy, native

# A card in the half of the mailbox that these tests' small files leave alone.
SD_CARD = """
import vfs, _emulator
class Card:
    def readblocks(self, block, data):
        data[:] = _emulator.mailbox[(1024 + block) * 512 :][: len(data)]
    def writeblocks(self, block, data):
        _emulator.mailbox[(1024 + block) * 512 : (1024 + block) * 512 + len(data)] = data
    def ioctl(self, operation, _):
        return {4: 1024, 5: 512}.get(operation, 0)
vfs.mount(vfs.VfsFat(Card()), "/sd", mkfs=True)
"""

# As on an RP2040, whose partition is a block device.
ROM_IN_BLOCKS = """
import sys, vfs as real
erased = set()
class Partition:
    def ioctl(self, operation, block):
        if operation == 6:
            erased.add(block)
        return {4: 256, 5: 4096}.get(operation, 0)
    def writeblocks(self, block, data, offset):
        assert block in erased and offset + len(data) <= 4096 and len(data) % 256 == 0
        real.rom_ioctl(4, 0, block * 4096 + offset, data)
class vfs:
    mount, umount = real.mount, real.umount
    rom_ioctl = lambda operation, *_: {2: Partition()}[operation]
sys.modules["vfs"] = vfs
"""


def test_a_model_on_a_card_is_installed_and_rebuilt(deployed, tmp_path):
    board = deployed(is_old=True)
    old = board.read_file("other.arena")
    board.put_files({"boot.py": SD_CARD})
    board.put_files({"/sd/models/kept.arena": old})
    result = deploy(sample(2).save(tmp_path), port=board.port, name="/sd/new")
    assert result.rebuilt == ["/net.arena", "/other.arena", "/sd/models/kept.arena"]
    assert runs(board, "/sd/new.arena", sample(2)) and runs(board, "/sd/models/kept.arena", sample(3))
    assert not any(".tinyarena" in path for path in outside_package(board))


def test_romfs_that_is_a_block_device(deployed, tmp_path):
    board = deployed()
    board.put_files({"boot.py": ROM_IN_BLOCKS})
    deploy(sample(2).save(tmp_path), port=board.port, romfs=True)
    assert runs(board, "/rom/net.arena", sample(2))


def test_an_unknown_cpu_gets_the_python_engine(deployed, tmp_path, monkeypatch):
    board = deployed()
    monkeypatch.setattr(native, "ARCHS", ("rv32imc",))
    result = deploy(sample(2).save(tmp_path), port=board.port)
    assert result.engine == "python" and "no machine code that this firmware can load" in result.notes[-1]
    assert runs(board, "net.arena", sample(2), "python")


def test_old_firmware_is_refused(deployed, tmp_path, monkeypatch):
    board = deployed()
    monkeypatch.setattr("tinyarena_host.board.session._OLDEST_FIRMWARE", (1, 26))
    with pytest.raises(TinyArenaError, match="runs micropython 1.25.0"):
        deploy(sample(2).save(tmp_path), port=board.port)
    assert board.value("sorted(globals())") == ["__name__"]


def test_a_script_that_hides_the_package_is_named(deployed, tmp_path):
    board = deployed()
    board.put_files({"tinyarena.py": ""})
    with pytest.raises(TinyArenaError, match="/tinyarena.py on the board hides"):
        deploy(sample(2).save(tmp_path), port=board.port)


def test_a_damaged_package_is_repaired(deployed, tmp_path):
    board = deployed()
    board.put_files({"lib/tinyarena/loading.mpy": b"rubbish", ".tinyarena/switching": b""})
    deploy(sample(1).save(tmp_path), port=board.port)
    assert runs(board, "net.arena", sample(1)) and outside_package(board) == {"net.arena", "other.arena"}


def test_an_audio_model_brings_its_front_end_and_module(deployed, tmp_path):
    board, model = deployed(), tmp_path / "whistle.tflite"
    model.write_bytes(whistle_model())
    assert "lib/tinyarena/audio.mpy" not in board.files()
    deploy(model, port=board.port, frontend="speech")
    board.reset()
    board.run("from tinyarena import Model, audio, updating\nparts = set()")
    board.run("updating.check('whistle.arena', lambda part, _: parts.add(part))")
    assert board.value("len(parts)") == 2
    board.run("audio.Listener(Model('whistle.arena'))")
