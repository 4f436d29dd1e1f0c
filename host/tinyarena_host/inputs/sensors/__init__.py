"""How sensor data becomes a model's input: the options, and what the arena carries for the device's helpers."""

from .equipment import after_calibration, equip
from .options import SensorOptions, add_sensor_arguments

__all__ = ["SensorOptions", "add_sensor_arguments", "after_calibration", "equip"]
