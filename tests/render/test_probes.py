"""Irradiance probes: the bounces that they add, and the walls that they respect."""

import numpy as np
import pytest
from support import floor, matte, regions

import tarnlight as tl
from tarnlight.render.probes import grid


def settled(world, count, size=(64, 64)):
    for _ in range(count):
        frame = world.render(size, labels=False)
    return frame["color"]


def slab(size, position, albedo=0.7):
    return tl.Object(shape=tl.Box(size=size), position=position, material=matte(albedo))


def shell(side, wall=0.1):
    """A closed room that stands on y = 0."""
    sizes, reach = (side + 2 * wall) * (1 - np.eye(3)) + wall * np.eye(3), (side + wall) / 2 * np.eye(3)
    return [slab(sizes[axis], way * reach[axis] + (0, side / 2, 0)) for axis in range(3) for way in (-1, 1)]


def test_they_bring_the_later_bounces_of_a_bright_room(device):
    scene = tl.Scene(camera=tl.Camera(position=(1.2, 1.5, 1.2), look_at=(-1, 1, -1), fov=70), objects=shell(3))
    scene.lights = [tl.Point(position=(0.5, 2, 0.5))]
    truth = regions(tl.World(scene, device).render((64, 64), 64)["color"], 4)
    errors = []
    for probes in False, True:
        scene.quality = tl.Quality(bounces=1, probes=probes)
        errors.append(np.abs(regions(settled(tl.World(scene, device), 150), 4) / truth - 1).mean())
    assert errors[0] > 0.4 and errors[1] < 0.05


@pytest.mark.parametrize("bounces", [0, 1])
@pytest.mark.parametrize("turn", [0, 30])
def test_under_one_percent_leaks_through_a_wall_of_ten_centimetres(device, bounces, turn):
    """One half of a room is lit, and the camera stands in the other."""
    wall = slab((0.1, 8, 12), (0, 3, 0))
    wall.rotation = (0, turn, 0)
    scene = tl.Scene(objects=[*shell(6), wall], lights=[tl.Point(position=(-1.2, 2, 0.7))])
    scene.quality, means = tl.Quality(bounces=bounces, probes=True, raw=True, reuse="off"), []
    world = tl.World(scene, device)
    for x in -2.8, 2.8:
        world.set("camera", tl.Camera(position=(x, 2, 0), look_at=(0, 1, 0), fov=100))
        means.append(settled(world, 60))
    assert means[1].max() < 0.01 * means[0].mean()


def test_a_buried_probe_moves_out(device):
    scene = tl.Scene(camera=tl.Camera(position=(0, 5, 3), look_at=(0, 0, 0)), sky=tl.UniformSky())
    scene.objects, scene.quality = [slab((20, 2, 20), (0, -1.25, 0))], tl.Quality(bounces=0, probes=True)
    world = tl.World(scene, device)
    image = settled(world, 30)
    probes = world._drawing[1]._pipeline.method.probing.probes
    names, states = probes.names.numpy(), probes.states.numpy()
    before = (names[:, 1] - grid.SHIFT) * 2.0 ** names[:, 3]
    after, is_lit = before + states[:, 1] * 2.0 ** names[:, 3], states[:, 3] > 0
    is_shallow = is_lit & (before < -0.25) & (before > -0.25 - 0.25 * 2.0 ** names[:, 3])
    assert is_shallow.sum() > 20 and (after[is_shallow] > -0.25).all()
    assert image == pytest.approx(0.7, rel=0.03)


def test_they_follow_a_camera_that_travels_far(device):
    scene = tl.Scene(sky=tl.UniformSky(), objects=[floor(matte(0.5), 400)], quality=tl.Quality(bounces=0, probes=True))
    scene.objects.append(slab((30, 0.2, 400), (-15, 3, 0), 0))
    world, means = tl.World(scene, device), []
    for x in np.linspace(-14, 14, 100):
        world.set("camera", tl.Camera(position=(x, 2, 0), look_at=(x, 0, 0)))
        means.append(world.render((32, 32), draft=True)["color"].mean())
    assert means[10] < 0.05 and means[-1] == pytest.approx(0.5, rel=0.04)


def test_a_room_that_is_shut_goes_dark(device):
    scene = tl.Scene(camera=tl.Camera(position=(1.2, 1.5, 1.2), look_at=(-1, 0.5, -1), fov=70), objects=shell(3))
    scene.sky, scene.quality, lid = tl.UniformSky(), tl.Quality(probes=True), scene.objects[3]
    lid.name, shut = "lid", lid.position
    lid.position = np.add(shut, (1.5, 0, 0))
    world = tl.World(scene, device)
    lit = settled(world, 40).mean()
    world.set("objects.lid.position", shut)
    assert lit > 0.1 and settled(world, 250).mean() < 0.02 * lit
