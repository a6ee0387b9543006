"""The liquid's accuracy, in scenes too large or too long for the tests.

    python benchmarks/trust.py [NAME ...]

Each check prints what it measures. All of them take a GPU a few minutes.
"""

import sys
import time
import timeit
from functools import partial

import numpy as np
import warp as wp
from scipy.spatial.transform import Rotation

import tarnlight as tl

CHECKS = {}


def check(function):
    CHECKS.setdefault(function.__module__, {})[function.__name__] = function
    return function


def run_checks(module):
    for name in sys.argv[1:] or CHECKS[module]:
        print(f"{name}: {CHECKS[module][name].__doc__}")
        CHECKS[module][name]()


def tank(size, cell, *objects, gravity=9.81, **liquid):
    """A world whose floor is centred on the origin."""
    x, y, z = size
    liquid = tl.Liquid(bounds=((-x / 2, 0, -z / 2), (x / 2, y, z / 2)), cell=cell, **liquid)
    return tl.World(tl.Scene(liquid=liquid, objects=list(objects), gravity=gravity))


def volume(world):
    return world.measure()["liquid"]["volume"]


def drawn_error(world):
    """The volume that rays hit, against the ledger."""
    ledger = world.liquid.ledger()
    return volume(world) / (ledger["particles"] + ledger["grid"]) - 1


def span(errors):
    return f"from {min(errors):+.2%} to {max(errors):+.2%}"


def masses(world):
    """The volumes, positions and velocities of the particles, and of the cells that hold water in their place."""
    liquid = world.liquid
    count = liquid.particle_count
    held = liquid.bins.particles.numpy()[:count]
    volumes, points, velocities = held["volume"], held["position"], held["velocity"]
    if stores := liquid._water.stores.cells:
        held = stores.numpy()
        cells = np.flatnonzero(held["volume"])
        volumes, velocities = np.r_[volumes, held["volume"][cells]], np.r_[velocities, held["velocity"][cells]]
        points = np.r_[points, np.transpose(np.unravel_index(cells, liquid.layout.size)) + 0.5]
    return volumes.astype(float) * liquid.cell**3, liquid.layout.origin + points * liquid.cell, velocities * liquid.cell


def raft(name, density, x, y):
    return tl.Object(name=name, shape=tl.Box(size=(0.6, 0.25, 0.6)), position=(x, y, 0), body=tl.Body(density=density))


@check
def floaters():
    """Boxes and a stone are let go at the surface."""
    densities = {"foam": 50, "cork": 250, "pine": 500, "ice": 900}
    rafts = [raft(name, d, n - 2, 0.89 - d / 6000) for n, (name, d) in enumerate(densities.items())]
    stone = tl.Object(name="stone", shape=tl.Sphere(radius=0.2), position=(2, 0.8, 0), body=tl.Body(density=2500))
    world = tank((5, 1.5, 2), 0.05, *rafts, stone, depth=0.8)
    world.step(8)
    level = world.heights([(x, z) for x in np.arange(-2.4, 2.5, 0.2) for z in (-0.9, 0.9)]).mean()
    for name, density in densities.items():
        draft = (level - world[name].position[1]) / 0.25 + 0.5
        print(f"{name}: draft {draft:.3f} of its height, against {density / 998:.3f}")
    print(f"stone: {1000 * (world['stone'].position[1] - 0.2):.1f} mm off the bottom")


@check
def hull():
    """The pool's boat lies in calm water, at the height and trim that it has found in a first run."""
    for x, z, heading in (0, 0, 0), (0.05, 0.03, 0), (0.02, 0.11, 30):
        height, pitch = 1.41, -1.1
        for _ in range(2):
            shape, body = tl.Hull(size=(5.8, 1.1, 2.6), wall=0.06), tl.Body(mass=550)
            turn = Rotation.from_euler("zy", (pitch, heading), degrees=True)
            boat = tl.Object(
                shape=shape, position=(x, height, z), rotation=turn.as_euler("xyz", degrees=True), body=body
            )
            world, poses = tank((9, 2.4, 7), 0.16, boat, depth=1), []
            for _ in range(100):
                world.step(0.1)
                turn = Rotation.from_quat(world[0].quaternion.copy(), scalar_first=True)
                poses.append([*world[0].position, *turn.as_euler("xzy", degrees=True)])
            _, height, _, _, pitch, _ = np.mean(poses, axis=0)
        drift, turned = np.hypot(poses[-1][0] - x, poses[-1][2] - z), poses[-1][5] - heading
        print(f"heading {heading}: in 10 s it drifts {1000 * drift:.1f} mm and turns {turned:.2f} degrees")


@check
def blob():
    """Without gravity, bodies strike a ball of water, 0.7 m across, at 2 m/s."""
    strike(tl.Box(size=(0.3, 0.3, 0.3)), 1000)
    strike(tl.Sphere(radius=0.2), 1000)
    strike(tl.Sphere(radius=0.1), 50)


