"""Descriptions of a build, for people and for programs."""
