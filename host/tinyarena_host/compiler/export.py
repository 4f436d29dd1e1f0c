"""A build as the complete file that boards and later releases get."""

from __future__ import annotations

from collections.abc import Sequence

from tinyarena import selftest

from ..arena import source, write_arena
from .build import NESTED, Build
from .tracing import self_test


def arena_of(build: Build, archs: Sequence[str] = ()) -> bytes:
    """With the model's source, its self-test, and machine code for each of `archs`."""
    nested = {NESTED + name: arena_of(part, archs) for name, part in build.nested.items()}
    own = {source.ATTACHMENT: source.encode_source(build.graph, build.layout), selftest.ATTACHMENT: self_test(build)}
    return write_arena(build.layout, build.sections(archs), {**build.attachments, **nested, **own})
