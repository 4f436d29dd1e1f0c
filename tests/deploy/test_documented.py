"""The commands and programs of the README, deploying.md and testing.md, as they are written, on the Pico."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.deploy.mip_index import ROOT
from tests.deploy.samples import runs, sample
from tests.deploy.test_pytest_plugin import run_pytest
from tinyarena_host import build, load
from tinyarena_host.cli import main

GESTURES = ROOT / "examples" / "gestures"


def program(page, containing):
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text())
    return next(block for block in blocks if containing in block)


def run_command(board, page, start):
    """The page's first command that starts so, aimed at this board."""
    line = re.search(rf"(?m)(?:^|`)({re.escape(start)}[^`\n#]*)", (ROOT / page).read_text())[1]
    tool, *words = shlex.split(line)
    if tool == "mpremote":
        subprocess.run([sys.executable, "-m", "mpremote", "connect", board.port, *words], check=True, timeout=600)
    else:
        assert main([*words, *(() if words[0] == "build" else ("--port", board.port))]) == 0


def test_the_readme(get_board, monkeypatch):
    board = get_board("pico", package=False)
    monkeypatch.chdir(ROOT)
    run_command(board, "README.md", "tinyarena deploy")
    assert board.run(program("README.md", "digits.arena")).startswith("[('one', 0.99")


def test_the_recipe_for_an_update(get_board, tmp_path):
    def arena(model, **options):
        return build(model, tmp_path / "built.arena", arch=["armv6m"], **options).path.read_bytes()

    board, model = get_board("pico"), GESTURES / "gestures.tflite"
    board.put_files({"gestures.arena": arena(model), "0": arena(sample(1).save(tmp_path)), "1": arena(model, hop=7)})
    board.run("from tinyarena import Model\nimport os\nmodel = Model('gestures.arena')\nfirst = model.checksum")
    board.run("os.rename('0', 'download.tmp')")
    assert "inputs are" in board.run(program("docs/deploying.md", "install("))
    assert board.value("model.checksum == first")
    board.run("os.rename('1', 'download.tmp')\n" + program("docs/deploying.md", "install("))
    assert board.value("sum(window.add((0, 0, 1)) or window.load() for _ in range(64))") == 3


@pytest.mark.parametrize("name", ["m0", pytest.param("pico", marks=pytest.mark.campaign)])
def test_the_example_of_a_test_file(get_board, tmp_path, name):
    model = load(sample(1).save(tmp_path, "kws"))
    model.predict([0.0] * len(model.inputs[0]))
    labels = ["silence" if index == model.top(1)[0][0] else f"word {index}" for index in range(6)]
    (tmp_path / "labels.txt").write_text("\n".join(labels))
    (tmp_path / "test_kws.py").write_text(program("docs/testing.md", "test_speed"))
    assert "2 passed" in run_pytest(tmp_path, f"--board={get_board(name, package=False).port}")


@pytest.mark.campaign
def test_the_commands_for_deploying(get_board, tmp_path, monkeypatch):
    board, page = get_board("pico", package=False), "docs/deploying.md"
    sample(1).save(tmp_path, "kws")
    monkeypatch.chdir(tmp_path)
    for start in ("tinyarena boards", "tinyarena deploy kws", "tinyarena verify kws"):
        run_command(board, page, start)
    assert runs(board, "kws.arena", sample(1))

    board = get_board("pico", package=False)
    for start in ("tinyarena build kws", "mpremote cp"):
        run_command(board, page, start)
    board.run("from tinyarena import install\ninstall('kws.arena', 'kws')")
    assert runs(board, "kws.arena", sample(1))

    board = get_board("pico", package=False)
    shutil.copytree(ROOT / "device", "device")
    shutil.copy(ROOT / "package.json", ".")
    run_command(board, page, "mpremote mip")
    board.put_files({"kws.arena": (tmp_path / "out" / "kws.arena").read_bytes()})
    assert runs(board, "kws.arena", sample(1))
    board.run("model.predict([0] * 72), model.top(1)")
