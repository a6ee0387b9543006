"""Each kind of geometry, through the tracer, against a plain twin."""

import numpy as np
import pytest
import trimesh
from support import GLASS, color, matte

import tarnlight as tl
from tarnlight.geometry.bricks import NODES, ROW, SIDE, WATER
from tarnlight.geometry.placement import rotation_matrix

SIZE = 48
EYE = np.array([0.0, 0.0, 6.0])
CAMERA = tl.Camera(position=EYE, look_at=(0, 0, 0), fov=40)


def directions():
    """Through each pixel's centre, scaled so that distance along them is depth."""
    across = ((np.arange(SIZE) + 0.5) / SIZE * 2 - 1) * np.tan(np.radians(20))
    return np.stack([*np.meshgrid(across, -across), -np.ones((SIZE, SIZE))], axis=-1)


def labels(device, objects):
    return tl.World(tl.Scene(camera=CAMERA, objects=objects), device).render((SIZE, SIZE), 1)


def test_the_hierarchy_finds_the_nearest_of_many_shapes(device):
    random = np.random.default_rng(3)
    objects, depths = [], []
    for n in range(301):
        position, turn, half = (
            random.uniform(-2, 2, 3),
            random.uniform(0, 360, 3) * (n % 3 > 0),
            random.uniform(0.05, 0.3, 3),
        )
        to_local = rotation_matrix(turn) / half
        o, d = (EYE - position) @ to_local, directions() @ to_local
        if n % 2:
            a, b = (d * d).sum(axis=-1), d @ o
            root = b * b - a * (o @ o - 1)
            depths.append(np.where(root > 0, (-b - np.sqrt(np.abs(root))) / a, np.inf))
        else:
            near, far = (
                np.minimum((-1 - o) / d, (1 - o) / d).max(axis=-1),
                np.maximum((-1 - o) / d, (1 - o) / d).min(axis=-1),
            )
            depths.append(np.where(near < far, near, np.inf))
        shape = tl.Sphere(radius=1) if n % 2 else tl.Box(size=(2, 2, 2))
        objects.append(tl.Object(shape=shape, position=position, rotation=turn, scale=half))
    frame, nearest = labels(device, objects), np.min(depths, axis=0)
    assert (frame["id"] == np.where(nearest < np.inf, np.argmin(depths, axis=0) + 1, 0)).all()
    assert frame["depth"] == pytest.approx(nearest, rel=1e-4)


@pytest.fixture
def cube(tmp_path):
    trimesh.creation.box().export(tmp_path / "cube.stl")
    return tl.Model(path=tmp_path / "cube.stl")


def test_instances_of_a_mesh_match_the_same_boxes(device, cube):
    random = np.random.default_rng(4)
    poses = [
        {
            "position": random.uniform(-2, 2, 3),
            "rotation": random.uniform(0, 360, 3),
            "scale": random.uniform(0.2, 0.8, 3),
        }
        for _ in range(40)
    ]
    boxes, meshes = (labels(device, [tl.Object(shape=shape, **pose) for pose in poses]) for shape in (tl.Box(), cube))
    assert (boxes["id"] == meshes["id"]).all()
    assert meshes["depth"] == pytest.approx(boxes["depth"], rel=1e-5)
    assert meshes["normal"] == pytest.approx(boxes["normal"], abs=1e-3)


def test_a_tangle_of_triangles_is_hit_where_trying_them_all_says(device, tmp_path):
    random = np.random.default_rng(5)
    corners = random.uniform(-2, 2, (700, 1, 3)) + random.normal(size=(700, 3, 3)) * random.uniform(0, 0.3, (700, 1, 1))
    trimesh.Trimesh(corners.reshape(-1, 3), np.arange(2100).reshape(-1, 3)).export(tmp_path / "tangle.ply")
    p, q, r = (corners - EYE).transpose(1, 0, 2)
    sides = np.stack([directions() @ np.cross(a, b).T for a, b in ((q, r), (r, p), (p, q))])
    depths = (p * np.cross(q, r)).sum(axis=1) / sides.sum(axis=0)
    nearest = np.where((sides > 0).all(axis=0) | (sides < 0).all(axis=0), depths, np.inf).min(axis=-1)
    depth = labels(device, [tl.Object(shape=tl.Model(path=tmp_path / "tangle.ply"))])["depth"]
    assert depth == pytest.approx(nearest, rel=1e-4)


