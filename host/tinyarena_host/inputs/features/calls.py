"""Reads the text of a call. It is parsed and never evaluated: each name leads to our own account of that function."""

from __future__ import annotations

import ast
import functools
import inspect
import os
import re
import sys
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from ...graph.errors import TinyArenaError
from . import librosa, tensorflow, torchaudio  # noqa: F401 (they fill FUNCTIONS)
from .arguments import FUNCTIONS, Name, Refused, float_type, is_number, require
from .arithmetic import combine
from .recipe import Recipe, Samples

# As the training scripts of MLPerf Tiny's keyword spotting and anomaly detection have them.
PRESETS = {
    "mlperf_kws": "tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log("
    "tf.abs(tf.signal.stft(y / tf.reduce_max(y), frame_length=480, frame_step=320)) "
    "@ tf.signal.linear_to_mel_weight_matrix(40, 257, 16000, 20, 4000) + 1e-6))[..., :10]",
    "mlperf_ad": "10 * np.log10("
    "librosa.melspectrogram(sr=16000, n_fft=1024, hop_length=512, n_mels=128) + sys.float_info.epsilon).T",
}

_MOST_CHARACTERS = 2000
_LARGEST = 1e30
_ALIASES = {"numpy": "np", "tensorflow": "tf", "audio_ops": "tf", "contrib_audio": "tf", "T": "torchaudio"}
_ALIASES |= {"transforms": "torchaudio", "nn": "torch"}
_MODULES = {"feature", "core", "util", "transforms", "nn", "signal", "math", "linalg", "raw_ops"}
_TAKES_SAMPLES_FIRST = (tensorflow.stft, tensorflow.audio_spectrogram)
_FILE_SUFFIX = re.compile(r"\.(tflite|circle|pb|ms|onnx|arena)$", re.IGNORECASE)


def is_call(text: str) -> bool:
    """As against the name of a file, which may have brackets too."""
    looks_like_one = "(" in text or text.startswith(("librosa.", "torchaudio.", "tf."))
    return text in PRESETS or (looks_like_one and not _FILE_SUFFIX.search(text) and not os.path.isfile(text))


@functools.lru_cache(maxsize=8)
def read_call(text: str) -> Recipe:
    try:
        require(len(text) <= _MOST_CHARACTERS, f"it is longer than {_MOST_CHARACTERS} characters", "Shorten it")
        with np.errstate(all="ignore"):
            recipe = _operand(_parse(PRESETS.get(text, text)))
        if not isinstance(recipe, Recipe):
            raise Refused("it gives no features", "Write a call such as librosa.mfcc(sr=16000, n_mfcc=13)")
        numbers = np.abs([recipe.factor, recipe.floor, recipe.addend, *recipe.bias])
        require(recipe.factor and (numbers <= _LARGEST).all(), "a number in it is too large, or a factor is zero")
        return recipe.real()
    except Refused as refusal:
        raise TinyArenaError(f"--frontend: {refusal}") from None
    except RecursionError:
        raise TinyArenaError("--frontend: the call is nested too deeply. Simplify it.") from None
    except (OverflowError, ZeroDivisionError):
        raise TinyArenaError("--frontend: a number in it is too large, or is divided by zero. Correct it.") from None


def _parse(text: str) -> ast.expr:
    try:
        return ast.parse(" ".join(text.splitlines()).strip(), mode="eval").body
    except (SyntaxError, ValueError, MemoryError) as error:
        cause = f"it is no Python expression ({getattr(error, 'msg', 'it is malformed')})"
        raise Refused(cause, "Check its brackets, and that the shell has left its quotation marks") from None


