import numpy as np
import pytest
from gltfs import HEAD_ON, SQUARE, SQUARE_UVS, at, png
from support import matte

import tarnlight as tl
from tarnlight.formats.images import from_srgb

QUARTERS = [[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [128, 128, 128]]]
RED, GREEN, BLUE, GREY = from_srgb(np.reshape(QUARTERS, (4, 3)) / 255)
FACING = np.tile((0, 0, 1), (4, 1))
SUN = tl.Sun(direction=(-1, 0, -1), irradiance=(np.pi * 2**0.5,) * 3)
WALL = tl.Object(shape=tl.Rectangle(size=(9, 9)), rotation=(90, 0, 0), position=(0, 0, -1), material=matte(1))


def render(device, scene, side=32, samples=None):
    return tl.World(scene, device).render((side, side), samples)


def quarters(image):
    return np.array([at(image, x, y) for y in (0.5, -0.5) for x in (-0.5, 0.5)])


def test_a_texture_is_upright_in_srgb_and_multiplies_the_factor_and_the_vertices(gltf, device):
    material = gltf.material((1, 0.5, 1, 1), gltf.texture(QUARTERS))
    gltf.node(gltf.mesh(material=material, COLOR_0=np.tile((1, 1, 0.36), (4, 1))))
    frame = render(device, gltf.scene(), samples=4)
    for name in "albedo", "color":
        np.testing.assert_allclose(
            quarters(frame[name]), np.array([RED, GREEN, BLUE, GREY]) * (1, 0.5, 0.36), rtol=0.01
        )


@pytest.mark.parametrize(("wrap", "expected"), [(10497, [RED, GREEN]), (33071, [GREEN, GREEN]), (33648, [GREEN, RED])])
def test_a_second_set_of_uvs_is_moved_and_wrapped(gltf, device, wrap, expected):
    moved = {"KHR_texture_transform": {"offset": [1, 0], "texCoord": 1}}
    texture = gltf.texture(QUARTERS, {"wrapS": wrap, "magFilter": 9728}, extensions=moved)
    gltf.node(gltf.mesh(material=gltf.material(texture=texture), TEXCOORD_0=0 * SQUARE_UVS, TEXCOORD_1=SQUARE_UVS))
    np.testing.assert_allclose(quarters(render(device, gltf.scene())["albedo"])[:2], expected, atol=0.002)


def test_a_fine_texture_is_averaged_as_light_in_one_pass(gltf, device):
    checks = 255 * (np.indices((512, 512)).sum(axis=0) % 2)
    gltf.node(gltf.mesh(material=gltf.material(texture=gltf.texture(checks))), scale=[2.9, 2.9, 1])
    seen = render(device, gltf.scene(quality=tl.Quality(temporal=False)))["color"]
    np.testing.assert_allclose(seen, 0.5, atol=0.01)


@pytest.mark.parametrize("tangents", [{}, {"TANGENT": np.tile((1, 0, 0, 1), (4, 1))}], ids=["derived", "given"])
@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("moving", [False, True], ids=["merged", "a copy"])
def test_a_normal_map_tilts_right_and_up(gltf, device, tangents, mirror, moving):
    material = gltf.material(normalTexture=gltf.texture([[[192, 160, 230]]]))
    node = gltf.node(gltf.mesh(material=material, NORMAL=FACING, **tangents), scale=[mirror, 1, 1])
    if moving:
        gltf.animate(node, "translation", [0, 1], np.zeros((2, 3)))
    expected = (np.array([192, 160, 230]) / 127.5 - 1) * (mirror, 1, 1)
    np.testing.assert_allclose(
        at(render(device, gltf.scene())["normal"], 0, 0), expected / np.linalg.norm(expected), atol=0.002
    )


