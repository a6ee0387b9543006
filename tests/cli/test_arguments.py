import subprocess
import sys
from pathlib import Path

import pytest

import tarnlight as tl
from tarnlight.cli.bench import print_results
from tarnlight.cli.options import read_source

# A command line, and what its message must hold.
BAD = [
    ("render gone.toml", "gone.toml: there is no such file or preset"),
    ("render [red]gone[/red].toml", "[red]gone[/red].toml: "),
    (f"render {'long/' * 40}a.toml", f"{'long/' * 40}a.toml: "),
    ("render ball.toml --size 0x4", "--size: '0x4'"),
    ("render ball.toml --size -4x4", "--size: '-4x4'"),
    ("render ball.toml --size 1280", "1280x720"),
    ("render ball.toml --size 20000x2 -o a.mp4", "16384 or less"),
    ("render ball.toml -o a.tiff", "a.tiff: unknown kind of file; use .png"),
    ("render ball.toml -o gone/a.png", "there is no folder gone"),
    ("render ball.toml -o a.npz --passes color,dept", "no pass 'dept'"),
    ("render ball.toml -o a.png --passes depth", "write .npz or .exr"),
    ("render ball.toml --time nan", "--time: nan"),
    ("render ball.toml --time -1", "--time: -1"),
    ("render ball.toml --seconds inf", "--seconds: inf"),
    ("render ball.toml --fps 0", "fps: 0"),
    ("render ball.toml --fps 60 -o a.gif", "to 50"),
    ("render ball.toml --samples 0", "--samples: 0"),
    ("render ball.toml --samples many", "--samples"),
    ("render ball.toml --interpolate 2", "--interpolate: ball.png is a single picture; add --seconds"),
    ("render ball.toml --seconds 1 --interpolate 0", "--interpolate: 0"),
    ("render ball.toml --seconds 1 --interpolate 2 -o a.npz", "cannot be interpolated; use --passes color"),
    ("render ball.toml --seconds 1 --interpolate 2 -o a.exr --passes color,id", "--interpolate: id cannot be"),
    ("render ball.toml --quality ultra", "--quality: 'ultra' is not a level; use preview, fast, balanced, high, best"),
    ("render ball.toml --set quality.reuse=true", 'use "direct", "off", "paths" or "replay"'),
    ("render ball.toml --seed -1", "--seed: -1"),
    ("render ball.toml --sise 4x4", "--size"),
    ("render ball.toml --set camera.fov", "KEY=VALUE"),
    ("render ball.toml --set camera.fvo=3", "ball.toml with --set: camera.fvo: unknown key; did you mean fov?"),
    ("render ball.toml --set camera.up=[0,1", "camera.up: [0,1 is not a TOML value"),
    ("render ball.toml --set objects.ball.shape.radius=nan", "objects.ball.shape.radius: nan"),
    ("render ball.toml --set sky.type=image --set sky.path=ball.png", "ball.png: is the scene's sky"),
    ("simulate tank.toml", "--seconds"),
    ("simulate tank.toml --seconds -1", "--seconds: -1"),
    ("simulate tank.toml --seconds 1 --fps nan", "fps: nan"),
    ("simulate tank.toml --seconds 1 --report tank.toml", "use .json"),
    ("bench --json gone/a.json", "there is no folder gone"),
    ("presets gone", "gone: there is no such preset"),
    ("rendr", "render"),
]


@pytest.mark.parametrize(("line", "message"), BAD, ids=[line[:70] for line, _ in BAD])
def test_bad_argument_exits_2_with_one_line_and_touches_nothing(run, line, message):
    Path("ball.png").write_text("old")
    result = run(line)
    assert (result.status, result.out, len(result.errors), result.new_files) == (2, "", 1, [])
    assert message in result.errors[0]
    assert Path("ball.png").read_text() == "old"


def test_help_and_bad_arguments_import_neither_warp_nor_numpy(run):
    Path("ball.png").touch()
    lines = ["--help", "render --help", "presets"] + [line for line, _ in BAD]
    program = (
        "import sys; from tarnlight.cli import main\n"
        f"for line in {lines!r}: main(line.split())\n"
        "print({'warp', 'numpy', 'rich'} & set(sys.modules))"
    )
    out = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert out.splitlines()[-1] == "set()"


def test_package_runs_as_a_module():
    out = subprocess.run([sys.executable, "-m", "tarnlight"], capture_output=True, text=True, check=True).stdout
    assert all(command in out for command in ("render", "simulate", "bench", "presets"))


def test_settings_are_toml_values_or_bare_words(run):
    settings = ["camera.fov=200", "camera.lens=fisheye", "objects.ball.position = [0, 1, 0]", 'sky={type="daylight"}']
    scene = read_source("ball.toml", settings, None).scene
    assert (scene.camera.fov, scene.camera.lens) == (200, "fisheye")
    assert (scene.objects[0].position, scene.sky) == ((0, 1, 0), tl.Daylight())


def test_printed_preset_is_a_scene_file(run):
    assert "pool" in run("presets").out.split()
    Path("mine.toml").write_text(run("presets pool").out)
    assert tl.load("mine.toml") == tl.load("pool")


def test_benchmark_tables_have_a_row_a_stage_and_a_figure(capsys):
    figures = {
        "frame": {"value": 7.25, "unit": "ms", "target": 6.6},
        "rays": {"value": 12345.6, "unit": "[/s]", "target": None},
    }
    print_results({"device": "H200", "workloads": {"pool": {"stages_ms": {"[photons]": 1.5}, "figures": figures}}})
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    for row in ("pool on H200", "[photons] 1.500", "frame 7.25 6.6 ms", "rays 12,346 [/s]"):
        assert row.split() in rows


def test_every_scene_type_is_exported():
    tables = {table.__name__ for table in tl.Scene.__base__.__subclasses__()}
    assert tables <= set(dir(tl)) and all(getattr(tl, name) for name in tl.__all__)


def test_quality_sets_the_level_and_set_has_the_last_word():
    assert read_source("cornell", None, None, quality="fast").scene.quality.level == "fast"
    assert read_source("cornell", ["quality.level=best"], None, quality="fast").scene.quality.level == "best"
