"""`tarnlight render`."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

import tarnlight as tl
from tarnlight.cli import options
from tarnlight.cli.running import running
from tarnlight.extras import DENOISED_SAMPLES, require_denoiser
from tarnlight.formats.kinds import STILL_SUFFIXES, VIDEO_SUFFIXES, check_fps, check_size, chosen_passes
from tarnlight.formats.output import output_path

VIDEO_SECONDS = 4.0
MOST_SAMPLES = 1 << 24
WIDEST_STRIDE = 16  # of the frames that are traced

Output = Annotated[
    str | None,
    Option("--output", "-o", metavar="OUT", help=".png .jpg .exr .npz .mp4 .webm or .gif; named after the scene."),
]
Size = Annotated[str, Option(metavar="WxH", help="Width and height in pixels.")]
Time = Annotated[
    float | None, Option(metavar="T", help="Seconds to simulate before the first picture; the scene's start.")
]
Seconds = Annotated[float | None, Option(metavar="S", help="Render this long, as a video or as numbered files.")]
Samples = Annotated[int | None, Option(metavar="N", help="Average N paths a pixel, with no denoiser unless --denoise.")]
Denoise = Annotated[
    bool, Option("--denoise", help=f"Clean the samples, {DENOISED_SAMPLES} by default, with a neural denoiser.")
]
Interpolate = Annotated[int | None, Option(metavar="N", help="Trace one frame in N, and interpolate the others.")]
Passes = Annotated[str | None, Option(metavar="A,B", help=f"For .npz and .exr, among {', '.join(tl.PASSES)}.")]


def render(
    name: options.SceneName,
    output: Output = None,
    size: Size = "1280x720",
    time: Time = None,
    seconds: Seconds = None,
    fps: options.Fps = options.DEFAULT_FPS,
    samples: Samples = None,
    denoise: Denoise = False,
    interpolate: Interpolate = None,
    passes: Passes = None,
    quality: options.Quality = None,
    camera: options.Camera = None,
    lighting: options.Lighting = None,
    device: options.Device = "auto",
    seed: options.SceneSeed = None,
    added: options.Added = None,
    outside: options.Outside = False,
    settings: options.Settings = None,
) -> None:
    """Render a picture, a video, or passes such as depth."""
    source = options.read_source(name, settings, seed, camera, lighting, added, outside, quality)
    if output is None:
        output = Path(name).stem.removesuffix(".nii") + (".npz" if passes else ".png" if seconds is None else ".mp4")
    path = output_path(output, STILL_SUFFIXES + VIDEO_SUFFIXES)
    _keep_inputs(name, source.scene, path)
    pixels = options.parse_size(size)
    check_size(path, pixels)
    check_fps(fps, path)
    names = chosen_passes(path, None if passes is None else [part.strip() for part in passes.split(",")])
    options.check_range("--time", time, 0, options.LONGEST_SECONDS)
    options.check_range("--seconds", seconds, 0, options.LONGEST_SECONDS)
    options.check_range("--samples", samples, 1, MOST_SAMPLES)
    if denoise:
        require_denoiser("--denoise")
    is_video = path.suffix.lower() in VIDEO_SUFFIXES
    if is_video and seconds is None:
        seconds = VIDEO_SECONDS
    if interpolate is not None:
        _check_interpolation(interpolate, path, names, seconds)
    count = max(1, round((seconds or 0) * fps))
    starts = range(0, count - 1, interpolate or 1)  # of the runs that each end in a traced frame
    traced = len(starts) + 1

    with running(source, device) as (world, progress):
        if source.scene is None:
            _keep_inputs(name, world.scene, path)
        if os.path.exists(path) and any(os.path.exists(it) and path.samefile(it) for it in world.simulation.files):
            raise tl.InputError(f"{path}: is a picture that the scene reads; name another output with -o")
        world.check_size(pixels, samples, denoise)
        world.step(time if time is not None else source.scene.start if source.scene else 0)
        shoot = partial(world.render, pixels, samples, labels=names != ("color",) or traced < count, denoise=denoise)
        frames = _frames(world, shoot, starts, fps, progress)
        if is_video:
            with tl.Video(path, fps) as video:
                for frame in frames:
                    video.add(frame)
            written = str(path)
        elif seconds is None:
            shoot().save(path, names)
            written = str(path)
        else:
            for index, frame in enumerate(frames):
                frame.save(_numbered(path, index, count), names)
            written = f"{_numbered(path, 0, count)} to {_numbered(path, count - 1, count)}"
    tally = "" if interpolate is None else f": {traced} traced and {count - traced} interpolated"
    print(f"Wrote {written}{tally}")


def _check_interpolation(stride: int, path: Path, names: tuple[str, ...], seconds: float | None) -> None:
    options.check_range("--interpolate", stride, 1, WIDEST_STRIDE)
    if seconds is None:
        raise tl.InputError(f"--interpolate: {path} is a single picture; add --seconds, or leave --interpolate out")
    if labels := [name for name in names if name != "color"]:
        raise tl.InputError(
            f"--interpolate: {', '.join(labels)} cannot be interpolated; use --passes color, or leave --interpolate out"
        )


def _frames(
    world: "tl.World",
    shoot: Callable[[], "tl.Frame"],
    starts: range,
    fps: float,
    progress: Callable[[str, float, float], None],
) -> Iterator["tl.Frame"]:
    """The world takes the same steps whichever frames are traced, so it is simulated to the same bytes."""
    count = starts.stop + 1
    progress("Frames", 0, count)
    yield (earlier := shoot())
    for start in starts:
        progress("Frames", start + 1, count)
        steps = min(starts.step, starts.stop - start)
        for _ in range(steps):
            world.step(1 / fps)
        later = shoot()
        for index in range(1, steps):
            yield world.interpolate(earlier, later, index / steps)
        yield (earlier := later)
    progress("Frames", count, count)


def _numbered(path: Path, index: int, count: int) -> Path:
    digits = max(4, len(str(count - 1)))
    return path.with_stem(f"{path.stem}_{index:0{digits}}")


def _keep_inputs(name: str, scene: tl.Scene | None, path: Path) -> None:
    """park.toml, lit by park.png, would by default write over it, as would the passes of the saved state park.npz."""
    if not os.path.exists(path):
        return
    if scene is None and path.samefile(os.path.expanduser(name)):
        raise tl.InputError(f"{path}: is the saved state; name another output with -o")
    if scene and isinstance(scene.sky, tl.ImageSky) and path.samefile(scene.sky.path):
        raise tl.InputError(f"{path}: is the scene's sky; name another output with -o")
