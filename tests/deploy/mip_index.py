"""`python -m tests.deploy.mip_index` rewrites package.json, from which mip installs the device package."""

import json
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parents[2]
INDEX = ROOT / "package.json"


def current_index():
    paths = sorted(file.relative_to(ROOT / "device").as_posix() for file in (ROOT / "device").rglob("*.py"))
    urls = ",\n".join(f"    {json.dumps([path, f'device/{path}'])}" for path in paths)
    return f'{{\n  "version": "{version("tinyarena")}",\n  "urls": [\n{urls}\n  ]\n}}\n'


if __name__ == "__main__":
    INDEX.write_text(current_index())
