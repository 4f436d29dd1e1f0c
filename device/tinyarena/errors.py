"""The package's own exception."""


class ArenaError(ValueError):
    """The file is damaged, or does not match this package or board."""
