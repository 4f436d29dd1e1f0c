"""MicroPython code that the host sends to a board for the length of one command. None of it is installed.

`agent` goes first. The others are then executed in its namespace, so their imports of one another are only for the
type checker, and their names must not clash. What they import from the device package at their top is copied in.
"""
