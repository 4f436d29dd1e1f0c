"""Compares our quantiser with TensorFlow's converter and Google's ai-edge-quantizer, on float models of the corpus.

    python -m tools.quantiser_comparison --reference-python PYTHON

PYTHON is an interpreter that has both. All get the same calibration samples. Their files then run in the
tflite-micro wheel on other samples, and each error is the RMS distance from the float model's outputs.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.support import corpus
from tests.support.oracles import run_tflm
from tinyarena_host import TinyArenaError, build
from tinyarena_host.compiler.simulator import run_samples, simulate
from tinyarena_host.project import pipeline

MODELS = ("mlperf_ic_f32", "mlperf_vww_f32", "mlperf_ad_f32", "conv_ds_cnn_f32_buffer_offset")
CALIBRATION_SAMPLES, TEST_SAMPLES = 100, 200
MOST_RATIO = 1.2

# The two steps that TFLiteConverter takes after it has made the float file.
TENSORFLOW = """
import sys
import numpy as np
import tensorflow as tf
from tensorflow.lite.python import convert
from tensorflow.lite.python.optimize.calibrator import Calibrator

source, data, target = sys.argv[1:]
calibrated = Calibrator(open(source, "rb").read()).calibrate(lambda: ([sample] for sample in np.load(data)["in0"]))
ends = {"input_data_type": tf.int8, "output_data_type": tf.int8}
open(target, "wb").write(convert.mlir_quantize(calibrated, fully_quantize=True, **ends))
"""
AI_EDGE_QUANTIZER = """
import sys
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe

source, data, target = sys.argv[1:]
interpreter = Interpreter(source)
((key, signature),) = interpreter.get_signature_list().items()
tool = quantizer.Quantizer(source, recipe.static_wi8_ai8())
ranges = tool.calibrate({key: [{signature["inputs"][0]: sample} for sample in np.load(data)["in0"]]})
open(target, "wb").write(tool.quantize(ranges).quantized_model)
"""


def variations(golden, count, random):
    """The corpus's own inputs, blended, shifted and with a little noise."""
    shares = random.dirichlet([0.3] * len(golden), count)
    axes = tuple(range(1, max(golden.ndim - 2, 2)))
    blends = [np.roll(blend, random.integers(-8, 9, len(axes)), axes) for blend in np.tensordot(shares, golden, 1)]
    noise = random.normal(0, 0.05 * golden.std(), (count, *golden.shape[1:]))
    return np.clip(blends + noise, golden.min(), golden.max()).astype(np.float32)


def uniform_noise(golden, count, random):
    return random.uniform(golden.min(), golden.max(), (count, *golden.shape[1:])).astype(np.float32)


def with_signature(model):
    """The same file with a signature, which ai-edge-quantizer needs and the older models lack."""
    parsed = schema.ModelT.InitFromPackedBuf(model, 0)
    for buffer in parsed.buffers:
        if buffer.offset > 1:
            buffer.data = np.frombuffer(model, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    main = parsed.subgraphs[0]
    ends = [[schema.TensorMapT(name, int(places[0]))] for name, places in (("x", main.inputs), ("y", main.outputs))]
    parsed.signatureDefs = [schema.SignatureDefT(*ends, "main", 0)]
    builder = flatbuffers.Builder()
    builder.Finish(parsed.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def error_of(path, samples, wanted):
    """Also checks that our simulator gives the wheel's bytes for the file."""
    built = pipeline.prepare(path)
    (source,), (result,) = built.graph.inputs, built.graph.outputs
    levels = np.clip(np.round(samples / source.scale) + source.zero_point, -128, 127).astype(np.int8)
    found = np.stack([outputs[0] for outputs in run_tflm(path.read_bytes(), [[sample] for sample in levels])])
    np.testing.assert_array_equal(run_samples(simulate(built), [levels])[0], found)
    return np.sqrt(np.mean(((found.astype(float) - result.zero_point) * result.scale - wanted) ** 2))


def compare(entry, make_samples, python, folder):
    samples = make_samples(entry.golden()[0][0], CALIBRATION_SAMPLES + TEST_SAMPLES, np.random.default_rng(0))
    calibration, held_out = samples[:CALIBRATION_SAMPLES], samples[CALIBRATION_SAMPLES:]
    data, source, ours, theirs = (folder / name for name in ("data.npz", "float.tflite", "ours.tflite", "their.tflite"))
    np.savez(data, in0=calibration)
    source.write_bytes(with_signature(entry.path.read_bytes()))
    build(entry.path, folder / "model.arena", calibrate=data, save_tflite=ours)
    wanted = np.stack([outputs[0] for outputs in run_tflm(source.read_bytes(), [[sample] for sample in held_out])])
    errors = [error_of(ours, held_out, wanted)]
    for script in (TENSORFLOW, AI_EDGE_QUANTIZER):
        finished = subprocess.run([python, "-c", script, source, data, theirs], capture_output=True, text=True)
        if finished.returncode:
            sys.exit(f"A reference failed:\n{finished.stderr}")
        try:
            errors.append(error_of(theirs, held_out, wanted))
        except TinyArenaError:  # ai-edge-quantizer gives some models int8 biases
            errors.append(np.inf)
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--reference-python", required=True, metavar="PYTHON")
    python = parser.parse_args().reference_python
    if not corpus.PRESENT:
        sys.exit("There is no corpus: set TINYARENA_CORPUS to its folder.")
    print("| Model | Samples | tinyarena | TensorFlow | ai-edge-quantizer | Ratio to the better |")
    print("|---|---|--:|--:|--:|--:|")
    worst = 0
    for name in MODELS:
        for make_samples in (variations, uniform_noise):
            with tempfile.TemporaryDirectory() as folder:
                errors = compare(corpus.entry(name), make_samples, python, Path(folder))
            ratio = errors[0] / min(errors[1:])
            worst = max(worst, ratio)
            cells = " | ".join(f"{error:.3g}" if np.isfinite(error) else "invalid file" for error in errors)
            print(f"| `{name}` | {make_samples.__name__.replace('_', ' ')} | {cells} | {ratio:.2f} |", flush=True)
    sys.exit(f"Our error is more than {MOST_RATIO} times the reference's." if worst > MOST_RATIO else 0)


if __name__ == "__main__":
    main()
