import subprocess
import sys

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import tarnlight as tl
from tarnlight.geometry.placement import Placer
from tarnlight.geometry.vessels import make_vessel
from tarnlight.physics.bodies.mass import mass_of

G = 9.81
WOOD = tl.Body(density=600)


def ground(side=40, **more):
    return tl.Object(shape=tl.Rectangle(size=(side, side)), **more)


def thing(shape, position=(0, 0, 0), body=WOOD, name="it", **more):
    return tl.Object(name=name, shape=shape, position=position, body=body, **more)


def run(device, objects, seconds, **more):
    world = tl.World(tl.Scene(objects=objects, **more), device)
    world.step(seconds)
    return world


def as_model(mesh, path, **more):
    mesh.export(path)
    return tl.Model(path=path, **more)


def vessel_mesh(shape):
    vessel = make_vessel(shape)
    return trimesh.Trimesh(vessel.points, vessel.faces)


def turn_of(handle):
    return Rotation.from_quat(handle.quaternion.copy(), scalar_first=True)


PRISM = [(x, y, z) for x, z in ((0, -(3**0.5) / 4), (-0.5, 3**0.5 / 4), (0.5, 3**0.5 / 4)) for y in (-0.5, 0.5)]


@pytest.mark.parametrize(
    ("shape", "mesh", "within"),
    [
        (tl.Box(), trimesh.creation.box(), 1e-9),
        (tl.Sphere(), trimesh.creation.icosphere(5, 0.5), 2e-3),
        (tl.Prism(), trimesh.convex.convex_hull(PRISM), 1e-9),
        (tl.Hull(), vessel_mesh(tl.Hull()), 1e-6),
        (tl.Cup(spout=0.01), vessel_mesh(tl.Cup(spout=0.01)), 1e-6),
    ],
)
def test_mass_and_inertia_agree_with_trimesh(shape, mesh, within):
    mass = mass_of(WOOD, Placer().place(thing(shape, scale=(1, 2, 3))))
    mesh = mesh.copy().apply_scale((1, 2, 3))
    mesh.density = 600
    assert mass.mass == pytest.approx(mesh.mass, rel=within)
    assert mass.centre == pytest.approx(mesh.center_mass, abs=1e-6)
    assert mass.inertia == pytest.approx(mesh.moment_inertia, abs=within * mesh.moment_inertia.max())


@pytest.mark.parametrize("gravity", [G, 1.62])
def test_a_thrown_body_follows_a_parabola(device, gravity):
    world = run(device, [thing(tl.Hull(), velocity=(1, 2, 3), spin=(50, 100, 0))], 0, gravity=gravity)
    start = world["it"].centre_of_mass
    world.step(1)
    assert world["it"].centre_of_mass - start == pytest.approx((1, 2 - gravity / 2, 3), abs=gravity * 1e-3)


def test_a_tumbling_body_keeps_its_angular_momentum(device):
    world = run(device, [thing(tl.Box(size=(1, 2, 3)), spin=(5, 200, 5))], 0, gravity=0)

    def momentum():
        turn = turn_of(world["it"])
        return turn.apply(np.array([13, 10, 5]) * turn.inv().apply(world["it"].spin.copy()))

    start = momentum()
    world.step(3)  # long enough for it to flip about its middle axis
    assert momentum() == pytest.approx(start, abs=0.01 * np.linalg.norm(start))


@pytest.mark.parametrize("size", [0.01, 1, 50])
@pytest.mark.parametrize(
    ("shape", "more", "height"),
    [
        (tl.Box(), {"rotation": (10, 20, 5)}, 0.5),
        (tl.Sphere(), {"scale": (2, 1, 2)}, 0.5),
        (tl.Prism(height=0.5), {}, 0.25),
        (tl.Cup(radius=0.5, height=0.8, wall=0.03), {"rotation": (0, 30, 0)}, 0.4),
    ],
    ids=["box", "ellipsoid", "prism", "cup"],
)
def test_a_dropped_body_comes_to_rest_on_a_sheet_at_any_scale(device, size, shape, more, height):
    more = more | {"scale": size * np.array(more.get("scale", (1, 1, 1)))}
    world = run(device, [ground(20 * size), thing(shape, (0, 2 * size, 0), **more)], 0)
    for _ in range(4):
        world.step(0.5 * size**0.5 if size < 50 else 3)
    assert world["it"].position[1] / size == pytest.approx(height, abs=0.003)
    assert np.linalg.norm(world["it"].velocity) < 0.003 * (G * size) ** 0.5


