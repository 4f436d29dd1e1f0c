"""The benchmark behind docs/performance.md. `python -m tools.bench --help` shows how to run a part of it."""
