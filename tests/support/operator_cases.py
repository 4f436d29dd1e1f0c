"""Many single operators side by side in one model, so that one compilation for each CPU tests them all.

cases = Cases(seed=1)
x = cases.input((2, 3), "int8")
cases.add("RELU", [x], cases.like(x))
cases.check(run_tflm)
"""

import numpy as np
import pytest

from tests.support import engines
from tests.support.tflite_builder import ModelBuilder, TensorRef
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.graph.errors import ModelRefused
from tinyarena_host.project import pipeline

QUANTISED = ("int8", "uint8", "int16")
_ANY = object()


class Cases:
    def __init__(self, seed=0, samples=2):
        self.random = np.random.default_rng(seed)
        self.model = ModelBuilder()
        self.samples = [[] for _ in range(samples)]
        self.labels = []

    def shape(self, rank, largest=5, smallest=1):
        return tuple(int(size) for size in self.random.integers(smallest, largest + 1, rank))

    def integer(self, low, high):
        """Both ends included."""
        return int(self.random.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def encoding(self, dtype, reach=None):
        """A random (scale, zero point) that spans about -reach to reach. Plain types get none."""
        if dtype not in QUANTISED:
            return None, 0
        limits = np.iinfo(dtype)
        span = 2 * (reach or 4) * self.random.uniform(0.4, 2.5)
        zero_point = 0 if dtype == "int16" else self.integer(limits.min + 20, limits.max - 20)
        return float(np.float32(span / (limits.max - limits.min))), zero_point

    def values(self, shape, dtype):
        if dtype == "float32":
            return self.random.normal(0, 3, shape).astype(dtype)
        if dtype == "bool":
            return self.random.random(shape) < 0.5
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def input(self, shape, dtype, encoding=_ANY, values=None):
        """`values` is an array, or a function that makes one for each sample. The default is the type's whole range."""
        for sample in self.samples:
            made = self.values(shape, dtype) if values is None else values() if callable(values) else values
            sample.append(np.array(np.broadcast_to(made, shape), dtype))
        return self.model.input(shape, dtype, *(self.encoding(dtype) if encoding is _ANY else encoding))

    def every_value(self, dtype, encoding=_ANY, count=256):
        """An input with every byte, or with `count` values that include a wider type's extremes."""
        limits = np.iinfo(dtype)
        values = np.arange(limits.min, limits.max + 1) if count >= 2**limits.bits else self.values(count, dtype)
        if count < 2**limits.bits:
            values[:5] = limits.min, limits.max, 0, 1, -1
        return self.input(values.shape, dtype, encoding, values)

    def constant(self, values, dtype=None, encoding=(None, 0)):
        return self.model.constant(values, dtype, *encoding)

    def ints(self, values):
        return self.constant(np.array(values, np.int32))

    def tensor(self, shape, dtype, encoding=_ANY):
        return self.model.tensor(shape, dtype, *(self.encoding(dtype) if encoding is _ANY else encoding))

    def like(self, tensor, shape=None):
        """A new tensor of the same type and encoding."""
        return self.tensor(tensor.shape if shape is None else shape, tensor.dtype, encoding_of(tensor))

    def add(self, kind, inputs, outputs, **options):
        """An operator whose results are outputs of the model."""
        outputs = [outputs] if isinstance(outputs, TensorRef) else outputs
        self.model.op(kind, inputs, outputs, **options)
        for output in outputs:
            self.model.output(output)
            operands = [(each.dtype, each.shape, each.scale, each.zero_point) for each in (*inputs, output)]
            self.labels.append(f"{kind} {options} {operands}")

    def check(self, oracle, tolerance=0, cpus=True):
        """On every engine. `oracle` takes the model and the samples."""
        model = self.model.build()
        expected = oracle(model, self.samples)
        try:
            return engines.assert_matches(model, self.samples, expected, tolerance, cpus)
        except AssertionError as error:
            cases = "\n".join(f"output {index}: {label}" for index, label in enumerate(self.labels))
            raise AssertionError(f"{error}\n{cases}") from None

    def build(self):
        return pipeline.prepare_bytes(self.model.build(), "model")

    def check_on(self, engine, oracle, tolerance=0):
        """On "python" or "host" alone, for tests of what the host works out."""
        build = self.build()
        results = engines.run(
            simulate(build, engine) if engine == "python" else engines.load(build, engine), self.samples
        )
        for outputs, wanted in zip(results, oracle(self.model.build(), self.samples), strict=True):
            for output, values, label in zip(outputs, wanted, self.labels, strict=True):
                engines.assert_close([[output]], [[values]], tolerance, label)
        return build

    def assert_refused(self, *words):
        with pytest.raises(ModelRefused) as refusal:
            self.build()
        for word in words:
            assert word in str(refusal.value)


def encoding_of(tensor):
    return tensor.scale, tensor.zero_point


def real_values(tensor, stored):
    return (stored.astype(np.float64) - tensor.zero_point) * tensor.scale


def stored_values(tensor, reals):
    limits = np.iinfo(tensor.dtype)
    return np.clip(np.round(reals / tensor.scale) + tensor.zero_point, limits.min, limits.max).astype(tensor.dtype)


def by_numpy(*functions):
    """An oracle for what neither runtime has: each function makes one output from all of a sample's inputs."""
    return lambda _model, samples: [[function(*sample) for function in functions] for sample in samples]
