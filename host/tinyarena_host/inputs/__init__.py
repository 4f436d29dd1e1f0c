"""The user's data, and how sensors feed a model."""
