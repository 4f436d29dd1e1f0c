"""Installed outside the checkout, tinyarena deploys."""

import os
import subprocess
import sys

import pytest

from tests.deploy.mip_index import ROOT
from tests.deploy.samples import runs, sample
from tests.support.requirements import require

# The dependencies are this environment's. The first entry of the path must be where the package comes from.
_RUN = """
import sys, tinyarena, tinyarena_host.cli
assert all(module.__file__.startswith(sys.argv[1]) for module in (tinyarena, tinyarena_host))
sys.exit(tinyarena_host.cli.main(sys.argv[2:]))
"""


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "-q", "--disable-pip-version-check", *map(str, arguments)], check=True)


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.campaign)])
def test_deploy_works_from_an_installation(get_board, tmp_path, source):
    board, site = get_board("m0", package=False), tmp_path / "site"
    if source == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    else:
        require((ROOT / ".git").exists(), "this is no git checkout")
    pip("install", "--no-deps", "--target", site, next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"))
    command = [sys.executable, "-c", _RUN, site, "deploy", sample(1).save(tmp_path), "--port", board.port]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    assert runs(board, "net.arena", sample(1))
