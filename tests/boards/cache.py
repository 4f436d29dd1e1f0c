"""Keeps what is downloaded or built, for all the processes and checkouts of one user."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path


def place(name: str, inputs: Iterable[str | Path]) -> Path:
    """Where the cache keeps what is made from these texts and files. It exists only once it is whole."""
    key = hashlib.sha256(repr([item.read_bytes() if isinstance(item, Path) else item for item in inputs]).encode())
    root = Path(os.environ.get("TINYARENA_BOARD_CACHE", Path.home() / ".cache" / "tinyarena-boards")).absolute()
    return root / f"{name}-{key.hexdigest()[:12]}"


def cached(name: str, inputs: Iterable[str | Path], make: Callable[[Path], Path]) -> Path:
    """What `make` returned, given an empty folder. It runs once for each content of the inputs."""
    result = place(name, inputs)
    if result.exists():
        return result
    result.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{result}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not result.exists():
            print(f"Preparing {name} for the emulated boards.", file=sys.stderr)
            work = Path(f"{result}.work")
            shutil.rmtree(work, ignore_errors=True)  # left by a build that failed
            work.mkdir()
            make(work).rename(result)
            shutil.rmtree(work, ignore_errors=True)
    return result


def run(*command: str | Path, cwd: Path, **environment: str) -> None:
    """Run a step of a build, which is silent unless it fails."""
    step = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if step.returncode:
        raise RuntimeError(f"{step.stdout[-4000:]}\n{command[0]} failed in {cwd}")
