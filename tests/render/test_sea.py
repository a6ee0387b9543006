import av
import numpy as np
import pytest
from PIL import Image
from support import floor, fresnel, looking_down, matte

import tarnlight as tl
from tarnlight.formats.images import read_heights


def open_sea(solver="waves", wind=None, **keys):
    waves = tl.Waves(edges="absorbing", wind=wind)
    return tl.Liquid(bounds=((-16, 0, -16), (16, 4, 16)), cell=0.5, depth=2, solver=solver, waves=waves, **keys)


def points_seen(frame, eye, target, fov):
    """[row, column, 3], from the depth pass."""
    depth, forward = frame["depth"], np.subtract(target, eye) / np.linalg.norm(np.subtract(target, eye))
    right = np.cross(forward, (0, 1, 0)) / np.hypot(*forward[::2])
    y, x = (np.indices(depth.shape) + 0.5 - np.reshape(depth.shape, (2, 1, 1)) / 2) / (len(depth) / 2)
    spans = np.tan(np.radians(fov / 2)) * (x[..., None] * right - y[..., None] * np.cross(right, forward))
    return eye + np.where(np.isfinite(depth), depth, 0)[..., None] * (forward + spans)


@pytest.mark.parametrize("eye", [(3, 4, 9), (40, 60, 30), (1, 0.3, 5)])
def test_rays_and_probes_meet_one_surface_with_no_gap_at_a_region(device, eye):
    buoy = tl.Object(shape=tl.Sphere(radius=1), position=(0, 2, 0), body=tl.Body(density=500))
    fov = np.degrees(2 * np.arctan(5 / np.linalg.norm(eye)))
    scene = tl.Scene(liquid=open_sea("hybrid", tl.Wind(speed=5, height=0.4)), objects=[floor(matte(0.5), 200), buoy])
    scene.camera = tl.Camera(position=eye, look_at=(0, 2, 0), fov=fov)
    world = tl.World(scene, device)
    world.step(0.1)
    frame = world.render((96, 64))
    points, is_water = points_seen(frame, eye, (0, 2, 0), fov), frame["id"] == 3
    is_free = is_water & (np.abs(points[..., ::2]).max(axis=2) < 15) & (np.hypot(*points[..., ::2].T).T > 1.1)
    assert is_free.sum() > 1500
    assert np.abs(world.heights(points[is_free][:, ::2]) - points[is_free][:, 1]).max() < 0.002
    assert (frame["id"] == (1 if eye[1] > 2 else 0)).sum() == 0  # no ray slips through


def test_open_water_runs_to_the_horizon_with_no_step_at_its_bounds(device):
    scene = tl.Scene(liquid=open_sea(wind=tl.Wind(speed=5, height=0.4)))
    scene.camera = tl.Camera(position=(0, 6, 0), look_at=(100, 6, 0), fov=40)
    world = tl.World(scene, device)
    world.step(2)
    ids = world.render((32, 64))["id"]
    assert (ids[:32] == 0).all()
    assert (ids[32:] == 1).all()
    world.set("camera", looking_down(1000, 8, x=16))
    heights = 1000 - world.render((200, 200))["depth"]
    assert heights.std() > 0.05
    assert np.abs(np.diff(heights, axis=1)).max() < 0.02


@pytest.mark.parametrize("samples", [None, 16])
@pytest.mark.parametrize("x", [0, 200])
def test_the_bed_of_open_water_is_sunlit_inside_its_bounds_and_out(device, samples, x):
    liquid = open_sea(ior=1.333, absorption=(0, 0, 0))
    scene = tl.Scene(liquid=liquid, objects=[floor(matte(0.05), 1000)], lights=[tl.Sun(irradiance=(np.pi,) * 3)])
    scene.camera = looking_down(1.5, 2, x=x)
    color = tl.World(scene, device).render((48, 48), samples)["color"]
    assert color.mean() == pytest.approx(0.05 * (1 - fresnel(1, 1.333)) / (1 - 0.05 * 0.474), rel=0.03)


def test_wind_ripples_run_along_the_wind_and_cast_caustics(device):
    scene = tl.Scene(liquid=open_sea(wind=tl.Wind(speed=1.5, direction=90)), camera=looking_down(8, 4))
    scene.objects, scene.lights = [floor(matte(0.5), 100)], [tl.Sun()]
    world = tl.World(scene, device)
    normals = world.render((96, 96))["normal"]
    assert normals[..., 2].std() > 1.1 * normals[..., 0].std() > 0.005
    world.set("camera", looking_down(1.5, 2))
    color = world.render((96, 96))["color"][..., 1]
    assert color.std() > 0.15 * color.mean()


