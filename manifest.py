# To freeze the device package into custom firmware, include() this file in the board's manifest.
# ruff: noqa: F821 (MicroPython's build defines these functions)
metadata(description="Run neural networks from arena files.", version="0.1.0", license="MIT")
package("tinyarena", base_path="device", opt=3)