def strike(shape, density):
    ball = tl.Object(shape=shape, position=(-0.7, 1.5, 0.03), velocity=(2, 0, 0), body=tl.Body(density=density))
    world = tank((4, 3, 3), 0.04, ball, gravity=0, fill=[tl.Fill(position=(0, 1.5, 0), radius=0.35)])
    start = 2 * world[0].mass
    world.step(1.2)  # the ball is through by then
    water = world.liquid.holdings().momentum * 998 * 0.04**4
    error = np.linalg.norm(water + world[0].mass * world[0].velocity - (start, 0, 0))
    print(f"{shape}: the water takes {water[0] / start:.1%} of the momentum; the total is off by {error / start:.3%}")


@check
def sealed_cup():
    """A half-full cup with a lid and walls a quarter of a cell thick circles and tumbles at 1 m/s."""
    shape = tl.Cup(radius=0.06, height=0.14, wall=0.0025, lid=True)
    cup = tl.Object(name="cup", shape=shape, position=(0.3, 0.2, 0))
    world = tank((0.9, 0.4, 0.9), 0.01, cup, fill=[tl.Fill(inside="cup", volume=7e-4)])
    for n in range(1, 1201):
        angle = n / 120 / 0.3
        world[0].drive((0.3 * np.cos(angle), 0.2, 0.3 * np.sin(angle)), (np.cos(angle / 6), np.sin(angle / 6), 0, 0))
        world.step(1 / 120)
    x, y, z = (masses(world)[1] - world[0].position).T
    cos, sin = np.cos(angle / 3), np.sin(angle / 3)
    lost = (np.hypot(x, cos * z - sin * y) > 0.06) | (np.abs(cos * y + sin * z) > 0.07)
    print(f"{lost.sum()} of {len(lost)} particles are outside after 10 s; drawn volume {volume(world) / 7e-4 - 1:+.2%}")


@check
def sloshing():
    """A column collapses in a deep tank, which a paddle then stirs."""
    sweep = [tl.Keyframe(time=t, position=(x, 1.1, 0)) for t, x in ((0, 1.0), (1.5, 1.5), (3, 1.0))]
    paddle = tl.Object(shape=tl.Box(size=(0.1, 0.8, 1)), position=(1, 1.1, 0), keyframes=sweep, loop=True)
    world = tank((4, 2.5, 2), 0.05, paddle, depth=1, fill=[tl.Fill(bounds=((-2, 1, -1), (-1, 2, 1)))])
    errors = []
    for _ in range(120):
        world.step(0.5)
        errors.append(drawn_error(world))
    print(f"drawn volume: {errors[-1]:+.2%} after 60 s, and {span(errors)} on the way")


@check
def full_cup():
    """A cup that is full to the brim stands on the table, or is held above it."""
    for cell, y in (0.004, 0.05), (0.004, 0.083), (0.008, 0.083):
        cup = tl.Object(name="cup", shape=tl.Cup(), position=(0.001, y, 0))
        world = tank((0.16, 0.2, 0.16), cell, cup, fill=[tl.Fill(inside="cup")])
        world.step(0.5)
        world.step(0.5)
        weight = 998 * 9.81 * np.pi * 0.037**2 * 0.097
        error = np.linalg.norm(world["cup"].wrench[:3] / weight - (0, -1, 0))
        print(f"cell {cell}, bottom at {y - 0.05:.3f}: the force is off its water's weight by {error:.2%}")


@check
def spill():
    """The pour preset, with the glass moved so that some of the tea misses it."""
    world = tl.World(tl.load("pour"))
    world.set("objects.glass.position.2", 0.04)
    total = world.scene.liquid.fill[0].volume
    world.step(7)
    jug, glass = world["jug"].contents.volume, world["glass"].contents.volume
    volumes, points, _ = masses(world)
    is_spilled = np.ones(len(points), bool)
    for name in "jug", "glass":
        (x, y, z), cup = (points - world[name].position).T, world.scene.objects[world[name].index].shape
        is_spilled &= np.hypot(x, z) > cup.radius + (cup.top_radius - cup.radius) * (y / cup.height + 0.5)
    spilled = volumes[is_spilled].sum()
    print(f"jug {1e6 * jug:.1f} ml, glass {1e6 * glass:.1f} ml, spilled {1e6 * spilled:.1f} ml")
    print(f"their sum is off by {(jug + glass + spilled) / total - 1:+.2%}")


