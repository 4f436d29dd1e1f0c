"""The manual lists every operator that the readers translate."""

import re
from pathlib import Path

from tinyarena_host.formats.graphdef.importers import IMPORTERS as TENSORFLOW
from tinyarena_host.formats.mindspore.importers import IMPORTERS as MINDSPORE

PAGE = Path(__file__).parents[2] / "docs" / "tensorflow-and-mindspore.md"


def test_the_operator_tables_are_complete():
    for section, importers in zip(PAGE.read_text().split("\n## MindSpore Lite"), (TENSORFLOW, MINDSPORE), strict=True):
        assert set(importers) - set(re.findall(r"\w+", section)) == set()