def test_a_sliding_box_stops_where_coulomb_says_and_does_not_hop(device):
    box = thing(tl.Box(size=(1, 0.2, 1)), (0, 0.1, 0), velocity=(3, 0, 4), friction=0.8)
    world, highest = run(device, [ground(friction=0.2), box], 0), 0
    for _ in range(40):
        world.step(0.04)
        highest = max(highest, world["it"].position[1])
    assert world["it"].position[[0, 2]] == pytest.approx(np.array([3, 4]) * 5 / (2 * 0.4 * G), rel=0.01)
    assert highest < 0.1005


@pytest.mark.parametrize(
    ("shape", "slope", "share"),
    [(tl.Box(), 24, 0), (tl.Box(), 30, 1 - 0.5 / np.tan(np.radians(30))), (tl.Sphere(), 20, 5 / 7)],
    ids=["sticks", "slides", "rolls"],
)
def test_motion_down_a_slope(device, shape, slope, share):
    sin, cos = np.sin(np.radians(slope)), np.cos(np.radians(slope))
    body = thing(shape, (-sin / 2, cos / 2, 0), rotation=(0, 0, slope))
    world = run(device, [ground(rotation=(0, 0, slope)), body], 1)
    assert np.linalg.norm(world["it"].velocity) == pytest.approx(share * G * sin, rel=0.01, abs=1e-4)


def test_bodies_that_collide_keep_their_momentum(device):
    bullet = thing(tl.Sphere(radius=0.1), (-2, 0.3, 0), tl.Body(mass=5), "ball", velocity=(10, 0, 0))
    world = run(device, [bullet, thing(tl.Box(), body=tl.Body(mass=20))], 0.5, gravity=0)
    assert sum(each.mass * each.velocity for each in world) == pytest.approx((50, 0, 0), abs=1e-6)
    assert world["it"].velocity[0] > 1


def test_a_heavy_body_rests_on_a_light_one(device):
    cork = thing(tl.Box(), (0, 0.5, 0), tl.Body(density=20), "cork")
    world = run(device, [ground(), cork, thing(tl.Box(), (0.1, 1.5, 0), tl.Body(density=11_000))], 2)
    assert world["it"].position == pytest.approx((0.1, 1.5, 0), abs=0.002)


def test_a_bullet_does_not_pass_through_a_sheet(device):
    world = run(device, [ground(), thing(tl.Sphere(radius=0.005), (0, 1, 0), velocity=(0, -300, 0))], 0.2)
    assert world["it"].position[1] == pytest.approx(0.005, abs=5e-4)


def test_a_body_that_starts_in_the_floor_is_not_thrown(device):
    world, highest = run(device, [ground(), thing(tl.Box(), (0, 0.1, 0))], 1e-7), 0
    for _ in range(30):
        world.step(0.05)
        highest = max(highest, world["it"].position[1])
    assert highest == pytest.approx(0.5, abs=0.002)


@pytest.mark.parametrize("is_model", [False, True], ids=["built in", "model"])
def test_a_ball_lies_in_a_fixed_cup(device, tmp_path, is_model):
    shape = as_model(vessel_mesh(tl.Cup()), tmp_path / "cup.stl") if is_model else tl.Cup()
    ball = thing(tl.Sphere(radius=0.01), (0.01, 0.1, 0), velocity=(0.1, 0, 0.05))
    world = run(device, [tl.Object(shape=shape), ball], 0.6)
    assert world["it"].position[1] == pytest.approx(-0.05 + 0.003 + 0.01, abs=2e-4)
    assert np.hypot(*world["it"].position[[0, 2]]) < 0.0272


