"""Trains the examples' small classifiers with numpy alone, and saves them as int8 .tflite files.

The network is one convolution with ReLU, an optional mean over all positions, a dense layer and a softmax. This script
borrows tinyarena's private graph and quantiser. Your own models come from Keras or PyTorch: see docs/exporting.md.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tinyarena_host.compiler.simulator import evaluate
from tinyarena_host.formats.tflite.writer import write_tflite
from tinyarena_host.graph import Graph, Operator, Tensor
from tinyarena_host.passes.quantise import quantise
from tinyarena_host.passes.simplify import simplify

BATCH = 32
WEIGHT_DECAY = 1e-4


class Network:
    """Takes samples of `shape`, which is (height, width, channels) or (readings, channels)."""

    def __init__(self, shape, kernel, filters, classes, pooled, random):
        self.shape, self.kernel, self.pooled, self.random = shape, kernel, pooled, random
        self.image = (1, *shape)[-3:]
        self.positions = (self.image[0] - kernel[0] + 1, self.image[1] - kernel[1] + 1)
        taps = kernel[0] * kernel[1] * shape[-1]
        features = filters if pooled else filters * self.positions[0] * self.positions[1]
        self.parameters = [
            random.normal(0, (2 / taps) ** 0.5, (filters, taps)),
            np.zeros(filters),
            random.normal(0, (1 / features) ** 0.5, (classes, features)),
            np.zeros(classes),
        ]

    def fit(self, samples, labels, epochs):
        """Adam on the cross-entropy, at a rate that falls to zero."""
        means = [np.zeros_like(parameter) for parameter in self.parameters]
        squares = [np.zeros_like(parameter) for parameter in self.parameters]
        steps = epochs * len(samples) // BATCH
        for step in range(1, steps + 1):
            batch = self.random.integers(0, len(samples), BATCH)
            rate = 0.01 * (1 - step / steps) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
            gradients = self._gradients(samples[batch], labels[batch])
            for parameter, gradient, mean, square in zip(self.parameters, gradients, means, squares):
                gradient += WEIGHT_DECAY * parameter
                mean += 0.1 * (gradient - mean)
                square += 0.001 * (gradient**2 - square)
                parameter -= rate * mean / (np.sqrt(square) + 1e-8)

    def accuracy(self, samples, labels):
        return np.mean(self._forward(samples)[-1].argmax(axis=1) == labels)

    def to_tflite(self, calibration):
        samples = calibration[:, None].astype(np.float32)
        return write_tflite(quantise(simplify(self._graph()), [samples], evaluate))

    def _forward(self, samples):
        filters, bias, dense, dense_bias = self.parameters
        patches = sliding_window_view(samples.reshape(-1, *self.image), self.kernel, axis=(1, 2))
        patches = patches.transpose(0, 1, 2, 4, 5, 3).reshape(len(samples), -1, filters.shape[1])
        hidden = np.maximum(patches @ filters.T + bias, 0)
        features = hidden.mean(axis=1) if self.pooled else hidden.reshape(len(samples), -1)
        return patches, hidden, features, features @ dense.T + dense_bias

    def _gradients(self, samples, labels):
        patches, hidden, features, logits = self._forward(samples)
        error = np.exp(logits - logits.max(axis=1, keepdims=True))
        error /= error.sum(axis=1, keepdims=True)
        error[np.arange(len(labels)), labels] -= 1
        error /= len(labels)
        back = error @ self.parameters[2]
        back = (back[:, None] / hidden.shape[1] if self.pooled else back.reshape(hidden.shape)) * (hidden > 0)
        return [np.tensordot(back, patches, ((0, 1), (0, 1))), back.sum(axis=(0, 1)), error.T @ features, error.sum(0)]

    def _graph(self):
        filters, bias, dense, dense_bias = (parameter.astype(np.float32) for parameter in self.parameters)
        source = Tensor("input", np.dtype(np.float32), (1, *self.shape))
        operators = []

        def add(kind, name, shape, constants=(), **options):
            operands = [Tensor(f"{name}/{at}", data.dtype, data.shape, data=data) for at, data in enumerate(constants)]
            previous = operators[-1].outputs[0] if operators else source
            operators.append(Operator(kind, [previous, *operands], [Tensor(name, source.dtype, shape)], options))

        def reshape(name, shape):
            add("RESHAPE", name, shape, [np.array(shape, np.int32)])

        window = {"padding": "VALID", "stride_h": 1, "stride_w": 1}
        if len(self.shape) == 2:
            reshape("as_row", (1, *self.image))
        filters = filters.reshape(-1, *self.kernel, self.shape[-1])
        hidden = (1, *self.positions, len(filters))
        add("CONV_2D", "convolution", hidden, [filters, bias], fused_activation_function="RELU", **window)
        if self.pooled:
            height, width = self.positions
            add("AVERAGE_POOL_2D", "mean", (1, 1, 1, len(filters)), filter_height=height, filter_width=width, **window)
        reshape("features", (1, dense.shape[1]))
        add("FULLY_CONNECTED", "dense", (1, len(dense)), [dense, dense_bias])
        add("SOFTMAX", "scores", (1, len(dense)), beta=1.0)
        return Graph([source], operators[-1].outputs, operators)
