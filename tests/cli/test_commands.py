import json
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import tarnlight as tl


@pytest.fixture
def render(run, device):
    return lambda arguments="": run(f"render ball.toml --device {device} --size 16x12 {arguments}")


@pytest.fixture
def times(monkeypatch):
    """The world's time at each render."""
    seen, original = [], tl.World.render

    def render(world, *arguments, **options):
        seen.append(world.time)
        return original(world, *arguments, **options)

    monkeypatch.setattr(tl.World, "render", render)
    return seen


def test_picture_is_named_after_its_scene_and_taken_at_its_start(render, times):
    result = render()
    assert (result.status, result.out, result.new_files) == (0, "Wrote ball.png\n", ["ball.png"])
    assert Image.open("ball.png").size == (16, 12)
    assert times == pytest.approx([0.25])


def test_command_gives_the_bytes_of_the_api(render, device):
    render("--samples 2 --seed 7 --time 0 --passes color,depth --set objects.ball.shape.radius=0.8")
    scene = tl.load("ball.toml")
    scene.objects[0].shape.radius = 0.8
    frame = tl.World(scene, device=device, seed=7).render(size=(16, 12), samples=2)
    with np.load("ball.npz") as passes:
        assert list(passes) == ["color", "depth"]
        np.testing.assert_array_equal(passes["color"], frame["color"])
        assert passes["depth"].min() == pytest.approx(3.2, abs=0.1)


def test_video_holds_seconds_times_fps_frames(render, times):
    assert render("--time 1 --seconds 0.3 --fps 10").new_files == ["ball.mp4"]
    with av.open("ball.mp4") as container:
        assert len(list(container.decode(video=0))) == 3
    assert times == pytest.approx([1, 1.1, 1.2])


def test_interpolated_video_keeps_its_length_and_counts_its_traced_frames_apart(render, times):
    result = render("--time 0 --seconds 0.8 --fps 10 --interpolate 3 --set camera.orbit=20")
    assert result.out == "Wrote ball.mp4: 4 traced and 4 interpolated\n"
    assert times == pytest.approx([0, 0.3, 0.6, 0.7])
    with av.open("ball.mp4") as container:
        assert container.streams.video[0].average_rate == 10 and len(list(container.decode(video=0))) == 8


def test_interpolated_files_lie_in_order_between_the_traced_ones(render):
    moving = "--set objects.ball.velocity=[1,0,0] --set objects.ball.material.emission=[9,9,9] --set camera.fov=70"
    files = render(f"--time 0 --seconds 1 --fps 4 --interpolate 3 --passes color {moving}").new_files
    lights = [np.load(file)["color"].sum(axis=(0, 2)) - 36 for file in files]
    steps = np.diff([np.average(np.arange(16), weights=light) for light in lights])
    assert len(files) == 4 and steps == pytest.approx(steps.mean(), rel=0.3) and steps.mean() > 0.4


def test_denoise_takes_sixteen_samples_unless_told(render, device):
    render("--denoise --time 0 --passes color")
    frame = tl.World(tl.load("ball.toml"), device=device).render((16, 12), samples=16, denoise=True)
    np.testing.assert_array_equal(np.load("ball.npz")["color"], frame["color"])


def test_denoise_without_its_extra_is_refused_before_any_work(render, monkeypatch):
    monkeypatch.setitem(sys.modules, "mitsuba_oidn", None)
    monkeypatch.setattr(tl, "World", None)
    result = render("--denoise")
    assert (result.status, result.new_files, len(result.errors)) == (2, [], 1)
    assert "--denoise: " in result.errors[0] and 'pip install "tarnlight[denoise]"' in result.errors[0]


def test_video_without_seconds_lasts_four(render, times):
    render("-o a.gif --fps 0.5 --time 0")
    assert times == pytest.approx([0, 2])


def test_stills_over_time_are_numbered(render):
    assert render("-o a.exr --seconds 1 --fps 2").new_files == ["a_0000.exr", "a_0001.exr"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--size 900000x900000", "GB"),
        ("--set liquid.bounds=[[0,0,0],[9,9,9]] --set liquid.depth=5 --set liquid.cell=0.0001", "liquid.cell"),
        ("--set objects.ball.shape.type=model --set objects.ball.shape.path=empty.obj", "empty.obj"),
        ("--set sky.type=image --set sky.path=empty.hdr", "empty.hdr"),
        ("--device gpu", "cuda:N"),
    ],
)
def test_what_the_world_refuses_is_one_line_that_names_the_scene(render, arguments, message):
    Path("empty.obj").touch()
    Path("empty.hdr").touch()
    result = render(arguments)
    assert (result.status, result.out, len(result.errors), result.new_files) == (2, "", 1, [])
    assert "ball.toml: " in result.errors[0] and message in result.errors[0]


@pytest.mark.parametrize(
    ("failure", "status", "errors"),
    [(tl.SimulationError("it blew up"), 1, ["tarnlight: ball.toml: it blew up"]), (KeyboardInterrupt(), 130, [])],
)
def test_video_that_stops_midway_leaves_the_old_one(render, times, monkeypatch, failure, status, errors):
    def step(world, seconds):
        if times:
            raise failure

    monkeypatch.setattr(tl.World, "step", step)
    Path("a.mp4").write_text("old")
    result = render("-o a.mp4")
    assert (result.status, result.new_files, Path("a.mp4").read_text()) == (status, [], "old")
    assert result.errors[len(result.errors) - len(errors) :] == errors


def test_report_runs_from_the_first_instant_to_the_last(run, device):
    assert run(f"simulate tank.toml --device {device} --seconds 0.05 --fps 50 --report a.json").status == 0
    report = json.loads(Path("a.json").read_text())
    assert report["time"] == pytest.approx([0, 0.02, 0.04, 0.05])
    assert report["gauges"]["middle"] == pytest.approx([0.5] * 4, abs=0.02)
    assert report["liquid"]["volume"] == pytest.approx([0.5] * 4, abs=0.02)
    assert np.shape(report["liquid"]["bounds"]) == (4, 2, 3) and report["bodies"] == {}


@pytest.mark.parametrize(("scene", "summary"), [("tank", "Gauge middle: from 0."), ("ball", "no liquid")])
def test_simulation_without_a_report_prints_a_summary(run, device, scene, summary):
    result = run(f"simulate {scene}.toml --device {device} --seconds 0.02")
    assert "Simulated 0.02 s." in result.out and summary in result.out and not result.new_files


def test_unknown_benchmark_is_refused(run):
    result = run("bench nonesuch --json a.json")
    assert (result.status, len(result.errors), result.new_files) == (2, 1, [])
    assert "nonesuch" in result.errors[0]


def test_refusal_is_one_line_even_after_warp_has_started(run, device):
    command = [sys.executable, "-m", "tarnlight", "render", "ball.toml", "--device", device, "--size", "900000x900000"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1), result.stderr
