"""Particles in both renderers."""

import numpy as np
import pytest
from msgspec.structs import replace
from support import looking_down, matte

import tarnlight as tl
from tarnlight.optics.looks import DROP

WHITE = tl.UniformSky(radiance=(1, 1, 1))
LAYER = ((-1, 0.5, -1), (1, 1.4, 1))
MIST = tl.Particles(kind="snow", bounds=LAYER, count=6000, lifetime=1e4, radius=0.006, color=(1, 1, 1), within="air")
SPARK = tl.Particles(
    kind="sparks", position=(0, 0, 0), count=1, rate=60, lifetime=100, spread=0, gravity=0, drag=0, turbulence=0
)
SPARK = replace(SPARK, radius=0.02, color=(0, 0, 0), emission=(8, 8, 8), cooling=0)


def world_of(device, *emitters, **scene):
    return tl.World(tl.Scene(particles=list(emitters), **{"camera": looking_down(40, 1.6)} | scene), device)


@pytest.mark.parametrize("samples", [None, 16])
def test_a_black_mist_hides_what_beers_law_says_and_a_white_one_is_lost_in_a_furnace(device, samples):
    world = world_of(device, replace(MIST, color=(0, 0, 0), transmission=0), sky=WHITE)
    # Radii have a mean square of 1.2, and 6% of a life is spent at a third of that area.
    depth = 6000 * np.pi * 1.2 * 0.96 * 0.006**2 / 4
    assert -np.log(world.render((32, 32), samples)["color"].mean()) == pytest.approx(depth, rel=0.07)
    world.set("particles.0.color", (1, 1, 1))
    world.reset()
    assert world.render((32, 32), samples)["color"].mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("samples", [None, 4])
def test_particles_are_lit_only_outside_a_shadow(device, samples):
    shade = tl.Object(shape=tl.Rectangle(size=(2, 4)), position=(1, 50, 0), material=matte(0))
    picture = world_of(device, MIST, objects=[shade], lights=[tl.Sun()]).render((32, 32), samples)["color"]
    assert picture[:, :14].mean() > 0.03 and picture[:, 18:].max() < 1e-4


@pytest.mark.parametrize("samples", [None, 32])
def test_a_streak_is_as_long_as_its_shutter_and_as_bright_in_all_as_its_spark(device, samples):
    world = world_of(device, replace(SPARK, position=(-0.5, 0, 0), velocity=(5, 0, 0), shutter=0))
    world.step(0.1)
    still = world.render((64, 64), samples)["color"][..., 0]
    world.set("particles.0.shutter", 0.16)
    world.restore(world.snapshot())
    streak = world.render((64, 64), samples)["color"][..., 0]
    assert still.sum() > 2 and streak.sum() == pytest.approx(still.sum(), rel=0.12)
    columns = streak.sum(axis=0)
    assert (columns > columns.max() / 2).sum() == pytest.approx(5 * 0.16 * 64 / 1.6, abs=2)


def test_a_spark_reddens_as_it_cools_and_pictures_change_nothing(device):
    world = world_of(device, replace(SPARK, velocity=(0, 0, 0), lifetime=2, cooling=3))
    world.step(0.02)
    hot, again = (world.render((32, 32), 8)["color"].sum(axis=(0, 1)) for _ in range(2))
    world.step(0.9)
    red, green, blue = world.render((32, 32), 8)["color"].sum(axis=(0, 1)) / hot
    assert np.array_equal(hot, again) and 0 < blue < green < red < 0.5


def test_a_moving_particle_leaves_no_ghost_and_labels_follow_it(device):
    world = world_of(device, replace(SPARK, position=(-0.5, 0, 0), velocity=(12, 0, 0), radius=0.08, shutter=0.002))
    for _ in range(4):
        world.step(1 / 60)
        frame = world.render((32, 32))
    column, is_hit = (world.particles().positions[0, 0] + 0.8) * 20, frame["id"] == 2
    assert np.nonzero(is_hit)[1].mean() + 0.5 == pytest.approx(column, abs=0.5)
    assert frame["motion"][is_hit][:, 0] == pytest.approx(4, abs=0.05)
    assert frame["color"][is_hit].mean() > 3 and frame["color"][:, : int(column) - 5].max() < 1e-3


def test_only_the_nearest_in_view_are_drawn(device):
    mist = replace(MIST, bounds=((-4, 0, -4), (4, 8, 4)), count=50000, radius=0.03, drawn=500)
    world = world_of(device, mist, camera=looking_down(8, 4))
    depth, (x, y, z) = world.render((48, 48), 1)["depth"], world.particles().positions.T
    is_seen = np.maximum(abs(x), abs(z)) < 1.1 * (8 - y) / 4
    reach = np.sort(np.linalg.norm([x, 8 - y, z], axis=0)[is_seen])[500]
    assert 0.9 * reach < depth[np.isfinite(depth)].max() < 1.04 * reach


def test_particles_show_beside_whitewater(device):
    liquid = tl.Liquid(bounds=((-1, -1, -1), (1, 0.5, 1)), cell=0.25, depth=0.25)
    world = world_of(device, replace(SPARK, position=(0.4, 0, 0), velocity=(0, 0, 0), radius=0.1), liquid=liquid)
    world.step(1 / 60)
    world.set("lights", [tl.Sun(direction=(1, -1, 0))])
    pool = world.liquid.whitewater
    motes = pool.froth.motes.numpy()
    motes[0] = (-0.4, 0, 0), 0.1, (0, 0, 0), DROP, 1
    pool.froth.motes.assign(motes)
    pool._ledger["free"] -= 1
    frame = world.render((32, 32))
    assert frame["id"][16, 8] == frame["id"][16, 24] == 2
    assert frame["color"][14:18, 6:10].mean() > 0.02 and frame["color"][16, 24].min() > 4
