"""Run neural networks from arena files."""
