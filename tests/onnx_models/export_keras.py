"""Export small Keras models with tf2onnx, and one to TFLite for comparison.

Needs `tensorflow-cpu` and `tf2onnx`, which the test suite does not: `python tests/onnx_models/export_keras.py`
rewrites those files in `models/`. The weights are random.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from keras import layers

FOLDER = Path(__file__).parent / "models"


def twin(x):
    """The network of the same name in export_pytorch.py."""
    x = layers.MaxPool2D(2)(layers.Conv2D(8, 3, padding="same", activation="relu")(x))
    x = layers.Conv2D(16, 1, activation="relu")(layers.DepthwiseConv2D(3, padding="same", activation="relu")(x))
    x = layers.MaxPool2D(4)(x + layers.Conv2D(16, 3, padding="same")(x))
    return layers.Dense(5, activation="softmax")(layers.Flatten()(x))


def cnn(x):
    x = layers.ReLU(6)(layers.BatchNormalization()(layers.Conv2D(4, 3, 2, "same")(layers.Rescaling(0.5)(x))))
    x = layers.Concatenate()([x, layers.SeparableConv2D(4, 3, padding="same", activation="swish")(x)])
    x = layers.Conv2D(4, 3)(layers.UpSampling2D()(layers.AveragePooling2D(2, padding="same")(x)))
    return layers.Dense(3, activation="softmax")(layers.GlobalAveragePooling2D()(x))


def recurrent(x):
    x = layers.LSTM(5, return_sequences=True)(layers.MaxPool1D()(layers.Conv1D(4, 3, activation="relu")(x)))
    return layers.Dense(2)(layers.Bidirectional(layers.GRU(3))(x))


def attention(x):
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 3)(x, x))
    return layers.Dense(2, activation="selu")(layers.GlobalMaxPooling1D()(x))


def model_of(function, shape):
    keras.utils.set_random_seed(0)
    source = keras.Input(shape)
    return keras.Model(source, function(source))


if __name__ == "__main__":
    for function, shape in {cnn: (12, 12, 3), recurrent: (12, 3), attention: (5, 4)}.items():
        signature = [tf.TensorSpec((None, *shape), name="x")]
        path = FOLDER / f"tf2onnx_{function.__name__}.onnx"
        tf2onnx.convert.from_function(tf.function(model_of(function, shape)), signature, output_path=str(path))

    converter = tf.lite.TFLiteConverter.from_keras_model(model_of(twin, (32, 32, 3)))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    samples = np.random.default_rng(0).normal(size=(32, 1, 32, 32, 3)).astype("f")
    converter.representative_dataset = lambda: ([sample] for sample in samples)
    (FOLDER / "twin.tflite").write_bytes(converter.convert())
