"""Sources, pours and the liquid's forces, in scenes too large or too long for the tests.

    python benchmarks/pouring.py [NAME ...]

Each check prints what it measures, as those of trust.py do.
"""

import sys

import numpy as np
from trust import drawn_error, masses, span, tank, volume

import tarnlight as tl


def inlet():
    """Jets of several widths run for 2 s into a tank, which then settles for 4 s."""
    for name, y, direction, radius in (
        ("falling", 1.2, (0, -1, 0), 0.15),
        ("sunk", 0.15, (1, 0.3, 0), 0.1),
        ("a fifth of a cell across", 1.2, (0, -1, 0), 0.004),
    ):
        jet = tl.Inlet(position=(0, y, 0), direction=direction, radius=radius, speed=2)
        world = tank((2, 1.5, 1.5), 0.04, depth=0.3, inlets=[jet])
        before, stated = volume(world), 2 * np.pi * radius**2 * 2
        world.step(2)
        world.set("liquid.inlets.0.valve", 0)
        world.step(4)
        added, drawn = world.liquid.ledger()["added"], volume(world)
        print(f"{name}: ledger {added / stated - 1:+.3%}; drawn {(drawn - before) / stated - 1:+.2%} of the flow")


def perforated(hole, pitch, cell=0.02):
    """Bars cross under 0.25 m of water, and leave square holes `pitch` apart."""
    places = np.arange(-0.3, 0.31, pitch)
    bars = [tl.Object(shape=tl.Box(size=(pitch - hole, 0.01, 0.7)), position=(x + 0.003, 0.453, 0)) for x in places]
    bars += [tl.Object(shape=tl.Box(size=(0.7, 0.01, pitch - hole)), position=(0, 0.453, z + 0.007)) for z in places]
    return tank((0.6, 0.8, 0.6), cell, *bars, fill=[tl.Fill(bounds=((-0.3, 0.458, -0.3), (0.3, 0.708, 0.3)))])


def plate():
    """A tank drains through a perforated plate into the space below."""
    for hole, pitch in (0.06, 0.2), (0.03, 0.1), (0.06, 0.1):
        world = perforated(hole, pitch)
        true, errors = world.liquid.ledger()["initial"], []
        for seconds in [1 / 60] * 180 + [0.2] * 25:
            world.step(seconds)
            errors.append(drawn_error(world))
        volumes, points, _ = masses(world)
        print(
            f"holes {hole / 0.02:g} cells wide and {pitch / 0.02:g} apart: drawn {errors[-1]:+.2%} after 8 s, and "
            f"{span(errors)} on the way; {volumes[points[:, 1] > 0.45].sum() / true:.2%} is left on the plate"
        )


def jug_and_glass(size, **liquid):
    """A jug `size` high tips into a glass. Gives the world, and a time that grows with the root of the size."""
    s, t = size / 0.15, np.sqrt(size / 0.15)
    path = (0.9, -0.052, 0.145, -32), (1.5, -0.05, 0.165, -53), (3, -0.05, 0.172, -64), (4, -0.06, 0.14, -20)
    keyframes = [tl.Keyframe(time=t * at, position=(s * x, s * y, 0), rotation=(0, 0, turn)) for at, x, y, turn in path]
    shape = tl.Cup(radius=0.05, top_radius=0.045, height=0.15, wall=0.004, base=0.008, spout=0.016)
    clear = tl.Material(transmission=1)
    jug = tl.Object(
        name="jug", shape=shape, scale=s, position=(-0.07 * s, 0.075 * s, 0), keyframes=keyframes, material=clear
    )
    shape = tl.Cup(radius=0.034, top_radius=0.042, height=0.11, wall=0.003, base=0.012)
    glass = tl.Object(name="glass", shape=shape, scale=s, position=(0.072 * s, 0.055 * s, 0), material=clear)
    fill = [tl.Fill(inside="jug", volume=0.00058 * s**3)]
    return tank((0.32 * s, 0.256 * s, 0.16 * s), liquid.pop("cell", None), jug, glass, fill=fill, **liquid), 5 * t


def pours():
    """The same pour from jugs 0.1, 1 and 10 m high, on default settings."""
    for size in 0.1, 1, 10:
        world, seconds = jug_and_glass(size)
        true, errors, fastest = world.liquid.ledger()["initial"], [], 0
        for _ in range(25):
            world.step(seconds / 25)
            errors.append(drawn_error(world))
            fastest = max(fastest, world.measure()["liquid"]["max_speed"] / np.sqrt(2 * 9.81 * size))
        jug, glass = (world[name].contents.volume / true for name in ("jug", "glass"))
        print(
            f"{size} m: {jug:.1%} is in the jug and {glass:.1%} in the glass; drawn volume {errors[-1]:+.2%}, and "
            f"{span(errors)}; top speed {fastest:.2f} of a fall by the jug's height"
        )


def energies(size, solver, cells=40, steps=100):
    """Kinetic and potential energy above that at rest, for a column that falls on a ball."""
    ball = tl.Object(shape=tl.Sphere(radius=0.12 * size), position=(0.1 * size, 0.1 * size, 0))
    column = tl.Fill(bounds=size * np.array([(-0.5, 0, -0.25), (-0.2, 0.6, 0.15)]))
    world = tank((size, 0.8 * size, 0.5 * size), size / cells, ball, depth=0.1 * size, fill=[column], solver=solver)
    result = []
    for _ in range(steps):
        volumes, points, velocities = masses(world)
        result.append(volumes @ (9.81 * points[:, 1] + np.square(velocities).sum(axis=1) / 2))
        world.step(0.05 * np.sqrt(size))
    return np.array(result)


