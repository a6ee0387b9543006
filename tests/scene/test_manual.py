import re
from pathlib import Path

import pytest

import tarnlight as tl
from tarnlight.scene.types import Table

MANUAL = (Path(__file__).parents[2] / "docs" / "scenes.md").read_text("utf-8")


@pytest.mark.parametrize("table", Table.__subclasses__(), ids=lambda table: table.__name__)
def test_manual_describes_every_key(table):
    (section,) = (section for section in MANUAL.split("\n#") if f"(`{table.__name__}`)" in section)
    keys = [key for kind in (table, *table.__subclasses__()) for key in kind.__struct_fields__]
    assert [key for key in keys if f"`{key}`" not in section] == []


def test_manuals_example_loads(tmp_path):
    (tmp_path / "a.toml").write_text(re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1])
    assert [item.name for item in tl.load(tmp_path / "a.toml").objects] == ["floor", "ball"]