@pytest.mark.parametrize(("mode", "expected"), [("OPAQUE", [0, 0]), ("MASK", [1, 0]), ("BLEND", [0.8, 0.4])])
@pytest.mark.parametrize("samples", [None, 128])
def test_alpha_lets_the_sky_and_the_sun_through(gltf, device, mode, expected, samples):
    texture = gltf.texture([[[0, 0, 0, 51], [0, 0, 0, 153]]])
    gltf.node(gltf.mesh(material=gltf.material(texture=texture, alphaMode=mode)))
    frame = render(device, gltf.scene(), 64, samples)
    assert [frame["color"][18:46, left : left + 12].mean() for left in (18, 34)] == pytest.approx(expected, abs=0.02)
    assert quarters(frame["id"])[:2].tolist() == [mode == "OPAQUE", 1]
    shaded = gltf.scene(0, lights=[SUN])
    shaded.objects[0].position = (4, 0, 3)
    shaded.objects.append(WALL)
    seen = render(device, shaded, 64, samples)["color"]
    assert [seen[20:44, left : left + 8].mean() for left in (20, 36)] == pytest.approx(expected, abs=0.03)


def test_layers_that_blend_let_through_the_product(gltf, device):
    mesh = gltf.mesh(material=gltf.material((0, 0, 0, 0.5), alphaMode="BLEND"))
    for depth in range(3):
        gltf.node(mesh, translation=[0, 0, -depth], scale=[3, 3, 1])
    for samples in None, 64:
        assert render(device, gltf.scene(), 64, samples)["color"].mean() == pytest.approx(1 / 8, abs=0.01)


@pytest.mark.parametrize("two_sided", [False, True])
def test_a_single_side_is_unseen_from_behind_but_casts_its_shadow(gltf, device, two_sided):
    gltf.node(gltf.mesh(material=gltf.material((0, 0, 0, 1), doubleSided=two_sided)), rotation=[0, 1, 0, 0])
    scene = gltf.scene(0, lights=[SUN])
    scene.objects.append(WALL)
    frame = render(device, scene, samples=4)
    assert at(frame["id"], 0.5, 0) == (1 if two_sided else 2)
    assert at(frame["color"], -1.5, 0).max() == 0 and at(frame["color"], 1.5, 0).min() == pytest.approx(1, abs=0.01)


def test_a_volume_attenuates_alike_at_any_size_and_hides_nothing_from_the_opaque_depth(gltf, device):
    from trimesh.creation import box

    glass = {
        "KHR_materials_transmission": {"transmissionFactor": 1},
        "KHR_materials_ior": {"ior": 1},
        "KHR_materials_volume": {"thicknessFactor": 9, "attenuationDistance": 0.5, "attenuationColor": [1, 0.5, 0.1]},
    }
    cube = box()
    gltf.node(gltf.mesh(cube.vertices, cube.faces, gltf.material(core={"roughnessFactor": 0}, extensions=glass)))
    for fit in None, 3:
        frame = render(device, gltf.scene(shape={"fit": fit}), samples=4)
        np.testing.assert_allclose(at(frame["color"], 0, 0), (1, 0.25, 0.01), rtol=0.01)
        assert np.isinf(frame["opaque_depth"]).all()


def test_an_objects_material_replaces_the_models_own_live(gltf, device):
    gltf.node(gltf.mesh(material=gltf.material(texture=gltf.texture(QUARTERS))))
    world = tl.World(gltf.scene(), device)
    for material, expected in (None, RED), (matte(0.3), (0.3,) * 3), (None, RED):
        world.set("objects.model.material", material)
        np.testing.assert_allclose(at(world.render((32, 32))["color"], -0.5, 0.5), expected, atol=0.01)


def test_a_skin_and_a_morph_move_the_surface_and_its_motion_vectors(gltf, device):
    """The right edge rides a joint, and the morph slides everything up."""
    root, joint = gltf.node(), gltf.node(translation=[1, 0, 0])
    binds = np.array([np.eye(4), np.eye(4) - np.outer(np.eye(4)[3], np.eye(4)[0])])
    skin = gltf.add("skins", joints=[root, joint], inverseBindMatrices=gltf.array(binds))
    flesh = {
        "JOINTS_0": gltf.array(np.outer([0, 1, 1, 0], np.eye(4)[0]), "uint8"),
        "WEIGHTS_0": np.tile(np.eye(4)[0], (4, 1)),
    }
    mesh = gltf.mesh(more={"targets": [{"POSITION": gltf.array(np.tile((0, 1, 0), (4, 1)))}]}, **flesh)
    node = gltf.node(mesh, skin=skin, translation=[50, 0, 0])  # which a skin ignores
    gltf.animate(joint, "translation", [0, 2], [[1, 0, 0], [2, 0, 0]])
    gltf.animate(node, "weights", [0, 2], [0, 1])
    world = tl.World(gltf.scene(), device)
    world.step(0.875)
    world.render((64, 64))
    world.step(0.125)
    frame = world.render((64, 64))
    rows, columns = np.nonzero(frame["id"])
    assert (columns.min(), columns.max() + 1, rows.min(), rows.max() + 1) == (16, 56, 8, 40)
    np.testing.assert_allclose(
        frame["motion"][20, 16:56], np.column_stack([(np.arange(40) + 0.5) / 40, -np.ones(40)]), atol=0.01
    )
    assert np.abs(world.render((64, 64))["motion"]).max() < 1e-3


