"""Exports Keras models with an open batch and Flex operators allowed, as people do when the converter complains.

python tests/keras/export_flex.py    # needs tensorflow
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

FOLDER = Path(__file__).parent / "flex"


def models():
    head = lambda: [layers.Flatten(), layers.Dense(2)]  # noqa: E731
    mel = layers.MelSpectrogram(fft_length=128, sequence_stride=64, num_mel_bins=10, sampling_rate=8000)
    return {
        "sequences": ((7, 3), layers.LSTM(5, return_sequences=True), layers.GRU(4, return_sequences=True), *head()),
        "bidirectional": ((7, 3), layers.Bidirectional(layers.GRU(4, return_sequences=True)), layers.SimpleRNN(3)),
        "masked": ((6,), layers.Embedding(20, 4, mask_zero=True), layers.LSTM(4)),
        "conv_lstm": ((3, 5, 5, 1), layers.ConvLSTM2D(2, 3), *head()),
        "mel": ((400,), mel, *head()),
        "volumes": ((4, 5, 5, 2), layers.AveragePooling3D(2, padding="same"), layers.Conv3DTranspose(2, 2, strides=2)),
    }


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    for name, (shape, *stack) in models().items():
        model = keras.Sequential([keras.Input(shape), *stack])
        samples = np.random.default_rng(0).normal(size=(2, 1, *shape)).astype(np.float32)
        if name == "masked":
            samples = np.float32([[[3, 7, 19, 0, 0, 0]], [[1, 0, 2, 3, 4, 5]]])
        converter = tf.lite.TFLiteConverter.from_keras_model(model)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
        converter._experimental_lower_tensor_list_ops = False
        (FOLDER / f"{name}.tflite").write_bytes(converter.convert())
        np.savez(FOLDER / f"{name}.npz", in0=samples, out0=[model(sample) for sample in samples])
