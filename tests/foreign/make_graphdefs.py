"""Makes the frozen graphs in graphdefs/, each with TensorFlow's own outputs. Needs tensorflow-cpu 2.22.

    python tests/foreign/make_graphdefs.py [NAME ...]

A fixture is an .npz file that holds `model` (the GraphDef's bytes), `in0`, ... and `out0`, ....
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

FOLDER = Path(__file__).parent / "graphdefs"
SAMPLES = 2
v1, raw = tf.compat.v1, tf.raw_ops
random = np.random.default_rng(0)
CASES = {}


def weights(*shape):
    return tf.constant(random.normal(0, 0.5, shape), tf.float32)


def samples(specs):
    """A shape stands for floats, and a (shape, limit) pair for indices."""
    return [
        random.integers(0, spec[1], (SAMPLES, *spec[0]), np.int32)
        if isinstance(spec[0], tuple)
        else random.normal(0, 1.5, (SAMPLES, *spec)).astype(np.float32)
        for spec in specs
    ]


def freeze(function, inputs, open_batch=False, **options):
    specs = [tf.TensorSpec((None, *x.shape[2:]) if open_batch else x.shape[1:], x.dtype) for x in inputs]
    traced = tf.function(lambda *xs: function(*xs), autograph=False).get_concrete_function(*specs)
    frozen = convert_variables_to_constants_v2(traced, **options)
    steps = [tf.nest.flatten(traced(*step)) for step in zip(*inputs, strict=True)]
    return frozen.graph.as_graph_def(), inputs, [np.stack(values) for values in zip(*steps, strict=True)]


def tf2(*specs, **options):
    def register(function):
        CASES[function.__name__] = lambda: freeze(function, samples(specs), **options)

    return register


def keras_model(*specs, **options):
    def register(make):
        def case():
            inputs = samples(specs)
            sources = [keras.Input(x.shape[2:], dtype=x.dtype.name) for x in inputs]
            model = keras.Model(sources, make(*sources))
            for variable in model.weights:
                noise = random.normal(0, 0.2, variable.shape)
                variable.assign(variable + (abs(noise) if "variance" in variable.name else noise))
            return freeze(lambda *xs: model(list(xs), training=False), inputs, open_batch=True, **options)

        CASES[make.__name__] = case

    return register


def tf1(*specs, prune=True):
    def register(function):
        def case():
            inputs = samples(specs)
            v1.disable_control_flow_v2()
            with tf.Graph().as_default() as graph, v1.Session() as session:
                sources = [v1.placeholder(x.dtype, (None, *x.shape[2:])) for x in inputs]
                results = tf.nest.flatten(function(*sources))
                outputs = [tf.identity(result, f"result_{index}") for index, result in enumerate(results)]
                steps = [session.run(outputs, dict(zip(sources, xs, strict=True))) for xs in zip(*inputs, strict=True)]
            v1.enable_control_flow_v2()
            definition = graph.as_graph_def()
            if prune:
                definition = v1.graph_util.extract_sub_graph(definition, [output.op.name for output in outputs])
            return definition, inputs, [np.stack(values) for values in zip(*steps, strict=True)]

        CASES[function.__name__] = case

    return register


@tf2((2, 5))
def unary(x):
    functions = [tf.abs, tf.math.ceil, tf.cos, tf.exp, tf.floor, tf.negative, tf.round, tf.sin, tf.square, tf.tanh]
    functions += [tf.sigmoid, tf.sign, tf.math.erf, tf.math.erfc, tf.math.expm1, tf.math.rint, tf.nn.relu, tf.nn.elu]
    functions += [tf.nn.selu, tf.nn.softplus, tf.nn.softsign, tf.nn.silu, tf.nn.leaky_relu, tf.nn.gelu, tf.nn.softmax]
    functions += [tf.nn.log_softmax, tf.stop_gradient]
    of_positive = [tf.math.log, tf.math.log1p, tf.sqrt, tf.math.rsqrt, tf.math.reciprocal]
    extremes = [tf.nn.softplus(x * 80), tf.math.erf(x * 30), tf.nn.relu6(x * 4), tf.nn.gelu(x, approximate=True)]
    return [f(x) for f in functions] + [f(x * x + 0.5) for f in of_positive] + extremes


@tf2((2, 3, 4), (3, 1))
def binary(x, y):
    functions = [tf.add, tf.subtract, tf.multiply, tf.divide, tf.maximum, tf.minimum, tf.math.squared_difference]
    functions += [tf.math.floordiv, tf.math.floormod, tf.less, tf.less_equal, tf.greater, tf.greater_equal]
    positive, logic = x * x + 0.1, tf.logical_or(tf.logical_and(x > 0, y > 0), tf.logical_not(x > -1))
    return [f(x, y) for f in functions] + [
        *(tf.pow(x, exponent) for exponent in (2.0, 3.0, -1.0)),
        *(tf.pow(positive, exponent) for exponent in (0.5, -0.5, 1.7, y)),
        tf.equal(tf.round(x), tf.round(y)),
        tf.not_equal(tf.cast(x, tf.int32), 0),
        tf.where(logic, x, y),
        v1.where(x[:, 0, 0] > 0, x, -x),
        tf.math.divide_no_nan(x, tf.nn.relu(y)),
        tf.add_n([x, positive, x]),
        raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=1.0),
    ]


@tf2((2, 3, 4))
def reductions(x):
    functions = [tf.reduce_mean, tf.reduce_sum, tf.reduce_max, tf.reduce_min, tf.reduce_prod]
    return [f(x, axis, keep) for f in functions for axis, keep in ((-1, False), ([0, 2], True), (None, False))] + [
        tf.reduce_all(x > -1, 1),
        tf.reduce_any(x > 1, 2),
        tf.argmax(x, -1),
        tf.argmin(x, 1, tf.int32),
        tf.cumsum(x, 1, exclusive=True, reverse=True),
        tf.nn.softmax(x, 1),
        tf.nn.l2_normalize(x, -1),
        *tf.math.top_k(x, 2),
    ]


@tf2((2, 4, 6), ((3,), 4))
def movement(x, indices):
    return [
        *(x[1], x[:, -1], x[..., ::2], x[::-1, 3:0:-2], x[:, None, 1:, ..., -2], x[None, ..., None], x[:, -9:9]),
        tf.slice(x, [0, 1, 2], [-1, 2, 3]),
        *tf.split(x, 3, 2),
        *tf.split(x, [1, -1], 1),
        *tf.unstack(x),
        tf.stack([x, -x], -1),
        tf.concat([x, x[:, :0], x[:, :1]], -2),
        tf.transpose(x),
        tf.squeeze(tf.reshape(x, [1, -1, 1, tf.shape(x)[2]])),
        tf.expand_dims(x, -1),
        tf.reverse(x, [0, -1]),
        tf.tile(x, [1, 2, 3]),
        tf.broadcast_to(x[:, :1], [3, 2, 4, 6]),
        *(tf.pad(x, [[0, 0], [1, 2], [3, 0]], mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")),
        tf.pad(x, [[1, 0], [0, 0], [0, 1]], constant_values=2.5),
        tf.gather(x, indices, axis=1),
        tf.gather(x, tf.constant([[5, 0], [1, 1]], tf.int64), axis=-1),
        tf.gather(weights(4, 2), indices),
        tf.gather_nd(x, [[1, 2], [0, 3]]),
        *(tf.one_hot(indices, 4, 2.0, -1.0, axis) for axis in (0, -1)),
        x + tf.cast(tf.range(tf.size(x) // 8) * tf.rank(x), tf.float32) + tf.ones_like(x) + tf.fill([4, 1], 0.5),
    ]


@tf2((1, 7, 6, 4))
def windows(x):
    explicit = [[0, 0], [1, 2], [0, 1], [0, 0]]
    return [
        tf.nn.conv2d(x, weights(3, 2, 4, 3), [2, 1], "SAME"),
        tf.nn.conv2d(x, weights(2, 2, 4, 3), 1, "VALID", dilations=[2, 3]),
        tf.nn.conv2d(x, weights(3, 3, 4, 2), 2, explicit),
        tf.nn.conv2d(x, weights(2, 2, 4, 2), 1, [[0, 0], [3, 0], [0, 4], [0, 0]]),
        tf.nn.conv2d(x, weights(1, 3, 2, 6), 1, "SAME"),
        tf.nn.atrous_conv2d(x, weights(3, 3, 4, 2), 2, "SAME"),
        tf.nn.depthwise_conv2d(x, weights(3, 3, 4, 2), [1, 2, 2, 1], "SAME"),
        tf.nn.depthwise_conv2d(x[..., :1], weights(2, 3, 1, 3), [1, 1, 1, 1], "VALID"),
        tf.nn.conv2d_transpose(x, weights(3, 3, 2, 4), [1, 14, 11, 2], 2, "SAME"),
        tf.nn.conv2d_transpose(x, weights(2, 3, 2, 4), [1, 15, 13, 2], 2, "VALID"),
        tf.nn.conv2d_transpose(x, weights(3, 3, 2, 4), [1, 12, 12, 2], 2, explicit),
        tf.nn.max_pool2d(x, [3, 2], [2, 1], "SAME"),
        tf.nn.max_pool2d(x, 3, 2, explicit),
        tf.nn.avg_pool2d(x, 3, 2, "SAME"),
        raw.MaxPoolV2(input=x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID"),
        tf.nn.depth_to_space(x, 2),
        tf.nn.space_to_depth(x[:, 1:], 3),
        tf.nn.local_response_normalization(x, 1, 2.0, 0.3, 0.75),
        *(tf.image.resize(x, [9, 4], method) for method in ("bilinear", "nearest")),
        *(v1.image.resize(x, [5, 11], method, align_corners=True) for method in ("bilinear", "nearest")),
        v1.image.resize_bilinear(x, [14, 12]),
    ]


@tf2((1, 3, 6, 5))
def channels_first(x):
    x = tf.nn.conv2d(x, weights(3, 2, 3, 4), [1, 1, 1, 2], "SAME", "NCHW")
    x = tf.nn.bias_add(x, weights(4), "NCHW")
    moments = weights(4), tf.abs(weights(4))
    x = v1.nn.fused_batch_norm(x, weights(4), weights(4), *moments, data_format="NCHW", is_training=False)[0]
    return tf.nn.max_pool2d(tf.nn.relu(x), [1, 1, 2, 1], [1, 1, 2, 1], "VALID", "NCHW")


@tf2((2, 3, 4), (2, 4, 3))
def products(x, y):
    return [
        tf.matmul(x[0], weights(3, 5), transpose_a=True),
        tf.matmul(x[0], weights(5, 4), transpose_b=True),
        tf.matmul(weights(2, 3), x[1]),
        tf.matmul(x, y),
        tf.matmul(x, y, adjoint_a=True, adjoint_b=True),
        tf.matmul(x, weights(4, 2)),
        tf.tensordot(x, weights(3, 2), [[1], [0]]),
        tf.einsum("abc,cde->abde", x, weights(4, 2, 3)),
        tf.einsum("...ij,...jk->...ki", x, y),
    ]


@tf2((1, 4, 3, 2))
def quantisation_aware(x):
    stored = random.integers(0, 256, (2,))
    modes = [("MIN_FIRST", tf.quint8, stored), ("MIN_COMBINED", tf.quint8, stored), ("SCALED", tf.qint8, stored - 128)]
    return [
        tf.quantization.fake_quant_with_min_max_args(x, -1.1, 2.0, 4),
        tf.quantization.fake_quant_with_min_max_vars(x, 0.0, 6.0, narrow_range=True),
        x * tf.quantization.fake_quant_with_min_max_vars_per_channel(weights(2), [-1.0, -0.3], [0.7, 0.9]),
        *(x + tf.quantization.dequantize(tf.constant(q, dtype), -0.7, 1.3, mode) for mode, dtype, q in modes),
        x
        + tf.cast(tf.constant([0.1, -3.0], tf.float16), tf.float32)
        + tf.cast(tf.constant(0.3, tf.bfloat16), tf.float32),
    ]


@tf2((3, 1, 2))
def fused_cells(x):
    state, peepholes = weights(1, 3), {name: weights(3) for name in ("wci", "wcf", "wco")}
    lstm = {"cs_prev": weights(1, 3), "h_prev": state, "w": weights(5, 12), "b": weights(12), **peepholes}
    gru = {"w_ru": weights(5, 6), "w_c": weights(5, 3), "b_ru": weights(6), "b_c": weights(3)}
    return [
        *raw.LSTMBlockCell(x=x[0], use_peephole=True, cell_clip=0.4, **lstm),
        raw.BlockLSTM(seq_len_max=3, x=x, **lstm).h,
        raw.BlockLSTMV2(seq_len_max=3, x=x, **lstm).h,
        *raw.GRUBlockCell(x=x[1], h_prev=state, **gru),
    ]


def control_flow(x):
    def turn(index, total):
        inner = tf.while_loop(lambda j, _: j < index, lambda j, y: (j + 1, y * 0.9 + 0.1), (0, total))[1]
        return index + 1, tf.cond(index % 2 > 0, lambda: tf.tanh(inner), lambda: inner + x)

    looped = tf.while_loop(lambda index, _: index < tf.shape(x)[1], turn, (0, x))[1]
    return [tf.cond(tf.reduce_sum(x) * sign > 0, lambda: looped * 2, lambda: tf.ones_like(x) - x) for sign in (1, -1)]


CASES["control_flow_lowered"] = lambda: freeze(control_flow, samples([(1, 4)]))
CASES["control_flow_functions"] = lambda: freeze(control_flow, samples([(1, 4)]), lower_control_flow=False)


@tf1((1, 4))
def control_flow_tf1(x):
    return control_flow(x)


@tf1((1, 4))
def learning_phase(x):
    is_training = v1.placeholder_with_default(False, (), "keras_learning_phase")
    return tf.matmul(tf.cond(is_training, lambda: tf.nn.dropout(x, 0.5), lambda: x), weights(4, 2))


def dynamic_rnn(x):
    """What tf.nn.dynamic_rnn made, with the length read from the input's shape."""
    steps, matrix = tf.transpose(x, [1, 0, 2]), weights(5, 3)
    length = tf.shape(x)[0] * tf.shape(x)[1]
    source = tf.TensorArray(tf.float32, length).unstack(steps)

    def turn(time, outputs, state):
        state = tf.tanh(tf.matmul(tf.concat([source.read(time), state], 1), matrix))
        return time + 1, outputs.write(time, state), state

    start = (0, tf.TensorArray(tf.float32, length, clear_after_read=False), tf.zeros([tf.shape(x)[0], 3]))
    _, outputs, state = tf.while_loop(lambda time, *_: time < length, turn, start)
    return outputs, state


