"""Keras files and SavedModels, which TensorFlow converts to TFLite for us, in a process of its own."""

from __future__ import annotations

import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ..files import read_file
from ..graph.errors import TinyArenaError
from ..graph.limits import MOST_FILE_BYTES
from .flatbuffer import printable
from .zips import SIGNATURE, ZIP_FAULTS, is_readable, open_zip

SAVED_MODEL = "saved_model.pb"
MOST_MEMBERS = 20_000  # of a zip with a model; Edge Impulse's library has a few thousand
_OTHER_PYTHON = "TINYARENA_TENSORFLOW_PYTHON"
_MOST_SECONDS = 900
_MOST_MEMORY_BYTES = 8 << 30

# Safe mode refuses layers that hold Python code. Flex operators are allowed, so that our message names them.
# The converter shuffles a model's ends and renames them, so its signature is used to undo that.
_SCRIPT = """
import re, sys
try:
    if sys.platform == "linux":
        import resource
        resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[2]), resource.getrlimit(resource.RLIMIT_DATA)[1]))
    import keras, tensorflow as tf
    from tensorflow.lite.tools import flatbuffer_utils
    source, names = "saved", {}
    if sys.argv[1] == source:
        converter = tf.lite.TFLiteConverter.from_saved_model(source)
    else:
        version = tuple(map(int, re.findall("[0-9]+", keras.__version__)[:3]))
        if version < (3, 12, 1) or (3, 13) < version < (3, 13, 2):
            raise ImportError(f"the safe mode of Keras {keras.__version__} has holes: run pip install --upgrade keras")
        model = keras.saving.load_model(sys.argv[1], compile=False, safe_mode=True)
        inputs = [
            keras.Input(batch_shape=(x.shape[0] or 1, *x.shape[1:]), dtype=x.dtype, name=f"end_{at}")
            for at, x in enumerate(model.inputs)
        ]
        is_nested = isinstance(model, keras.Model) and hasattr(model, "_inputs_struct")
        given = keras.tree.pack_sequence_as(model._inputs_struct, inputs) if is_nested else inputs[0]
        outputs = keras.tree.flatten_with_path(model(given, training=False))
        names = {x.name: own.name for x, own in zip(inputs, model.inputs)}
        names |= {f"output_{at}": path[0] for at, (path, _) in enumerate(outputs) if [*map(type, path)] == [str]}
        converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(inputs, [x for _, x in outputs]))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    converter.allow_custom_ops = True
    converted = flatbuffer_utils.convert_bytearray_to_object(converter.convert())
    for signature in converted.signatureDefs or ():
        graph = converted.subgraphs[signature.subgraphIndex]
        for side in ("inputs", "outputs"):
            ends = {end.name.decode(): end.tensorIndex for end in getattr(signature, side) or ()}
            order = sorted(ends, key=lambda key: re.sub("[0-9]+", lambda number: number[0].zfill(9), key))
            setattr(graph, side, [ends[key] for key in order])
            for key in order:
                graph.tensors[ends[key]].name = names.get(key, key)
    result = flatbuffer_utils.convert_object_to_bytearray(converted)
except Exception as error:
    open("fault.txt", "w", encoding="utf-8").write(f"{type(error).__name__}: {error}")
else:
    open("result.tflite", "wb").write(result)
"""


def is_keras_archive(data: bytes, name: str) -> bool:
    """Refuses a zip beyond the limits, which Keras would unpack whole."""
    try:
        with open_zip(data, name, MOST_MEMBERS, MOST_FILE_BYTES) as archive:
            names = [member.filename for member in archive.infolist() if is_readable(member)]
            return {"config.json", "model.weights.h5"} <= set(names)
    except ZIP_FAULTS:
        return False


def convert_keras(data: bytes, name: str) -> bytes | None:
    """None if the data is no file of Keras's, nor the graph of a SavedModel in the folder that `name` names."""
    if data.startswith(b"\x89HDF\r\n\x1a\n"):
        return _convert({"model.h5": data}, "model.h5", name)
    if data.startswith(SIGNATURE) and b"model.weights.h5" in data and is_keras_archive(data, name):
        return _convert({"model.keras": data}, "model.keras", name)
    if data.startswith(b"\x08\x01\x12") and b"serve" in data:
        folder = Path(name) if Path(name).is_dir() else Path(name).parent
        files = (folder / "variables").glob("variables.*")
        return convert_saved_model(
            data, {file.name: read_file(file, "variables", MOST_FILE_BYTES) for file in files}, name
        )
    return None


def convert_saved_model(graph: bytes, variables: Mapping[str, bytes], name: str) -> bytes:
    is_safe = re.compile(r"variables\.[\w-]+").fullmatch
    files = {f"saved/variables/{file}": data for file, data in variables.items() if is_safe(file)}
    return _convert({f"saved/{SAVED_MODEL}": graph, **files}, "saved", name)


def _convert(files: Mapping[str, bytes], source: str, name: str) -> bytes:
    python = os.environ.get(_OTHER_PYTHON) or (importlib.util.find_spec("tensorflow") and sys.executable)
    if not python:
        raise TinyArenaError(
            f"{name} is a {'TensorFlow SavedModel' if source == 'saved' else 'Keras model'}, which needs TensorFlow to "
            "convert it. Run `pip install 'tinyarena[keras]'`, or convert it with tf.lite.TFLiteConverter and pass the "
            ".tflite file."
        )
    with tempfile.TemporaryDirectory() as folder:
        for file, data in files.items():
            Path(folder, file).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, file).write_bytes(data)
        try:
            environment = os.environ | {"KERAS_BACKEND": "tensorflow"}
            program = os.path.abspath(python) if os.sep in python else python
            command = [program, "-c", _SCRIPT, source, str(_MOST_MEMORY_BYTES)]
            subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=_MOST_SECONDS)
        except subprocess.TimeoutExpired:
            raise TinyArenaError(
                f"TensorFlow took over {_MOST_SECONDS} seconds on {name}. Use a smaller model."
            ) from None
        except OSError as error:
            raise TinyArenaError(f"cannot run {python}: {error.strerror}. Check {_OTHER_PYTHON}.") from None
        result, fault = Path(folder, "result.tflite"), Path(folder, "fault.txt")
        if result.exists():
            return result.read_bytes()
        cause = printable(" ".join(fault.read_text("utf-8").split())[:300]) if fault.exists() else "it stopped"
    raise TinyArenaError(
        f"TensorFlow cannot convert {name} in Keras's safe mode ({cause}). If it has Lambda or custom layers, or is "
        "from Keras 2, load it in your own code, convert it with tf.lite.TFLiteConverter, and pass the .tflite file."
    )
