"""Runs one model in every way that the product can, and compares each with an oracle's outputs."""

import io
import shutil

import numpy as np

from tinyarena.model import Model
from tinyarena_host import arena, native
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.project import pipeline

# The Xtensa tests demand QEMU, so CI notices if it is missing.
CPUS = ("armv6m", "armv7emsp", "rv32imc", *(["xtensawin"] if shutil.which("qemu-xtensa") else []))


def assert_matches(model_bytes, samples, expected, tolerance=0, cpus=True, options=pipeline.BuildOptions()):  # noqa: B008
    """`samples` and `expected` hold, for each consecutive inference, a list of input or output arrays.

    `cpus` is True for every board's machine code, False for none, or a list of archs. Returns the Build.
    """
    build = pipeline.prepare_bytes(model_bytes, "model", options)
    first = run(simulate(build, "python"), samples)
    assert_close(first, expected, tolerance, "python engine")
    # Even float models give the same bits on every engine.
    assert_close(run(load(build, "host-checked"), samples, sliced=True), first, 0, "checked host code in slices")
    assert_close(run(load(build, "host", weights="file"), samples), first, 0, "streamed host code")
    for arch in CPUS if cpus is True else cpus or ():
        assert_close(run(load(build, arch), samples), first, 0, arch)
    return build


def load(build, arch, weights="ram"):
    """The model in one CPU's machine code, without helper functions."""
    loader = native.host_loader(arch == "host-checked") if arch.startswith("host") else native.emulated_loader(arch)
    image = arena.write_arena(build.layout, [native.compile_model(build.layout, arch)], {})
    return Model(io.BytesIO(image), weights, "native", loader)


def run(model, samples, sliced=False):
    """Fills RAM with noise first, so that nothing can lean on what it has not written."""
    model._ram[:] = np.random.default_rng(len(model._ram)).bytes(len(model._ram))
    model.reset()
    results = []
    for sample in samples:
        for tensor, values in zip(model.inputs, sample, strict=True):
            tensor.data[:] = np.asarray(values, tensor.dtype).tobytes()
        if sliced:
            list(model.steps())
        else:
            model.invoke()
        results.append([np.frombuffer(bytes(out.data), out.dtype).reshape(out.shape) for out in model.outputs])
    model.close()
    return results


def assert_close(results, expected, tolerance, engine):
    for sample, (outputs, wanted_outputs) in enumerate(zip(results, expected, strict=True)):
        for index, (output, wanted) in enumerate(zip(outputs, map(np.asarray, wanted_outputs), strict=True)):
            where = f"{engine}, sample {sample}, output {index}"
            assert (output.dtype, output.size) == (wanted.dtype, wanted.size), where
            assert output.shape == wanted.shape or output.size == 1, where
            if tolerance:
                np.testing.assert_allclose(output.astype(float), wanted.astype(float), 0, tolerance, err_msg=where)
            else:
                np.testing.assert_array_equal(output.ravel(), wanted.ravel(), err_msg=where)
