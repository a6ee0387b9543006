"""The waves and the hybrid against theory and against particles alone, in scenes too large or too long for the tests.

    python benchmarks/sea.py [NAME ...]

Each check prints what it measures. All of them take a GPU a few minutes.
"""

import itertools

import numpy as np
import psutil
import warp as wp
from msgspec.structs import replace
from scipy.ndimage import uniform_filter1d
from trust import check, run_checks

import tarnlight as tl

G = 9.81


def tank(solver, size, cell=0.24, depth=1.5, objects=(), **more):
    liquid = tl.Liquid(bounds=((0, 0, 0), size), cell=cell, depth=depth, solver=solver, whitewater=0, **more)
    return tl.Scene(objects=list(objects), liquid=liquid)


def gauged(world, points, seconds, fps=30):
    readings = [world.heights(points)]
    for _ in range(round(seconds * fps)):
        world.step(1 / fps)
        readings.append(world.heights(points))
    return np.array(readings)


def reflected_share(cells, steepness=0.04):
    """A packet of waves that many cells long runs down a channel and through a region, which a trickle keeps alive.
    Gives the height that comes back, and that which gets through, over that of the same packet with no region."""
    wavelength, depth = 0.24 * cells, 1.5
    k, length, middle = 2 * np.pi / wavelength, 16 * wavelength, 7 * wavelength
    numbers = np.arange(1, 80)
    weights = np.exp(-0.5 * ((numbers * np.pi / length - k) * 0.8 * wavelength) ** 2)
    amplitudes = steepness * np.tanh(k * depth) / k * weights / weights.sum()
    modes = [tl.Mode(index=(int(n), 0), amplitude=a) for n, a in zip(numbers, amplitudes, strict=True) if a > 1e-7]
    trickle = tl.Inlet(position=(middle, 2.6, 0.96), radius=1.0, speed=1e-9)
    group = np.sqrt(G * np.tanh(k * depth) / k) * (0.5 + k * depth / np.sinh(2 * k * depth))
    points, runs = [(middle - 3 * wavelength, 0.96), (middle + 2 * wavelength, 0.96)], []
    for inlets in [], [trickle]:
        scene = tank("hybrid", (length, 3, 1.92), waves=tl.Waves(modes=modes), inlets=inlets)
        runs.append(gauged(tl.World(scene), points, 14 * wavelength / group, fps=15) - depth)
    free, crossed = runs
    heights = np.abs(free).max(axis=0)
    return np.abs(crossed - free)[:, 0].max() / heights[0], np.abs(crossed[:, 1]).max() / heights[1]


@check
def crossing():
    """A wave crosses a region: under 5% is reflected."""
    for cells, steepness in (16, 0.04), (24, 0.04), (32, 0.04), (64, 0.04), (32, 0.15):
        back, through = reflected_share(cells, steepness)
        print(f"{cells} cells long, steepness {steepness}: {back:.1%} reflected, {through:.0%} gets through")


def splash_errors(scene, points, seconds):
    """The greatest difference at each gauge from a run with particles everywhere, and each one's peak there."""
    hybrid, full = (
        gauged(
            tl.World(replace(scene, liquid=replace(scene.liquid, solver=solver, narrow_band=False))), points, seconds
        )
        for solver in ("hybrid", "apic")
    )
    return np.abs(hybrid - full).max(axis=0), np.abs(full - full[0]).max(axis=0)


@check
def splash():
    """Gauges 2 to 6.5 m from a splash, against particles alone: within 10% of its peak."""
    size, points = (16, 4.8, 16), [(8 + r, 8) for r in (2, 3.5, 5, 6.5)]
    ball = tl.Object(shape=tl.Sphere(radius=0.9), position=(8, 3, 8), body=tl.Body(density=600))
    splashes = {"a ball": {"objects": [ball]}, "water": {"fill": [tl.Fill(position=(8, 3, 8), radius=0.9)]}}
    for (name, keys), cell in itertools.product(splashes.items(), (0.24, 0.12)):
        errors, peaks = splash_errors(tank("hybrid", size, cell, **keys), points, 4)
        print(f"{name}, in cells of {cell} m: {errors.max() / peaks.max():.1%} of the peak")
        print(f"  by gauge: peaks of {np.round(1000 * peaks)} mm, and errors of {np.round(1000 * errors)} mm")


def towed(solver, size, cell, length, speed, seconds):
    """The world after a hull's run down the middle, and its x and z then."""
    start, end = (np.array([4 + way, 1.65, size[2] / 2]) for way in (0, speed * seconds))
    keys = [tl.Keyframe(time=seconds, position=end)]
    boat = tl.Object(shape=tl.Hull(size=(length, 0.6, 0.9)), position=start, keyframes=keys)
    world = tl.World(tank(solver, size, cell, objects=[boat]))
    world.step(seconds)
    return world, end[::2]


