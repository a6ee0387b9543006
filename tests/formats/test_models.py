import numpy as np
import pytest
import trimesh

from tarnlight import InputError
from tarnlight.formats.models import read_model

SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
ELL = "v 2 1 0\nv 1 1 0\nv 1 2 0\nv 0 2 0\nv 0 0 0\nv 2 0 0\n"  # of area 3; a fan from its first corner spills out
PLY = (
    "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
    "element face {}\nproperty list uchar int vertex_indices\nend_header\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n"
)
STL = "solid Öl\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\nendsolid"


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_model(tmp_path / name)

    return read


def areas(model):
    a, b, c = model.points[model.faces].astype(float).transpose(1, 0, 2)
    return np.cross(b - a, c - a) / 2


def volume(model):
    return np.vdot(model.points[model.faces[:, 0]], areas(model)) / 3


def alignment(model):
    """The cosine between each corner's normal and its face's."""
    facing = areas(model) / np.linalg.norm(areas(model), axis=1, keepdims=True)
    return np.einsum("fcx,fx->fc", model.normals[model.faces], facing)


@pytest.mark.parametrize(
    ("name", "faces"),
    [
        ("box.obj", 12),
        ("featuretype.STL", 3476),
        ("featuretype.ply", 3476),
        ("fuze.obj", 1000),
        ("fuze_ascii.ply", 1000),
        ("quadknot.obj", 2880),
        ("koala.obj", 99994),
    ],
)
def test_real_model_is_whole_outward_and_has_unit_normals(shared, name, faces):
    model = read_model(shared(f"data/meshes/{name}"))
    assert (model.points.dtype, model.normals.dtype, model.faces.dtype) == (np.float32, np.float32, np.int32)
    assert model.faces.shape == (faces, 3) and volume(model) > 0
    np.testing.assert_allclose(np.linalg.norm(model.normals, axis=1), 1, atol=1e-6)
    assert alignment(model).mean(axis=1).min() > 0
    if name == "koala.obj":  # a scan is smooth: hardly a vertex is split
        assert len(model.points) < 1.01 * faces / 2


def test_cylinder_has_smooth_sides_and_flat_ends(read):
    model = read("can.stl", trimesh.creation.cylinder(1, 2, sections=16).export(file_type="stl"))
    on_end = np.abs(model.normals[:, 2]) > 0.5
    assert (on_end.sum(), (~on_end).sum()) == (34, 32)
    np.testing.assert_allclose(model.normals[on_end], model.points[on_end] * [0, 0, 1], atol=1e-6)
    np.testing.assert_allclose(model.normals[~on_end], model.points[~on_end] * [1, 1, 0], atol=1e-6)


def test_files_own_normals_are_kept_and_missing_ones_made(read):
    model = read("a.obj", SQUARE + "vn 0 3 4\nvn 0 0 0\nf 1//1 2//1 3//2\n")
    np.testing.assert_allclose(model.normals[model.faces[0]], [[0, 0.6, 0.8], [0, 0.6, 0.8], [0, 0, 1]])


@pytest.mark.parametrize("options", [{"file_type": "stl"}, {"file_type": "obj", "include_normals": True}])
def test_inside_out_solid_is_turned_outward(read, options):
    ball = trimesh.creation.icosphere(2)
    inverted = trimesh.Trimesh(ball.vertices, ball.faces[:, ::-1])
    model = read(f"ball.{options['file_type']}", inverted.export(**options))
    assert volume(model) == pytest.approx(ball.volume)
    np.testing.assert_allclose(model.normals, model.points, atol=0.03)


def test_open_surface_keeps_its_winding(read):
    box = trimesh.creation.box()
    room = trimesh.Trimesh(box.vertices, box.faces[2:, ::-1])
    assert volume(read("room.stl", room.export(file_type="stl"))) < 0


@pytest.mark.parametrize(
    ("name", "content", "area"),
    [
        ("quad.obj", SQUARE + "f 1 2 3 4", 1),
        ("degenerate.obj", SQUARE + "v 2 0 0\nf 1 2 3\nf 1 1 2\nf 1 2 5\n", 0.5),
        ("concave.obj", ELL + "f 1 2 3 4 5 6\n", 3),
        ("mixed.obj", ELL + "v 0 -1 0\nf 1 2 3 4 5 6\nf 7 6 5\n", 4),
        ("relative.obj", SQUARE + "f -4 -3 -2\n" + ELL + "f -3 -2 -1\n", 2.5),
        ("typed.obj", "  v\t0 0 0 # first\nv 1 0 0\nv 0 1 0\n\tf  1 2 \\\n3 # only\n", 0.5),
        ("windows.obj", (SQUARE + "f 1 2 3\n").replace("\n", "\r\n").encode("utf-8-sig"), 0.5),
        ("latin.stl", STL.encode("cp1252"), 0.5),
        ("quad.ply", PLY.format(1) + "4 0 1 2 3\n", 1),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_faces_cover_what_the_file_describes(read, name, content, area):
    found = areas(read(name, content))[:, 2]
    assert found.min() > 0 and found.sum() == area


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("empty.obj", "", "no faces"),
        ("points.obj", SQUARE, "no faces"),
        ("points.ply", PLY.format(0), "no faces"),
        ("flat.obj", SQUARE + "f 1 1 2\n", "no area"),
        ("nan.obj", SQUARE.replace("1 1", "nan 1") + "f 1 2 3\n", "not finite"),
        ("index.obj", SQUARE + "f 1 2 9\n", "damaged"),
        ("short.ply", PLY.format(2) + "3 0 1 2\n", "ends before"),
        ("noise.stl", bytes(range(256)), "damaged"),
        ("noise.ply", bytes(range(256)), "damaged"),
        ("scene.fbx", "", ".obj, .stl or .ply"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_unusable_model_is_refused_by_name(read, name, content, reason):
    with pytest.raises(InputError, match=f"{name}: .*{reason}"):
        read(name, content)


def test_an_obj_is_the_same_however_it_is_cut_into_batches(read, monkeypatch):
    text = "".join(
        f"v {n} 0 0\r\nv {n} 1 0\r\nv {n} 0 1\r\nvn 1 {n} 0\r\nf -3//-1 -2//-1 \\\r\n-1//1\r\n" for n in range(9)
    )
    whole = read("a.obj", text)
    monkeypatch.setattr("tarnlight.formats.obj.BATCH", 7)
    cut = read("a.obj", text)
    assert len(whole.faces) == 9
    for name in "points", "normals":
        np.testing.assert_array_equal(getattr(whole, name)[whole.faces], getattr(cut, name)[cut.faces])


def test_names_of_materials_may_hold_a_hash_and_a_library_may_be_gone(read, tmp_path, caplog):
    (tmp_path / "a.mtl").write_text("newmtl Material #25 # red\nKd 1 0 0 #1\nnewmtl Material #26\nKd 0 0 1\n")
    faces = "usemtl Material #25\nf 1 2 3\nusemtl Material #26 # blue\nf 1 3 4\n"
    model = read("a.obj", "mtllib /Users/me/gone.mtl\nmtllib a.mtl\n" + SQUARE + faces)
    assert [finish.material.color for finish in model.finishes] == [(1, 0, 0), (0, 0, 1)] and "gone.mtl" in caplog.text


def test_a_binary_stl_may_have_bytes_to_spare_but_not_too_few(read):
    data = trimesh.creation.box().export(file_type="stl")
    assert volume(read("a.stl", data + b"\r\n")) == pytest.approx(1)
    with pytest.raises(InputError, match="ends before its last face"):
        read("a.stl", data[:-9])
