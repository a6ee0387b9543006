"""ReSTIR, with the denoiser off: it must change the noise, and nothing else."""

import numpy as np
import pytest
from support import GLASS, floor, looking_down, matte, regions

import tarnlight as tl

SIZE = (48, 48)
EVERYTHING = tl.Quality(reuse="replay", probes=True, adaptive=True, upscale="quality")


def passes(device, scene, count, step=0.0, **quality):
    scene.quality = tl.Quality(raw=True, bounces=scene.quality.bounces, **quality)
    world, images = tl.World(scene, device), []
    for _ in range(count):
        world.step(step)
        images.append(world.render(SIZE, labels=False)["color"])
    return np.array(images)


def room():
    """Coloured walls and a shelf under a lamp, a spot and the sky; some of it glossy."""
    walls = [
        tl.Object(shape=tl.Box(size=size), position=position, material=tl.Material(color=color, specular=0))
        for size, position, color in [
            ((0.1, 2, 4), (-1.5, 1, 0), (0.8, 0.1, 0.1)),
            ((4, 2, 0.1), (0, 1, -1.5), (0.1, 0.7, 0.2)),
            ((1, 0.1, 1), (-0.3, 0.6, -0.3), (0.7, 0.7, 0.7)),
        ]
    ]
    lamp = tl.Object(shape=tl.Sphere(radius=0.3), position=(2.2, 2, 0), material=matte(0, emission=(20, 15, 5)))
    scene = tl.Scene(camera=tl.Camera(position=(1.5, 2.2, 2), look_at=(-0.3, 0.2, -0.3), fov=35))
    scene.sky, scene.quality.bounces = tl.UniformSky(radiance=(0.1, 0.15, 0.3)), 1
    scene.lights = [tl.Spot(position=(-0.5, 2.5, 1), direction=(0, -1, -0.4), angle=50, intensity=(2, 2, 5))]
    scene.objects = [floor(matte(0.6), 8), *walls, lamp]
    return scene


def lamps(count=64):
    places = np.random.default_rng(0).uniform((-3, 0.8, -3), (3, 1.5, 3), (count, 3))
    colors = np.random.default_rng(1).uniform(0.2, 1, (count, 3))
    lights = [tl.Point(position=place, intensity=color) for place, color in zip(places, colors, strict=True)]
    shades = [tl.Object(shape=tl.Box(size=(0.15, 0.7, 6)), position=(x, 0.35, 0), material=matte(0.5)) for x in (-1, 1)]
    return tl.Scene(camera=looking_down(3, 1.5), lights=lights, objects=[floor(matte(0.5)), *shades])


@pytest.mark.parametrize(
    "quality",
    [
        {"reuse": "direct"},
        {"reuse": "paths"},
        {"reuse": "off", "adaptive": True},
        {"reuse": "replay", "adaptive": True},
    ],
    ids=str,
)
def test_the_mean_of_the_passes_is_the_reference(device, quality):
    truth = tl.World(room(), device).render(SIZE, 512)["color"]
    assert regions(passes(device, room(), 800, **quality).mean(axis=0), 3) == pytest.approx(regions(truth, 3), rel=0.01)


@pytest.mark.parametrize("reuse", ["direct", "paths"])
def test_a_glossy_floor_keeps_its_light_while_the_camera_moves(device, reuse):
    scene = room()
    scene.objects[0].material = tl.Material(color=(0.3, 0.3, 0.3), roughness=0.3, clearcoat=1, clearcoat_roughness=0.2)
    scene.camera.orbit = 3
    plain, shared = (passes(device, scene, 600, 1 / 60, reuse=mode).mean(axis=0) for mode in ("off", reuse))
    assert regions(shared, 2) == pytest.approx(regions(plain, 2), rel=0.01)


@pytest.mark.parametrize("cover", ["water", "glass"])
def test_light_is_shared_behind_water_and_glass(device, cover):
    scene = lamps()
    scene.quality.photons = 16384
    if cover == "water":
        scene.liquid = tl.Liquid(bounds=((-3.5, 0, -3.5), (3.5, 2.5, 3.5)), cell=0.5, depth=2, absorption=(0.3, 0.1, 0))
    else:
        scene.objects.append(tl.Object(shape=tl.Box(size=(2, 0.05, 2)), position=(0, 2, 0), material=GLASS))
    plain, shared = (passes(device, scene, 60, reuse=mode, photons=16384) for mode in ("off", "direct"))
    assert shared.mean(axis=(0, 1, 2)) == pytest.approx(plain.mean(axis=(0, 1, 2)), rel=0.01)
    assert shared.var(axis=0).mean() < 0.5 * plain.var(axis=0).mean()


def test_direct_reuse_quarters_the_noise_of_many_lamps(device):
    scene = lamps()
    scene.quality.bounces = 0
    plain, shared = (passes(device, scene, 40, reuse=mode)[10:].var(axis=0).mean() for mode in ("off", "direct"))
    assert shared < plain / 4


def test_path_reuse_halves_the_noise_of_a_room_that_is_lit_by_its_ceiling(device):
    scene = room()
    scene.sky, scene.objects[-1] = (
        None,
        tl.Object(shape=tl.Box(size=(8, 0.1, 8)), position=(0, 3, 0), material=matte(0.8)),
    )
    scene.lights = [tl.Spot(position=(0, 1.5, 0), direction=(0, 1, 0), angle=60)]
    plain, direct, shared = (
        passes(device, scene, 40, reuse=it)[10:].var(axis=0).mean() for it in ("off", "direct", "paths")
    )
    assert shared < min(plain, direct) / 2


