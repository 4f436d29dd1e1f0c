"""Prints the tables of docs/performance.md, and exits with 1 if a figure misses its target."""

import argparse
import sys

from tests.support import corpus

from . import bands, cycles, host, other_types, pico, qemu
from .models import MODELS
from .report import misses

PARTS = {
    "records": cycles.records_table,
    "cycles": qemu.cycle_table,
    "instructions": qemu.instruction_table,
    "types": other_types.products_table,
    "release1": cycles.release_1_table,
    "exports": cycles.exports_table,
    "corpus": cycles.corpus_table,
    "streamed": qemu.streamed_table,
    "ram": qemu.ram_table,
    "bands": bands.least_ram_table,
    "heaps": bands.small_heap_table,
    "camera": bands.camera_table,
    "pico": pico.pico_table,
    "cores": pico.cores_table,
    "helium": qemu.helium_table,
    "xtensa": qemu.xtensa_table,
    "host": host.host_table,
    "build": host.build_time,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.bench", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="print only these tables")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS), help="measure only these models")
    arguments = parser.parse_args()
    if not corpus.PRESENT:
        sys.exit("The benchmark needs the corpus of models. Set TINYARENA_CORPUS to its folder.")
    for part in arguments.parts:
        PARTS[part](arguments.models)
    print("\n" + "\n".join(f"MISSED: {miss}." for miss in misses) if misses else "\nNo figure misses its target.")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
