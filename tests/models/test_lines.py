"""Copies that are scattered along lines, and the preset that is made of them."""

import numpy as np
import pytest
from support import regions

import tarnlight as tl
from tarnlight.geometry.placement import Placer


def spots(shape, **rule):
    item = tl.Object(shape=shape, position=(10, 20, 30), scatter=tl.Scatter(**rule))
    found = Placer().scatter(item, 0, None).model.spots.copy()
    found[..., 3] -= item.position
    return found


def test_copies_rest_evenly_on_each_leg_and_on_a_lone_point():
    found = spots(tl.Box(), count=2, along=[[(0, 0, 0), (4, 0, 0), (4, 0, 8)], [(0, 5, 0)]])
    places = [(1, 0.5, 0), (3, 0.5, 0), (4, 0.5, 2), (4, 0.5, 6), (0, 5.5, 0), (0, 5.5, 0)]
    np.testing.assert_allclose(found[..., 3], places, atol=1e-6)
    np.testing.assert_allclose(found[..., :3], [np.eye(3) / 2] * 6)


def test_repeats_make_a_grid_of_which_a_share_is_kept_in_patches():
    rule = {"count": 1, "along": [[(0, 0, 0)]], "repeats": [(30, (1, 0, 0)), (20, (0, 2, 0))]}
    whole, some = (
        set(map(tuple, spots(tl.Rectangle(), share=share, patch=8, **rule)[..., 3].round(6))) for share in (1, 0.5)
    )
    assert whole == {(x, 2 * y, 0) for x in range(30) for y in range(20)}
    assert some < whole and len(some) == 300
    assert 0.6 < np.mean([(x, y + 2, z) in some for x, y, z in some if y < 38]) < 0.95


@pytest.mark.parametrize(("end", "sag"), [((3, 1, -2), 0.5), ((0, 2, 0), 0), ((0, -2, 0), 0), ((0, 0, 2), -1)])
def test_joined_copies_lie_end_to_end_on_a_parabola_and_keep_their_thickness(end, sag):
    found = spots(tl.Box(size=(1, 0.1, 0.2)), count=4, along=[[(0, 0, 0), end]], sag=sag, joined=True)
    cuts = np.outer(np.linspace(0, 1, 5), end) - np.outer([0, 0.75, 1, 0.75, 0], (0, sag, 0))
    np.testing.assert_allclose(found @ (-1, 0, 0, 1), cuts[:-1], atol=1e-6)
    np.testing.assert_allclose(found @ (1, 0, 0, 1), cuts[1:], atol=1e-6)
    np.testing.assert_allclose(np.linalg.det(found[..., :3]), 0.0025 * np.linalg.norm(np.diff(cuts, axis=0), axis=1))


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ({"size": (1, 1), "sag": 1}, "sag: is for copies along lines"),
        ({"size": (1, 1), "along": [[(0, 0, 0)]]}, "size: is for copies on the ground"),
        ({"along": [[]]}, "along"),
        ({"along": [[(0, 0, 0)]], "joined": True}, "a leg of no length"),
        ({"along": [[(0, 0, 0), (0, 1, 0)]], "joined": True, "sag": 1}, "would fold"),
        ({"along": [[(0, 0, 0)]], "repeats": [(5000, (1, 0, 0))] * 2}, "25,000,000 copies"),
    ],
)
def test_lines_that_make_no_sense_are_refused(device, rule, reason):
    with pytest.raises(tl.InputError, match=f"objects.0.scatter.*{reason}"):
        tl.World(tl.Scene(objects=[tl.Object(shape=tl.Box(), scatter=tl.Scatter(count=1, **rule))]), device)


def test_neon_has_ten_thousand_emitters_and_every_triangle_of_them_is_sampled(device):
    scene = tl.load("neon")
    world = tl.World(scene, device)
    glowing = [n for n, item in enumerate(scene.objects) if any(item.material.emission)]
    models = {n: world.simulation.bodies.placed[n].model for n in glowing if scene.objects[n].scatter}
    sampled = {source.object: source.count for source in world._stage()[0]._lights.sources}
    assert sum(len(model.spots) for model in models.values()) >= 10_000
    assert sorted(sampled) == glowing
    assert all(sampled[n] == len(model.spots) * len(model.meshes[0].faces) for n, model in models.items())


def strings(**quality):
    """Two long rows of glowing boxes of different colours, over a third that only casts shadows."""
    rows = [((1, 0, 0), -0.6, 1), ((0, 0, 3), 0.7, 1.2), ((0, 0, 0), 0, 0.5)]
    objects = [
        tl.Object(
            shape=tl.Box(size=(0.1, 0.1, 0.1)),
            position=(0, y, z),
            material=tl.Material(color=(0.3, 0.3, 0.3), specular=0, emission=color),
            scatter=tl.Scatter(count=100, along=[((-12, 0, 0), (12, 0, 0))], variation=0),
        )
        for color, z, y in rows
    ]
    ground = tl.Object(shape=tl.Rectangle(size=(40, 40)), material=tl.Material(roughness=0.3))
    camera = tl.Camera(position=(6, 3, 2), look_at=(6, 0, 0))
    return tl.Scene(camera=camera, objects=[*objects, ground], quality=tl.Quality(**quality))


def test_rows_that_are_baked_into_one_mesh_look_as_they_do_apart(device):
    worlds = [tl.World(strings(mesh_error=error), device) for error in (None, 0.5)]
    baked, apart = (world.render((48, 48), 128) for world in worlds)
    assert [len(world._drawing[0].cast.led) for world in worlds] == [2, 0]
    assert set(np.unique(baked["id"])) == {1, 2, 3, 4} and np.array_equal(baked["id"], apart["id"])
    assert regions(baked["color"], 2) == pytest.approx(regions(apart["color"], 2), rel=0.005)


def test_the_clusters_of_long_rows_light_as_the_same_boxes_do_one_by_one(device):
    scene = strings()
    world = tl.World(scene, device)
    image, singles = world.render((32, 32), 512)["color"], []
    for item, place in zip(scene.objects[:3], world.simulation.bodies.placed, strict=False):
        centres = place.offset + place.model.spots[:, :, 3]
        singles += [tl.Object(shape=item.shape, position=centre, material=item.material) for centre in centres]
    scene.objects[:3] = singles
    truth = tl.World(scene, device).render((32, 32), 512)["color"]
    assert regions(image, 2)[..., ::2] == pytest.approx(regions(truth, 2)[..., ::2], rel=0.02)
