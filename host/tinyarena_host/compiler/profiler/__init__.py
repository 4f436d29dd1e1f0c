"""Counts the instructions and estimates the cycles of a model's machine code, under Unicorn."""

from .profile import LoopProfile, Profile, StepProfile, profile

__all__ = ["LoopProfile", "Profile", "StepProfile", "profile"]
