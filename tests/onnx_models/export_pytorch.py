"""Export small PyTorch modules with both of its exporters, and quantise some with onnxruntime.

Needs `torch` and `onnxscript`, which the test suite does not: `python tests/onnx_models/export_pytorch.py [NAME ...]`
rewrites those files in `models/`. The weights are random.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from torch import nn
from torch.nn import functional

FOLDER = Path(__file__).parent / "models"
MODELS = {}
QUANTISED = {
    "qdq": {"quant_format": QuantFormat.QDQ, "per_channel": True},
    "qdq_uint8": {"quant_format": QuantFormat.QDQ, "activation_type": QuantType.QUInt8},
    "qlinear": {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8, "per_channel": True},
    "qlinear_int8": {"quant_format": QuantFormat.QOperator},
    "uint8_weights": {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8},
}


def exported(*shapes, quantised=(), old_opset=17, new=True, scripted=False):
    """Register a function that makes a module. `old_opset` is for the TorchScript exporter, if that can export it."""

    def register(make):
        MODELS[make.__name__] = make, shapes, quantised, old_opset, new, scripted
        return make

    return register


class Net(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def block(inputs, outputs, size=3, stride=1, groups=1, activation=nn.ReLU):
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


def residual(*layers):
    return Net(lambda net, x: x + net.branch(x), branch=nn.Sequential(*layers))


@exported((1, 3, 32, 32), quantised=["qdq"], old_opset=None)
def twin():
    """The network of the same name in export_keras.py."""
    layers = (
        nn.Conv2d(3, 8, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 8, 3, padding=1, groups=8),
        nn.ReLU(),
    )
    more = nn.Conv2d(8, 16, 1), nn.ReLU(), residual(nn.Conv2d(16, 16, 3, padding=1)), nn.MaxPool2d(4)
    return nn.Sequential(*layers, *more, nn.Flatten(), nn.Linear(256, 5), nn.Softmax(1))


@exported((1, 3, 16, 16), quantised=[*QUANTISED, "dynamic"], old_opset=9)
def cnn():
    branches = Net(
        lambda net, x: torch.cat([net.a(x), net.b(x)], 1), a=block(6, 4, 1), b=block(6, 4, activation=nn.LeakyReLU)
    )
    layers = block(3, 6), nn.MaxPool2d(3, 2, 1), residual(block(6, 6, activation=nn.Identity)), nn.ReLU(), branches
    return nn.Sequential(
        *layers, nn.AvgPool2d(2), nn.Flatten(), nn.Linear(128, 8), nn.ReLU(), nn.Linear(8, 4), nn.Softmax(1)
    )


@exported((1, 3, 16, 16), quantised=["qdq", "qlinear"], old_opset=13)
def mobile():
    gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(12, 4, 1), nn.ReLU(), nn.Conv2d(4, 12, 1), nn.Hardsigmoid())
    excite = Net(lambda net, x: x * net.gate(x), gate=gate)
    wide = block(6, 12, 1, activation=nn.SiLU), block(12, 12, groups=12, activation=nn.ReLU6), excite
    layers = block(3, 6, stride=2, activation=nn.Hardswish), residual(*wide, block(12, 6, 1, activation=nn.Identity))
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(6, 4))


@exported((1, 1, 12, 12), old_opset=11)
def shuffle():
    def unit(net, x):
        left, right = net.stem(x).chunk(2, 1)
        x = torch.cat([left, net.branch(right)], 1)
        batch, channels, height, width = x.shape
        x = x.view(batch, 2, channels // 2, height, width).transpose(1, 2).reshape(batch, channels, height, width)
        return net.dense(net.last(x).amax((2, 3)))

    return Net(
        unit,
        stem=block(1, 8),
        branch=block(4, 4, activation=nn.PReLU),
        last=block(8, 6, groups=2),
        dense=nn.Linear(6, 3),
    )


@exported((1, 3, 40), quantised=["qdq"], old_opset=12)
def motion():
    layers = nn.Conv1d(3, 6, 5, padding=2), nn.BatchNorm1d(6), nn.ELU(), nn.MaxPool1d(3, 2, ceil_mode=True)
    causal = nn.ConstantPad1d((4, 0), 0), nn.Conv1d(6, 6, 3, dilation=2), nn.Tanh()
    return nn.Sequential(
        *layers, residual(*causal), nn.AvgPool1d(3, 2, 1), nn.Flatten(), nn.Linear(60, 3), nn.LogSoftmax(1)
    )


@exported((1, 2, 8, 8), quantised=["qdq"])
def unet():
    def forward(net, x):
        top = net.down(x)
        low = net.low(functional.max_pool2d(top, 2))
        smooth = functional.interpolate(low, scale_factor=2, mode="bilinear")
        return net.out(torch.cat([top, net.up(low), smooth], 1))

    low = nn.Sequential(nn.ReflectionPad2d(1), nn.Conv2d(4, 4, 3), nn.InstanceNorm2d(4), nn.GELU())
    out = nn.Sequential(nn.Conv2d(12, 8, 1), nn.GroupNorm(2, 8), nn.PixelShuffle(2), nn.Sigmoid())
    return Net(forward, down=block(2, 4), low=low, up=nn.ConvTranspose2d(4, 4, 4, 2, 1), out=out)


@exported((1, 3, 16, 16), quantised=["qdq"])
def detector():
    """Two scales, with boxes decoded from distributions as YOLOv8 does."""

    def forward(net, x):
        fine = net.fine(x)
        coarse = net.coarse(fine)
        first, second = net.merge(torch.cat([functional.interpolate(coarse, scale_factor=2), fine], 1)).split(3, 1)
        heads = net.head(torch.cat([first, second + net.inner(second)], 1)), net.head(coarse)
        boxes, scores = torch.cat([head.flatten(2) for head in heads], 2).split((16, 2), 1)
        sides = (boxes.view(1, 4, 4, -1).transpose(2, 1).softmax(1) * torch.arange(4.0).view(1, 4, 1, 1)).sum(1)
        near, far = sides.chunk(2, 1)
        return torch.cat([(far - near) / 2, near + far, scores.sigmoid()], 1)

    layers = {"fine": (3, 4, 3, 2), "coarse": (4, 6, 3, 2), "merge": (10, 6, 1), "inner": (3, 3)}
    return Net(forward, head=nn.Conv2d(6, 18, 1), **{name: block(*x, activation=nn.SiLU) for name, x in layers.items()})


@exported((1, 12, 3), quantised=["dynamic"])
def lstm():
    layer = nn.LSTM(3, 5, 2, batch_first=True, bidirectional=True)
    return Net(lambda net, x: net.dense(net.layer(x)[0][:, -1]), layer=layer, dense=nn.Linear(10, 3))


@exported((1, 9, 4), (1, 1, 6), old_opset=14)
def gru_with_state():
    return Net(lambda net, x, state: net.layer(x, state), layer=nn.GRU(4, 6, batch_first=True))


@exported((1, 6, 8), quantised=["qdq"])
def transformer():
    def forward(net, x):
        mask = torch.triu(torch.full((6, 6), -torch.inf), 1)
        return net.dense(net.layer(x, mask).mean(1))

    layer = nn.TransformerEncoderLayer(8, 2, 12, activation="gelu", batch_first=True)
    return Net(forward, layer=layer, dense=nn.Linear(8, 3))


@exported((1, 400))
def spectrogram():
    def forward(net, x):
        spectrum = torch.stft(x, 60, 20, window=torch.hann_window(60), return_complex=net.is_new)
        power = spectrum.abs() ** 2 if net.is_new else spectrum.pow(2).sum(-1)
        bands = torch.log(net.bands(power.transpose(1, 2)).abs() + 1)
        return net.rest(bands.unsqueeze(1))

    return Net(
        forward, bands=nn.Linear(31, 8), rest=nn.Sequential(block(1, 3, stride=2), nn.Flatten(), nn.Linear(132, 3))
    )


class Steps(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.other = nn.Linear(4, 4), nn.Linear(4, 4)

    def forward(self, x):
        state, outputs = torch.zeros(4), []
        for time in range(x.size(0)):
            state = torch.tanh(self.cell(state) + x[time])
            outputs.append(state)
        result = torch.stack(outputs)
        return self.other(result) if x.sum() > 0 else -result


@exported((5, 4), new=False, scripted=True)
def loop_and_branch():
    return Steps()


class Samples(quantization.CalibrationDataReader):
    def __init__(self, path, shapes):
        random, names = np.random.default_rng(1), [value.name for value in onnx.load(path).graph.input]
        inputs = list(zip(names, shapes, strict=True))
        self.samples = ({name: random.normal(size=shape).astype("f") for name, shape in inputs} for _ in range(64))

    def get_next(self):
        return next(self.samples, None)


def without_stack_traces(path):
    """They name the folders of the machine that exported the model."""
    model = onnx.load(path, load_external_data=False)
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        del part.metadata_props[:]
    path.write_bytes(model.SerializeToString())


def export(name):
    make, shapes, quantised, old_opset, new, scripted = MODELS[name]
    torch.manual_seed(0)
    module, example = make(), tuple(torch.randn(shape) for shape in shapes)
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.running_mean.normal_(0, 0.2)
            layer.running_var.uniform_(0.2, 0.5)
    path = FOLDER / f"torch_{name}.onnx"
    if old_opset:
        module.is_new = False
        source, target = torch.jit.script(module) if scripted else module, path.with_stem(f"torchscript_{name}")
        names = [f"x{place}" for place in range(len(shapes))]
        axes = {"x0": {0: "batch"}} if name in ("cnn", "shuffle", "lstm") else None
        torch.onnx.export(
            source.eval(), example, target, dynamo=False, opset_version=old_opset, input_names=names, dynamic_axes=axes
        )
    if new:
        module.is_new = True
        torch.onnx.export(module.eval(), example, path, external_data=name == "cnn", verbose=False)
        without_stack_traces(path)
    for form in quantised:
        source, target = onnx.load(path), path.with_stem(f"{form}_{name}")
        del source.graph.value_info[:]
        if form == "dynamic":
            quantization.quantize_dynamic(
                source, target, weight_type=QuantType.QUInt8 if name == "cnn" else QuantType.QInt8
            )
        else:
            quantization.quantize_static(source, target, Samples(path, shapes), **QUANTISED[form])


if __name__ == "__main__":
    for each in sys.argv[1:] or MODELS:
        export(each)
