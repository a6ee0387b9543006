"""Interpolated frames, against those that are traced at the same instants."""

import numpy as np
import pytest
from scipy.ndimage import binary_dilation, binary_erosion
from support import floor, looking_down, matte

import tarnlight as tl

SIZE, STEP = (96, 64), 0.05
RED, GREEN, BLUE = np.eye(3)


def glowing(color, shape, position, **more):
    """With nothing to light, so that its pictures have no noise and no shadows."""
    return tl.Object(shape=shape, position=position, material=matte(0, emission=tuple(color)), **more)


def stage(*objects, **camera):
    camera = tl.Camera(position=(0, 0, 6), look_at=(0, 0, 0), fov=40, bloom=0, **camera)
    return tl.Scene(objects=list(objects), camera=camera, sky=tl.UniformSky(radiance=(0, 0, 1)))


def yard(**camera):
    ground = floor(matte(0.6, tiles=tl.Tiles(size=0.7, variation=0.6)))
    ball = tl.Object(
        shape=tl.Sphere(), position=(-1, 0.5, 1), velocity=(5, 0, 0), material=tl.Material(color=(1, 0, 0))
    )
    crate = tl.Object(shape=tl.Box(), position=(1, 0.5, -1), velocity=(-4, 0, 0), spin=(0, 90, 0), material=matte(0.1))
    camera = tl.Camera(position=(0, 2, 4), look_at=(0, 0.5, 0), **camera)
    return tl.Scene(objects=[ground, ball, crate], camera=camera, sky=tl.Daylight())


def filmed(device, scene, steps=2, samples=16, start=0.0):
    """Two frames that are `steps` apart, and those between them: interpolated, and traced."""
    worlds, traced = [tl.World(scene, device) for _ in range(2)], []
    for world in worlds:
        world.render(SIZE, samples and 1)
        world.step(start)
    earlier = worlds[0].render(SIZE, samples)
    for _ in range(steps):
        for world in worlds:
            world.step(STEP)
        traced.append(worlds[1].render(SIZE, samples))
    later = worlds[0].render(SIZE, samples)
    return earlier, later, [worlds[0].interpolate(earlier, later, n / steps) for n in range(1, steps)], traced[:-1]


def error(picture, truth):
    return np.abs(picture.astype(float) - truth.picture).mean()


@pytest.mark.parametrize(
    ("camera", "samples"),
    [({}, 32), ({"orbit": 50}, 32), ({"orbit": 50, "lens": "fisheye", "fov": 80}, 32), ({"orbit": 50}, None)],
)
def test_it_clearly_beats_repeating_and_cross_fading(device, camera, samples):
    earlier, later, made, traced = filmed(device, yard(**camera), 3, samples)
    for share, frame, truth in zip((1 / 3, 2 / 3), made, traced, strict=True):
        faded = (1 - share) * earlier.picture + share * later.picture
        rivals = [error(picture, truth) for picture in (earlier.picture, later.picture, faded)]
        assert error(frame.picture, truth) < 0.65 * min(rivals)
        assert frame.time == pytest.approx(truth.time) and frame.is_interpolated and not truth.is_interpolated


@pytest.mark.parametrize(("speed", "unseen"), [(7, 0.03), (25, 0.1)])
def test_a_ball_that_passes_behind_a_post_leaves_no_ghost_and_no_hole(device, speed, unseen):
    """At the greater speed its two places do not overlap, and neither frame shows a sliver of its side."""
    ball = glowing(RED, tl.Sphere(radius=0.7), (-speed * STEP, 0, 0), velocity=(speed, 0, 0))
    post, wall = glowing(GREEN, tl.Box(size=(0.3, 3, 0.1)), (0.5, 0, 1)), tl.Box(size=(9, 2, 0.1))
    _, _, [frame], [truth] = filmed(device, stage(ball, post, glowing((0, 0.5, 0.5), wall, (0, -1, -1))))
    wrong = np.abs(frame["color"] - truth["color"]).max(axis=2)
    outline = binary_dilation(truth["id"] == 1) & ~binary_erosion(truth["id"] == 1, np.ones((5, 5)))
    assert (truth["id"] == 1).sum() > 200 and wrong[~outline].max() < 0.25 and wrong[outline].mean() < 0.2
    assert frame["color"][..., 0].sum() == pytest.approx(truth["color"][..., 0].sum(), rel=unseen)
    assert frame["color"].min() >= 0 and frame["color"].sum(axis=2).min() > 0.6


def test_a_ball_that_leaves_the_picture_carries_on_as_it_moved(device):
    ball = glowing(RED, tl.Sphere(radius=0.3), (0, 0, 0), velocity=(0, 14, 0))
    _, later, [frame], [truth] = filmed(device, stage(ball), start=2 * STEP * 0.7)
    assert not later["id"].any() or later["id"].sum() < truth["id"].sum() / 3
    assert np.abs(frame["color"] - truth["color"])[..., 0].sum() < 0.25 * truth["color"][..., 0].sum()


