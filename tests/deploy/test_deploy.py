"""Deploying to a healthy board."""

import json
import re
import time

import pytest

from tests.boards import BoardFailure
from tests.boards.relay import Relay
from tests.deploy import mip_index
from tests.deploy.samples import older_release, outside_package, runs, sample
from tests.support import corpus
from tests.support.oracles import run_tflm
from tinyarena_host import TinyArenaError, boards, build, deploy
from tinyarena_host.arena import package
from tinyarena_host.cli import main
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.project.pipeline import prepare

BOTH = {"net.arena", "other.arena"}


@pytest.mark.parametrize("name", ["m4", "rv32"])  # the other tests use m0
def test_a_deployed_model_gives_tflms_bytes(get_board, tmp_path, capsys, name):
    board = get_board(name, package=False)
    assert main(["deploy", str(sample(1).save(tmp_path)), "--port", board.port]) == 0
    shown = capsys.readouterr()
    assert "Sending" in shown.out and f"native engine ({board.arch})" in shown.out and not shown.err
    assert runs(board, "net.arena", sample(1))
    assert outside_package(board) == {"net.arena"}
    board.run("print(model.predict([0.5] * 72), model.top(1), list(model.steps()))")
    assert runs(board, "net.arena", sample(1), "python")


def test_a_small_flash_gets_no_python_engine_beside_native_code(get_board, tmp_path):
    board = get_board("m0", flash_kib=160, package=False)
    deploy(sample(1).save(tmp_path), port=board.port)
    assert runs(board, "net.arena", sample(1))
    with pytest.raises(BoardFailure, match="--engine python"):
        board.run("Model('net.arena', engine='python')")


SCRIPTS_WEIGH = pytest.mark.xfail(reason="without deflate, the host's own scripts weigh on the smallest of deploys")


@pytest.mark.parametrize(
    "name, units", [("m0", 2), ("m0", 1500), pytest.param("minimal", 2, marks=[pytest.mark.campaign, SCRIPTS_WEIGH])]
)
def test_little_is_sent(get_board, tmp_path, name, units):
    board, model = get_board(name, package=False), sample(1, units).save(tmp_path)
    with Relay(board) as first:
        deploy(model, port=first.port)
    installed = sum(board.files().values())
    with Relay(board) as again:
        assert deploy(model, port=again.port).sent_bytes == 0
    print(f"{name}: {first.sent} for {installed} installed; again {again.sent} and {again.received} back")
    assert first.sent <= 1.4 * installed and again.sent < 8000
    assert runs(board, "net.arena", sample(1, units), "auto")


def test_the_minimal_build_runs_hello_world_on_the_python_engine(get_board, capsys):
    board, path = get_board("minimal", 64, package=False), corpus.entry("hello_world_int8").path
    assert main(["deploy", str(path), "--port", board.port, "--name", "hello"]) == 0
    assert re.search("python engine.*built without native code", capsys.readouterr().err)
    board.reset()
    board.run("from tinyarena import Model\nmodel = Model('hello.arena')")
    inputs = corpus.entry("hello_world_int8").golden()[0][0][:3]
    for values, (expected,) in zip(inputs, run_tflm(path.read_bytes(), [[each] for each in inputs]), strict=True):
        board.run(f"model.inputs[0].data[:] = {values.tobytes()!r}\nmodel.invoke()")
        assert board.value("(model.engine, bytes(model.outputs[0].data))") == ("python", expected.tobytes())
    with pytest.raises(TinyArenaError, match="--engine python"):
        deploy(path, port=board.port, engine="native")


def test_the_users_files_and_globals_are_left_alone(deployed, tmp_path):
    board = deployed()
    board.put_files({"data/log.txt": "kept", "lib/mine.py": "x = 1"})
    state = "(sorted(globals()), f, w, sys.path, sorted(sys.modules))"
    board.run("import sys, mine\nf, w = 1, 2")
    before = board.value(state)
    deploy(sample(2).save(tmp_path), port=board.port, engine="python")
    assert board.value(state) == before
    assert outside_package(board) == BOTH | {"data/", "data/log.txt", "lib/mine.py"}
    assert runs(board, "net.arena", sample(2), "python") and runs(board, "other.arena", sample(3))


def test_a_model_that_the_board_has_under_another_name_is_not_sent(deployed, tmp_path):
    board = deployed()
    assert deploy(sample(3).save(tmp_path), port=board.port).sent_bytes == 0
    assert runs(board, "net.arena", sample(3))


