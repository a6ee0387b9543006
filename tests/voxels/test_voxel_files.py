"""Voxels from files, and back."""

import struct

import numpy as np
import pytest
import trimesh

import tarnlight as tl
from tarnlight.formats.vox import _chunk, read_vox


def volume(device, **keys):
    world = tl.World(tl.Scene(objects=[tl.Object(shape=tl.Voxels(**keys))]), device)
    return world[0].voxels


def vox_file(path, *chunks):
    body = b"".join(chunks)
    path.write_bytes(b"VOX " + struct.pack("<i4sii", 150, b"MAIN", 0, len(body)) + body)
    return path


ELL = _chunk(b"SIZE", 3, 2, 1), _chunk(b"XYZI", 3, bytes([0, 0, 0, 1, 2, 0, 0, 2, 0, 1, 0, 3]))


@pytest.mark.parametrize("name", ["axes", "cloud", "metal-material", "obj_house7", "scene_arcade", "test"])
def test_a_shared_file_shows_its_own_colours_and_survives_being_saved(device, shared, tmp_path, name):
    path = shared(f"data/vox/{name}.vox")
    world, palette = tl.World(tl.load(path), device), read_vox(path).palette
    frame = world.render((64, 64), 1)
    seen = frame["albedo"][frame["id"] == 1]
    assert len(seen) > 10
    assert np.abs(seen[:, None] - [entry.color for entry in palette]).max(axis=2).min(axis=1).max() < 1e-6
    world[0].voxels.save(tmp_path / "again.vox")
    assert (volume(device, path=tmp_path / "again.vox")[...] == world[0].voxels[...]).all()
    for again, entry in zip(read_vox(tmp_path / "again.vox").palette, palette, strict=False):
        assert again.color == entry.color and again.emission == pytest.approx(entry.emission, rel=1e-4)
        assert (again.metallic, again.transmission) == pytest.approx((entry.metallic, entry.transmission), abs=1e-5)


def test_the_letters_of_the_axes_lie_along_them(shared):
    dots = read_vox(shared("data/vox/axes.vox"))
    hues = np.array([entry.color for entry in dots.palette])[dots.materials - 1]
    origin, (red, green, blue) = (
        dots.places[hues.max(axis=1) < 0.05].mean(axis=0),
        [dots.places[hues[:, n] > 0.1].mean(axis=0) for n in range(3)],
    )
    ways = np.array([red, green, blue]) - origin
    assert ways / np.linalg.norm(ways, axis=1, keepdims=True) == pytest.approx(np.diag([1, 1, -1]), abs=0.15)


def test_the_default_palette_is_magicavoxels(tmp_path):
    numbers = 1, 2, 7, 37, 215, 216, 226, 236, 255
    dots = b"".join(bytes([x, 0, 0, n]) for x, n in enumerate(numbers))
    palette = read_vox(vox_file(tmp_path / "a.vox", _chunk(b"SIZE", 9, 1, 1), _chunk(b"XYZI", 9, dots))).palette
    coded = [(255, 255, 255), (255, 255, 204), (255, 204, 255), (204, 255, 255), (0, 0, 51)]
    coded += [(238, 0, 0), (0, 238, 0), (0, 0, 238), (17, 17, 17)]
    assert np.array([palette[n - 1].color for n in numbers]) == pytest.approx((np.array(coded) / 255) ** 2.2, abs=0.012)


def test_a_transform_turns_its_model_and_a_hidden_one_is_left_out(tmp_path):
    quarter = 1 | (0 << 2) | (1 << 4)  # x goes to y, and y to -x
    graph = [
        _chunk(b"nTRN", 0, {}, 1, -1, -1, 1, {}),
        _chunk(b"nGRP", 1, {}, 2, 2, 3),
        _chunk(b"nTRN", 2, {}, 4, -1, 0, 1, {"_r": str(quarter)}),
        _chunk(b"nTRN", 3, {}, 4, -1, 1, 1, {"_t": "50 0 0"}),
        _chunk(b"nSHP", 4, {}, 1, 0, {}),
        _chunk(b"LAYR", 1, {"_hidden": "1"}, -1),
    ]
    dots = read_vox(vox_file(tmp_path / "a.vox", *ELL, *graph))
    assert (dots.places - dots.places[0]).tolist() == [[0, 0, 0], [0, 0, -2], [-1, 0, 0]]


def test_a_file_that_is_cut_off_or_overstates_itself_is_refused(tmp_path):
    whole = vox_file(tmp_path / "a.vox", *ELL, _chunk(b"MATL", 1, {"_type": "_metal"})).read_bytes()
    for length in range(len(whole)):
        (tmp_path / "a.vox").write_bytes(whole[:length])
        with pytest.raises(tl.InputError, match=r"a\.vox: is cut off"):
            read_vox(tmp_path / "a.vox")
    for chunk in (
        _chunk(b"XYZI", 2**30, b"1234"),
        _chunk(b"XYZI", -1),
        _chunk(b"nGRP", 0, {}, 2**30),
        _chunk(b"MATL", 1, 2**30),
    ):
        with pytest.raises(tl.InputError, match="states more than it holds"):
            read_vox(vox_file(tmp_path / "a.vox", ELL[0], chunk))


def test_a_scene_graph_that_loops_is_refused(tmp_path):
    with pytest.raises(tl.InputError, match="loops"):
        read_vox(vox_file(tmp_path / "a.vox", *ELL, _chunk(b"nTRN", 0, {}, 0, -1, -1, 1, {})))


def test_an_array_wider_than_a_model_goes_out_and_comes_back(device, tmp_path):
    values = np.random.default_rng(0).integers(1, 256, (300, 5, 270))
    np.save(tmp_path / "a.npy", values)
    volume(device, path=tmp_path / "a.npy").save(tmp_path / "a.vox")
    assert (volume(device, path=tmp_path / "a.vox")[...] == values).all()


@pytest.mark.parametrize("values", [np.zeros((4, 4), int), np.full((2, 2, 2), 0.5), np.full((2, 2, 2), 256)])
def test_an_array_that_holds_no_materials_is_refused(device, tmp_path, values):
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(tl.InputError, match=r"a\.npy: .*; give"):
        volume(device, path=tmp_path / "a.npy")


def test_a_mesh_keeps_its_volume(device, tmp_path):
    ring = trimesh.creation.torus(2, 0.7)
    ring.export(tmp_path / "ring.stl")
    voxels = volume(device, path=tmp_path / "ring.stl", fit=1, voxel=1 / 80)
    assert max(voxels.shape) == 80 and voxels[...].sum() * (5.4 / 80) ** 3 == pytest.approx(ring.volume, rel=0.01)
