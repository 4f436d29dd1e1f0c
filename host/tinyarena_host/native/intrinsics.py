"""What host-only subset code, such as a tuned variant, may use beyond the device's subset.

The translator knows these by identity. Those that deal in addresses have no meaning in Python, and cannot be run.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from tinyarena.kernels.subset import Ints

_Array = TypeVar("_Array")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_ONLY_TRANSLATED = "this exists only in machine code"


def advance(array: _Array, elements: int) -> _Array:
    """The array that starts so many elements further on, or back."""
    raise TypeError(_ONLY_TRANSLATED)


def as_int8(array: object) -> Ints:
    raise TypeError(_ONLY_TRANSLATED)


def as_uint8(array: object) -> Ints:
    raise TypeError(_ONLY_TRANSLATED)


def as_int16(array: object) -> Ints:
    raise TypeError(_ONLY_TRANSLATED)


def as_int32(array: object) -> Ints:
    """The array must start on a multiple of four bytes."""
    raise TypeError(_ONLY_TRANSLATED)


def as_unaligned_int32(array: object) -> Ints:
    """Words at any address. A CPU that cannot load them takes them a byte at a time."""
    raise TypeError(_ONLY_TRANSLATED)


def stack_words(count: int) -> Ints:
    """A constant number of int32s, uninitialised, that last until the function returns."""
    return [0] * count


def store_address(words: Ints, index: int, array: object) -> None:
    """Write where `array` starts at `words[index]`. That takes two words on a 64-bit CPU."""
    raise TypeError(_ONLY_TRANSLATED)


def unrolled(*bounds: int) -> range:
    """A `range` with constant bounds. The loop's body is translated once for each value, which is then a constant."""
    return range(*bounds)


def inline(function: _Function) -> _Function:
    """Copy the function into each caller. An argument that is a constant there is one within it too."""
    function.__dict__["inline"] = True
    return function


def noinline(function: _Function) -> _Function:
    """Compile the function by itself, and keep one copy for all callers."""
    function.__dict__["inline"] = False
    return function


def assembled(generator: Callable[[Mapping[str, int], Mapping[str, int]], bytes]) -> Callable[[_Function], _Function]:
    """Make a stub stand for a leaf routine in C's calling convention.

    `generator(constants, slots)` gives its position-independent code, which starts on a multiple of four bytes. It gets
    the specialised values of the record among the arguments, and the byte offsets of all its other fields.
    """
    return _generated_by(generator)


def llvm_function(generator: Callable[[Mapping[str, int], Mapping[str, int]], str]) -> Callable[[_Function], _Function]:
    """As `assembled`, but the generator gives the text of an LLVM module that defines `@routine`."""
    return _generated_by(generator)


def _generated_by(generator: object) -> Callable[[_Function], _Function]:
    def mark(stub: _Function) -> _Function:
        stub.__dict__["generator"] = generator
        return stub

    return mark
