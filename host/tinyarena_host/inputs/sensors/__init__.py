"""How sensor data becomes a model's input: the options, and what the arena carries for the device's helpers."""
