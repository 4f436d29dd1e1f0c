"""MindSpore Lite's own converter and runtime, for make_mindspore.py. Runs under Python 3.7 with mindspore-lite 2.0.0.

convert SOURCE TARGET.ms [CONFIG]
run MODEL.ms INPUTS.npz OUTPUTS.npz
"""

import sys

import mindspore_lite as lite
import numpy as np


def convert(source, target, config=""):
    converter = lite.Converter()
    converter.save_type = lite.ModelType.MINDIR_LITE
    converter.convert(lite.FmkType.TFLITE, source, target[: -len(".ms")], config_file=config)


def run(path, inputs, outputs):
    context = lite.Context()
    context.target = ["cpu"]
    context.cpu.thread_num = 1
    model = lite.Model()
    model.build_from_file(path, lite.ModelType.MINDIR_LITE, context)
    arrays, steps = np.load(inputs), []
    for sample in range(len(arrays["in0"])):
        tensors = model.get_inputs()
        for index, tensor in enumerate(tensors):
            tensor.set_data_from_numpy(np.ascontiguousarray(arrays[f"in{index}"][sample]))
        steps.append([tensor.get_data_to_numpy().copy() for tensor in model.predict(tensors)])
    np.savez(outputs, **{f"out{index}": np.stack([step[index] for step in steps]) for index in range(len(steps[0]))})


if __name__ == "__main__":
    {"convert": convert, "run": run}[sys.argv[1]](*sys.argv[2:])
