"""Motes and foam that the tests place, in both renderers."""

import numpy as np
import pytest
from msgspec.structs import replace
from support import GLASS, color, floor, looking_down, matte

import tarnlight as tl
from tarnlight.geometry.froth import PATCH
from tarnlight.optics.looks import DROP
from tarnlight.physics.liquid.whitewater import whitewater

WHITE = tl.UniformSky(radiance=(1, 1, 1))
POOL = tl.Liquid(bounds=((-1, 0, -1), (1, 1.5, 1)), cell=0.125, depth=0.25, absorption=(0, 0, 0))


def strewn(device, look, positions, radius, **scene):
    world = tl.World(tl.Scene(**{"liquid": POOL, "sky": WHITE} | scene), device)
    pool, count = world.liquid.whitewater, len(positions)
    records = pool.froth.motes.numpy()
    records["position"][:count], records["radius"][:count], records["look"][:count] = positions, radius, look
    records["identity"][:count] = 1 + np.arange(count)
    pool.froth.motes.assign(records)
    pool._ledger["free"] -= count
    pool._ledger.array.assign(pool._ledger.rows.copy())
    return world


def test_labels_show_the_nearest_true_sphere(device):
    random = np.random.default_rng(0)
    centres, radii = random.uniform((-0.9, 0.4, -0.9), (0.9, 1.4, 0.9), (600, 3)), random.uniform(0.005, 0.04, 600)
    frame = strewn(device, DROP, centres, radii, camera=looking_down(4, 1.8)).render((32, 32), 1)
    across = ((np.arange(32) + 0.5) / 16 - 1) * 0.9 / 4
    x, z = np.meshgrid(across, across)
    d, to = np.stack([x, -np.ones_like(x), z], axis=-1), centres - (0, 4, 0)
    a, b = (d * d).sum(axis=-1, keepdims=True), d @ to.T
    root = b * b - a * ((to * to).sum(axis=1) - radii**2)
    depth = np.where(root > 0, (b - np.sqrt(np.abs(root))) / a, 3.75).min(axis=-1)
    assert (depth < 3.7).sum() > 200 and frame["depth"] == pytest.approx(depth, abs=2e-3)


@pytest.mark.parametrize("samples", [None, 16])
def test_a_mist_of_specks_hides_what_beers_law_says(device, samples):
    count, radius = 20000, 0.006
    centres = np.random.default_rng(1).uniform((-1, 0.5, -1), (1, 1.4, 1), (count, 3))
    # Behind the mist lies a lamp so small and far that it lights none of it.
    lamp = tl.Object(shape=tl.Rectangle(size=(30, 30)), position=(0, -500, 0), material=matte(0, emission=(1, 1, 1)))
    scene = {"sky": None, "objects": [lamp], "camera": looking_down(40, 1.6)}
    clear = color(device, tl.Scene(liquid=POOL, **scene), 24, samples).mean()
    misty = strewn(device, DROP, centres, radius, **scene).render((24, 24), samples)["color"].mean()
    assert misty / clear == pytest.approx(np.exp(-0.95 * count * np.pi * radius**2 / 4), rel=0.03)


@pytest.mark.parametrize("radius", [0.008, 0.2])
def test_spray_neither_makes_nor_loses_light_in_a_furnace(device, radius):
    centres = np.random.default_rng(2).uniform((-0.8, 0.6, -0.8), (0.8, 1.2, 0.8), (int(0.5 / radius**2), 3))
    world = strewn(device, DROP, centres, radius, camera=looking_down(6, 1.6))
    assert (world.render((24, 24), 2)["depth"] < 5.7).mean() > 0.3
    assert world.render((24, 24), 2)["color"].mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("samples", [None, 16])
def test_foam_covers_the_area_of_its_patches(device, samples):
    spots = np.stack(np.meshgrid(np.linspace(-0.98, -0.02, 25), [0.25], np.linspace(-0.98, 0.98, 50)), axis=-1)
    scene = {"camera": looking_down(40, 1.8), "objects": [floor(matte(0))]}
    thickness = 0.3
    world = strewn(device, PATCH, spots.reshape(-1, 3), 0.04 * np.sqrt(thickness / np.pi), **scene)
    image = world.render((32, 32), samples)["color"]
    cover = 0.8 * (1 - np.exp(-thickness / 0.8))
    assert image[:, 22:].mean() == pytest.approx(0.02, abs=0.004)
    assert image[4:-4, 4:12].mean() == pytest.approx(0.82 * cover + 0.02 * (1 - cover), rel=0.2)


