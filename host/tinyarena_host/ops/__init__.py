"""One file for each family of operators. Each registers itself with `lowers`."""