def test_a_still_picture_stays_as_it_is(device):
    earlier, _, [frame], _ = filmed(device, tl.load("cornell"), samples=2)
    np.testing.assert_array_equal(frame.picture, earlier.picture)
    np.testing.assert_allclose(frame["color"], earlier["color"], rtol=1e-3, atol=1e-4)


def test_a_shadow_fades_from_one_place_to_the_other(device):
    unseen = tl.Object(shape=tl.Box(), position=(-0.5, 5, 0), velocity=(10, 0, 0))
    sun = tl.Sun(direction=(0, -1, 0))
    scene = tl.Scene(objects=[floor(matte(0.5)), unseen], camera=looking_down(3, 2), lights=[sun])
    earlier, later, [frame, *_], _ = filmed(device, scene, steps=4, samples=2)
    assert np.abs(earlier["color"] - later["color"]).max() > 0.1
    np.testing.assert_allclose(frame["color"], 0.75 * earlier["color"] + 0.25 * later["color"], atol=1e-3)


def test_a_bed_under_water_moves_by_its_own_depth(device):
    """The surface is twice as near, so its motion would double every tile."""
    bed = floor(matte(0.6, tiles=tl.Tiles(size=0.3, variation=0.8)))
    liquid = tl.Liquid(bounds=((-3, 0, -3), (3, 2, 3)), cell=0.5, depth=1.5, ior=1.05)
    scene = tl.Scene(objects=[bed], liquid=liquid, camera=looking_down(3, 2), sky=tl.UniformSky())
    world, frames = tl.World(scene, device), []
    for x in 0, 0.2, 0.1:
        world.set("camera", looking_down(3, 2, x))
        frames.append(world.render(SIZE, 16))
    earlier, later, truth = frames
    faded = earlier.picture / 2 + later.picture / 2
    assert error(world.interpolate(earlier, later).picture, truth) < 0.3 * error(faded, truth)


CUTS = {
    "another camera": lambda world: world.use_camera("near"),
    "a jump": lambda world: world.set("camera.position", (4, 2, 0)),
    "new light": lambda world: world.set("sky.elevation", 10),
    "a removal": lambda world: world.remove(1),
    "a reset": lambda world: world.reset(),
}


@pytest.mark.parametrize("cut", CUTS)
def test_nothing_is_blended_across_a_cut(device, cut):
    scene = yard()
    scene.cameras = [tl.Camera(name="near", position=(0, 2, 3.9), look_at=(0, 0.5, 0))]
    world = tl.World(scene, device)
    world.step(STEP)
    earlier = world.render(SIZE, 1)
    CUTS[cut](world)
    later = world.render(SIZE, 1)
    frame = world.interpolate(earlier, later, 0.9)
    assert not later.continues(earlier) and not np.array_equal(later.picture, earlier.picture)
    np.testing.assert_array_equal(frame.picture, earlier.picture)
    np.testing.assert_array_equal(frame["color"], earlier["color"])
    assert world.render(SIZE, 1).continues(later)


def test_its_bytes_depend_on_neither_the_threads_nor_what_came_between(device):
    made = []
    for threads, later_frames in (1, 0), (2, 3):
        world = tl.World(yard(orbit=50), device, threads=threads)
        earlier = world.render((192, 128), 1)
        world.step(2 * STEP)
        later = world.render((192, 128), 1)
        for _ in range(later_frames):  # which take the two frames' place on the device
            world.step(STEP)
            world.render((192, 128), 1)
        made.append(world.interpolate(earlier, later, 0.3))
        world.interpolate(earlier, later, 0.8)
    np.testing.assert_array_equal(made[0]["color"], made[1]["color"])
    np.testing.assert_array_equal(made[0].picture, made[1].picture)


def test_frames_that_cannot_be_interpolated_are_refused(device):
    world = tl.World(yard(), device)
    first, second, third = (world.render((8, 8), 1) for _ in range(3))
    bare, larger = world.render((8, 8), 1, labels=False), world.render((9, 9), 1)
    made = world.interpolate(first, second)
    for arguments, message in [
        ((first, third), "later: .* rendered in a row"),
        ((second, first), "later: .* rendered in a row"),
        ((third, larger), "later: .* of one size"),
        ((third, bare), "later: .*labels=True"),
        ((made, second), "earlier: is not a traced frame"),
        ((first, second.picture), "later: is not a traced frame"),
        *(((first, second, share), "share: ") for share in (0, 1, np.nan, "half")),
    ]:
        with pytest.raises(tl.InputError, match=message):
            world.interpolate(*arguments)
    with pytest.raises(tl.InputError, match=r"depth: .* a traced frame"):
        made["depth"]
