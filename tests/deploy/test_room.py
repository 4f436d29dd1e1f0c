"""Boards that are short of RAM or flash, and ROMFS."""

import os
import re
import zlib

import pytest

from tests.deploy.samples import older_release, outside_package, runs, sample
from tinyarena_host import TinyArenaError, deploy
from tinyarena_host.arena import package
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.project.pipeline import prepare


def fill_flash(board, leaving):
    block, _, _, free = board.value("__import__('os').statvfs('.')[1:5]")
    board.put_files({"filler": bytes(int((block * free - leaving) * (block - 8) / block))})


def refusal(board, *arguments, **keywords):
    """The message, once it is sure that the flash has not changed."""
    before = board.snapshot()
    with pytest.raises(TinyArenaError) as caught:
        deploy(*arguments, port=board.port, **keywords)
    assert board.snapshot() == before
    return str(caught.value)


def shortfall(message):
    assert "too few" in message
    return int(re.search(r"([\d,]+) too few", message)[1].replace(",", ""))


@pytest.mark.parametrize("units, side", [(6, 6), pytest.param(6, 120, marks=pytest.mark.campaign), (3000, 60)])
def test_the_least_heap_that_deploy_accepts_is_enough(deployed, tmp_path, units, side):
    large, board = sample(1, units, side), deployed(heap_kib=32)
    model = large.save(tmp_path)
    board.put_files({"net.arena": arena_of(prepare(model), [board.arch]), "input": large.input})  # spares the upload
    message, flash = refusal(board, model), board.snapshot()
    assert "RAM" in message and "smaller model" in message
    least = 32 + shortfall(message) // 1024
    for heap_kib in range(least, least + 5):  # the heap's own tables take a share of what is added
        board.wipe(heap_kib, flash_kib=512, flash=flash)
        try:
            deploy(model, port=board.port)
            break
        except TinyArenaError as error:
            assert shortfall(str(error)) < 4000
    else:
        pytest.fail("the refusal asked for too little")
    board.reset()
    board.run("from tinyarena import Model\nmodel = Model('net.arena')")
    board.run("open('input', 'rb').readinto(model.inputs[0].data)\nmodel.invoke()")
    assert board.value("__import__('binascii').crc32(model.outputs[0].data)") == zlib.crc32(large.answer)


def test_a_divided_heap_is_refused(deployed, tmp_path):
    board = deployed()
    board.put_files({"boot.py": "kept = [bytearray(size) for size in (20000, 1000) * 8][1::2]"})
    assert "in one block" in refusal(board, sample(1, side=120).save(tmp_path))


def test_a_heap_filled_at_the_repl_is_emptied(deployed, tmp_path):
    board = deployed(heap_kib=96)
    board.run("hog = bytearray(84000)")
    deploy(sample(2).save(tmp_path), port=board.port)
    assert runs(board, "net.arena", sample(2))


@pytest.mark.parametrize("fat", [False, True])
def test_a_full_flash_is_refused_and_in_place_is_offered(deployed, tmp_path, fat):
    board, model = deployed(fat=fat), sample(2, 600).save(tmp_path)
    board.put_files({"net.arena": arena_of(prepare(sample(1, 600).save(tmp_path, "old")), [board.arch])})
    fill_flash(board, leaving=24000)
    message = refusal(board, model, name="second", in_place=True)
    assert shortfall(message) > 5000 and "--in-place" not in message
    assert "--in-place" in refusal(board, model)
    assert runs(board, "net.arena", sample(1, 600))
    deploy(model, port=board.port, in_place=True)
    assert runs(board, "net.arena", sample(2, 600))


def test_an_f405s_flash_holds_the_package_and_two_versions_of_a_model(get_board, tmp_path):
    board = get_board("m0", 96, fat=True, flash_kib=112, package=False)
    for seed in (1, 2):
        deploy(sample(seed, 400).save(tmp_path), port=board.port)
    assert runs(board, "net.arena", sample(2, 400))


def test_flash_that_fills_up_midway_leaves_the_old_model(deployed, tmp_path, monkeypatch):
    board = deployed()
    fill_flash(board, leaving=24000)
    monkeypatch.setattr("tinyarena_host.board.staging.Staging.shortage", lambda _, times=1: None)
    with pytest.raises(TinyArenaError, match="flash is full"):
        deploy(sample(2, 600).save(tmp_path), port=board.port)
    assert runs(board, "net.arena", sample(1))
    assert outside_package(board) == {"net.arena", "other.arena", "filler"}


def test_romfs_keeps_its_other_files_and_maps_the_weights(deployed, tmp_path):
    board, others = deployed(), {"a.txt": b"odd", "fonts/b.bin": os.urandom(1501), "empty": b""}
    board.put_romfs(others)
    for seed in (1, 2):
        assert deploy(sample(seed, 300).save(tmp_path), port=board.port, romfs=True).path == "/rom/net.arena"
        assert runs(board, "/rom/net.arena", sample(seed, 300))
    assert board.value(f"type(model.{package.board_name('_constants')}).__name__") == "memoryview"
    assert board.value("__import__('uctypes').addressof(memoryview(open('/rom/net.arena', 'rb'))) % 8") == 0
    assert {path: board.read_file(f"/rom/{path}") for path in others} == others
    assert outside_package(board) == {"net.arena", "other.arena"}
    changes = board.changes
    deploy(sample(2, 300).save(tmp_path), port=board.port, romfs=True)
    assert board.changes == changes


def test_romfs_with_no_room_for_a_trial_replaces_only_in_place(deployed, tmp_path):
    board = deployed()
    fill_flash(board, leaving=16000)
    deploy(sample(1, 300).save(tmp_path), port=board.port, romfs=True)
    assert "--in-place" in refusal(board, sample(2, 300).save(tmp_path), romfs=True)
    deploy(sample(2, 300).save(tmp_path), port=board.port, romfs=True, in_place=True)
    assert runs(board, "/rom/net.arena", sample(2, 300))


def test_a_full_or_absent_romfs_is_refused(deployed, get_board, tmp_path):
    board, model = deployed(), sample(1).save(tmp_path)
    board.put_romfs({"large": bytes((1 << 20) - 1000)})
    assert "ROMFS would need" in refusal(board, model, romfs=True)
    assert "no ROMFS" in refusal(get_board("minimal", package=False), model, romfs=True)


def test_an_upgrade_rebuilds_models_in_romfs_only_when_it_may_rewrite_it(deployed, tmp_path):
    board, model = deployed(is_old=True), sample(2).save(tmp_path)
    with older_release():
        board.put_romfs({"kept.arena": arena_of(prepare(sample(4).save(tmp_path, "kept")), [board.arch])})
    assert "/rom/kept.arena must be rebuilt" in refusal(board, model)
    deploy(model, port=board.port, romfs=True)
    for path, seed in {"/rom/net.arena": 2, "/rom/kept.arena": 4, "net.arena": 1}.items():
        assert runs(board, path, sample(seed))
