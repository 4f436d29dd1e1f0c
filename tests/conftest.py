import os

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers fill the cores already, and its idle threads spin
pytest.register_assert_rewrite("tests.support")
pytest_plugins = ["tests.boards.fixtures"]