def test_main_is_installed_and_started(deployed, tmp_path):
    board, program = deployed(fat=True), tmp_path / "app.py"
    program.write_text("from tinyarena import Model\nshape = Model('models/a.arena').outputs[0].shape\n")
    assert deploy(sample(2).save(tmp_path), port=board.port, name="models/a", main=program).path == "models/a.arena"
    time.sleep(1)
    assert board.value("shape") == (1, 6)
    assert outside_package(board) == BOTH | {"main.py", "models/", "models/a.arena"}


def test_bad_names_and_programs_are_refused_before_the_port_is_opened(tmp_path):
    model, port = sample(1).save(tmp_path), str(tmp_path / "port")
    for name in ("", "a:b", "../a", "a//b", "x" * 300, "/rom/a"):
        with pytest.raises(TinyArenaError, match="--name"):
            deploy(model, port=port, name=name)
    (tmp_path / "app.py").write_text("def broken(:")
    with pytest.raises(TinyArenaError, match="not valid Python"):
        deploy(model, port=port, main=tmp_path / "app.py")


def test_an_upgrade_rebuilds_the_other_models(deployed, tmp_path):
    board = deployed(is_old=True)
    board.run("from tinyarena import Model\nmodel = Model('net.arena')")
    assert deploy(sample(2).save(tmp_path), port=board.port).rebuilt == ["/other.arena"]
    assert runs(board, "net.arena", sample(2)) and runs(board, "other.arena", sample(3))
    assert outside_package(board) == BOTH


def test_an_upgrade_that_cannot_rebuild_a_model_changes_nothing(deployed, tmp_path):
    board = deployed(is_old=True)
    board.put_files({"models/broken.arena": board.read_file("other.arena")[:-9]})
    before = board.snapshot()
    with pytest.raises(TinyArenaError, match="cannot rebuild /models/broken.arena"):
        deploy(sample(2).save(tmp_path), port=board.port)
    assert board.snapshot() == before


def test_a_read_only_package_is_overridden(get_board, tmp_path):
    board = get_board("m0", package=False)
    with older_release():
        board.put_romfs({f"lib/tinyarena/{path}": data for path, data in package.compile_all().items()})
    deploy(sample(1).save(tmp_path), port=board.port)
    assert runs(board, "net.arena", sample(1))


def test_a_bundle_works_when_copied(get_board, tmp_path):
    for name, archs, engine in (("rv32", ["armv6m", "rv32imc"], "native"), ("minimal", [], "python")):
        board, folder = get_board(name, package=False), tmp_path / name
        build(sample(1).save(tmp_path), arch=archs, bundle=folder, output=tmp_path / "net.arena")
        files = {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.*")}
        board.put_files(files)
        assert runs(board, "net.arena", sample(1), engine)


def test_what_mip_installs_works(get_board, tmp_path):
    board, index = get_board("m0", package=False), json.loads(mip_index.current_index())
    files = {f"lib/{target}": (mip_index.ROOT / source).read_bytes() for target, source in index["urls"]}
    board.put_files(files | {"net.arena": arena_of(prepare(sample(1).save(tmp_path)), [board.arch])})
    assert runs(board, "net.arena", sample(1)) and runs(board, "net.arena", sample(1), "python")


def test_the_mip_index_is_current():
    assert mip_index.INDEX.read_text() == mip_index.current_index(), "run: python -m tests.deploy.mip_index"


def test_the_manifest_freezes_this_version_of_the_package():
    calls = {}
    functions = {name: lambda *a, name=name, **k: calls.update({name: (a, k)}) for name in ("metadata", "package")}
    exec((mip_index.ROOT / "manifest.py").read_text(), functions)
    assert calls["metadata"][1]["version"] == json.loads(mip_index.current_index())["version"]
    (name,), keywords = calls["package"]
    assert (mip_index.ROOT / keywords["base_path"] / name / "__init__.py").exists()


def test_boards_describes_a_board_and_changes_nothing(get_board):
    board = get_board("rv32", 96, fat=True, flash_kib=112, package=False)
    before = board.snapshot()
    (found,) = boards(port=board.port)
    assert (found.firmware, found.arch, found.engine) == ("MicroPython 1.25.0", "rv32imc", "native")
    assert 60_000 < found.largest_block <= found.ram_free < 96 * 1024
    assert 80_000 < found.flash_free <= found.flash_size < 112 * 1024 and found.romfs_size == 1 << 20
    assert board.snapshot() == before