def test_a_shadow_that_moves_takes_its_history_along_and_leaves_the_rest(device):
    scene = lamps(24)
    scene.objects[1:] = [tl.Object(name="shade", shape=tl.Box(size=(0.5, 0.05, 8)), position=(-2.5, 3.5, 0))]
    scene.lights.append(tl.Sun(irradiance=(6, 6, 6)))
    scene.objects[1].velocity, scene.quality.bounces = (6, 0, 0), 0
    plain, shared = (passes(device, scene, 30, 1 / 60, reuse=mode)[20:] for mode in ("off", "direct"))
    columns = [images.reshape(10, 48, 12, 4, 3).mean(axis=(1, 3, 4)) for images in (plain, shared)]
    assert columns[0].min() < 0.6 * columns[0].max()
    assert columns[1] == pytest.approx(columns[0], abs=0.15 * float(columns[0].max()))
    assert np.diff(shared, axis=1).var() < 0.5 * np.diff(plain, axis=1).var()


def test_soft_light_keeps_its_history_beside_what_moves_slowly_and_not_beside_what_is_fast(device):
    def noise(speed, reuse):
        slab = tl.Object(shape=tl.Box(size=(60, 0.1, 1.5)), position=(0, 2, 0), material=matte(0.8))
        slab.velocity = (speed, 0, 0)
        lights = [tl.Spot(position=(0, 1.2, 0), direction=(0, 1, 0), angle=40)]
        scene = tl.Scene(camera=looking_down(1, 0.5), lights=lights, objects=[floor(matte(0.5)), slab])
        return np.diff(passes(device, scene, 16, 1 / 60, reuse=reuse)[-2:], axis=2).var()

    assert noise(0.5, "paths") < min(noise(0.5, "off") / 4, noise(30, "paths") / 2)


def window():
    pane = tl.Object(shape=tl.Rectangle(size=(1, 1)), position=(0, 1.2, 0), material=GLASS)
    roof = [
        tl.Object(shape=tl.Box(size=(20, 0.02, 40)), position=(x, 1.2, 0), material=matte(0)) for x in (-10.5, 10.5)
    ]
    scene = tl.Scene(camera=looking_down(1, 0.5), sky=tl.UniformSky(), objects=[floor(matte(0.5)), pane, *roof])
    scene.objects[1].scale = (1, 1, 40)
    return scene


def test_the_sky_through_a_window_is_remembered_and_replayed(device):
    plain, kept, replayed = (passes(device, window(), 200, reuse=mode)[10:] for mode in ("off", "paths", "replay"))
    assert [kept.mean(), replayed.mean()] == pytest.approx([plain.mean()] * 2, rel=0.01)
    assert kept.var(0).mean() < plain.var(0).mean() / 4 and replayed.var(0).mean() < 0.8 * kept.var(0).mean()


def test_replay_keeps_the_light_that_comes_by_a_mirror_and_a_glossy_wall(device):
    scene = room()
    scene.objects[1].material = tl.Material(color=(0.9, 0.5, 0.3), metallic=1, roughness=0.4)
    scene.objects[2].material = tl.Material(color=(0.9, 0.9, 0.9), metallic=1, roughness=0)
    scene.quality.bounces = 2
    plain, replayed = (passes(device, scene, 500, reuse=mode, photons=16384).mean(0) for mode in ("off", "replay"))
    assert regions(replayed, 2) == pytest.approx(regions(plain, 2), rel=0.01)


def test_a_light_that_is_switched_off_is_gone_at_once(device):
    scene = room()
    scene.sky, scene.objects, scene.quality = None, scene.objects[:-1], EVERYTHING
    world = tl.World(scene, device)
    for _ in range(10):
        lit = world.render(SIZE, draft=True)["color"]
    world.set("lights.0.intensity", (0, 0, 0))
    assert lit.mean() > 0.005 and not world.render(SIZE, draft=True)["color"].any()


def test_every_technique_repeats_whatever_the_threads(device):
    scene = room()
    scene.camera.orbit, scene.quality = 20, EVERYTHING
    images = []
    for threads in 1, 3:
        world = tl.World(scene, device, threads=threads)
        for _ in range(6):
            world.step(1 / 60)
            image = world.render((200, 160))["color"]
        images.append(image)
    assert np.array_equal(*images)


def test_importance_moves_the_photons_and_leaves_their_light(device):
    def caustics(adaptive):
        pane = tl.Object(shape=tl.Box(size=(6, 0.05, 6)), position=(0, 2, 0), material=GLASS)
        lamp = tl.Object(shape=tl.Sphere(radius=0.1), position=(1, 0.5, 0), material=matte(0, emission=(100, 100, 100)))
        wall = tl.Object(shape=tl.Box(size=(0.05, 1, 6)), position=(0, 0.5, 0), material=matte(0.1))
        scene = tl.Scene(
            camera=looking_down(1.9, 1.5), lights=[tl.Sun()], objects=[floor(matte(0.5)), pane, lamp, wall]
        )
        scene.quality = tl.Quality(adaptive=adaptive, photons=16384, raw=True, reuse="off")
        world = tl.World(scene, device)
        image = np.mean([world.render(SIZE, labels=False)["color"] for _ in range(300)], axis=0)
        return image, world._drawing[1]._pipeline._sender.shares.expected.numpy()

    (plain, even), (steered, uneven) = caustics(False), caustics(True)
    assert np.abs(uneven - even).sum() > 0.05 * even.sum()
    assert regions(steered, 2) == pytest.approx(regions(plain, 2), rel=0.01)
