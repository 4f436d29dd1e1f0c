"""Cortex-M."""
