"""The self-test passes on sound code, and with `verify` it names the step in which a fault is planted."""

import io
import re
import threading
from dataclasses import replace

import pytest

from tests.boards import BoardFailure
from tests.deploy.samples import POOL_STEP, outside_package, runs, sample
from tests.support import corpus
from tests.support.int8_networks import Network
from tests.support.tflite_builder import ModelBuilder
from tinyarena import ArenaError, Model, install, selftest
from tinyarena.kernels.pooling import Pool, max_pool
from tinyarena.protocol import STEP
from tinyarena_host import TinyArenaError, deploy, native, verify
from tinyarena_host.cli import main
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.project.options import BuildOptions
from tinyarena_host.project.pipeline import prepare, prepare_bytes

BOTH = {"net.arena", "other.arena"}


def wrong_pool(step: Pool) -> None:
    max_pool(step)
    step.target[5] = step.target[5] ^ 1


def hanging_pool(step: Pool) -> None:
    while step.low < 1000:
        step.target[0] = step.target[0] ^ 1


def crashing_pool(step: Pool) -> None:
    step.target[0x50000000] = step.source[0x50000000]


@pytest.fixture
def plant(monkeypatch):
    """Puts another kernel in place of max_pool, in the boards' machine code only."""
    compile_model = native.compile_model

    def plant_kernel(kernel):
        def compile_faulty(layout, arch):
            if arch in native.ARCHS:
                steps = [replace(s, kernel=kernel) if s.kernel is max_pool else s for s in layout.program.steps]
                layout = replace(layout, program=replace(layout.program, steps=steps))
            return compile_model(layout, arch)

        monkeypatch.setattr(native, "compile_model", compile_faulty)

    return plant_kernel


@pytest.mark.parametrize("is_old", [False, True])
def test_a_wrong_answer_stops_the_deploy(deployed, plant, tmp_path, capsys, is_old):
    board = deployed(is_old=is_old)
    before = board.files()
    plant(wrong_pool)
    assert main(["deploy", str(sample(2).save(tmp_path)), "--port", board.port]) == 1
    message = capsys.readouterr().err
    assert re.search(f"wrong answer at step {POOL_STEP} .MAX_POOL_2D.*old net.arena stays.*--engine python", message)
    assert board.files() == before and runs(board, "net.arena", sample(1))


def test_a_wrong_answer_leaves_romfs_alone(deployed, plant, tmp_path):
    board = deployed()
    board.put_romfs({"net.arena": board.read_file("net.arena")})
    plant(wrong_pool)
    with pytest.raises(TinyArenaError, match="old net.arena stays"):
        deploy(sample(2).save(tmp_path), port=board.port, romfs=True)
    assert runs(board, "/rom/net.arena", sample(1))


@pytest.mark.parametrize("kernel", [hanging_pool, crashing_pool])
def test_a_hang_or_a_crash_stops_the_deploy(deployed, plant, tmp_path, kernel):
    board, model = deployed(), sample(2).save(tmp_path)
    plant(kernel)
    with pytest.raises(TinyArenaError, match=f"hung or restarted.*step {POOL_STEP} .*stays.*--engine python"):
        deploy(model, port=board.port, timeout=3)
    board.power_cycle()
    assert runs(board, "net.arena", sample(1))
    deploy(model, port=board.port, engine="python")
    assert runs(board, "net.arena", sample(2), "python") and outside_package(board) == BOTH


def test_a_reset_in_the_self_test_stops_the_deploy_and_is_cleaned_up(deployed, plant, tmp_path):
    board = deployed()
    plant(hanging_pool)
    watchdog = threading.Timer(2, board.power_cycle)

    def progress(activity, *_):
        if activity.startswith("Testing"):
            watchdog.start()

    with pytest.raises(TinyArenaError, match="hung or restarted.*stays"):
        deploy(sample(2).save(tmp_path), port=board.port, progress=progress)
    assert runs(board, "net.arena", sample(1)) and outside_package(board) == BOTH


def test_verify_names_the_first_step_that_differs(deployed, plant, tmp_path):
    board, model = deployed(), sample(2).save(tmp_path)
    result = verify(model, port=board.port)
    assert (result.engine, result.steps) == ("native", 3) and result.checked_bytes >= 6 * 6 * 4 + 3 * 3 * 4 + 6
    plant(wrong_pool)
    with pytest.raises(TinyArenaError, match=f"step {POOL_STEP} .MAX_POOL_2D.*1 of 36 values, of which number 5 "):
        verify(model, port=board.port)
    assert verify(model, port=board.port, engine="python").engine == "python"
    assert outside_package(board) == BOTH and runs(board, "net.arena", sample(1))