def test_a_box_slides_over_a_models_triangles_as_over_a_plane(device, tmp_path):
    slab = as_model(trimesh.creation.box((10, 1, 10)).subdivide().subdivide().subdivide(), tmp_path / "slab.stl")
    box = thing(tl.Box(size=(1, 0.2, 1)), (-2, 0.6, 0.2), velocity=(5, 0, 0))
    world = run(device, [tl.Object(shape=slab), box], 1.3)
    assert world["it"].position == pytest.approx((-2 + 25 / G, 0.6, 0.2), abs=0.03)


def test_a_concave_model_is_a_hollow_body_and_is_cut_up_once(device, tmp_path, monkeypatch):
    monkeypatch.setenv("TARNLIGHT_CACHE", str(tmp_path))
    x, y = np.array([(-3, 0), (3, 0), (3, 6), (1, 6), (1, 2), (-1, 2), (-1, 6), (-3, 6)]).T / 10
    ends = [(0, 1, 4), (1, 2, 3), (1, 3, 4), (0, 4, 5), (0, 5, 7), (5, 6, 7)]
    trough = trimesh.creation.extrude_triangulation(np.column_stack([x, y]), ends, 1).apply_translation((0, 0, -0.5))
    ball = thing(tl.Sphere(radius=0.07), (0, 1, 0), name="ball")
    scene = tl.Scene(objects=[ground(), thing(as_model(trough, tmp_path / "trough.obj")), ball])
    for is_cut in True, False:
        tasks = []
        world = tl.World(scene, device, progress=lambda task, *_, tasks=tasks: tasks.append(task))
        assert bool(tasks) == is_cut
        world.step(0.8)
        assert world["ball"].position[1] == pytest.approx(0.27, abs=0.02)


def test_a_sheet_needs_a_mass_and_then_falls_flat(device):
    with pytest.raises(tl.InputError, match=r"^objects.it.body: .*give a mass"):
        run(device, [thing(tl.Rectangle())], 0)
    world = run(device, [ground(), thing(tl.Rectangle(), (0, 0.5, 0), tl.Body(mass=1), rotation=(20, 0, 0))], 1.5)
    assert world["it"].position[1] == pytest.approx(0, abs=0.003)


def test_forces_and_torques_follow_newton_and_euler(device):
    world = run(device, [thing(tl.Box(), body=tl.Body(mass=6), rotation=(30, 40, 50))], 0)
    world["it"].force, world["it"].torque = (12, 6 * G, 0), (0, 0, 0.5)
    world.step(2)
    assert world["it"].velocity == pytest.approx((4, 0, 0), abs=1e-9)
    assert world["it"].spin == pytest.approx((0, 0, np.degrees(1)), abs=1e-6)


def test_a_motor_pushes_along_its_body_and_steers_to_the_right(device):
    body = tl.Body(mass=6, motor=tl.Motor(thrust=12, position=(-0.5, 0, 0), throttle=0.5))
    world = run(device, [thing(tl.Box(), body=body, rotation=(0, 90, 0))], 1, gravity=0)
    assert world["it"].velocity == pytest.approx((0, 0, -1), abs=1e-9)
    world.set("objects.it.body.motor.steering", 30)
    world.step(0.1)
    assert world["it"].spin == pytest.approx((0, -np.degrees(6 * 0.5 * 0.5 * 0.1), 0), abs=1e-6)
    assert world["it"].position[2] == pytest.approx(-0.6, abs=0.01)


def test_a_blow_up_is_an_error_and_leaves_no_log(device, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    world = run(device, [thing(tl.Sphere(), body=tl.Body(mass=1e-6))], 0)
    world["it"].force = (1e15, 0, 0)
    with pytest.raises(tl.SimulationError, match="bodies blew up"):
        world.step(0.1)
    assert list(tmp_path.iterdir()) == []
    assert capfd.readouterr() == ("", "")
    world.reset()
    world.step(0.1)
    assert world["it"].velocity == pytest.approx((0, -0.1 * G, 0))


def test_mujoco_is_imported_only_for_a_body():
    code = (
        "import sys, tarnlight as tl; world = tl.World(tl.Scene(objects=[tl.Object(shape=tl.Cup(), spin=(0, 9, 0))]));"
        "world.step(1); assert not {'mujoco', 'coacd', 'scipy', 'trimesh'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
