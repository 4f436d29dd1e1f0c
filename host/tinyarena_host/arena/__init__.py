"""The arena file: writing one, and recovering the graph from one."""

from .reader import ArenaContents, is_arena, read_arena
from .writer import write_arena

__all__ = ["ArenaContents", "is_arena", "read_arena", "write_arena"]