@pytest.mark.parametrize("fat", [False, True])
def test_a_program_installs_a_model_by_itself(deployed, plant, tmp_path, fat):
    board = deployed(fat)
    good = arena_of(prepare(sample(2).save(tmp_path)), [board.arch])
    plant(wrong_pool)
    bad = {"short": good[:-40], "faulty": arena_of(prepare(sample(4).save(tmp_path)), [board.arch])}
    board.put_files({"good": good, **bad})
    board.run("from tinyarena import Model, install\nchecksum = Model('net.arena').checksum")
    for path, message in {"short": "cut short", "faulty": f"step {POOL_STEP} "}.items():
        with pytest.raises(BoardFailure, match=f"ArenaError: .*{message}"):
            board.run(f"install({path!r}, 'net')")
    assert board.value("Model('net.arena').checksum == checksum")
    board.run("install('good', 'net')")
    assert board.value("Model('net.arena').checksum") == Model(io.BytesIO(good)).checksum != board.value("checksum")
    assert runs(board, "net.arena", sample(2)) and outside_package(board) == BOTH | set(bad)


def test_install_works_under_cpython(tmp_path):
    data = arena_of(prepare(sample(1).save(tmp_path)))
    for name in ("download", "net.arena"):
        (tmp_path / name).write_bytes(data if name == "download" else b"old")
    install(str(tmp_path / "download"), str(tmp_path / "net"))
    assert {file.name for file in tmp_path.iterdir()} == {"net.tflite", "net.arena"}
    assert (tmp_path / "net.arena").read_bytes() == data


def passes(build, arch):
    """On that CPU's machine code, starting from RAM that is full of other bytes than the simulator's."""
    with Model(io.BytesIO(arena_of(build, [arch])), "file", "native", native.emulated_loader(arch)) as model:
        for start, end in build.layout.memory.gaps[build.layout.program.reset_steps]:
            model._ram[start:end] = b"\x77" * (end - start)
        selftest.check_model(model, "", None)


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.campaign) for seed in range(3, 60))]
)
def test_scratch_and_partial_writes_raise_no_false_alarm(seed):
    net = Network(seed)
    net.branching_graph(7)
    passes(prepare_bytes(net.model.build(), "net"), ("armv7emsp", "armv6m", "rv32imc")[seed % 3])


def gather():
    model = ModelBuilder()
    model.op("GATHER", [model.constant([1.5, 2.5]), model.input((9,), "int32")], [model.output((9,))])
    return model


def square_root():
    model = ModelBuilder()
    model.op("SQRT", [model.input((9,))], [model.output((9,))])
    return model


def loop(stride):
    """Counts from its input up to 50, which with a stride of 0 never ends."""
    model = ModelBuilder()
    test, body = model.subgraph(), model.subgraph()
    test.op("LESS", [test.input((1,), "int32"), test.constant([50])], [test.output((1,), "bool")])
    body.op("ADD", [body.input((1,), "int32"), body.constant([stride])], [body.output((1,), "int32")])
    indices = {"cond_subgraph_index": test.index, "body_subgraph_index": body.index}
    model.op("WHILE", [model.input((1,), "int32")], [model.output((1,), "int32")], **indices)
    return model


def interleaved():
    model = ModelBuilder()
    x = model.input((5, 3))
    model.op("CONCATENATION", [model.op("NEG", [x], [model.tensor((5, 3))]), x], [model.output((5, 6))], axis=1)
    return model


def delay():
    model = ModelBuilder()
    variable = model.op("VAR_HANDLE", [], [model.tensor((), "resource")], shared_name="last")
    x = model.input((1, 5), "int8", 0.1, -7)
    model.op("READ_VARIABLE", [variable], [model.output((1, 5), "int8", 0.1, -7)])
    model.op("ASSIGN_VARIABLE", [variable, x], [])
    return model


@pytest.mark.parametrize("make", [gather, square_root, lambda: loop(1), lambda: loop(0), interleaved, delay])
def test_awkward_models_have_a_self_test_that_checks_each_step(make):
    build = prepare_bytes(make().build(), "model")
    assert arena_of(build) == arena_of(prepare_bytes(make().build(), "model"))
    assert len(Model(io.BytesIO(arena_of(build)))._file.attachment("selftest")) < 500
    passes(build, "armv6m")
    reached = set()
    with Model(io.BytesIO(arena_of(build))) as model:
        selftest.check_model(model, "", lambda _, step: reached.add(step))
    for index, step in enumerate(build.layout.program.steps):
        written = [view for _, view in step.views() if view.is_written]
        if written and index in reached:
            assert_blames(build, index, build.layout.ram_offset(written[0]))
    assert len(reached) > 1


def assert_blames(build, faulty_step, offset):
    with Model(io.BytesIO(arena_of(build))) as model:
        advance = model._advance

        def spoil():
            step, goes_on = model._cursor[STEP], advance()
            model._ram[offset] ^= step == faulty_step
            return goes_on

        model._advance = spoil
        with pytest.raises(ArenaError, match=f"step {faulty_step} "):
            selftest.check_model(model, "", None)


@pytest.mark.campaign
@pytest.mark.parametrize(
    "index, entry", list(enumerate(corpus.entries())), ids=lambda value: getattr(value, "name", "")
)
def test_no_corpus_model_raises_a_false_alarm(index, entry):
    build = prepare(entry.path, BuildOptions(**entry.options))
    passes(build, ("armv7emsp", "armv6m", "rv32imc")[index % 3])
