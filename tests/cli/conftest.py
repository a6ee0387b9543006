import os
from pathlib import Path
from typing import NamedTuple

import pytest

from tarnlight.cli import main

BALL = """
start = 0.25
camera = { position = [0, 0, 4], look_at = [0, 0, 0], fov = 40 }
sky = { type = "uniform" }
objects = [{ name = "ball", shape = { type = "sphere", radius = 1 } }]
"""
TANK = """
liquid = { bounds = [[0, 0, 0], [1, 1, 1]], cell = 0.125, depth = 0.5 }
gauges = [{ name = "middle", at = [0.5, 0.5] }]
"""


class Result(NamedTuple):
    status: int
    out: str
    errors: list[str]
    new_files: list[str]


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command line in a folder that holds ball.toml and tank.toml."""
    monkeypatch.chdir(tmp_path)
    Path("ball.toml").write_text(BALL)
    Path("tank.toml").write_text(TANK)

    def run(line):
        before = set(os.listdir())
        status = main(line.split())
        out, errors = capfd.readouterr()
        return Result(status, out, errors.splitlines(), sorted(set(os.listdir()) - before))

    return run
