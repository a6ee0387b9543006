import shutil
import struct
import zlib

import numpy as np
import pytest
from gltfs import SQUARE, data_uri, png

import tarnlight as tl
from tarnlight.cli import main
from tarnlight.formats.meshes import face_areas
from tarnlight.formats.models import read_model


def area(model):
    return face_areas(model.points, model.faces).sum(axis=0) / 2


def test_strided_normalised_and_sparse_accessors_give_their_values(gltf):
    padded = np.pad(SQUARE * 32767, ((0, 0), (1, 2))).astype("<i2")
    sparse = {
        "count": 1,
        "indices": {"bufferView": gltf.view(bytes([2])), "componentType": 5121},
        "values": {"bufferView": gltf.view(np.array([0, -32768, 32767], "<i2").tobytes())},
    }
    view = gltf.view(padded.tobytes(), byteStride=12)
    layout = {"byteOffset": 2, "componentType": 5122, "count": 4, "type": "VEC3"}
    gltf.node(gltf.mesh(gltf.add("accessors", bufferView=view, normalized=True, sparse=sparse, **layout)))
    np.testing.assert_array_equal(read_model(gltf.save()).points, [SQUARE[0], SQUARE[1], (0, -1, 1), SQUARE[3]])


@pytest.mark.parametrize(("mode", "order"), [(4, [0, 1, 2, 0, 2, 3]), (5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_triangles_strips_and_fans_face_the_same_way(gltf, mode, order):
    gltf.node(gltf.mesh(SQUARE[order], None, more={"mode": mode}))
    np.testing.assert_allclose(area(read_model(gltf.save())), (0, 0, 4))


def test_a_mirrored_child_keeps_its_front_and_only_the_default_scene_shows(gltf):
    mesh, half = gltf.mesh(), 0.5**0.5
    child = gltf.node(mesh, scale=[-2, 1, 1], translation=[0, 0, 1])
    parent = gltf.node(children=[child], rotation=[0, half, 0, half], translation=[0, 5, 0])
    gltf.root |= {"scenes": [{"nodes": [gltf.node(mesh)]}, {"nodes": [parent]}], "scene": 1}
    model = read_model(gltf.save())
    np.testing.assert_allclose(model.bounds, [[1, 4, -2], [1, 6, 2]], atol=1e-6)
    np.testing.assert_allclose(area(model), (8, 0, 0), atol=1e-5)


@pytest.mark.parametrize(
    ("curve", "values", "expected"),
    [
        ("STEP", [1, 5], 1),
        ("LINEAR", [1, 5], 2),
        ("CUBICSPLINE", [9, 1, 2, -1, 5, 9], 1 + 4 * 5 / 32 + 18 / 32 + 3 / 32),
    ],
)
def test_an_animation_follows_its_curve_and_loops(gltf, curve, values, expected):
    gltf.animate(gltf.node(gltf.mesh()), "translation", [1, 3], np.outer(values, (1, 0, 0)), curve)
    model = read_model(gltf.save())
    assert [model.stance(time).nodes[0, 0, 3] for time in (0.5, 1.5, 3, 4.5)] == pytest.approx(
        [1, expected, 5, expected]
    )


def test_a_rotation_takes_the_short_way_at_an_even_pace(gltf):
    gltf.animate(gltf.node(gltf.mesh()), "rotation", [0, 1], [[0, 0, 0, 1], [0, 0, -(0.75**0.5), -0.5]])
    x, y = read_model(gltf.save()).stance(0.25).nodes[0, :2, 0]
    assert np.degrees(np.arctan2(y, x)) == pytest.approx(30, abs=1e-4)


def test_animations_of_different_nodes_play_together_and_one_can_be_chosen(gltf):
    one, other = gltf.node(gltf.mesh()), gltf.node(0)
    for name, node, reach in ("walk", one, 1), ("run", one, 2), ("wave", other, 3):
        gltf.animate(node, "translation", [0, 1], [[0, 0, 0], [reach, 0, 0]], name=name)
    for choice, expected in (True, [1, 3]), ("run", [2, 0]), (2, [0, 3]), (False, [0, 0]):
        assert read_model(gltf.save(), animation=choice).stance(1).nodes[:2, 0, 3].tolist() == expected
    with pytest.raises(tl.InputError, match="did you mean walk"):
        read_model(gltf.save(), animation="wlak")


def test_draco_gives_the_box_that_plain_buffers_do(shared):
    packed, plain = (read_model(shared(f"data/gltf/{name}")) for name in ("Box-Draco/Box.gltf", "BoxInterleaved.glb"))
    rows = [np.unique(np.hstack([it.points, it.normals]).round(1) + 0, axis=0) for it in (packed, plain)]
    np.testing.assert_array_equal(*rows)


def test_an_unknown_extension_is_named_in_a_warning_or_if_required_in_an_error(gltf, caplog):
    gltf.node(gltf.mesh())
    gltf.root["extensionsUsed"] = ["KHR_materials_iridescence"]
    read_model(gltf.save())
    assert "KHR_materials_iridescence" in caplog.text
    gltf.root["extensionsRequired"] = ["KHR_materials_iridescence"]
    with pytest.raises(tl.InputError, match="needs KHR_materials_iridescence"):
        read_model(gltf.save())


def claimed(side):
    """A PNG file that says it is so large."""
    header = b"IHDR" + struct.pack(">II", side, side) + png([[0]])[24:29]
    return data_uri(png([[0]])[:12] + header + struct.pack(">I", zlib.crc32(header)) + png([[0]])[33:])


@pytest.mark.parametrize(
    ("kind", "change", "reason"),
    [
        ("images", {"uri": "gone.png"}, "texture 'gone.png' is missing"),
        ("images", {"uri": data_uri(b"noise")}, r"images\[0\]: is damaged"),
        ("images", {"uri": claimed(100_000)}, "over 16,384 pixels"),
        ("images", {"uri": "../secret.png"}, "outside the model's folder"),
        ("images", {"uri": "link.png"}, "outside the model's folder"),
        ("images", {"uri": "https://example.invalid/a.png"}, "on the network"),
        ("bufferViews", {"byteLength": 10**6}, r"cut off: bufferViews\[0\]"),
        ("accessors", {"count": 5}, r"cut off: accessors\[0\]"),
        ("accessors", {"count": 3}, r"meshes\[0\] has the index 3, and 3 points"),
        ("accessors", {"type": "VEC9"}, r"accessors\[0\]"),
        ("nodes", {"mesh": 7}, r"meshes\[7\]"),
        ("nodes", {"mesh": -1}, r"meshes\[-1\]"),
        ("nodes", {"children": [0]}, "cycle"),
        ("nodes", {"scale": [0, 0, 0]}, "no area"),
        ("nodes", {"translation": [float("nan"), 0, 0]}, "not finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_prying_file_is_refused_by_name(gltf, device, kind, change, reason):
    gltf.node(gltf.mesh(material=0))
    gltf.material(texture=gltf.texture([[255]]))
    (gltf.folder.parent / "secret.png").write_bytes(png([[255]]))
    (gltf.folder / "link.png").symlink_to("../secret.png")
    gltf.root[kind][0] |= change
    with pytest.raises(tl.InputError, match=f"model.gltf: .*{reason}"):
        tl.World(tl.load(gltf.save()), device).render((8, 8))


def test_a_cut_off_glb_says_so(shared, tmp_path):
    (tmp_path / "a.glb").write_bytes(shared("data/gltf/BoxInterleaved.glb").read_bytes()[:-100])
    with pytest.raises(tl.InputError, match="cut off, 100 bytes short"):
        tl.load(tmp_path / "a.glb")


def test_a_state_holds_a_texture_from_outside_the_folder_after_both_are_gone(gltf, device, tmp_path, monkeypatch):
    monkeypatch.setenv("TARNLIGHT_CACHE", str(tmp_path / "cache"))
    gltf.node(gltf.mesh(material=gltf.material(texture=gltf.texture([[0]]))))
    gltf.root["images"][0]["uri"] = "../%E7%B4%85%20red.png"
    (tmp_path / "紅 red.png").write_bytes(png([[[255, 0, 0]]]))
    tl.World(gltf.scene(shape={"outside": True}), device).save(tmp_path / "a.state")
    shutil.rmtree(gltf.folder)
    (tmp_path / "紅 red.png").unlink()
    tl.World.load(tmp_path / "a.state", device).save(tmp_path / "b.state")
    assert tl.World.load(tmp_path / "b.state", device).render((8, 8))["albedo"][4, 4].tolist() == [1, 0, 0]


def test_a_picture_is_not_written_over_the_models_texture(gltf, device, monkeypatch, capsys):
    gltf.node(gltf.mesh(material=gltf.material(texture=gltf.texture([[0]]))))
    gltf.root["images"][0]["uri"] = "model.png"
    (gltf.folder / "model.png").write_bytes(png([[255]]))
    monkeypatch.chdir(gltf.folder)
    assert main(["render", str(gltf.save()), "--size", "8x8", "--device", device]) == 2
    assert "-o" in capsys.readouterr().err and (gltf.folder / "model.png").read_bytes() == png([[255]])


def test_vertices_that_no_face_has_are_left_out(gltf):
    gltf.node(gltf.mesh(np.vstack([[99, 0, 0], SQUARE]), (1, 2, 3), COLOR_0=np.eye(5, 3)))
    (mesh,) = read_model(gltf.save()).meshes
    np.testing.assert_array_equal(
        np.hstack([mesh.points, mesh.colors[:, :3]]), np.hstack([SQUARE[:3], np.eye(3, 3, 1)])
    )


def test_the_command_line_can_let_a_model_out_of_its_folder(gltf, device, tmp_path):
    gltf.node(gltf.mesh())
    (tmp_path / "data.bin").write_bytes(gltf.data)
    gltf.add("buffers", uri="../data.bin", byteLength=len(gltf.data))
    words = ["render", str(gltf.save()), "--size", "8x8", "--device", device, "-o", str(tmp_path / "a.png")]
    assert (main(words), main([*words, "--outside"])) == (2, 0)


def test_a_state_holds_the_buffer_of_a_model_that_became_voxels(gltf, device, tmp_path, monkeypatch):
    monkeypatch.setenv("TARNLIGHT_CACHE", str(tmp_path / "cache"))
    gltf.node(gltf.mesh())
    (gltf.folder / "data.bin").write_bytes(gltf.data)
    gltf.add("buffers", uri=str(gltf.folder / "data.bin"), byteLength=len(gltf.data))
    world = tl.World(tl.Scene(objects=[tl.Object(shape=tl.Voxels(path=str(gltf.save())))]), device)
    world.save(tmp_path / "a.state")
    shutil.rmtree(gltf.folder)
    assert tl.World.load(tmp_path / "a.state", device)[0].voxels.shape == world[0].voxels.shape
