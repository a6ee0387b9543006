"""The FLIP error of denoised pictures against converged ones, and of interpolated frames against traced ones.

python benchmarks/finishing.py [denoise] [interpolate]
"""

import sys
from functools import partial

import numpy as np

import tarnlight as tl
from tarnlight.bench import flip_error

SIZE, FPS = (256, 144), 30
ORBITS = ("materials", 30), ("ocean", 30), ("pool", 30), ("pool", 0)  # degrees a second


def started(name, orbit=None):
    scene = tl.load(name)
    world = tl.World(scene)
    world.step(scene.start)
    if orbit is not None:
        world.set("camera.orbit", orbit)
    return world


def denoise():
    for name in "cornell", "materials", "pool":
        world = started(name)
        frames = {}
        for samples in 4, 16, 64:
            frames[f"{samples}"] = world.render(SIZE, samples)
            frames[f"{samples} denoised"] = world.render(SIZE, samples, denoise=True)
        truth = world.render(SIZE, 1024)
        print(f"{name}:", ", ".join(f"{label} {flip_error(frame, truth):.3f}" for label, frame in frames.items()))


def interpolate():
    """The middle one of three denoised frames."""
    for name, orbit in ORBITS:
        world = started(name, orbit)
        shoot = partial(world.render, SIZE, denoise=True)
        earlier = shoot()
        world.step(1 / FPS)
        middle = world.snapshot()
        world.step(1 / FPS)
        later = shoot()
        faded = (earlier.picture / 2 + later.picture / 2).round().astype(np.uint8)
        frames = {"repeated": earlier, "cross-faded": tl.Frame(0, {}, faded.copy)}
        frames["interpolated"] = world.interpolate(earlier, later)
        world.restore(middle)
        truth = shoot()
        errors = (f"{label} {flip_error(frame, truth):.3f}" for label, frame in frames.items())
        print(f"{name}, orbit {orbit}:", ", ".join(errors))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["denoise", "interpolate"]:
        {"denoise": denoise, "interpolate": interpolate}[part]()
