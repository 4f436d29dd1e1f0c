"""Export small Keras 3 models as a tutorial would, in float32 and in full int8.

Needs `tensorflow-cpu`, which the test suite does not: `python tests/keras/export.py [NAME ...]` rewrites `models/`.
The weights are random. `NAME.npz` holds inputs and Keras's own answers, in the order of the float file's tensors.
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

FOLDER = Path(__file__).parent / "models"
MODELS = {}


def exported(*shape, batch=None, int8=True):
    """Register a function from an input tensor to the model's outputs."""

    def register(function):
        MODELS[function.__name__] = function, shape, batch, int8
        return function

    return register


@exported(5)
def dense_regressor(x):
    x = layers.Normalization(mean=np.linspace(-1, 1, 5), variance=np.linspace(0.5, 2, 5))(x)
    x = layers.Dropout(0.2)(layers.Dense(16, activation="relu")(x))
    return layers.Dense(1)(layers.Dense(8, activation="tanh")(x))


@exported(24, 3)
def conv1d(x):
    x = layers.MaxPooling1D()(layers.Conv1D(6, 3, activation="relu")(x))
    x = layers.AveragePooling1D(2)(layers.Conv1D(8, 3, padding="same", activation="relu")(x))
    return layers.Dense(4, activation="softmax")(layers.Flatten()(x))


@exported(20, 2)
def dilated_conv1d(x):
    for rate in (1, 2, 4):
        x = layers.Conv1D(4, 3, padding="causal", dilation_rate=rate, activation="relu")(x)
    return layers.Dense(3)(layers.GlobalMaxPooling1D()(x))


@exported(12, 12, 3)
def separable_cnn(x):
    x = layers.Conv2D(6, 3, strides=2, padding="same")(layers.Rescaling(0.5, 0.1)(x))
    x = layers.ReLU()(layers.BatchNormalization()(x))
    x = layers.MaxPooling2D()(layers.SeparableConv2D(8, 3, padding="same", depth_multiplier=2, activation="relu")(x))
    return layers.Dense(4, activation="softmax")(layers.GlobalAveragePooling2D()(x))


def _normalised(layer, x):
    return layers.BatchNormalization()(layer(x))


@exported(8, 8, 4)
def mobilenet_v2_block(x):
    y = layers.ReLU(6)(_normalised(layers.Conv2D(12, 1, use_bias=False), x))
    y = layers.ReLU(6)(_normalised(layers.DepthwiseConv2D(3, padding="same", use_bias=False), y))
    x = layers.Add()([x, _normalised(layers.Conv2D(4, 1, use_bias=False), y)])
    x = layers.ZeroPadding2D(((0, 1), (0, 1)))(x)
    x = layers.ReLU(6)(_normalised(layers.DepthwiseConv2D(3, strides=2, use_bias=False), x))
    return layers.Dense(3)(layers.GlobalAveragePooling2D()(x))


@exported(8, 8, 4)
def mobilenet_v3_block(x):
    y = layers.Activation("hard_swish")(_normalised(layers.Conv2D(12, 1, use_bias=False), x))
    y = layers.Activation("hard_swish")(_normalised(layers.DepthwiseConv2D(5, padding="same", use_bias=False), y))
    gate = layers.Conv2D(4, 1, activation="relu")(layers.GlobalAveragePooling2D(keepdims=True)(y))
    y = layers.Multiply()([y, layers.Conv2D(12, 1, activation="hard_sigmoid")(gate)])
    return layers.Add()([x, _normalised(layers.Conv2D(4, 1, use_bias=False), y)])


@exported(8, 8, 1)
def unet(x):
    top = layers.Conv2D(3, 3, padding="same", activation="relu")(x)
    middle = layers.Conv2D(4, 3, padding="same", activation="relu")(layers.MaxPooling2D()(top))
    x = layers.Conv2D(6, 3, padding="same", activation="relu")(layers.MaxPooling2D()(middle))
    x = layers.Concatenate()([layers.Conv2DTranspose(4, 2, strides=2, padding="same")(x), middle])
    x = layers.Concatenate()([layers.UpSampling2D()(layers.Conv2D(3, 3, padding="same", activation="relu")(x)), top])
    return layers.Conv2D(1, 1, activation="sigmoid")(x)