def test_breaking_crests_foam_unless_whitewater_is_off(device):
    whites = []
    for whitewater in 1, 0:
        scene = tl.Scene(
            liquid=open_sea(wind=tl.Wind(speed=15, height=0.5), whitewater=whitewater), sky=tl.UniformSky()
        )
        scene.objects, scene.camera = [floor(matte(0), 100)], looking_down(300, 30)
        world = tl.World(scene, device)
        world.step(3)
        whites.append((world.render((64, 64))["color"][..., 0] > 0.1).mean())
    assert 0.005 < whites[0] < 0.2
    assert whites[1] == 0


def test_murk_is_daylight_scattered_once(device):
    """Along a level ray a metre down, to a black wall."""
    a, b, distance = np.array([0.4, 0.1, 0.02]), 3.912 / 20, 8
    wall = tl.Object(shape=tl.Box(size=(1, 2, 20)), position=(distance + 0.5, 0.9, 0), material=matte(0))
    scene = tl.Scene(liquid=open_sea(absorption=tuple(a), visibility=20), objects=[wall], sky=tl.UniformSky())
    scene.camera = tl.Camera(position=(0, 1, 0), look_at=(1, 1, 0), fov=1)
    source = 0.94 * 1.2 / 4 * np.exp(-1.2 * a)
    expected = source * b / (a + b) * (1 - np.exp(-(a + b) * distance))
    assert tl.World(scene, device).render((8, 8), 1)["color"].mean(axis=(0, 1)) == pytest.approx(expected, rel=0.01)


def test_a_lighting_changes_the_picture_and_nothing_else(device):
    scene = tl.Scene(liquid=open_sea(wind=tl.Wind(speed=5, height=0.4)), sky=tl.UniformSky(), camera=looking_down(9, 4))
    scene.lightings = [tl.Lighting(name="night", sky=tl.UniformSky(radiance=(0.01,) * 3), exposure=2)]
    world = tl.World(scene, device)
    world.step(0.2)
    day, before = world.render((16, 16))["color"], world.measure()
    world.use_lighting("night")
    night = world.render((16, 16))
    assert night["color"].mean() == pytest.approx(0.01 * day.mean(), rel=0.05)
    world.update({"exposure": 0, "camera.exposure": 2})
    assert world.render((16, 16)).picture.mean() == pytest.approx(night.picture.mean(), rel=0.03)
    world.use_lighting("night")
    world.set("camera", scene.camera)
    assert (world.measure(), world.scene.exposure) == (before, 2)
    with pytest.raises(tl.InputError, match="there is no lighting 'nigt'; did you mean night"):
        world.use_lighting("nigt")


@pytest.fixture
def slope(tmp_path):
    """A height image that rises towards +x, with a ridge along the middle of z and a lower far side."""
    x, z = np.linspace(0, 1, 33), np.linspace(0, 1, 17)[:, None]
    Image.fromarray(np.uint16(65535 * (0.2 + 0.2 * x + 0.4 * np.minimum(z, 0.5) - 0.1 * z))).save(tmp_path / "a.png")
    shape = tl.Terrain(size=(8, 2, 4), path=str(tmp_path / "a.png"))
    return tl.Object(shape=shape, position=(4, 1, 2), friction=5)


def ground(x, z):
    return 2 * (0.2 + 0.2 * x / 8 + 0.4 * np.minimum(z / 4, 0.5) - 0.1 * z / 4)


def test_rays_bodies_and_water_meet_the_same_terrain(device, slope):
    box = tl.Object(name="box", shape=tl.Box(size=(0.2, 0.1, 0.2)), position=(6, 1.2, 1), body=tl.Body(density=2000))
    liquid = tl.Liquid(bounds=((0, 0, 0), (8, 2, 4)), cell=0.25, depth=0.2)
    world = tl.World(tl.Scene(objects=[slope, box], liquid=liquid, camera=looking_down(500, 3.5, 3, 2)), device)
    z, x = (np.indices((32, 32)) + 0.5) * 3.5 / 32 + np.reshape((0.25, 1.25), (2, 1, 1))
    assert 500 - world.render((32, 32))["depth"] == pytest.approx(ground(x, z), abs=0.002)
    assert world.heights([(1, 1), (7, 3)]) == pytest.approx(ground(np.array([1, 7]), np.array([1, 3])), abs=0.01)
    world.step(1)
    x, y, z = world["box"].position
    assert y - ground(x, z) == pytest.approx(0.0506, abs=0.003)