@pytest.mark.parametrize("samples", [None, 16])
@pytest.mark.parametrize("eye", [(0, 3, 0.01), (0, -3, 0.01)], ids=["through a pane", "from below"])
def test_thick_foam_is_white_under_a_white_sky(device, samples, eye):
    spots = np.stack(np.meshgrid(np.linspace(-0.98, 0.98, 50), [0.25], np.linspace(-0.98, 0.98, 50)), axis=-1)
    pane = tl.Object(shape=tl.Rectangle(size=(9, 9)), position=(0, 2, 0), material=GLASS)
    camera = tl.Camera(position=eye, look_at=(0, 0.25, 0), fov=20)
    world = strewn(device, PATCH, spots.reshape(-1, 3), 0.05, camera=camera, objects=[pane])
    image = world.render((32, 32), samples)["color"].mean(axis=2)
    assert np.percentile(image, 5) > 0.35 and 0.55 < image.mean() < 1.02


def test_a_simplified_surface_keeps_within_its_error_and_opens_no_crack(device):
    def seen(error):
        swell = tl.Fill(shape=tl.Sphere(radius=1), position=(0, 0.25, 0), scale=(1, 0.06, 1))
        liquid = tl.Liquid(bounds=POOL.bounds, cell=0.125, depth=0.25, fill=[swell])
        camera, quality = tl.Camera(position=(0, 4, 5), look_at=(0, 0.25, 0), fov=18), tl.Quality(surface_error=error)
        world = tl.World(tl.Scene(liquid=liquid, camera=camera, quality=quality, objects=[floor(matte(0.5))]), device)
        return world.render((48, 48)), world.measure()

    (exact, water), (simple, same_water) = seen(0), seen(1)
    moved = np.abs(simple["depth"] - exact["depth"]) / exact["depth"] * 3.75 / np.hypot(3.75, 5)
    assert (simple["id"] == exact["id"]).all() and water == same_water
    assert 0.1 < moved.max() / (2 * np.tan(np.radians(9)) / 48) < 1.2


def test_importance_keeps_the_surface_exact_where_the_picture_is_in_doubt(device):
    def first_picture(error, adaptive):
        swell = tl.Fill(shape=tl.Sphere(radius=1), position=(0, 0.25, 0), scale=(1, 0.06, 1))
        liquid = tl.Liquid(bounds=POOL.bounds, cell=0.125, depth=0.25, fill=[swell])
        scene = tl.Scene(liquid=liquid, sky=WHITE, objects=[floor(tl.Material(tiles=tl.Tiles(size=0.1)))])
        scene.camera = tl.Camera(position=(0, 4, 5), look_at=(0, 0.25, 0), fov=18)
        scene.quality = tl.Quality(surface_error=error, adaptive=adaptive, raw=True, reuse="off", bounces=0)
        return tl.World(scene, device).render((48, 48))["color"]

    plain, steered = (np.abs(first_picture(4, it) - first_picture(0, it)).mean() for it in (False, True))
    assert steered < plain / 3


def test_the_picture_follows_a_pool_that_grows(device, monkeypatch):
    monkeypatch.setattr(whitewater, "FEWEST_SHOWN", 64)
    liquid = replace(POOL, fill=[tl.Fill(position=(0, 0.6, 0), radius=0.3, velocity=(0, -4, 0))], whitewater=10)
    scene = tl.Scene(liquid=liquid, sky=WHITE, camera=looking_down(4, 1.8))
    watched, sizes = tl.World(scene, device), set()
    for _ in range(2):
        watched.step(0.05)
        ids = watched.render((24, 24), 1)["id"]
        sizes.add(len(watched.liquid.whitewater.froth.motes))
    watched._drawing = None
    assert len(sizes) == 2 and (ids == 2).any() and (ids == watched.render((24, 24), 1)["id"]).all()


def test_in_a_film_spray_shows_from_its_second_frame_and_leaves_no_trail(device):
    scene = {"camera": looking_down(6, 1.8), "objects": [floor(matte(0))]}
    world = strewn(device, DROP, [(0, 1, 0)], 0.04, **scene)
    pool, greys = world.liquid.whitewater.froth.motes, []
    for identity, x in (1, -0.54), (2, 0.54), (2, 0.54):
        records = pool.numpy()
        records["identity"][0], records["position"][0, 0] = identity, x
        pool.assign(records)
        world._simulation.time += 1 / 60
        image = world.render((32, 32))["color"]
        greys.append([image[:, :16].max() > 0.1, image[:, 16:].max() > 0.1])
    assert greys == [[True, False], [False, False], [False, True]]
