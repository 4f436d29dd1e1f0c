"""The RAM that `inspect` predicts is what the boards measure."""

import pytest

from tests.support import corpus
from tests.support.small_models import ARCHS, classifier, running_sum, tiny
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.footprint import measure_footprint
from tinyarena_host.project import pipeline

MEASURE = """
import gc
def measure(*arguments):
    gc.collect()
    before = gc.mem_free()
    from tinyarena import Model
    model = Model(*arguments)
    gc.collect()
    return before - gc.mem_free()
"""
HOMES = {"ram": "'a.arena', 'ram'", "file": "'a.arena', 'file'", "romfs": "'/rom/a.arena', 'auto'"}
BUILDS = {
    "tiny": lambda: tiny().build,
    "classifier": lambda: classifier().build,
    "running_sum": lambda: pipeline.prepare_bytes(running_sum(), "sum"),
    "person_detect_int8": lambda: pipeline.prepare(corpus.entry("person_detect_int8").path),
}


@pytest.mark.parametrize("name", BUILDS)
@pytest.mark.parametrize(("board_name", "engine"), [*((name, "native") for name in ARCHS), ("m4", "python")])
def test_the_prediction_is_within_a_tenth_or_two_kilobytes(get_board, board_name, engine, name):
    build, board = BUILDS[name](), get_board(board_name, heap_kib=512)
    arch = ARCHS[board_name] if engine == "native" else None
    arena, footprint = arena_of(build, [arch] if arch else []), measure_footprint(build, arch)
    board.put_romfs({"a.arena": arena})
    board.put_files({"a.arena": arena})
    for home, arguments in HOMES.items():
        board.reset()
        board.run(MEASURE)
        measured = board.value(f"measure({arguments}, {engine!r})")
        assert footprint.ram[home].total == pytest.approx(measured, rel=0.1, abs=2000), home
        assert footprint.ram[home].total > measured - 1000, home
        assert home != "file" or not arch or measured <= 76_000
