import pytest
from gltfs import Gltf


@pytest.fixture
def gltf(tmp_path):
    (tmp_path / "model").mkdir()
    return Gltf(tmp_path / "model")
