"""Variants for all layers but the plain int8 ones: other types, groups, transposed layers and matrix products."""