@check
def steering():
    """The basin's boat, from rest in still water."""
    scene = tl.load("basin")
    boat = scene.objects[0]
    boat.position, boat.rotation, boat.velocity = (-8, boat.position[1], 0), (0, 0, 0), (0, 0, 0)
    world = tank((24, 3, 20), 0.24, boat, depth=1.5)
    for throttle, helm in (0, 0), (0.5, 0), (1, 0), (1, 20), (1, -20):
        world.update({"objects.boat.body.motor.throttle": throttle, "objects.boat.body.motor.steering": helm})
        world.reset()
        world.step(4)
        (w, _, y, _), speed = world[0].quaternion, np.linalg.norm(world[0].velocity)
        turned = -2 * np.degrees(np.arctan2(y, w))
        print(f"throttle {throttle}, steering {helm}: {speed:.2f} m/s and {turned:+.1f} degrees to starboard after 4 s")


@check
def restore():
    """Presets go back to a snapshot; the wait for the device is included."""
    for name in "pool", "pour":
        world, times = tl.World(tl.load(name)), []
        world.step(2)
        snapshot = world.snapshot()
        for _ in range(20):
            world.step(0.1)
            start = time.perf_counter()
            world.restore(snapshot)
            world.machine.wait()
            times.append(1000 * (time.perf_counter() - start))
        print(f"{name}: median {np.median(times):.2f} ms, longest {max(times):.2f} ms")
        start = time.perf_counter()
        world.reset(seed=1)
        world.step(1e-3)
        print(f"{name}: reset and a first substep, {1000 * (time.perf_counter() - start):.0f} ms")


@check
def drawn():
    """The volume that rays hit in the pour preset, against the ledger, every quarter of a second."""
    world, errors = tl.World(tl.load("pour")), []
    for _ in range(24):
        errors.append(drawn_error(world))
        world.step(0.25)
    print(f"{span(errors)}, and {errors[-1]:+.2%} at the end")


@check
def jets():
    """The drawn volume of a jet, by radius in cells: straight at three places on the grid, and slanted."""
    for radius in 0.2, 0.25, 0.3, 0.35, 0.5, 0.7, 0.9, 1.1, 1.4, 2, 3:
        errors = []
        for x, z, slant in (0, 0, 0), (0.05, 0.05, 0), (0.03, 0.01, 0), (-0.4, -0.1, 0.2):
            jet = tl.Inlet(position=(x, 3.8, z), direction=(slant, -1, slant / 3), radius=radius / 10, speed=6)
            world = tank((1.4, 4, 1), 0.1, gravity=0, inlets=[jet])
            for seconds in 0.2, 0.35:
                world.step(seconds)
                errors.append(drawn_error(world))
        print(f"{radius}: {span(errors)}")


@check
def splashes():
    """The drawn volume of broken water, sixty times a second."""
    ball = tl.Fill(position=(0.03, 0.4, 0), radius=0.12, velocity=(0, -3, 0))
    jet = tl.Inlet(position=(-0.2, 0.6, 0.01), direction=(1, -1, 0), radius=0.05, speed=1.5)
    column = tl.Fill(bounds=((-1.25, 0, -1), (-1, 0.5, 1)))
    for name, world in (
        ("a ball strikes water 2 cells deep", tank((1, 0.8, 1), 0.025, depth=0.05, fill=[ball])),
        ("a jet strikes a dry floor", tank((0.8, 0.8, 0.6), 0.04, inlets=[jet])),
        ("a dam breaks, and strikes the far wall", tank((2.5, 0.75, 0.125), 0.0125, fill=[column])),
    ):
        errors = []
        for _ in range(180):
            world.step(1 / 60)
            errors.append(drawn_error(world))
        print(f"{name}: {errors[0]:+.2%} in the first frame, and then {span(errors[1:])}")


@check
def surface():
    """The time of a build of the surface and of each probe, and what ten times the empty air adds to a build."""

    def milliseconds(work):
        return 1000 * np.median(timeit.repeat(work, number=1, repeat=41))

    def build(world):
        world.liquid.surface.stale = True
        world.liquid.surface.update()
        wp.synchronize()

    for name in "pool", "basin", "deep", "pour":
        world = tl.World(tl.load(name))
        world.step(2)
        print(f"{name}: {milliseconds(partial(build, world)):.2f} ms a build")
    probes = {
        "contents": lambda: world["glass"].contents,
        "heights": lambda: world.heights([(0.07, 0)]),
        "velocities": lambda: world.velocities([(0.07, 0.02, 0)]),
    }
    print("pour:", ", ".join(f"{name} {milliseconds(work):.2f} ms" for name, work in probes.items()))
    times = []
    for size in (12, 3, 14), (24, 7.5, 28):
        world = tank(size, 0.1, fill=[tl.Fill(bounds=((-4, 0, -4), (4, 0.8, 4)))])
        world.step(0.1)
        times.append(milliseconds(partial(build, world)))
    print(f"{times[0]:.3f} ms, and {times[1] / times[0] - 1:+.0%} with ten times the air")


if __name__ == "__main__":
    run_checks(__name__)
