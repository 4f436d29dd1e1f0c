"""Seeded networks over tall pictures and long sequences, of all that can run in bands, in each element type."""

import numpy as np

from tests.support.int8_networks import POOLS, Network

SCHEMES = ("int8", "int8", "int8", "float32", "uint8", "int16")
GLOBAL_POOLS = (*POOLS, "MEAN", "REDUCE_MAX")


class PictureNetwork(Network):
    """`Network`'s geometry, with tensors of any type."""

    def __init__(self, seed, dtype):
        super().__init__(seed)
        self.dtype = dtype

    def encoding(self):
        if self.dtype == "float32":
            return ()
        if self.dtype == "int16":
            return self.rng.uniform(2e-4, 4e-4), 0
        return self.rng.uniform(0.04, 0.08), int(self.rng.integers(-20, 20)) + 128 * (self.dtype == "uint8")

    def tensor(self, shape):
        return self.model.tensor(shape, self.dtype, *self.encoding())

    def like(self, source, shape):
        return self.model.tensor(shape, self.dtype, *((source.scale, source.zero_point) if source.scale else ()))

    def values(self, shape):
        if self.dtype == "float32":
            return self.rng.normal(0, 1, shape).astype(np.float32)
        return self.rng.integers(np.iinfo(self.dtype).min, np.iinfo(self.dtype).max, shape, self.dtype, endpoint=True)

    def samples(self, count=1):
        return [[self.values(tensor.shape) for tensor in self.inputs] for _ in range(count)]

    def _weighted(self, kind, source, filter_shape, axis, out_shape, **options):
        spread = 1 / np.sqrt(np.prod(filter_shape) // filter_shape[axis])
        biases = np.zeros(filter_shape[axis])
        if self.dtype == "float32":
            operands = [
                self.model.constant(values.astype(np.float32))
                for values in (spread * self.values(filter_shape), biases)
            ]
        else:
            scale, steps = np.float32(spread / 70), self.rng.integers(-127, 128, filter_shape)
            if self.dtype == "uint8":
                weights = self.model.constant((steps + 128).astype(np.uint8), scale=scale, zero_point=128)
            else:
                weights = self.model.constant(steps.astype(np.int8), scale=scale, axis=axis)
            biases = biases.astype(np.int64 if self.dtype == "int16" else np.int32)
            operands = [weights, self.model.constant(biases, scale=scale * np.float32(source.scale))]
        return self.model.op(kind, [source, *operands], [self.tensor(out_shape)], **options)

    def pool(self, source, **window):
        filters, out, _, options = self._window(
            source, (self.pick(2, 3), 1 + (source.shape[2] > 1)), dilations=(1, 1), **window
        )
        output = self.like(source, (1, *out, source.shape[3]))
        kind = self.pick("MAX_POOL_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D")
        return self.model.op(kind, [source], [output], filter_height=filters[0], filter_width=filters[1], **options)

    def global_pool(self, source, kind):
        _, height, width, depth = source.shape
        if kind in POOLS:
            window = {"filter_height": height, "filter_width": width, "stride_h": 1, "stride_w": 1, "padding": "VALID"}
            return self.model.op(kind, [source], [self.like(source, (1, 1, 1, depth))], **window)
        output = self.tensor((1, depth)) if kind == "MEAN" else self.like(source, (1, depth))
        return self.model.op(kind, [source, self.model.constant([1, 2])], [output])

    def combine(self, left, right):
        return self.model.op(self.pick("ADD", "ADD", "MUL", "SUB"), [left, right], [self.tensor(left.shape)])

    def scaled_by_channel(self, source):
        factors = self.values(source.shape[3:])
        encoding = dict(zip(("scale", "zero_point"), self.encoding(), strict=False))
        return self.combine(source, self.model.constant(factors, **encoding))

    def padded(self, source):
        margins = [[0, 0], *([int(self.rng.integers(most)) for _ in "ab"] for most in (4, 3, self.pick(1, 1, 3)))]
        shape = [size + sum(margin) for size, margin in zip(source.shape, margins, strict=True)]
        return self.model.op("PAD", [source, self.model.constant(margins)], [self.like(source, shape)])

    def block(self, x):
        same = {"strides": (1, 1), "padding": "SAME"}
        kind = self.pick(*["widen", "depthwise", "residual"] * 2, "pool", "pad", "join", "scale", "activate", "fork")
        if kind == "widen":
            return self.convolution(x, self.pick(3, 5, 8, 12, 16), strides=self.pick((1, 1), (1, 1), (2, 1), (2, 2)))
        if kind == "depthwise":
            return self.depthwise(x, strides=self.pick((1, 1), (1, 1), (2, 2), (3, 1)))
        if kind == "residual":
            wide = self.depthwise(self.convolution(x, self.pick(9, 16), filters=(1, 1), **same), **same)
            return self.combine(x, self.convolution(wide, x.shape[3], filters=(1, 1), **same))
        if kind == "fork":
            half = {"strides": (2, 1), "padding": "SAME"}
            return self.combine(
                self.convolution(self.convolution(x, 6, **half), 4, **same), self.convolution(x, 4, **half)
            )
        if kind == "join":
            return self.concatenate(x, self.pool(x, **same), 3) if x.shape[3] < 17 else x
        if kind == "pool":
            return self.pool(x, strides=self.pick((1, 1), (2, 1), (2, 2)), padding=None)
        if kind == "activate":
            return self.model.op("RELU", [x], [self.tensor(x.shape)])
        return self.padded(x) if kind == "pad" else self.scaled_by_channel(x)

    def build(self, blocks):
        shape = (1, int(self.rng.integers(17, 40)), self.pick(1, 3, 4, 5), self.pick(1, 3, 4))
        x = self.model.input(shape, self.dtype, *self.encoding())
        self.inputs.append(x)
        x = self.convolution(x, 8, filters=(3, 1), strides=(1, 1), dilations=(1, 1))
        for index in range(blocks):
            x = self.block(x)
            if self.pick(*[False] * 9, True) or index == blocks - 1:
                self.model.output(x := self.convolution(x, 2, filters=(1, 1), strides=(1, 1)))
        if self.pick(True, False):
            self.model.output(self.global_pool(self.convolution(x, 12, filters=(1, 1)), self.pick(*POOLS)))
        return self.model.build()