@tf1((1, 4, 2))
def tensor_arrays(x):
    outputs, state = dynamic_rnn(x)
    return outputs.stack(), outputs.gather([3, 0]), outputs.read(1), state


@tf1((1, 4, 2), prune=False)
def unpruned(x):
    tf.debugging.assert_rank_at_least(x, 1)
    return tf.nn.softmax(dynamic_rnn(x)[1])


@keras_model((1, 12, 12, 3))
def keras_mobilenet(x):
    x = layers.Rescaling(0.5, -0.2)(x)
    x = layers.ReLU(6)(layers.BatchNormalization()(layers.Conv2D(4, 3, 2, "same", use_bias=False)(x)))
    y = layers.DepthwiseConv2D(3)(layers.ZeroPadding2D()(x))
    y = layers.Activation("hard_swish")(layers.BatchNormalization()(y))
    gate = layers.Conv2D(4, 1, activation="hard_sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(y))
    x = layers.SeparableConv2D(5, 3, activation="swish")(layers.Add()([x, layers.Multiply()([y, gate])]))
    return layers.Dense(3, "softmax")(layers.Dropout(0.3)(layers.Flatten()(layers.AveragePooling2D(2)(x))))


@keras_model((1, 8, 8, 1))
def keras_unet(x):
    skip = layers.PReLU(shared_axes=[1, 2])(layers.Conv2D(3, 3, padding="same")(x))
    deep = layers.LeakyReLU()(layers.Conv2D(4, 3, padding="same", dilation_rate=2)(layers.MaxPooling2D()(skip)))
    up = [layers.Conv2DTranspose(2, 3, 2, "same")(deep), layers.UpSampling2D()(deep)]
    up.append(layers.UpSampling2D(interpolation="bilinear")(deep))
    return layers.Conv2D(1, 1, activation="sigmoid")(layers.Cropping2D(1)(layers.Concatenate()([skip, *up])))


@keras_model((1, 16, 3), (1, 2))
def keras_conv1d_two_heads(x, extra):
    x = layers.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="relu")(x)
    x = layers.GlobalMaxPooling1D()(layers.SeparableConv1D(4, 3, activation="elu")(layers.MaxPooling1D()(x)))
    x = layers.Concatenate()([x, extra])
    return [layers.Dense(3, "softmax")(x), layers.Dense(1)(x)]


