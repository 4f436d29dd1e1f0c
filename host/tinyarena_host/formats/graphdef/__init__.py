"""Frozen TensorFlow graphs, and single tensors as TensorProto."""

from .reader import looks_like_graphdef, read_graphdef
from .tensors import read_tensor_proto, write_tensor_proto

__all__ = ["looks_like_graphdef", "read_graphdef", "read_tensor_proto", "write_tensor_proto"]
