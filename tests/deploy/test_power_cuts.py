"""Wherever the power fails, the old or the new models load, and the next deploy puts all in order."""

import numpy as np
import pytest

from tests.boards import BoardFailure
from tests.boards.relay import Relay
from tests.deploy.samples import answer_of, outside_package, runs, sample
from tinyarena_host import TinyArenaError, deploy
from tinyarena_host.arena import package
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.project.pipeline import prepare

OLD, NEW, OTHER = 1, 2, 3


def version_on(board):
    """Which of the two net.arena is, by its exact answer."""
    if runs(board, "net.arena", sample(OLD)):
        return OLD
    assert runs(board, "net.arena", sample(NEW))
    return NEW


def cut_everywhere(board, model, choose):
    """`choose` picks the cuts, given how many changes a whole deploy makes. Returns what ran after each."""
    flash = board.snapshot()
    board.cut_power_at(0)
    deploy(model, port=board.port)
    finished, found = board.files(), []
    for change in choose(board.changes):
        board.restore(flash)
        board.reset()
        board.cut_power_at(change)
        with Relay(board) as relay:
            try:
                deploy(model, port=relay.port)
            except TinyArenaError as error:
                assert "lost the board" in str(error)
        assert board.changes == change
        board.power_cycle()
        if len(found) % 3 == 2:  # the power fails again, in the recovery
            cut_during_load(board)
        torn = board.snapshot()
        found.append(version_on(board))
        assert runs(board, "other.arena", sample(OTHER))
        if len(found) % 2:  # the next deploy must also cope if nothing was loaded in between
            board.restore(torn)
        deploy(model, port=board.port)
        assert runs(board, "net.arena", sample(NEW))
        assert board.files() == finished and outside_package(board) == {"net.arena", "other.arena"}
    assert found == sorted(found) and set(found) == {OLD, NEW}
    return found


def cut_during_load(board):
    board.reset()
    board.cut_power_at(2)
    try:
        board.run("from tinyarena import Model\nModel('net.arena')", timeout=1)
    except BoardFailure as failure:
        assert "Traceback" not in str(failure)
    board.power_cycle()


def spread(count, last):
    """Cuts over the whole deploy, and closer together among its `last` changes, where it switches over."""
    return lambda total: sorted(
        {
            *map(int, np.linspace(1, total - last, count // 3)),
            *map(int, np.linspace(total - last, total, count - count // 3)),
        }
    )


def every(total):
    return range(1, total + 1)


def test_cuts_in_a_change_of_model(deployed, tmp_path):
    assert len(cut_everywhere(deployed(), sample(NEW).save(tmp_path), spread(9, 7))) >= 8


@pytest.mark.campaign
def test_cuts_between_all_file_operations_in_a_change_of_model_on_fat(deployed, tmp_path):
    cut_everywhere(deployed(fat=True), sample(NEW).save(tmp_path), every)


@pytest.mark.parametrize("fat, count", [(False, 5), (True, 4)])
def test_cuts_in_an_upgrade(deployed, tmp_path, fat, count):
    assert len(cut_everywhere(deployed(fat, is_old=True), sample(NEW).save(tmp_path), spread(count, 40))) >= count - 1


@pytest.mark.campaign
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("fat", [False, True])
def test_cuts_at_every_point_of_an_upgrade(deployed, tmp_path, fat):
    cut_everywhere(deployed(fat, is_old=True), sample(NEW).save(tmp_path), every)


@pytest.mark.campaign
@pytest.mark.timeout(3600)
def test_cuts_at_every_point_of_replacing_a_package_from_mip_on_fat(get_board, tmp_path):
    board = get_board("m0", fat=True, flash_kib=512, package=False)
    files = {
        f"lib/tinyarena/{name}.py": file.read_bytes() for name, file in package.sources().items() if "/" not in name
    }
    for name, seed in (("net", OLD), ("other", OTHER)):
        files[f"{name}.arena"] = arena_of(prepare(sample(seed).save(tmp_path)), [board.arch])
    board.put_files(files)
    cut_everywhere(board, sample(NEW).save(tmp_path), every)


def test_a_cut_in_a_first_deploy_spoils_nothing(get_board, tmp_path):
    board, model = get_board("m0", package=False), sample(NEW).save(tmp_path)
    board.cut_power_at(30)
    with Relay(board) as relay, pytest.raises(TinyArenaError, match="lost the board"):
        deploy(model, port=relay.port)
    board.power_cycle()
    deploy(model, port=board.port)
    assert answer_of(board, "net.arena", sample(NEW).input) == sample(NEW).answer
    assert outside_package(board) == {"net.arena"}
