"""The options, and the way from a model's path to a `Build`."""