@exported(8, 8, 1)
def autoencoder(x):
    x = layers.LeakyReLU()(layers.Conv2D(4, 3, strides=2, padding="same")(x))
    x = layers.Dense(6)(layers.Flatten()(x))
    x = layers.Reshape((2, 2, 4))(layers.Dense(16, activation="relu")(x))
    x = layers.Conv2DTranspose(4, 3, strides=2, padding="same", activation="relu")(x)
    return layers.Conv2D(1, 3, padding="same", activation="sigmoid")(layers.UpSampling2D(interpolation="bilinear")(x))


# The converter needs a fixed batch for a loop, and crashes while it calibrates one.
@exported(6, 3, batch=1, int8=False)
def lstm(x):
    return layers.Dense(2)(layers.LSTM(4)(layers.LSTM(5, return_sequences=True)(x)))


@exported(6, 3, batch=1, int8=False)
def gru(x):
    return layers.Dense(3, activation="softmax")(layers.GRU(5)(x))


@exported(5, 3, batch=1, int8=False)
def bidirectional_rnn(x):
    x = layers.Bidirectional(layers.SimpleRNN(4, return_sequences=True))(x)
    return layers.TimeDistributed(layers.Dense(2))(x)


@exported(4, 3)
def unrolled_lstm(x):
    return layers.Dense(2)(layers.LSTM(5, unroll=True)(x))


@exported(4, 3)
def unrolled_gru(x):
    return layers.Dense(2)(layers.GRU(5, unroll=True)(x))


@exported(6, 8)
def attention(x):
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
    x = layers.LayerNormalization()(x + layers.Dense(8)(layers.Dense(12, activation="gelu")(x)))
    return layers.Dense(3, activation="softmax")(layers.GlobalAveragePooling1D()(x))


@exported(8, 8, 2)
def two_heads(x):
    x = layers.Flatten()(layers.AveragePooling2D(2)(layers.Conv2D(4, 3, activation="relu")(x)))
    return [layers.Dense(3, activation="softmax", name="kind")(x), layers.Dense(4, activation="sigmoid", name="box")(x)]


def disturb(model, random):
    """Untrained biases and normalisations are zeros and ones, which the converter would fold away."""
    for weight in model.weights:
        if weight.name in ("bias", "beta", "gamma", "moving_mean", "moving_variance"):
            weight.assign(weight.numpy() + random.uniform(-0.3, 0.3, weight.shape).astype(np.float32))


def convert(model, calibration=None):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if calibration is not None:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([sample] for sample in calibration)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()


def export(name):
    function, shape, batch, int8 = MODELS[name]
    keras.utils.set_random_seed(1)
    random = np.random.default_rng(1)
    source = keras.Input(shape, batch_size=batch)
    model = keras.Model(source, function(source))
    disturb(model, random)
    samples = random.normal(size=(40, 1, *shape)).astype(np.float32)
    converted = convert(model)
    (FOLDER / f"{name}_float32.tflite").write_bytes(converted)
    if int8:
        (FOLDER / f"{name}_int8.tflite").write_bytes(convert(model, samples))
    answers = [keras.tree.flatten(model(sample)) for sample in samples[:3]]
    by_shape = {tuple(column[0].shape): np.array(column) for column in zip(*answers, strict=True)}
    ports = tf.lite.Interpreter(model_content=converted).get_output_details()
    outputs = [by_shape[tuple(port["shape"])] if len(ports) > 1 else next(iter(by_shape.values())) for port in ports]
    np.savez(FOLDER / f"{name}.npz", in0=samples[:3], **{f"out{index}": out for index, out in enumerate(outputs)})


if __name__ == "__main__":
    for chosen in sys.argv[1:] or MODELS:
        export(chosen)