def test_copies_follow_an_animated_node(gltf, device):
    copies = {"attributes": {"TRANSLATION": gltf.array([[-1, 0, 0], [1, 0, 0]]), "SCALE": gltf.array([[0.25] * 3] * 2)}}
    node = gltf.node(gltf.mesh(), extensions={"EXT_mesh_gpu_instancing": copies})
    gltf.animate(node, "rotation", [0, 1], [[0, 0, 0, 1], [0, 0, 0.5**0.5, 0.5**0.5]])
    world = tl.World(gltf.scene(), device)
    for expected in [1, 1, 0, 0], [0, 0, 1, 1]:
        seen = world.render((32, 32))["id"]
        assert [at(seen, *place) for place in ((-1, 0), (1, 0), (0, 1), (0, -1))] == expected
        world.step(1)


def test_a_lamp_follows_its_node_and_lights_a_fitted_model_alike(gltf, device):
    gltf.root["extensions"] = {"KHR_lights_punctual": {"lights": [{"type": "point", "intensity": 4 * np.pi}]}}
    gltf.node(gltf.mesh())
    gltf.animate(
        gltf.node(extensions={"KHR_lights_punctual": {"light": 0}}), "translation", [0, 1], [[0, 0, 2], [0, 0, 4]]
    )
    for fit in None, 3:
        world = tl.World(gltf.scene(0, {"fit": fit}), device)
        for expected in 1, 0.25:
            assert at(world.render((64, 64), 4)["color"], 0, 0) == pytest.approx([expected] * 3, rel=0.01)
            world.step(1)


def test_a_files_camera_is_the_scenes(gltf, device):
    gltf.node(gltf.mesh(), translation=[10, 0, 0])
    lens = gltf.add("cameras", type="perspective", perspective={"yfov": 2 * np.arctan(0.5), "znear": 0.1})
    gltf.node(camera=lens, translation=[11, 1, 4], name="shot")
    scene = tl.load(gltf.save())
    rows, columns = np.nonzero(render(device, scene)["id"])
    assert [it.name for it in scene.cameras] == ["shot"]
    assert (columns.min(), columns.max() + 1, rows.min(), rows.max() + 1) == (0, 16, 16, 32)


@pytest.mark.parametrize(("unit", "away"), [(1e-5, 0), (1e5, 0), (1, 5e6)])
def test_a_model_of_any_size_and_place_gives_one_picture(tmp_path, device, unit, away):
    from trimesh.creation import torus

    def picture(unit, away):
        ring = torus(1, 0.4, 12, 8)
        lines = [f"v {x!r} {y!r} {z!r}" for x, y, z in (ring.vertices * unit + away).tolist()]
        (tmp_path / "a.obj").write_text(
            "\n".join([*lines, "f 1 1 2", *("f {} {} {}".format(*it + 1) for it in ring.faces)])
        )
        return render(device, tl.load(tmp_path / "a.obj"), samples=8)["color"]

    assert np.abs(picture(unit, away) - picture(1, 0)).mean() < 1e-3


