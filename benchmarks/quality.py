"""Error and flicker against time, with each technique on and off, while the camera moves.

    python benchmarks/quality.py measure OUT.json [VIEW ...]      minutes for each view on a CPU
    python benchmarks/quality.py plot OUT.json OUT.png            needs matplotlib

Each setting draws the same frames. Its error is the FLIP of the last against 1,024 samples. Flicker is the RMS change
over the last step that the converged pictures do not have, in levels of 255, after a blur of one pixel. With the
denoiser off the error is the relative squared one, less its worst thousandth, away from outlines and bright lights.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter

import tarnlight as tl
from tarnlight.bench import FRAME, flip_error, pass_through, time_frames
from tarnlight.scene.edits import camera_named

SIZE, SMALL_SIZE = (1280, 720), (256, 144)  # the second is for a CPU
FRAMES, SAMPLES, ORBIT = 48, 1024, 3.0  # the last is in degrees a second, where a view has none
VIEWS = "pool", "neon", "cave", "cornell", "materials", "valley", "forest", "ocean", "basin", "deep", "pour"
PLAIN = {"reuse": "off", "probes": False, "adaptive": False}
LEVELS = {level: {"level": level} for level in ("fast", "balanced", "high", "best")}
TECHNIQUES = {
    "plain": PLAIN,
    "white noise": PLAIN | {"blue_noise": False},
    "direct reuse": PLAIN | {"reuse": "direct"},
    "path reuse": PLAIN | {"reuse": "paths"},
    "replay": PLAIN | {"reuse": "replay"},
    "probes": PLAIN | {"probes": True},
    "adaptive": PLAIN | {"adaptive": True},
}
RAW = {f"raw, {name}": TECHNIQUES[name] | {"raw": True} for name in ("plain", "direct reuse", "path reuse", "replay")}
SETTINGS = LEVELS | TECHNIQUES | RAW


def started(view):
    scene = tl.load("valley" if view == "cave" else view)
    world = tl.World(scene)
    world.step(scene.start)
    if view in ("cave", "valley"):
        pass_through(world, camera_named(scene, "cave") if view == "cave" else scene.camera, FRAMES * FRAME)
    elif not scene.camera.orbit:
        world.set("camera.orbit", ORBIT)
    return world


def judge(pictures, truths):
    """Of the last two frames."""
    (before, now), (then, later, truth) = np.float32(pictures), np.float32(truths)
    change = gaussian_filter(((now - before) - (later - then)).mean(axis=2), 1)
    frames = (tl.Frame(0, {}, picture.copy) for picture in (now, truth))
    return {"flip": flip_error(*frames), "flicker": float(np.sqrt(np.mean(change**2)))}


def squared_error(color, truth, is_plain, dim):
    errors = np.sort(((color - truth) ** 2 / (truth.mean(axis=2, keepdims=True) ** 2 + dim**2))[is_plain], None)
    return {"squared": float(errors[: int(0.999 * len(errors))].mean())}


def measure(view):
    """By setting."""
    world, drawn, results = started(view), {}, {}
    start, scene, size = world.snapshot(), world.scene, SIZE if world.machine.is_cuda else SMALL_SIZE
    for name, keys in SETTINGS.items():
        world.restore(start)
        world.update({f"quality.{key}": value for key, value in keys.items()})
        world.render(size, labels=False, draft=True)
        times, before = time_frames(world, size, FRAMES - 1, labels=False)
        pictures, now = [before.picture], time_frames(world, size, 1, labels=False)[1]
        drawn[name] = now["color"] if keys.get("raw") else [*pictures, now.picture]
        results[name] = {"ms": float(np.median(times[FRAMES // 4 :, 1]))}
    world.restore(start)
    for _ in range(FRAMES - 1):
        world.step(FRAME)
    truths = [world.render(size, SAMPLES // 32, labels=False).picture]  # the noise of these two is largely the same
    world.step(FRAME)
    truths += [world.render(size, SAMPLES // 32, labels=False).picture, (truth := world.render(size, SAMPLES)).picture]
    white, edges = 2 ** -(scene.exposure + scene.camera.exposure), np.dstack([truth["albedo"], truth["id"]])
    is_plain = (maximum_filter(edges, (3, 3, 1)) - minimum_filter(edges, (3, 3, 1)) < 0.02).all(axis=2)
    is_plain &= maximum_filter(truth["color"].max(axis=2), 3) < white
    for name, keys in SETTINGS.items():
        if keys.get("raw"):
            results[name] |= squared_error(drawn[name], truth["color"], is_plain, 0.03 * white)
        else:
            results[name] |= judge(drawn[name], truths)
    return results


def measure_all(path, *views):
    found = {}
    for view in views or VIEWS:
        found[view] = measure(view)
        Path(path).write_text(json.dumps(found, indent=1))
        for name, figures in found[view].items():
            print(f"{view:10}{name:20}", "  ".join(f"{key} {value:.4g}" for key, value in figures.items()), flush=True)


def plot(path, target):
    """A technique earns its time where it lies under the line of the levels."""
    import matplotlib.pyplot as plt

    found = json.loads(Path(path).read_text())
    figure, rows = plt.subplots(2, len(found), figsize=(2.6 * len(found), 5.4), squeeze=False, layout="constrained")
    for row, key, label in zip(rows, ("flip", "flicker"), ("FLIP error", "Flicker, levels of 255"), strict=True):
        row[0].set_ylabel(label)
        for axes, (view, results) in zip(row, found.items(), strict=True):
            points = {name: (it["ms"], it[key]) for name, it in results.items() if key in it}
            axes.plot(
                *zip(*(points[name] for name in LEVELS if name in points), strict=True),
                "k.-",
                lw=1,
                label=", ".join(LEVELS),
            )
            for name, marker in zip(TECHNIQUES, "ox^v<sP", strict=True):
                axes.plot(*points.get(name, (np.nan, np.nan)), marker, ms=5, label=name)
            axes.set(title=view if key == "flip" else "", xlim=(0, None), xlabel="ms a frame" if key != "flip" else "")
    figure.legend(*rows[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(target, dpi=90)


if __name__ == "__main__":
    {"measure": measure_all, "plot": plot}[sys.argv[1]](*sys.argv[2:])
