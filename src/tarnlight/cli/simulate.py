"""`tarnlight simulate`."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

from typer import Option

import tarnlight as tl
from tarnlight.cli import options
from tarnlight.cli.running import running
from tarnlight.formats.kinds import check_fps
from tarnlight.formats.output import output_path, state_path
from tarnlight.formats.report import JSON_SUFFIXES

LISTED_BODIES = 10


def simulate(
    name: options.SceneName,
    seconds: Annotated[float, Option(metavar="S", help="How long to simulate.")],
    fps: options.Fps = options.DEFAULT_FPS,
    report: Annotated[str | None, Option(metavar="OUT.json", help="Write each frame's measurements here.")] = None,
    save: Annotated[str | None, Option(metavar="STATE", help="Save the world at the end, to resume from.")] = None,
    device: options.Device = "auto",
    seed: options.SceneSeed = None,
    added: options.Added = None,
    outside: options.Outside = False,
    settings: options.Settings = None,
) -> None:
    """Simulate without rendering, and measure the water and the bodies."""
    source = options.read_source(name, settings, seed, added=added, outside=outside)
    path = None if report is None else output_path(report, JSON_SUFFIXES)
    state = None if save is None else state_path(save)
    if path and state and path.resolve() == state.resolve():
        raise tl.InputError(f"--save: {save} is the report too; name another file")
    options.check_range("--seconds", seconds, 0, options.LONGEST_SECONDS)
    check_fps(fps)
    count = math.ceil(round(seconds * fps, 6))

    measurements = tl.Report()
    with running(source, device) as (world, progress):
        measurements.add(world.measure())
        for index in range(count):
            progress("Frames", index, count)
            left = seconds * fps - index
            world.step((1 if left > 1 - 1e-6 else left) / fps)  # the last frame is short where it has to be
            measurements.add(world.measure())
        if state:
            world.save(state)
    if path:
        measurements.save(path)
    print(f"Wrote {path}" if path else "\n".join(_summary(measurements.series)))
    if state:
        print(f"Wrote {state}")


def _summary(series: dict[str, Any]) -> Iterator[str]:
    start, end = series["time"][0], series["time"][-1]
    yield f"Simulated from {start:g} s to {end:g} s." if start else f"Simulated {end:g} s."
    for name, body in list((series["bodies"] | series.get("soft", {})).items())[:LISTED_BODIES]:
        yield "Object {}: at [{:.4f}, {:.4f}, {:.4f}] at the end".format(name, *body["position"][-1])
    if "liquid" not in series:
        yield "The scene has no liquid."
        return
    volume, speed = series["liquid"]["volume"], series["liquid"]["max_speed"]
    yield f"Volume: {volume[0]:.6g} m^3 at the start, {volume[-1]:.6g} m^3 at the end"
    yield f"Fastest water: {max(speed):.3g} m/s at the peak, {speed[-1]:.3g} m/s at the end"
    if compression := series["liquid"].get("compression"):
        yield f"Mean compression: {max(compression):.2%} at the peak, {compression[-1]:.2%} at the end"
    for gauge, heights in series["gauges"].items():
        yield f"Gauge {gauge}: from {min(heights):.4f} m to {max(heights):.4f} m, {heights[-1]:.4f} m at the end"
