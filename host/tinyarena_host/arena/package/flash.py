"""What files take of a board's filesystem, which gives out whole blocks."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePosixPath

USUAL_BLOCK = 4096  # of littlefs on the Pico, the ESP32 and the nRF52

# What littlefs needs, which is more than FAT does.
FOLDER_BLOCKS = 2
_BLOCK_OVERHEAD = 8


def blocks_for(size: int, block: int) -> int:
    return -(-size // (block - _BLOCK_OVERHEAD))


def flash_bytes(package_files: Mapping[str, bytes], arena_bytes: int, block: int = USUAL_BLOCK) -> int:
    """For an arena, and these files in lib/tinyarena/."""
    folders = {folder for path in package_files for folder in PurePosixPath("tinyarena", path).parents}
    sizes = [arena_bytes, *map(len, package_files.values())]
    return block * (FOLDER_BLOCKS * len(folders) + sum(blocks_for(size, block) for size in sizes))
