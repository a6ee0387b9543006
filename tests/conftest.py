import os
from pathlib import Path

import pytest

from tarnlight.compute.machine import Machine

SHARED = Path(os.environ.get("TARNLIGHT_SHARED", Path(__file__).parents[2] / "shared"))


def pytest_addoption(parser):
    parser.addoption("--device", default="auto", help="the device that the tests run on: auto, cpu or cuda[:N]")


@pytest.fixture(scope="session")
def device(request):
    return request.config.getoption("--device")


@pytest.fixture(scope="session")
def machine(device):
    return Machine(device)


@pytest.fixture(scope="session")
def shared():
    """Finds a reference file by its path in the shared folder. Without it a test skips by name, and fails in CI."""

    def find(name):
        path = SHARED / name
        if not path.exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs shared/{name}")
        return path

    return find
