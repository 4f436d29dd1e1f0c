"""Trains a small FOMO on generated scenes, and writes counting.onnx, calibration.npz and labels.txt. Needs PyTorch."""

from pathlib import Path

import numpy as np
import torch
from scenes import CELL, NAMES, SIDE, scene
from torch import nn


class Fomo(nn.Sequential):
    def forward(self, pictures):  # channels last, as a camera has them
        return super().forward(pictures.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def batch(count, random):
    """Pictures of 0 to 1, and for each cell the class of the part whose centre lies in it."""
    pictures, grids = np.zeros((count, SIDE, SIDE, 1), np.float32), np.zeros((count, SIDE // CELL, SIDE // CELL), int)
    for index in range(count):
        picture, parts = scene(random)
        pictures[index, ..., 0] = np.asarray(picture) / 255
        for label, (x, y) in parts:
            grids[index, int(y) // CELL, int(x) // CELL] = label
    return torch.tensor(pictures), torch.tensor(grids)


torch.manual_seed(0)
pictures, grids = batch(2000, np.random.default_rng(0))
layers = [(1, 8, 2), (8, 12, 2), (12, 16, 2), (16, 16, 1)]  # channels in and out, and the stride
blocks = [(nn.Conv2d(old, new, 3, stride, 1), nn.BatchNorm2d(new), nn.ReLU()) for old, new, stride in layers]
model = Fomo(*(layer for block in blocks for layer in block), nn.Conv2d(16, len(NAMES), 1))
optimiser = torch.optim.Adam(model.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=1200)
for chosen in torch.randint(len(pictures), (1200, 32)):
    optimiser.zero_grad()
    scores = model(pictures[chosen]).flatten(0, 2)
    nn.functional.cross_entropy(scores, grids[chosen].flatten(), torch.tensor([1.0, 10, 10])).backward()
    optimiser.step()
    schedule.step()

torch.onnx.export(nn.Sequential(model, nn.Softmax(3)).eval(), (pictures[:1],), "counting.onnx", verbose=False)
np.savez("calibration.npz", in0=pictures[:200, None])
Path("labels.txt").write_text("\n".join(NAMES) + "\n")
