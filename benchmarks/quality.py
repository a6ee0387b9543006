"""Error and flicker against time, with each technique on and off, while the camera moves.

    python benchmarks/quality.py measure OUT.json [VIEW ...]      some ten seconds a view on a GPU
    python benchmarks/quality.py plot OUT.json OUT.png            needs matplotlib

Each setting draws the same frames. Its error is the FLIP of the last against 1,024 samples. Flicker is the RMS change
over the last step that the converged pictures do not have, in levels of 255, after a blur of one pixel. With the
denoiser off the error is the relative squared one, less its worst thousandth, away from outlines and bright lights.
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter

import tarnlight as tl
from tarnlight.bench import FRAME, flip_error, pass_through, time_frames
from tarnlight.scene.edits import camera_named

SIZE, FRAMES, SAMPLES, ORBIT = (1280, 720), 48, 1024, 3.0  # the last is in degrees a second, where a view has none
VIEWS = "pool", "neon", "cave", "cornell", "materials", "valley", "forest", "ocean", "basin", "deep", "pour"
PLAIN = {"reuse": "off", "probes": False, "adaptive": False}
LEVELS = {level: {"level": level} for level in ("fast", "balanced", "high", "best")}
TECHNIQUES = {
    "plain": PLAIN,
    "white noise": PLAIN | {"blue_noise": False},
    "direct reuse": PLAIN | {"reuse": "direct"},
    "path reuse": PLAIN | {"reuse": "paths"},
    "probes": PLAIN | {"probes": True},
    "adaptive": PLAIN | {"adaptive": True},
}
RAW = {f"raw, {name}": TECHNIQUES[name] | {"raw": True} for name in ("plain", "direct reuse", "path reuse")}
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


def measure(view, pool, settings=SETTINGS, keep=None):
    world, drawn, results = started(view), {}, {}
    start, scene = world.snapshot(), world.scene
    for name, keys in settings.items():
        world.restore(start)
        world.update({f"quality.{key}": value for key, value in keys.items()})
        world.render(SIZE, labels=False, draft=True)
        times, before = time_frames(world, SIZE, FRAMES - 1, labels=False)
        pictures, now = [before.picture], time_frames(world, SIZE, 1, labels=False)[1]
        drawn[name] = now["color"] if keys.get("raw") else [*pictures, now.picture]
        results[name] = {"ms": float(np.median(times[FRAMES // 4 :, 1]))}
    world.restore(start)
    for _ in range(FRAMES - 1):
        world.step(FRAME)
    truths = [world.render(SIZE, SAMPLES // 32, labels=False).picture]  # the noise of these two is largely the same
    world.step(FRAME)
    truths += [world.render(SIZE, SAMPLES // 32, labels=False).picture, (truth := world.render(SIZE, SAMPLES)).picture]
    white, edges = 2 ** -(scene.exposure + scene.camera.exposure), np.dstack([truth["albedo"], truth["id"]])
    is_plain = (maximum_filter(edges, (3, 3, 1)) - minimum_filter(edges, (3, 3, 1)) < 0.02).all(axis=2)
    is_plain &= maximum_filter(truth["color"].max(axis=2), 3) < white
    if keep:
        keep(view, drawn, truth)
    jobs = {
        name: pool.submit(squared_error, drawn[name], truth["color"], is_plain, 0.03 * white)
        if keys.get("raw")
        else pool.submit(judge, drawn[name], truths)
        for name, keys in settings.items()
    }
    return results, jobs


def measure_all(path, *views):
    with ProcessPoolExecutor(4, get_context("spawn")) as pool:
        runs = {view: measure(view, pool) for view in views or VIEWS}
        found = {view: {name: it[name] | jobs[name].result() for name in it} for view, (it, jobs) in runs.items()}
    Path(path).write_text(json.dumps(found, indent=1))
    for view, results in found.items():
        for name, figures in results.items():
            print(f"{view:10}{name:20}", "  ".join(f"{key} {value:.4g}" for key, value in figures.items()))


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
            for name, marker in zip(TECHNIQUES, "ox^vsP", strict=True):
                axes.plot(*points.get(name, (np.nan, np.nan)), marker, ms=5, label=name)
            axes.set(title=view if key == "flip" else "", xscale="log", xlabel="ms a frame" if key != "flip" else "")
            ticks = [
                tick
                for tick in (1, 2, 3, 5, 7, 10, 15, 20, 30, 50)
                if np.ptp([tick, *axes.get_xlim()]) <= np.ptp(axes.get_xlim())
            ]
            axes.set_xticks(ticks, ticks)
            axes.minorticks_off()
    figure.legend(*rows[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(target, dpi=90)


if __name__ == "__main__":
    {"measure": measure_all, "plot": plot}[sys.argv[1]](*sys.argv[2:])
