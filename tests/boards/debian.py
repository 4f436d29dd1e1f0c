"""The firmware's sources, from Debian 13. Nothing here installs a package or touches the system's apt state."""

import os
import subprocess
from pathlib import Path

from .cache import cached, place, run

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
APT_GET = ("apt-get", "-qq", "-oAPT::Sandbox::User=root")  # apt's own user could not write to the cache

_RELEASE = "trixie"
_SOURCES = ("micropython", "mbedtls")
_PACKAGES = ("pico-sdk-source", "tinyusb-source")
INPUTS = (_RELEASE, *_SOURCES, *_PACKAGES)


def _mirror() -> str | None:
    """DEBIAN_MIRROR, or the one that this machine's apt uses. Ubuntu's uses none."""
    if named := os.environ.get("DEBIAN_MIRROR"):
        return named
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    return next(iter(subprocess.check_output(query, text=True).split()), None)


def missing() -> str | None:
    if place("sources", INPUTS).exists() or _mirror():
        return None
    return "apt knows no mirror of Debian: run apt-get update, or set DEBIAN_MIRROR to one's address"


def unpack_source(name: str, folder: Path) -> None:
    """A project's own release, without Debian's patches."""
    folder.mkdir(parents=True, exist_ok=True)
    archive = next(path for path in _downloads().glob(f"{name}_*.orig.tar.*") if path.suffix != ".asc")
    run("tar", "xf", archive, "--strip-components=1", cwd=folder)


def unpack_package(name: str, folder: Path) -> None:
    run("dpkg-deb", "--extract", next(_downloads().glob(f"{name}_*.deb")), folder, cwd=folder.parent)


def _downloads() -> Path:
    return cached("sources", INPUTS, _download)


def _download(work: Path) -> Path:
    if reason := missing():
        raise RuntimeError(reason)
    (work / "lists" / "partial").mkdir(parents=True)
    (work / "files").mkdir()
    lines = [f"{kind} [signed-by={KEYRING}] {_mirror()} {_RELEASE} main\n" for kind in ("deb", "deb-src")]
    (work / "sources.list").write_text("".join(lines))
    apt_get = [*APT_GET, f"-oDir::Etc::SourceList={work}/sources.list", "-oDir::Etc::SourceParts=-"]
    apt_get += [f"-oDir::State::Lists={work}/lists", f"-oDir::Cache={work}"]
    for action in (["update", "--error-on=any"], ["source", "--download-only", *_SOURCES], ["download", *_PACKAGES]):
        run(*apt_get, *action, cwd=work / "files")
    return work / "files"
