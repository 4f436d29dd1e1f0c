"""Takes a board's code out of an object file, with the calls that the linker has to complete."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Any

from elftools.elf.elffile import ELFFile

from ..link import Call, Fragment, LinkError, Patch


def read_fragment(name: str, data: bytes, patches: Mapping[int, Patch]) -> Fragment:
    """`patches` says how to apply each type of relocation. Any other type means that the code is not self-contained."""
    elf = ELFFile(io.BytesIO(data))
    sections: list[Any] = list(elf.iter_sections())
    text_index = next(index for index, section in enumerate(sections) if section.name == ".text")
    symbols = list(next(each for each in sections if each.name == ".symtab").iter_symbols())
    labels = {
        symbol.name: symbol["st_value"] & ~1  # without the bit that marks Thumb code
        for symbol in symbols
        if symbol["st_shndx"] == text_index and symbol["st_info"]["type"] == "STT_FUNC"
    }
    calls = []
    for section in sections:
        if section.name in (".rel.text", ".rela.text"):
            for relocation in section.iter_relocations():
                kind, symbol = relocation["r_info_type"], symbols[relocation["r_info_sym"]].name
                if kind not in patches or relocation.entry.get("r_addend"):
                    raise LinkError(f"{name} refers to '{symbol}' by a relocation of type {kind}")
                calls.append(Call(relocation["r_offset"], symbol, patches[kind]))
    return Fragment(name, sections[text_index].data(), labels, calls)