def _operand(node: ast.expr) -> Any:
    """A transform that has not been applied stands for its result on the samples."""
    value = _value(node)
    return value(Samples()) if callable(value) else value


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(variable):
            return Name(variable) if variable == "float" else Samples()
        case ast.Dict(keys, values):
            return {_key(key): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.UnaryOp(ast.USub(), operand):
            return combine(ast.Mult, _operand(operand), -1)
        case ast.BinOp(left, kind, right):
            operands = _operand(left), _operand(right)
            try:
                return combine(type(kind), *operands)
            except (Refused, ValueError) as refusal:
                cause = str(refusal) if isinstance(refusal, Refused) else "it has no real value. Correct it."
                raise TinyArenaError(f"--frontend: in {_shortened(node)}, {cause}") from None
        case ast.Attribute(ast.Call(function, [dtype], []), "eps") if _name(function) in ("np.finfo", "torch.finfo"):
            return float(np.finfo(f"float{float_type('dtype', _value(dtype))}").eps)
        case ast.Attribute(source, "T") if isinstance(recipe := _operand(source), Recipe):
            return replace(recipe, features_first=not recipe.features_first)
        case ast.Attribute() if name := _name(node):
            return sys.float_info.epsilon if name == "sys.float_info.epsilon" else Name(name)
        case ast.Subscript(source, index):
            return _subscript(_operand(source), index.elts if isinstance(index, ast.Tuple) else [index])
        case ast.Call():
            return _call(node)
    raise Refused(f"{_shortened(node)} is not supported")


def _key(node: ast.expr | None) -> Any:
    """A bare name too, since a shell takes the inner quotation marks from "...{"n_fft": 400}"."""
    match node:
        case ast.Constant(key) | ast.Name(key):
            return key
    raise Refused("a dictionary's keys must be names", "Write it as in {'n_fft': 400}")


def _shortened(node: ast.expr) -> str:
    text = ast.unparse(node)
    return text if len(text) <= 60 else f"{text[:28]} ... {text[-28:]}"


def _name(node: ast.expr) -> str | None:
    """The library and the function, without the modules between them."""
    text = ast.unparse(node)
    if not re.fullmatch(r"[\w.]+", text):
        return None
    library, *rest = text.split(".")
    return ".".join([_ALIASES.get(library, library), *(part for part in rest[:-1] if part not in _MODULES), *rest[-1:]])


def _subscript(source: Any, indices: list[ast.expr]) -> Any:
    texts = [ast.unparse(index) for index in indices]
    if isinstance(source, Samples) and set(texts) <= {":", "...", "None"}:
        return source
    if isinstance(source, Recipe):
        forms = (["*"], ["*", ":"], ["...", "*", ":"]) if source.features_first else ([":", "*"], ["...", "*"])
        for at, index in enumerate(indices):
            if isinstance(index, ast.Slice) and not index.step and [*texts[:at], "*", *texts[at + 1 :]] in forms:
                ends: list[Any] = [end and _value(end) for end in (index.lower, index.upper)]
                if all(end is None or (is_number(end) and end % 1 == 0) for end in ends):
                    first, last = (None if end is None else int(end) for end in ends)
                    return source.picked(slice(first, last))
    raise Refused("a slice may only pick some of the cepstral coefficients")


def _call(node: ast.Call) -> Any:
    name = _name(node.func)
    require(all(keyword.arg for keyword in node.keywords), "** is not supported", "Write the keywords out")
    if repeated := [name for name, count in Counter(each.arg for each in node.keywords).items() if count > 1]:
        raise Refused(f"the keyword {repeated[0]} is given twice", "Leave one out")
    if name is None and isinstance(method := node.func, ast.Attribute):  # a tensor's x.log() is torch.log(x)
        require(f"torch.{method.attr}" in FUNCTIONS, f"the method {method.attr} is not supported")
        return _call(ast.Call(ast.Attribute(ast.Name("torch"), method.attr), [method.value, *node.args], node.keywords))
    if name is None:
        transform = _value(node.func)
        require(
            callable(transform) and len(node.args) == 1 and not node.keywords, f"{_shortened(node)} is not supported"
        )
        return transform(_operand(node.args[0]))
    if name == "dict" and not node.args:
        return {keyword.arg: _value(keyword.value) for keyword in node.keywords}
    require(name in FUNCTIONS, f"the function {_shortened(node.func)} is not supported")
    function = FUNCTIONS[name]
    arguments = [*map(_value if function is torchaudio.sequential else _operand, node.args)]
    keywords = {str(keyword.arg): _operand(keyword.value) for keyword in node.keywords}
    if function in _TAKES_SAMPLES_FIRST and arguments and is_number(arguments[0]):
        arguments.insert(0, Samples())
    try:
        if function is torchaudio.amplitude_to_db and arguments and isinstance(arguments[0], Recipe):
            return _apply(function, arguments[1:], keywords)(arguments[0])
        return _apply(function, arguments, keywords)
    except Refused as refusal:
        raise TinyArenaError(f"--frontend: in {ast.unparse(node.func)}, {refusal}") from None


def _apply(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    signature = inspect.signature(function)
    if "keywords" not in signature.parameters and (unknown := [x for x in keywords if x not in signature.parameters]):
        raise Refused(f"the keyword {unknown[0]} is not supported", "Leave it out, if that changes no feature")
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise Refused(f"the arguments do not fit ({error})", "Give them by keyword") from None
    return function(*arguments, **keywords)