def test_terrain_is_a_closed_solid_that_casts_shadows(device, slope):
    slope.material, slope.rotation = matte(0.5), (0, 180, 0)
    scene = tl.Scene(
        objects=[slope, floor(matte(0.5), 40)], camera=tl.Camera(position=(4, 0.2, 9), look_at=(4, 0.2, 0))
    )
    scene.lights = [tl.Sun(direction=(0, -0.3, 1), irradiance=(3, 3, 3))]
    scene.quality.bounces = 0
    frame = tl.World(scene, device).render((33, 33), 4)
    assert frame["depth"][16, 16] == pytest.approx(5, abs=1e-3)
    assert frame["normal"][16, 16] == pytest.approx((0, 0, 1))
    assert frame["color"][18, 16].max() == 0
    assert frame["color"][30, 16].min() > 0.1


def test_covers_follow_height_and_take_their_share(device, slope):
    red, blue = (1, 0, 0), (0, 0, 1)
    covers = [tl.Cover(color=red, heights=(0.8, 9), size=0.05), tl.Cover(color=blue, share=0.3, size=0.1)]
    slope.material = tl.Material(color=(0, 1, 0), covers=covers)
    albedo = tl.World(tl.Scene(objects=[slope], camera=looking_down(500, 3.5, 3, 2)), device).render((128, 128))[
        "albedo"
    ]
    z, x = (np.indices((128, 128)) + 0.5) * 3.5 / 128 + np.reshape((0.25, 1.25), (2, 1, 1))
    kinds, heights = albedo.argmax(axis=2), ground(x, z)
    assert (kinds == 2).mean() == pytest.approx(0.3, abs=0.04)
    assert not (kinds[heights < 0.78] == 0).any()
    assert not (kinds[heights > 0.82] == 1).any()


def test_a_splash_leaves_no_foam_on_the_rest_of_the_sea(device):
    ball = tl.Object(shape=tl.Sphere(radius=1), position=(0, 2.1, 0), velocity=(6, 0, 0))
    world = tl.World(tl.Scene(liquid=open_sea("hybrid"), objects=[ball]), device)
    world.step(0.5)
    world.liquid.surface.update()
    own, ambient = world.liquid.seaway.field.drifts.values.numpy()[:, 3].reshape(2, -1)
    assert (own.max() > 0.1, ambient.max()) == (True, 0)


def test_open_water_is_framed_by_its_bounds_and_read_past_them(device):
    scene = tl.Scene(liquid=open_sea(wind=tl.Wind(speed=20)), objects=[floor(matte(0.5), 8000)])
    world = tl.World(scene, device)
    assert np.linalg.norm(world.viewpoint()[0]) < 100
    eye, fov = np.array([300, 9, 200]), 40
    world.set("camera", tl.Camera(position=eye, look_at=(303, 2, 200), fov=fov))
    points = points_seen(world.render((16, 16)), eye, (303, 2, 200), fov)
    assert np.ptp(points[..., 1]) > 0.1
    assert world.heights(points[..., ::2]) == pytest.approx(points[..., 1], abs=0.01)


def test_a_height_image_keeps_sixteen_bits_in_colour_and_refuses_gaps(tmp_path):
    levels, codec = np.arange(20000, 20064, dtype=np.uint16).reshape(8, 8), av.CodecContext.create("png", "w")
    codec.width, codec.height, codec.pix_fmt = 8, 8, "rgb48be"
    (packet,) = codec.encode(av.VideoFrame.from_ndarray(np.dstack([levels] * 3), "rgb48le"))
    (tmp_path / "a.png").write_bytes(bytes(packet))
    assert read_heights(tmp_path / "a.png", 64) * 65535 == pytest.approx(levels, abs=0.1)
    Image.fromarray(np.float32([[1, 2], [3, -3.4e38]])).save(tmp_path / "a.tif")
    with pytest.raises(tl.InputError, match="no data"):
        read_heights(tmp_path / "a.tif", 64)
