"""Small random one-operator models whose files declare no output shape, so that a runtime has to work it out."""

from dataclasses import dataclass

import numpy as np

from tests.support.tflite_builder import ModelBuilder


@dataclass
class Case:
    """Operands that are arrays are data: inputs or constants, as the test likes. Lists and numbers are constants."""

    kind: str
    operands: list
    options: dict
    dtype: str
    outputs: int

    def build(self, constant=False):
        """The file, and the values of its inputs."""
        model = ModelBuilder()
        inputs = [] if constant else [operand for operand in self.operands if isinstance(operand, np.ndarray)]
        tensors = [self._tensor(model, operand, constant) for operand in self.operands]
        model.op(self.kind, tensors, [model.output((), self.dtype) for _ in range(self.outputs)], **self.options)
        return model.build(), inputs

    @staticmethod
    def _tensor(model, operand, constant):
        if isinstance(operand, np.ndarray) and not constant:
            return model.input(operand.shape, operand.dtype)
        return None if operand is None else model.constant(operand)


class Cases:
    """Each public method makes a random case of one family of operators."""

    def __init__(self, seed):
        self._random = np.random.default_rng(seed)

    def _int(self, low, high):
        return int(self._random.integers(low, high + 1))

    def _ints(self, count, low, high):
        return [self._int(low, high) for _ in range(count)]

    def _pick(self, choices):
        choices = choices.split() if isinstance(choices, str) else choices
        return choices[self._int(0, len(choices) - 1)]

    def _data(self, shape=None, dtype=None, ranks=(1, 4)):
        shape = self._ints(self._int(*ranks), 1, 4) if shape is None else shape
        values = self._random.uniform(1, 9, shape) * self._random.choice([-1, 1], shape)
        return np.asarray(values).astype(dtype or self._pick("float32 int32"))

    def _floats(self, *shape):
        return self._data(shape, "float32")

    def _axis(self, rank):
        return self._int(-rank, rank - 1)

    def _broadcastable(self, x):
        return [self._pick([1, size]) for size in x.shape[self._int(0, x.ndim) :]]

    def _window(self):
        return {"padding": self._pick("SAME VALID"), "stride_h": self._int(1, 3), "stride_w": self._int(1, 3)}

    def _case(self, kind, *operands, dtype=None, outputs=1, **options):
        dtype = dtype or next(operand.dtype.name for operand in operands if isinstance(operand, np.ndarray))
        return Case(kind, list(operands), options, dtype, outputs)

    def unary(self):
        kind = self._pick("ABS CEIL FLOOR NEG ROUND SQUARE SQRT RSQRT RELU RELU6 RELU_N1_TO_1 SIGN ZEROS_LIKE")
        x = self._data(dtype="float32")
        return self._case(kind, np.abs(x) if "SQRT" in kind else x)

    def transcendental(self):
        return self._case(self._pick("EXP LOG SIN COS TANH LOGISTIC"), np.abs(self._data(dtype="float32")))

    def cast(self):
        return self._case("CAST", self._data(), dtype=self._pick("float32 int32 int64 bool"))

    def arithmetic(self):
        x = self._data()
        kind = self._pick("ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM SQUARED_DIFFERENCE")
        fused = {"fused_activation_function": self._pick("NONE RELU RELU6")} if len(kind) == 3 else {}
        return self._case(kind, x, self._data(self._broadcastable(x), x.dtype), **fused)

    def comparison(self):
        x = self._data()
        kind = self._pick("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL")
        return self._case(kind, self._data(self._broadcastable(x), x.dtype), x, dtype="bool")

    def select(self):
        x, kind = self._data(self._ints(self._int(1, 4), 2, 4)), self._pick("SELECT SELECT_V2")
        shape = self._pick([x.shape, x.shape[:1]]) if kind == "SELECT" else self._broadcastable(x)
        return self._case(kind, np.asarray(self._data(shape) > 0), x, -x, dtype=x.dtype.name)

    def reduction(self):
        x, kind = self._data(dtype="int32", ranks=(1, 3)), self._pick("SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD MEAN")
        axes = [self._axis(x.ndim) for _ in range(self._int(1, 2))]
        return self._case(kind, np.sign(x) if kind == "REDUCE_PROD" else x, axes, keep_dims=self._pick([False, True]))

    def position_of_extreme(self):
        x = self._data()
        return self._case(self._pick("ARG_MAX ARG_MIN"), x, self._axis(x.ndim), dtype="int32", output_type="INT32")

    def generators(self):
        start, step = self._pick([(3, 2), (5, -3), (0.1, 0.3), (1.0, -0.7)])
        dtype = "float32" if isinstance(step, float) else "int32"
        return self._pick(
            [
                self._case("RANGE", start, start + step * self._int(1, 30) + step // abs(step), step, dtype=dtype),
                self._case("FILL", self._ints(3, 1, 4), self._data(())),
                self._case("SHAPE", self._data(), dtype="int32", out_type="INT32"),
                self._case("RANK", self._data(), dtype="int32"),
                self._case("BROADCAST_ARGS", [3, 1, 2], [4, 1], dtype="int32"),
                self._case("ONE_HOT", self._data((2, 3), "int32"), 7, 1.5, 0.5, dtype="float32", axis=self._int(-1, 2)),
            ]
        )

    def reshape(self):
        x = self._data((2, 1, 3, 1, 4))
        return self._pick(
            [
                self._case("RESHAPE", x, self._pick([[-1], [4, -1, 2], [6, 4]])),
                self._case("RESHAPE", x, new_shape=[3, -1]),
                self._case("EXPAND_DIMS", x[0], self._axis(5)),
                self._case("SQUEEZE", x, squeeze_dims=self._pick([[], [1], [-2], [1, 3]])),
            ]
        )

    def rearrange(self):
        x = self._data()
        return self._pick(
            [
                self._case("TRANSPOSE", x, self._random.permutation(x.ndim).tolist()),
                self._case("REVERSE_V2", x, [self._axis(x.ndim)]),
                self._case("TILE", x, self._ints(x.ndim, 1, 2)),
                self._case("BROADCAST_TO", self._data(self._broadcastable(x)), list(x.shape), version=2),
            ]
        )

    def slice(self):
        x = self._data()
        starts = [self._int(0, size - 1) for size in x.shape]
        counts = [self._pick([-1, self._int(1, size - start)]) for start, size in zip(starts, x.shape, strict=True)]
        return self._case("SLICE", x, starts, counts)

    def strided_slice(self):
        x = self._data(self._ints(self._int(1, 4), 3, 5))
        count = self._int(1, x.ndim)
        strides = [self._pick([1, 1, 2, -1, -2]) for _ in range(count)]
        special = self._pick("shrink_axis_mask shrink_axis_mask new_axis_mask ellipsis_mask")
        position = self._int(0, count - 1)
        strides[position] = 1
        masks = {"begin_mask": self._int(0, 15), "end_mask": self._int(0, 15), special: self._int(0, 1) << position}
        ends = [self._pick([3, 9, -1]) if stride > 0 else self._pick([0, -9]) for stride in strides]
        begins = [self._pick([0, 1, -3]) if stride > 0 else self._pick([2, -1, 9]) for stride in strides]
        return self._case("STRIDED_SLICE", x, begins, ends, strides, **masks)

    def join(self):
        x = self._data()
        axis = self._axis(x.ndim)
        return self._pick(
            [
                self._case("CONCATENATION", x, np.repeat(-x, 2, axis), x, axis=axis),
                self._case("PACK", x, -x, axis=self._axis(x.ndim + 1), values_count=2),
            ]
        )

    def split(self):
        x = self._data()
        axis = self._axis(x.ndim)
        wide = np.concatenate([x, -x, 2 * x], axis)
        return self._pick(
            [
                self._case("UNPACK", x, axis=axis, num=x.shape[axis], outputs=x.shape[axis]),
                self._case("SPLIT", axis, wide, num_splits=3, outputs=3),
                self._case("SPLIT_V", wide, [1, -1, 1], axis, num_splits=3, outputs=3),
            ]
        )

    def pad(self):
        x = self._data()
        margins = [self._ints(2, 0, 2) for _ in x.shape]
        return self._pick([self._case("PAD", x, margins), self._case("PADV2", x, margins, x.dtype.type(5))])

    def gather(self):
        x, batch_dims = self._data((2, 3, 4)), self._int(0, 1)
        indices = np.abs(self._data((2, *self._ints(self._int(0, 2), 1, 3)), "int32")) % 2
        return self._case("GATHER", x, indices, axis=self._pick([batch_dims, -1, 1]), batch_dims=batch_dims)

    def unfolded_movement(self):
        x, block = self._floats(4, 4, 6, 8), [2, self._int(1, 2)]
        return self._pick(
            [
                self._case(
                    "MIRROR_PAD", x, [self._ints(2, 0, 3) for _ in x.shape], mode=self._pick("REFLECT SYMMETRIC")
                ),
                self._case("GATHER_ND", x, [[[1, 2]], [[3, 0]]]),
                self._case("EMBEDDING_LOOKUP", [1, 3, 1], x),
                self._case(self._pick("SPACE_TO_DEPTH DEPTH_TO_SPACE"), x, block_size=2),
                self._case("SPACE_TO_BATCH_ND", x, block, [[1, 1], [0, 2]]),
                self._case("BATCH_TO_SPACE_ND", x, block, [[1, 0], [0, 2]]),
                self._case("DYNAMIC_UPDATE_SLICE", x, x[:1, :2], [1, 1, 0, 0]),
                self._case(self._pick("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"), x, self._ints(2, 1, 9)),
            ]
        )

    def convolution(self):
        x, (height, width) = self._floats(self._int(1, 2), *self._ints(2, 5, 9), 2), self._ints(2, 1, 3)
        window = self._window() | {"dilation_h_factor": self._int(1, 2), "dilation_w_factor": self._int(1, 2)}
        bias = self._floats(4).tolist()
        if not self._int(0, 3):
            window |= {"stride_d": self._int(1, 3), "dilation_d_factor": self._int(1, 2)}
            filters = self._floats(2, height, width, 2, 4).tolist()
            return self._case("CONV_3D", np.stack([x] * self._int(3, 6), 1), filters, bias, **window)
        if self._int(0, 1):
            return self._case("CONV_2D", x, self._floats(4, height, width, self._int(1, 2)).tolist(), bias, **window)
        filters = self._floats(1, height, width, 4).tolist()
        return self._case("DEPTHWISE_CONV_2D", x, filters, bias, depth_multiplier=2, **window)

    def other_layers(self):
        x, size = self._floats(1, 5, 6, 3), {"filter_height": self._int(1, 4), "filter_width": self._int(1, 4)}
        flip_x, flip_y = self._pick([False, True]), self._pick([False, True])
        left, right = self._floats(2, 1, 3, 4), self._floats(3, 4, 5)
        left, right = left.swapaxes(-1, -2) if flip_x else left, right.swapaxes(-1, -2) if flip_y else right
        filters = self._floats(2, 3, 3, 3).tolist()
        return self._pick(
            [
                self._case(self._pick("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D"), x, **size, **self._window()),
                self._case("FULLY_CONNECTED", x, self._floats(7, 3).tolist(), None, keep_num_dims=flip_x),
                self._case("BATCH_MATMUL", left, right, adj_x=flip_x, adj_y=flip_y),
                self._case("TRANSPOSE_CONV", [1, 10, 6, 2], filters, x, stride_h=2),
                self._case(self._pick("SOFTMAX LOG_SOFTMAX L2_NORMALIZATION HARD_SWISH"), x),
                self._case("CUMSUM", x, self._axis(4)),
                self._case("PRELU", x, self._floats(1, 1, 3).tolist()),
                self._case("ADD_N", x, -x, x),
            ]
        )


FAMILIES = [name for name in vars(Cases) if not name.startswith("_")]


def cases(family, count):
    return [getattr(Cases([seed, FAMILIES.index(family)]), family)() for seed in range(count)]