def test_an_obj_finds_its_materials_however_their_names_were_typed(tmp_path, device):
    (tmp_path / "Maps").mkdir()
    (tmp_path / "Maps" / "Écorce 树皮.PNG").write_bytes(png(np.kron(QUARTERS, np.ones((8, 8, 1)))))
    library = (
        "newmtl bark\r\nKd 0 0 0\r\nmap_Kd -s 1 1 1 maps\\Écorce 树皮.png\r\nnewmtl plain paint\r\nKd 0.1 0.2 0.3\r\n"
    )
    (tmp_path / "my 模型.mtl").write_text(library, "utf-8-sig")
    lines = [f"v {x} {y} 0\nvt {(x + 1) / 2} {(y + 1) / 2}" for x, y, _ in SQUARE]
    lines += ["v 1 2 0\nusemtl bark\nf 1/1 2/2 3/3 4/4\nusemtl plain paint\nf 4 3 5"]
    (tmp_path / "my 模型.OBJ").write_text("\n".join(["mtllib C:\\Users\\me\\my 模型.mtl", *lines]), "utf-8")
    scene = tl.Scene(camera=HEAD_ON, objects=[tl.Object(shape=tl.Model(path=str(tmp_path / "my 模型.OBJ")))])
    seen = render(device, scene, 64)["albedo"]
    np.testing.assert_allclose(
        [*quarters(seen), at(seen, 0.7, 1.3)], [RED, GREEN, BLUE, GREY, (0.1, 0.2, 0.3)], atol=0.002
    )


def test_the_same_bottle_is_alike_as_obj_and_as_ply(shared, device):
    obj, ply = (
        render(device, tl.load(shared(f"data/meshes/{it}")), 64)["albedo"] for it in ("fuze.obj", "fuze_ascii.ply")
    )
    assert obj[obj.any(axis=2)].std() > 0.1 and np.abs(obj - ply).mean() < 1e-3


SAMPLES = "AlphaBlendMode Attenuation ClearCoat Dispersion EmissiveStrength Orientation TransmissionRoughness"


@pytest.mark.parametrize(
    "name",
    [f"{it}Test.glb" for it in SAMPLES.split()]
    + [f"{it}.glb" for it in ("BoxVertexColors", "MetalRoughSpheresNoTextures", "SimpleInstancing")]
    + [f"{it}/{it}.gltf" for it in ("Box With Spaces", "LightsPunctualLamp", "TextureTransformTest")],
)
def test_a_public_model_is_framed_and_lit(shared, device, caplog, name):
    frame = tl.World(tl.load(shared(f"data/gltf/{name}")), device).render((96, 54))
    rows, columns = np.nonzero(frame["id"])
    assert rows.min() > 0 and rows.max() < 53 and columns.min() > 0 and columns.max() < 95
    assert max(np.ptp(rows) / 54, np.ptp(columns) / 96) > 0.6
    assert 25 < frame.picture[rows, columns].mean() < 230 and "without" not in caplog.text


def test_a_model_that_grows_from_nothing_is_fitted_at_its_largest(gltf, device):
    gltf.animate(gltf.node(gltf.mesh()), "scale", [0, 1], [[0, 0, 0], [5, 5, 5]])
    world = tl.World(gltf.scene(shape={"fit": 2}), device)
    for pixels in 0, 8 * 8, 16 * 16:
        assert world.render((32, 32))["id"].sum() == pixels
        world.step(0.5)


def test_a_skin_that_mirrors_keeps_its_front(gltf, device):
    joint = gltf.node(scale=[-1, 1, 1])
    flesh = {"JOINTS_0": gltf.array(np.zeros((4, 4)), "uint8"), "WEIGHTS_0": np.tile(np.eye(4)[0], (4, 1))}
    gltf.node(gltf.mesh(**flesh), skin=gltf.add("skins", joints=[joint]))
    gltf.animate(joint, "translation", [0, 1], np.eye(3)[1:])
    assert render(device, gltf.scene())["id"].sum() == 16 * 16


def test_a_spot_fades_as_the_square(gltf, device):
    gltf.root["extensions"] = {"KHR_lights_punctual": {"lights": [{"type": "spot", "intensity": np.pi, "spot": {}}]}}
    gltf.node(gltf.mesh())
    gltf.node(extensions={"KHR_lights_punctual": {"light": 0}}, translation=[1 / 64, -1 / 64, 1])
    cosine = 1 / np.hypot(1, 0.5)
    expected = cosine**3 * ((cosine - 0.5**0.5) / (1 - 0.5**0.5)) ** 2
    assert at(render(device, gltf.scene(0), 128, 8)["color"], 0.5, 0)[0] == pytest.approx(expected, rel=0.01)
