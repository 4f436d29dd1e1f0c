"""Trains an autoencoder on the spectra of normal running in spectra.npz, and writes vibration.onnx. Needs PyTorch."""

import numpy as np
import torch
from torch import nn

spectra = torch.tensor(np.load("spectra.npz")["in0"])
usual = spectra.mean(0)

torch.manual_seed(0)
encoder = nn.Sequential(nn.Flatten(), nn.Linear(usual.numel(), 16), nn.ReLU(), nn.Linear(16, 2))
decoder = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, usual.numel()), nn.Unflatten(1, usual.shape))
decoder[2].bias.data = usual.flatten()  # so that it need only learn how spectra differ from that
model = nn.Sequential(encoder, decoder)
optimiser = torch.optim.AdamW(model.parameters(), 0.003)
for _ in range(2000):
    optimiser.zero_grad()
    nn.functional.mse_loss(model(spectra), spectra).backward()
    optimiser.step()

torch.onnx.export(model.eval(), (spectra[:1],), "vibration.onnx", verbose=False)
