"""Bodies narrower than a cell and a half, which the liquid's probes hold up."""

import numpy as np
import pytest
from physics.tanks import world_of
from scipy.optimize import brentq

import tarnlight as tl

LEVEL = 0.43


def pond(device, *objects, depth=LEVEL, **liquid):
    return world_of(device, ((-0.4, 0, -0.2), (0.4, depth + 0.3, 0.2)), 0.1, *objects, depth=depth, **liquid)


def test_small_bodies_float_at_archimedes_draft(device):
    densities, box, ball = np.array([50, 250, 500, 900]), tl.Box(size=(0.08, 0.03, 0.08)), tl.Sphere(radius=0.03)
    objects = [
        tl.Object(shape=shape, position=(0.2 * n - 0.3, LEVEL, z), body=tl.Body(density=density))
        for shape, z in ((box, -0.1), (ball, 0.1))
        for n, density in enumerate(densities)
    ]
    world = pond(device, *objects)
    world.step(3)
    boxes, balls = np.reshape([LEVEL - handle.position[1] for handle in world], (2, 4)) / [[0.03], [0.06]] + 0.5
    assert boxes == pytest.approx(densities / 998, abs=0.01)
    assert balls**2 * (3 - 2 * balls) == pytest.approx(densities / 998, abs=0.02)
    assert [handle.wrench[1] / handle.mass for handle in world] == pytest.approx([9.81] * 8, rel=0.01)


def test_small_vessels_displace_their_hollows_until_they_flood_and_a_spar_stands(device):
    hull, jar = tl.Hull(size=(0.2, 0.05, 0.09), wall=0.002), tl.Cup(radius=0.04, height=0.03, wall=0.002, lid=True)
    ballasted = tl.Body(density=499, centre_of_mass=(0, -0.3, 0))
    world = pond(
        device,
        tl.Object(shape=hull, position=(-0.25, LEVEL + 0.012, -0.1), body=tl.Body(mass=0.1)),
        tl.Object(shape=hull, position=(-0.25, LEVEL + 0.012, 0.1), body=tl.Body(mass=0.5)),
        tl.Object(shape=jar, position=(0, LEVEL, 0), body=tl.Body(mass=499 * np.pi * 0.04**2 * 0.03)),
        tl.Object(shape=tl.Box(size=(0.03, 0.8, 0.03)), position=(0.25, LEVEL, 0), body=ballasted),
    )
    world.step(1)
    light, laden, jar, spar = (handle.position[1] - LEVEL for handle in world)
    assert 0 < light < 0.025
    assert laden < -0.35
    assert jar == pytest.approx(0, abs=0.001)
    assert spar == pytest.approx(0, abs=0.01 * 0.8)


@pytest.mark.parametrize(
    ("radius", "density", "viscosity"),
    [(0.005, 2500, 1e-6), (0.01, 500, 1e-6), (2e-4, 2500, 1e-6), (0.005, 7800, 7e-3)],
)
def test_a_small_ball_sinks_or_rises_at_its_terminal_speed(device, radius, density, viscosity):
    def surplus(speed):
        """Of drag, by Clift and Gauvin's fit to experiments, over weight."""
        re = 2 * radius * speed / viscosity
        drag = 24 / re * (1 + 0.15 * re**0.687) + 0.42 / (1 + 42500 * re**-1.16)
        return drag * speed**2 - 8 / 3 * radius * 9.81 * abs(density / 998 - 1)

    start = (0, 0.5 if density > 998 else 0.1, 0)
    ball = tl.Object(shape=tl.Sphere(radius=radius), position=start, body=tl.Body(density=density))
    world = pond(device, ball, depth=0.6, viscosity=viscosity)
    world.step(0.4)
    assert world[0].velocity[1] == pytest.approx(np.sign(998 - density) * brentq(surplus, 1e-6, 10), rel=0.07)
