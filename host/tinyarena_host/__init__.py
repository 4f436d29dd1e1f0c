"""Host side of tinyarena: build, simulate and deploy models."""
