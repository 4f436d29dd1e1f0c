"""Trains on gestures.npz, which `tinyarena dataset` wrote, and saves gestures.onnx and names.txt."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

data = np.load("gestures.npz")
windows, labels = torch.tensor(data["in0"]), torch.tensor(data["labels"])


class Gestures(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.convolution, self.dense = nn.Conv1d(3, 16, 11), nn.Linear(16, classes)

    def forward(self, windows):  # readings by channels, as the board collects them
        return self.dense(self.convolution(windows.transpose(1, 2)).relu().mean(2))


torch.manual_seed(0)
model = Gestures(len(data["label_names"]))
optimiser = torch.optim.Adam(model.parameters(), 0.01)
for _ in range(200):
    optimiser.zero_grad()
    nn.functional.cross_entropy(model(windows), labels).backward()
    optimiser.step()

torch.onnx.export(model.eval(), (windows[:1],), "gestures.onnx", verbose=False)
Path("names.txt").write_text("\n".join(data["label_names"]))