@check
def wake(cell=0.125, length=2.4, speed=1.8, seconds=40):
    """A hull is towed at Froude numbers of 0.37 by length and 0.47 by depth: its wake spans 19.5 degrees, within 2."""
    travel, wavelength = speed * seconds, 2 * np.pi * speed**2 / G
    world, place = towed("hybrid", (travel + 12, 2.6, 0.6 * travel), cell, length, speed, seconds)
    behind, across = np.arange(0, 0.4 * travel, cell), np.arange(0, place[1], cell)
    heights = world.heights(place + np.stack(np.meshgrid(-behind, across, indexing="ij"), axis=-1)) - 1.5
    power = uniform_filter1d(heights**2, round(wavelength / cell), axis=0)[behind > 2 * wavelength]
    ridge, edge = power.argmax(axis=1), [np.flatnonzero(row > row.max() / 4)[-1] for row in power]
    angles = (np.degrees(np.arctan(np.polyfit(np.arange(len(power)), line, 1)[0])) for line in (ridge, edge))
    print("{:.1f} degrees along the highest waves, and {:.1f} along those of half that height".format(*angles))
    print(f"{wavelength / cell:.1f} cells a wavelength; {world.liquid.particle_count:,} particles")


@check
def inlet():
    """In `basin`, with its overflow shut, the drawn volume gains what the sluice gives in 60 s, within 1% of that."""
    world = tl.World(tl.load("basin"))
    world.set("liquid.drains.overflow.open", False)
    first, errors, steps = world.measure()["liquid"]["volume"], [], []
    for _ in range(60):
        world.step(1)
        liquid = world.measure()["liquid"]
        errors.append(liquid["volume"] - first - liquid["ledger"]["added"])
        steps.append(world.liquid.seam())
    added = liquid["ledger"]["added"]
    print(
        f"{added:.1f} m^3 given; {errors[-1] / added:+.2%} at the end, and {np.abs(errors).max() / added:.2%} at worst"
    )
    print("at the seam, on average: a step of {:.2f} mm, and a gap of {:.2f} mm".format(*1000 * np.mean(steps, axis=0)))


@check
def probes():
    """In `basin` and `ocean`, a probe reads the height at which a ray meets the water, within 1 cm, from any camera."""
    for name in "basin", "ocean":
        world = tl.World(tl.load(name))
        world.step(5)
        lower, upper = np.array(world.scene.liquid.bounds)
        for eye in (3, 6, 9), (9, 0.5, 8), (40, 90, 60), (500, 300, 0):
            level = world.scene.liquid.depth
            target = np.array([0, level, 0 if name == "basin" else 35])
            eye = target + eye + (0, 1, 0)
            fov = min(2 * np.degrees(np.arctan(20 / np.linalg.norm(eye - target))), 70)
            world.set("camera", tl.Camera(position=eye, look_at=target, fov=fov))
            frame = world.render((640, 360))
            forward = (target - eye) / np.linalg.norm(target - eye)
            right = np.cross(forward, (0, 1, 0)) / np.hypot(*forward[::2])
            y, x = (
                (np.indices((360, 640)) + 0.5 - np.reshape((180, 320), (2, 1, 1))) * np.tan(np.radians(fov / 2)) / 180
            )
            is_water = frame["id"] == len(world.scene.objects) + 1
            points = eye + (
                frame["depth"][is_water, None]
                * (forward + x[..., None] * right - y[..., None] * np.cross(right, forward))[is_water]
            )
            points = points[((points > lower + 0.01) & (points < upper - 0.01)).all(axis=1)]
            errors = np.abs(world.heights(points[:, ::2]) - points[:, 1])
            share, median = np.mean(errors < 0.01), 1000 * np.median(errors)
            print(f"{name} from {eye}: {share:.2%} of {len(errors):,} within 1 cm; median {median:.3f} mm")


@check
def voyage(minutes=10):
    """The boat of `basin` runs for ten minutes: all stays finite, in constant memory."""
    world = tl.World(tl.load("basin"))
    for minute in range(1, minutes + 1):
        way, place = 0, world["boat"].position
        for _ in range(60):
            world.step(1)
            way, place = way + np.linalg.norm(world["boat"].position - place), world["boat"].position
        assert np.isfinite(world.render((320, 180))["color"]).all()
        liquid, device = world.measure()["liquid"], world.machine.device
        drift = liquid["volume"] / (liquid["ledger"]["particles"] + liquid["ledger"]["waves"]) - 1
        used = wp.get_mempool_used_mem_current(device) if device.is_cuda else 0
        print(
            f"{minute} min: {way:.0f} m run, {world.liquid.particle_count:,} particles, volume {drift:+.3%}, "
            f"{used / 1e6:.0f} MB on the GPU, {psutil.Process().memory_info().rss / 1e6:.0f} MB on the host"
        )


if __name__ == "__main__":
    run_checks(__name__)