@keras_model(((1, 5), 9))
def keras_transformer(tokens):
    x = layers.Embedding(9, 6)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True))
    return layers.Dense(2)(layers.GlobalAveragePooling1D()(layers.Dense(4, "gelu")(x)))


def recurrent(x):
    x = layers.Bidirectional(layers.LSTM(3, return_sequences=True))(x)
    x = layers.SimpleRNN(4, return_sequences=True)(layers.TimeDistributed(layers.Dense(3))(x))
    return layers.Dense(2)(layers.GRU(3)(x))


@keras_model((1, 4, 2))
def keras_recurrent(x):
    return recurrent(x)


@keras_model((1, 4, 2), lower_control_flow=False)
def keras_recurrent_functions(x):
    return recurrent(x)


@keras_model(((1, 5), 3))
def keras_masked_lstm(tokens):
    return layers.LSTM(3)(layers.Embedding(3, 2, mask_zero=True)(tokens))


def main(names):
    global random
    for name in names or CASES:
        random = np.random.default_rng(list(name.encode()))
        keras.utils.set_random_seed(0)
        definition, inputs, outputs = CASES[name]()
        arrays = {f"{role}{i}": x for role, xs in (("in", inputs), ("out", outputs)) for i, x in enumerate(xs)}
        model = np.frombuffer(definition.SerializeToString(deterministic=True), np.uint8)
        np.savez_compressed(FOLDER / name, model=model, **arrays)


if __name__ == "__main__":
    main(sys.argv[1:])
