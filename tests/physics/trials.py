"""Trials of viscosity and tension that every solver takes. Each gives its results over those of theory."""

import numpy as np
from physics.tanks import ball, block, mean, positions, solid, speeds, stir, tank

from tarnlight.scene import types

CELL, TENSION = 0.01, 0.0728


def twist_decay(machine, viscosity, **options):
    """The halves of a ball turn against each other, with the angular speed j2(kr) y / r^2, which no surface resists."""
    radius = 0.07
    k = 2.5011 / radius
    fill = [ball(0.1, radius)]
    solver = tank(machine, (0.2,) * 3, cell=CELL, gravity=0, viscosity=viscosity, tension=0, fill=fill, **options)

    def twist(points):
        x = k * np.linalg.norm(points - 0.1, axis=1)
        bessel = (3 / x**2 - 1) * np.sin(x) / x - 3 * np.cos(x) / x**2
        return np.cross((0, 1, 0), points - 0.1) * (50 * bessel / x**2 * (points[:, 1] - 0.1))[:, None]

    stir(solver, twist)
    energies = []
    for _ in range(2):
        solver.step(0.05)
        energies.append(mean(solver, np.square(speeds(solver)).sum(axis=1)))
    return np.log(energies[0] / energies[1]) / 0.1 / (viscosity * k * k)


def duct_flow(machine, **options):
    """The load on two walls that honey runs between, and its mean speed."""
    gap, viscosity, left = 0.06, 0.02, 0.013
    walls = [solid(types.Box(size=(0.1, 2, 2)), (x, 0, 0)) for x in (left - 0.05, left + gap + 0.05)]
    fill = [block((0, 0.05, 0.02), (0.09, 0.23, 0.2))]
    solver = tank(machine, (0.09, 0.25, 0.22), walls, cell=CELL, gravity=2, viscosity=viscosity, fill=fill, **options)
    solver.step(0.125)
    solver.take_impulses()
    solver.step(1 / 120)
    weight, speed = 2 * 998 * solver.ledger()["initial"], 2 * gap**2 / (12 * viscosity)
    return -120 * solver.take_impulses()[:, 1].sum() / weight, -mean(solver, speeds(solver))[1] / speed


def wobble(machine, **options):
    """The period of a drop, and how many cells it drifts."""
    radius, middle = 0.008, 0.0153
    drop = types.Fill(shape=types.Sphere(radius=radius), position=(middle,) * 3, scale=(1.1, 1.1**-0.5, 1.1**-0.5))
    solver = tank(machine, (0.03,) * 3, cell=0.002, gravity=0, fill=[drop], **options)
    period, stretches = 2 * np.pi * np.sqrt(998 * radius**3 / (8 * TENSION)), []
    for _ in range(28):
        stretches.append(mean(solver, np.square(positions(solver) - middle)) @ (2, -1, -1))
        solver.step(period / 20)
    swing = np.array(stretches)
    before = np.flatnonzero(np.diff(np.sign(swing)))
    crossings = before + swing[before] / (swing[before] - swing[before + 1])
    return (crossings[2] - crossings[0]) / 20, np.abs(mean(solver, positions(solver)) - middle).max() / solver.cell


def dam_break(shared):
    """The times and places of Martin and Moyce's front, for a column 0.25 m wide. Their gate opens late."""
    table, width, lag = (
        np.loadtxt(shared("data/tables/martin_moyce_1952_front.csv"), delimiter=",", skiprows=2),
        0.25,
        0.3,
    )
    rows = sorted((instant, front) for _, instant, front in table.tolist() if 1.99 <= instant <= 6)
    assert len(rows) > 10
    return [((instant - lag) / np.sqrt(2 * 9.81 / width), front * width) for instant, front in rows]
