"""Export small PyTorch modules as docs/exporting.md says, to TFLite and to Circle.

Needs `torch`, `litert-torch` and `tico`, which the test suite does not: `python tests/pytorch/export.py [NAME ...]`
rewrites `models/`. The weights are random. `NAME.npz` holds inputs and PyTorch's own answers.
"""

import sys
from pathlib import Path

import litert_torch
import numpy as np
import tico
import torch
from torch import nn

FOLDER = Path(__file__).parent / "models"


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class LastOutput(nn.Sequential):
    def forward(self, x):
        return super().forward(x)[0][:, -1]


def cnn():
    stem = nn.Conv2d(3, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    block = Residual(nn.Conv2d(4, 4, 3, padding=1, groups=4), nn.Hardswish(), nn.Conv2d(4, 4, 1), nn.ReLU6())
    return nn.Sequential(*stem, block, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3), nn.LogSoftmax(1))


def conv1d():
    first = nn.Conv1d(3, 4, 3, dilation=2), nn.LeakyReLU(), nn.MaxPool1d(2)
    return nn.Sequential(*first, nn.Conv1d(4, 4, 3, padding=1), nn.SiLU(), nn.AvgPool1d(3, 2, 1), nn.Flatten())


def decoder():
    up = nn.ConvTranspose2d(2, 4, 4, 2, 1), nn.GroupNorm(2, 4), nn.PReLU(), nn.PixelShuffle(2)
    return nn.Sequential(*up, nn.Upsample(scale_factor=2, mode="bilinear"), nn.AvgPool2d(3, 2, 1), nn.Sigmoid())


def lstm():
    return nn.Sequential(LastOutput(nn.LSTM(3, 4, batch_first=True)), nn.Linear(4, 2))


def gru():
    return nn.Sequential(LastOutput(nn.GRU(3, 4, batch_first=True)), nn.Linear(4, 2))


def transformer():
    return nn.TransformerEncoderLayer(8, 2, 12, activation="gelu", batch_first=True)


MODULES = {cnn: (3, 12, 12), conv1d: (3, 20), decoder: (2, 3, 3), lstm: (3, 3), gru: (3, 3), transformer: (4, 8)}


def export(make):
    torch.manual_seed(1)
    module, samples, stem = make().eval(), torch.randn(3, 1, *MODULES[make]), FOLDER / make.__name__
    np.savez(f"{stem}.npz", in0=samples, out0=[module(sample).detach() for sample in samples])
    litert_torch.convert(module, (samples[0],)).export(f"{stem}.tflite")
    if make is conv1d:  # TICO 0.3 lacks an operator of each of the others
        tico.convert(module, (samples[0],)).save(f"{stem}.circle")


if __name__ == "__main__":
    for chosen in MODULES:
        if chosen.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            export(chosen)
