"""The Cortex-M55 and M85, whose vector unit is Helium."""
