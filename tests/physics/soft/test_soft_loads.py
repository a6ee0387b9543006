"""Bodies that are far heavier, or far smaller, than the soft things that bear them."""

import numpy as np
import pytest
from softs import FLOOR, VACUUM, G, cloth, jelly, world_of

import tarnlight as tl

CORNERS = [(-1, 0, -1), (1, 0, 1)]
HEM = [tl.Pin(bounds=(CORNERS[0], side)) for side in [(1, 0, -1), (-1, 0, 1)]]
HEM += [tl.Pin(bounds=(side, CORNERS[1])) for side in [(1, 0, -1), (-1, 0, 1)]]


def ball(radius, position, **body):
    return tl.Object(name="ball", shape=tl.Sphere(radius=radius), position=position, body=tl.Body(**body))


@pytest.mark.parametrize(("mass", "radius"), [(7, 0.11), (70, 0.25)])
def test_a_trampoline_throws_a_heavy_ball_back_but_no_higher(device, mass, radius):
    world = world_of(device, cloth((2, 2), pins=HEM), ball(radius, (0.03, 1 + radius, 0.01), mass=mass))
    heights = np.array([(world.step(1 / 30), world["ball"].position[1] - radius)[1] for _ in range(45)])
    assert heights.min() > -1
    assert 0.5 < heights[heights.argmin() :].max() < 1


@pytest.mark.parametrize("load", [20, 400, 2000])
def test_taut_threads_stiffen_as_the_manual_says(device, load):
    """With the strain past `taut` as e, the tension times the compliance is the strain and 250 e^2."""
    rails = [tl.Pin(bounds=((-1, 0, z), (1, 0, z)), to=to) for z, to in [(-0.25, None), (0.25, "bar")]]
    bar = tl.Object(name="bar", shape=tl.Box(size=(0.4, 0.02, 0.02)), position=(0, -0.25, 0))
    bar.body = tl.Body(mass=0.2 * load / G)
    world = world_of(device, cloth((0.2, 0.5), rotation=(90, 0, 0), cell=0.05, pins=rails), bar, soft=VACUUM)
    for _ in range(240):
        world.step(1 / 120)
        world["bar"].velocity = 0.8 * world["bar"].velocity
    strain = (-0.25 - world["bar"].position[1]) / 0.5
    assert strain + 250 * max(strain - 0.08, 0) ** 2 == pytest.approx(0.002 * (load + 0.25 * G / 4), rel=0.02)


@pytest.mark.parametrize(("radius", "density"), [(0.01, 2500), (0.05, 500), (0.15, 7800)])
def test_a_ball_comes_to_rest_on_cloth_that_lies_on_the_floor(device, radius, density):
    sheet = cloth((0.6, 0.6), (0, 0.005, 0), cell=0.04)
    world = world_of(device, FLOOR, sheet, ball(radius, (0.013, radius + 0.012, 0.017), density=density))
    world.step(4)
    assert world["ball"].position == pytest.approx((0.013, radius + 0.24 * 0.04, 0.017), abs=0.03)
    assert world["ball"].position[1] - radius == pytest.approx(0.24 * 0.04, abs=0.002)
    assert np.linalg.norm(world["ball"].velocity) < 0.002


@pytest.mark.parametrize(("friction", "slides"), [(0.2, True), (0.8, False)])
def test_a_block_on_cloth_on_a_slope_has_the_grip_of_its_weight(device, friction, slides):
    """The cloth grips the slope, and the block the cloth by the mean of their frictions."""
    tilt = np.radians(30)
    up, down = np.array([0, np.cos(tilt), np.sin(tilt)]), np.array([0, -np.sin(tilt), np.cos(tilt)])
    slope = tl.Object(shape=tl.Rectangle(size=(4, 4)), rotation=(30, 0, 0), friction=1)
    sheet = cloth((0.6, 1.2), tuple(0.005 * up), rotation=(30, 0, 0), friction=1, cell=0.04)
    block = tl.Object(name="block", shape=tl.Box(size=(0.2, 0.05, 0.2)), rotation=(30, 0, 0), friction=friction**2)
    block.position, block.body = tuple(0.035 * up - 0.3 * down), tl.Body(density=2400)
    world = world_of(device, slope, sheet, block)
    world.step(0.4)
    expected = 0.4 * G * (np.sin(tilt) - friction * np.cos(tilt)) if slides else 0
    assert world["block"].velocity @ down == pytest.approx(expected, rel=0.05, abs=0.01)
    assert abs(world["it"].position @ down) < 0.005


@pytest.mark.parametrize("height", [0.7, 1.2])
def test_a_marble_does_not_fall_into_a_jelly(device, height):
    world = world_of(device, FLOOR, jelly(0.4, (0, 0.2, 0)), ball(0.008, (0.013, height, 0.007), density=2500))
    for _ in range(20):
        world.step(0.025)
        assert world["ball"].position[1] > 0.35


@pytest.mark.parametrize("height", [0, 0.12])
@pytest.mark.parametrize("floor", [FLOOR, tl.Object(shape=tl.Box(size=(2, 0.02, 2)), position=(0, -0.01, 0))])
def test_a_jelly_that_starts_through_the_floor_is_put_on_it(device, floor, height):
    world = world_of(device, floor, jelly(0.3, (0, height, 0), cell=0.06))
    world.step(1)
    assert world["it"].soft.points[:, 1].min() == pytest.approx(0, abs=0.002)


def test_one_that_has_fallen_off_the_world_leaves_the_others_as_they_would_be(device):
    sheet = cloth((0.5, 0.5), (0, 1, 0), cell=0.05, pins=[tl.Pin(bounds=((-1, 0, -0.25), (1, 0, -0.25)))])
    worlds = [
        world_of(device, FLOOR, sheet, jelly(0.3, (30, height, 0), "lost", (0, -70, 0), cell=0.1))
        for height in (-100, -20000)
    ]
    for world in worlds:
        world.step(0.5)
    assert np.array_equal(*(world["it"].soft.points for world in worlds))
