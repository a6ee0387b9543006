"""`tarnlight simulate`."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

from typer import Option

import tarnlight as tl
from tarnlight.cli import options
from tarnlight.cli.running import running
from tarnlight.formats.kinds import check_fps
from tarnlight.formats.output import output_path
from tarnlight.formats.report import JSON_SUFFIXES


def simulate(
    name: options.SceneName,
    seconds: Annotated[float, Option(metavar="S", help="How long to simulate.")],
    fps: options.Fps = options.DEFAULT_FPS,
    report: Annotated[str | None, Option(metavar="OUT.json", help="Write each frame's measurements here.")] = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
    settings: options.Settings = None,
) -> None:
    """Simulate without rendering, and measure the water."""
    scene = options.read_scene(name, settings)
    path = None if report is None else output_path(report, JSON_SUFFIXES)
    options.check_range("--seconds", seconds, 0, options.LONGEST_SECONDS)
    check_fps(fps)
    options.check_seed(seed)
    count = math.ceil(round(seconds * fps, 6))

    measurements = tl.Report()
    with running(name, scene, device, seed) as (world, progress):
        measurements.add(world.measure())
        for index in range(count):
            progress("Frames", index, count)
            left = seconds * fps - index
            world.step((1 if left > 1 - 1e-6 else left) / fps)  # the last frame is short where it has to be
            measurements.add(world.measure())
    if path:
        measurements.save(path)
    print(f"Wrote {path}" if path else "\n".join(_summary(measurements.series)))


def _summary(series: dict[str, Any]) -> Iterator[str]:
    yield f"Simulated {series['time'][-1]:g} s."
    if "liquid" not in series:
        yield "The scene has no liquid."
        return
    volume, speed = series["liquid"]["volume"], series["liquid"]["max_speed"]
    yield f"Volume: {volume[0]:.6g} m^3 at the start, {volume[-1]:.6g} m^3 at the end"
    yield f"Fastest water: {max(speed):.3g} m/s at the peak, {speed[-1]:.3g} m/s at the end"
    for gauge, heights in series["gauges"].items():
        yield f"Gauge {gauge}: from {min(heights):.4f} m to {max(heights):.4f} m, {heights[-1]:.4f} m at the end"
