"""Seeded random int8 networks of the operators that vision and audio models are made of."""

import numpy as np

from tests.support.tflite_builder import ModelBuilder

ACTIVATIONS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")
POOLS = ("MAX_POOL_2D", "AVERAGE_POOL_2D")


class Network:
    """Scales keep values spread over int8, unless `extreme` asks for vanishing scales and saturating sums too."""

    def __init__(self, seed, extreme=False):
        self.rng = np.random.default_rng(seed)
        self.model = ModelBuilder()
        self.extreme = extreme
        self.inputs = []

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def zero_point(self):
        return self.pick(-128, -128, 127, 0, int(self.rng.integers(-128, 128)), int(self.rng.integers(-30, 30)))

    def input(self, shape):
        self.inputs.append(self.model.input(shape, "int8", self.rng.uniform(0.01, 0.1), self.zero_point()))
        return self.inputs[-1]

    def like(self, source, shape):
        return self.model.tensor(shape, "int8", source.scale, source.zero_point)

    def samples(self, count=2):
        return [[self.rng.integers(-128, 128, tensor.shape, np.int8) for tensor in self.inputs] for _ in range(count)]

    def _weighted(self, kind, source, filter_shape, axis, out_shape, **options):
        rng, channels = self.rng, filter_shape[axis]
        depth = np.prod(filter_shape) // channels
        output = self.model.tensor(out_shape, "int8", rng.uniform(0.01, 0.1), self.zero_point())
        ratios = rng.uniform(0.3, 1.5, self.pick(1, channels, channels)) / (110 * np.sqrt(depth))
        biases = rng.integers(-4000, 4000, channels)
        if self.extreme:
            ratios *= np.where(rng.random(len(ratios)) < 0.4, 2.0 ** rng.integers(-34, 12, len(ratios)), 1)
            biases = np.where(rng.random(channels) < self.pick(0, 0.2), rng.integers(-(2**31), 2**31, channels), biases)
        scales = (ratios * output.scale / source.scale).astype(np.float32)
        values = rng.integers(-128, 128, filter_shape, np.int8)
        if self.extreme and self.pick(True, False, False):
            values[...] = self.pick(-128, 127)
        weights = self.model.constant(values, scale=scales, axis=axis)
        bias = self.model.constant(biases.astype(np.int32), scale=scales * np.float32(source.scale))
        operands = [source, weights, bias] if self.pick(True, True, True, False) else [source, weights]
        options.setdefault("fused_activation_function", self.pick(*ACTIVATIONS, "NONE", "RELU"))
        return self.model.op(kind, operands, [output], **options)

    def _window(self, source, filters, strides, dilations, padding):
        _, *sizes, _ = source.shape
        filters = filters or [self.pick(1, 1, 2, 3, 3, 3, 4, 5, 7) for _ in sizes]
        strides = strides or [self.pick(1, 1, 1, 2, 2, 3) for _ in sizes]
        dilations = dilations or [self.pick(1, 1, 1, 1, 2, 3) for _ in sizes]
        reach = [(taps - 1) * dilation + 1 for taps, dilation in zip(filters, dilations, strict=True)]
        fits = all(extent <= size for extent, size in zip(reach, sizes, strict=True))
        padding = padding or (self.pick("SAME", "VALID") if fits else "SAME")
        spans = sizes if padding == "SAME" else [size - extent + 1 for size, extent in zip(sizes, reach, strict=True)]
        out = [-(-span // stride) for span, stride in zip(spans, strides, strict=True)]
        return filters, out, dilations, {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]}

    def convolution(
        self, source, channels, filters=None, strides=None, dilations=None, padding=None, multiplier=0, activation=None
    ):
        """Depthwise if it has a `multiplier`."""
        filters, out, dilations, options = self._window(source, filters, strides, dilations, padding)
        options |= {"dilation_h_factor": dilations[0], "dilation_w_factor": dilations[1]}
        options |= {"fused_activation_function": activation} if activation else {}
        batches, depth = source.shape[0], source.shape[3]
        if not multiplier:
            return self._weighted(
                "CONV_2D", source, (channels, *filters, depth), 0, (batches, *out, channels), **options
            )
        shape = (batches, *out, depth * multiplier)
        filter_shape = (1, *filters, depth * multiplier)
        return self._weighted(
            "DEPTHWISE_CONV_2D", source, filter_shape, 3, shape, depth_multiplier=multiplier, **options
        )

    def depthwise(self, source, multiplier=1, **window):
        return self.convolution(source, None, multiplier=multiplier, **window)

    def dense(self, source, channels):
        batches = source.shape[0]
        return self._weighted("FULLY_CONNECTED", source, (channels, np.prod(source.shape[1:])), 0, (batches, channels))

    def pool(self, source, filters=None, strides=None, padding=None, kind=None, activation=None):
        filters, out, _, options = self._window(source, filters, strides, (1, 1), padding)
        output = self.like(source, (source.shape[0], *out, source.shape[3]))
        options |= {"filter_height": filters[0], "filter_width": filters[1]}
        kind, activation = kind or self.pick(*POOLS), activation or self.pick(*ACTIVATIONS)
        return self.model.op(kind, [source], [output], fused_activation_function=activation, **options)

    def add(self, left, right):
        scale = (left.scale + right.scale) * (
            2.0 ** self.rng.integers(-14, 8) if self.extreme else self.rng.uniform(0.4, 1)
        )
        output = self.model.tensor(left.shape, "int8", scale, self.zero_point())
        return self.model.op("ADD", [left, right], [output], fused_activation_function=self.pick(*ACTIVATIONS))

    def reshape(self, source, shape):
        return self.model.op("RESHAPE", [source, self.model.constant(list(shape))], [self.like(source, shape)])

    def softmax(self, source, dtype="int8"):
        output = self.model.tensor(source.shape, dtype, 1 / 256 ** np.dtype(dtype).itemsize, np.iinfo(dtype).min)
        return self.model.op("SOFTMAX", [source], [output], beta=self.pick(1.0, 1.0, 0.3, 7.0))

    def concatenate(self, first, second, axis):
        shape = [
            a + b if index == axis else a for index, (a, b) in enumerate(zip(first.shape, second.shape, strict=True))
        ]
        return self.model.op("CONCATENATION", [first, second], [self.like(first, shape)], axis=axis)

    def slice(self, source, axis, start, size):
        shape = [size if index == axis else extent for index, extent in enumerate(source.shape)]
        begin = [start if index == axis else 0 for index in range(len(shape))]
        operands = [source, self.model.constant(begin), self.model.constant(shape)]
        return self.model.op("SLICE", operands, [self.like(source, shape)])

    def image(self, most_channels=19):
        sizes = [self.pick(1, int(self.rng.integers(1, 12)), int(self.rng.integers(4, 12))) for _ in range(2)]
        return self.input((self.pick(1, 1, 1, 2), *sizes, self.channels(most_channels)))

    def channels(self, most=19):
        return self.pick(1, 3, 4, 8, *map(int, self.rng.integers(1, most + 1, 4)))

    def branching_graph(self, size):
        """Operators on randomly chosen earlier tensors. What nothing else reads becomes an output."""
        tensors = [self.input((1, self.pick(6, 8, 9), self.pick(5, 8), self.pick(3, 4, 8)))]
        unread = {tensors[0]}
        for _ in range(size):
            source = self.pick(*tensors[-3:], tensors[-1], tensors[-1], self.pick(*tensors))
            twin = self.pick(*(tensor for tensor in tensors if tensor.shape == source.shape))
            batches, height, width, depth = source.shape
            kind = self.pick("convolution", "convolution", "depthwise", "depthwise", "add", "add", "pool", "move")
            same = {"strides": (1, 1), "padding": "SAME"} if self.pick(True, True, False) else {}
            if kind == "convolution":
                result = self.convolution(source, self.pick(depth, depth, self.channels(12)), **same)
            elif kind == "depthwise":
                result = self.depthwise(source, **same)
            elif kind == "add":
                result = self.add(source, twin)
                unread.discard(twin)
            elif kind == "pool":
                result = self.pool(source, **same)
            elif self.pick(True, False) and height <= 9:
                other = self.pool(source, strides=(1, 1), padding="SAME")
                result = self.concatenate(source, other, self.pick(1, 1, 3) if depth < 12 else 1)
            elif self.pick(True, False):
                result = self.slice(source, 1, height // 3, height - height // 3)
            else:
                result = self.reshape(source, (batches, width, height, depth))
            unread = unread - {source} | {result}
            tensors.append(result)
        for tensor in tensors:
            if tensor in unread:
                self.model.output(tensor)
        return self.model.build()
