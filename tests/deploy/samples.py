"""Tiny models with TFLM's answers, and boards that have them installed."""

import contextlib
import functools
import re
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tinyarena_host.arena import package
from tinyarena_host.arena.package.linking import link_file
from tinyarena_host.compiler.build import Build

POOL_STEP = 1


@dataclass(frozen=True)
class Sample:
    data: bytes
    input: bytes
    answer: bytes

    def save(self, folder, name="net"):
        path = Path(folder, f"{name}.tflite")
        path.write_bytes(self.data)
        return path


@functools.cache
def sample(seed, units=6, side=6):
    """Convolution, pooling and a dense layer. `units` sets the size of the file, and `side` that of the tensors."""
    net = Network(seed)
    same = {"filters": (3, 3), "strides": (1, 1), "padding": "SAME"}
    image = net.convolution(net.input((1, side, side, 2)), 4, dilations=(1, 1), **same)
    size = side // 3
    pooled = net.like(image, (1, 3, 3, 4))
    options = {"filter_height": size, "filter_width": size, "stride_h": size, "stride_w": size, "padding": "VALID"}
    net.model.output(net.dense(net.model.op("MAX_POOL_2D", [image], [pooled], **options), units))
    data, samples = net.model.build(), net.samples(1)
    return Sample(data, samples[0][0].tobytes(), run_tflm(data, samples)[0][0].tobytes())


def answer_of(board, path, data, engine="native"):
    """What the installed model makes of this input, after a reset."""
    board.reset()
    board.run(f"from tinyarena import Model\nmodel = Model({path!r}, engine={engine!r})")
    board.run(f"model.inputs[0].data[:] = {data!r}\nmodel.invoke()")
    return board.value("bytes(model.outputs[0].data)")


def runs(board, path, expected, engine="native"):
    return answer_of(board, path, expected.input, engine) == expected.answer


def outside_package(board):
    """What the filesystem holds beside a clean, compiled package."""
    paths = set(board.files())
    clean = {f"lib/tinyarena/{name}.mpy" for name in package.file_names()}
    return paths - clean - {"lib/", "lib/tinyarena/", "lib/tinyarena/kernels/"}


@contextlib.contextmanager
def older_release():
    """A tinyarena whose package and native code work only with each other, and whose package has one more module."""
    compile_modules, sections = package.compile_modules, Build.sections
    source = re.sub(r"convention = \d+", "convention = 99", link_file("extras").source)
    changed = {"extras.mpy": package.compile_source(source, "extras"), "gone.mpy": package.compile_source("", "gone")}

    def old_sections(build, archs):
        return [each if "host" in archs[0] else replace(each, convention=99) for each in sections(build, archs)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(package, "compile_modules", lambda names: compile_modules(names) | changed if names else {})
        patch.setattr(Build, "sections", old_sections)
        yield