def energy():
    """A column collapses on a ball in tanks 0.1, 1 and 10 m long."""
    for solver in "apic", "flip":
        for size in 0.1, 1, 10:
            shares = (found := energies(size, solver)) / found[0]
            rise = (shares - np.minimum.accumulate(shares)).max()
            print(f"{solver}, {size} m: the greatest rise is {rise:.3%} of the start; it ends at {shares[-1]:.1%}")


def swing_of(readings, interval, period):
    """Their period over `period`, and their rate of decay: a damped cosine obeys a recurrence (Prony's method)."""
    q = np.array(readings)
    (a, b, _), *_ = np.linalg.lstsq(np.c_[q[4:-4], q[:-8], np.ones(len(q) - 8)], q[8:])
    root = np.roots([1, -a, -b])[0]
    return 8 * np.pi * interval / abs(np.angle(root)) / period, -np.log(abs(root)) / (4 * interval)


def slosh():
    """The first mode of a tank 40 cells long and 12 deep. In the small one, tension takes a tenth off the period."""
    for length, solver in (2, "apic"), (2, "flip"), (0.018, "apic"):
        cell, k = length / 40, np.pi / length
        edges = np.linspace(-length / 2, length / 2, 41)
        heights = cell * (12.3 + 0.6 * np.sin(k * (edges[:-1] + cell / 2)))
        fill = [tl.Fill(bounds=((edges[n], 0, -length), (edges[n + 1], heights[n], length))) for n in range(40)]
        world = tank((length, 16 * cell, 4 * cell), cell, fill=fill, solver=solver, viscosity=0)
        period, readings = 2 * np.pi / np.sqrt((9.81 * k + 0.0728 / 998 * k**3) * np.tanh(12.3 * k * cell)), []
        for _ in range(60):
            volumes, points, _ = masses(world)
            readings.append(volumes @ points[:, 0] / volumes.sum() / cell)
            world.step(period / 20)
        ratio, decay = swing_of(readings, period / 20, period)
        print(f"{length} m, {solver}: period {ratio:.3f} of theory; {1 - np.exp(-decay * period):.1%} is lost in each")


def twist():
    """The halves of a free ball, 10 cells in radius, turn against each other: a shear mode that decays at nu k^2."""
    k = 2.5011 / 0.1
    for viscosity in 0, 1e-3, 7e-3:
        ball = tl.Fill(position=(0, 0.13, 0), radius=0.1)
        world = tank((0.26,) * 3, 0.01, gravity=0, viscosity=viscosity, tension=0, fill=[ball])
        offsets, snapshot = masses(world)[1] - ball.position, world.snapshot()
        x = k * np.linalg.norm(offsets, axis=1)
        spins = ((3 / x**2 - 1) * np.sin(x) / x - 3 * np.cos(x) / x**2) / x**2 * offsets[:, 1]
        held = snapshot.liquid["particles"].numpy()
        held[:, 4:7] = 2000 * spins[:, None] * np.cross((0, 1, 0), offsets)
        snapshot.liquid["particles"].assign(held)
        world.restore(snapshot)
        energies = []
        for _ in range(2):
            world.step(0.2)
            volumes, _, velocities = masses(world)
            energies.append(volumes @ np.square(velocities).sum(axis=1))
        print(
            f"viscosity {viscosity}: {np.log(energies[0] / energies[1]) / 0.4:.3f} /s against {viscosity * k * k:.3f}"
        )


def wobble(radius, viscosity, periods=2):
    """The period, over Rayleigh's, and the rate of decay of a stretched drop `radius` cells of 2 mm in radius."""
    side, r = 0.002 * (2.4 * radius + 6), 0.002 * radius
    drop = tl.Fill(shape=tl.Sphere(radius=r), position=(3e-4, side / 2, 0), scale=(1.08, 1.08**-0.5, 1.08**-0.5))
    world = tank((side,) * 3, 0.002, gravity=0, viscosity=viscosity, fill=[drop])
    period, stretches = 2 * np.pi * np.sqrt(998 * r**3 / (8 * 0.0728)), []
    for _ in range(20 * periods):
        volumes, points, _ = masses(world)
        stretches.append(np.cov(points.T, aweights=volumes).diagonal() @ (2, -1, -1))
        world.step(period / 20)
    return swing_of(stretches, period / 20, period)


def drop():
    """A drop of water 20 mm in radius wobbles without gravity, and then more viscous ones."""
    ratio, own = wobble(10, 1e-6)
    print(f"water: period {ratio:.3f} of Rayleigh's; decay {own:.3f} /s against Lamb's {5e-6 / 0.02**2:.3f}")
    for viscosity in 2e-5, 5e-5:
        ratio, decay = wobble(10, viscosity)
        print(f"viscosity {viscosity}: period {ratio:.3f}; decay {decay:.3f} /s against {5 * viscosity / 0.02**2:.3f}")


def stokes():
    """A ball 5 cells in radius settles in honey along a square duct ten times as wide."""
    for density in 3000, 50:
        ball = tl.Object(shape=tl.Sphere(radius=0.02), position=(0.001, 0.15, 0), body=tl.Body(density=density))
        world = tank((0.2, 0.32, 0.2), 0.004, ball, depth=0.3, viscosity=0.03)
        world.step(0.3)
        walls = 1 - 1.903 * 0.2  # Happel and Bart (1974), to first order
        true = 2 / 9 * (1 - density / 998) * 9.81 * 0.02**2 / 0.03 * walls
        print(f"density {density}: {world[0].velocity[1] / true:.3f} of Stokes's speed")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (inlet, plate, pours, energy, slosh, twist, drop, stokes)}
    for name in sys.argv[1:] or checks:
        print(f"{name}: {checks[name].__doc__}")
        checks[name]()
