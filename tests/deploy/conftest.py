import contextlib

import pytest

from tests.deploy.samples import older_release, sample
from tinyarena_host import deploy
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.project.pipeline import prepare


@pytest.fixture(scope="session")
def flash_images():
    return {}


@pytest.fixture
def deployed(get_board, flash_images, tmp_path):
    """Gives an m0, whose serial port is the fastest, with sample 1 as net.arena and sample 3 as other.arena."""

    def get(fat=False, is_old=False, heap_kib=192, flash_kib=512):
        board, key = get_board("m0", fat=fat, flash_kib=flash_kib, package=False), (fat, is_old, flash_kib)
        if key not in flash_images:
            with older_release() if is_old else contextlib.nullcontext():
                deploy(sample(1).save(tmp_path), port=board.port)
                other = arena_of(prepare(sample(3).save(tmp_path)), [board.arch])
            board.put_files({"other.arena": other})
            flash_images[key] = board.snapshot()
        board.wipe(heap_kib, fat=fat, flash_kib=flash_kib, flash=flash_images[key])
        board.reset()
        return board

    return get