@pytest.mark.parametrize(
    "material", [matte(0.5), GLASS, matte(0.2, emission=(2, 2, 2))], ids=["matte", "glass", "lamp"]
)
def test_a_mesh_shades_shadows_and_glows_like_the_same_box(device, cube, material):
    wall = tl.Object(shape=tl.Box(size=(9, 9, 1)), position=(0, 0, -1.5), material=matte(0.5))
    scenes = (
        tl.Scene(
            camera=CAMERA,
            lights=[tl.Sun(direction=(1, -1, -1))],
            objects=[wall, tl.Object(shape=shape, rotation=(20, 30, 0), material=material)],
        )
        for shape in (tl.Box(), cube)
    )
    box, mesh = (color(device, scene, 32, 64).reshape(4, 8, 4, 8, 3).mean(axis=(1, 3)) for scene in scenes)
    assert mesh == pytest.approx(box, rel=0.02)


def test_a_camera_inside_a_glass_model_sees_its_absorption(device, cube):
    tinted = tl.Material(transmission=1, absorption=(0.5, 0.1, 0))
    lamp = tl.Object(shape=tl.Box(size=(9, 9, 2)), position=(0, 0, 3), material=matte(0, emission=(1, 1, 1)))
    around = tl.Object(shape=tl.Box(size=(30, 30, 30)), material=GLASS)
    scene = tl.Scene(camera=CAMERA, objects=[lamp, around, tl.Object(shape=cube, scale=(20, 20, 20), material=tinted)])
    assert color(device, scene, 15, 4)[7, 7] == pytest.approx(np.exp(-2 * np.array(tinted.absorption)), rel=0.01)


def test_a_smooth_mesh_has_the_normals_of_its_sphere(device, tmp_path):
    trimesh.creation.icosphere(3).export(tmp_path / "ball.obj")
    ball, mesh = (
        labels(device, [tl.Object(shape=s)]) for s in (tl.Sphere(radius=1), tl.Model(path=tmp_path / "ball.obj"))
    )
    facing = ball["normal"][..., 2] > 0.5
    assert mesh["normal"][facing] == pytest.approx(ball["normal"][facing], abs=0.02)


def test_glass_that_stands_on_a_floor_is_not_black(device):
    glow = tl.Object(shape=tl.Box(size=(9, 9, 1)), position=(0, 0, -1), material=matte(0, emission=(1, 1, 1)))
    block = tl.Object(shape=tl.Box(size=(3, 3, 1)), rotation=(0, 0, 17), material=GLASS)
    image = color(device, tl.Scene(camera=CAMERA, objects=[block, glow]), SIZE, 1)
    assert image[18:30, 18:30] == pytest.approx(0.96 / 1.5**2, rel=0.01)


def field_at(field, points):
    """The trilinear field, with no brick skipped."""
    cells = (points - np.array(field.origin)) / field.spacing
    corner = np.clip(np.floor(cells).astype(int), 0, np.array(field.bricks) * SIDE - 1)
    brick, local, t = corner // SIDE, corner % SIDE, cells - corner
    slot = field.table.numpy()[:, 0].reshape(tuple(field.bricks)[::-1])[brick[..., 2], brick[..., 1], brick[..., 0]]
    values, total = field.values.numpy(), 0
    for step in np.ndindex(2, 2, 2):
        node = np.maximum(slot, 0) * NODES + (local + step) @ (1, ROW, ROW * ROW)
        total = total + values[node] * np.where(step, t, 1 - t).prod(axis=-1)
    inside = (points > np.array(field.lower)).all(axis=-1) & (points < np.array(field.upper)).all(axis=-1)
    return np.where(inside, np.where(slot >= 0, total, np.where(slot == WATER, -1, 1)), 1)


def test_rays_stop_at_the_first_root_of_a_splashing_field(device):
    drops = [tl.Fill(position=(x, 0.2, z), radius=0.5, velocity=(2, -4, 0)) for x, z in ((-0.8, 0), (0.6, 0.4))]
    liquid = tl.Liquid(bounds=((-1.9, -1.5, -1), (1.9, 2, 1)), cell=0.1, depth=0.45, fill=drops, whitewater=0)
    world = tl.World(tl.Scene(camera=CAMERA, liquid=liquid), device)
    world.step(0.4)
    depth = world.render((SIZE, SIZE), 1)["depth"]
    field, steps = world.liquid.surface.field, np.arange(4.9995, 7.001, 0.002)
    wet = field_at(field, EYE + directions()[:, :, None] * steps[:, None]) < 0
    first = np.where(wet.any(axis=-1), steps[wet.argmax(axis=-1)], np.inf)
    assert (first > 5.01)[first < np.inf].sum() > 100
    # A march can step over a graze that the tracer finds; the tracer may miss nothing.
    assert (depth <= first + 1e-4).all()
    free = (depth > 5.001) & (depth < np.inf)
    assert np.abs(field_at(field, EYE + directions()[free] * depth[free, None])).max() < 1e-4
