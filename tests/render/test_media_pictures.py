"""Fogs in real time against the reference, clouds, and edits."""

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from support import GLASS, color, floor, looking_down, matte, regions

import tarnlight as tl
from tarnlight.optics.spectrum import LUMINANCE

CUBE = (-1, 0, -1), (1, 2, 1)
EYE = tl.Camera(position=(0, 1.5, 5), look_at=(0, 1, 0))


def puff(count=32):
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(count,) * 3), count / 12)
    radius = np.linalg.norm(np.meshgrid(*[np.linspace(-1, 1, count)] * 3), axis=0)
    return np.clip(6 * (0.75 - radius + 0.13 * noise / noise.std()), 0, 1)


def smoke():
    medium = tl.Medium(bounds=CUBE, density=puff(), scattering=(10,) * 3, absorption=(0.2, 0.5, 1), anisotropy=0.4)
    ball = tl.Object(shape=tl.Sphere(), position=(-1, 0.5, 1.5), material=GLASS)
    return tl.Scene(camera=EYE, sky=tl.Daylight(), media=[medium], objects=[floor(matte(0.5)), ball])


def lamplit():
    fog = tl.Medium(bounds=((-9, 0, -9), (9, 5, 9)), scattering=(0.08,) * 3, anisotropy=0.3)
    lamp = tl.Spot(position=(-1.5, 4, 0), direction=(0.5, -1, 0), intensity=(60, 50, 35), angle=50)
    return tl.Scene(camera=EYE, lights=[lamp], media=[fog], objects=[floor(matte(0.5))])


def lasered():
    beam = tl.Beam(position=(-3, 1, 0), direction=(1, 0.1, 0), irradiance=(1e3,) * 3, radius=0.1)
    return tl.Scene(camera=EYE, lights=[beam], media=lamplit().media, objects=[floor(matte(0.5))])


def settled(world, size, frames=24):
    for _ in range(frames):
        frame = world.render(size, labels=False)
    return frame["color"]


@pytest.mark.parametrize("name", ["smoke", "lamplit", "lasered", "reef", "clouds"])
def test_the_real_time_mean_is_that_of_the_reference(device, name):
    world = tl.World(
        {"smoke": smoke, "lamplit": lamplit, "lasered": lasered}.get(name, lambda: tl.load(name))(), device
    )
    quick, truth = settled(world, (160, 90)), world.render((160, 90), 48, labels=False)["color"]
    print(quick.mean(axis=(0, 1)) / truth.mean(axis=(0, 1)))
    assert quick.mean() == pytest.approx(truth.mean(), rel=0.05)
    assert (quick @ LUMINANCE).mean() == pytest.approx((truth @ LUMINANCE).mean(), rel=0.05)


def test_a_dark_pole_before_bright_fog_has_no_halo(device):
    fog = tl.Medium(bounds=((-9, -9, -4), (9, 9, -1)), scattering=(1, 1, 1))
    pole = tl.Object(shape=tl.Box(size=(0.33, 20, 0.01)), material=matte(0))
    camera = tl.Camera(position=(0, 0, 10), look_at=(0, 0, 0), fov=20)
    scene = tl.Scene(camera=camera, sky=tl.UniformSky(), media=[fog], objects=[pole])
    world = tl.World(scene, device)
    row, truth = (it.mean(axis=(0, 2)) for it in (settled(world, (64, 64)), world.render((64, 64), 64)["color"]))
    assert truth[30:34].max() < 1e-3
    assert row == pytest.approx(truth, abs=0.04)


def test_a_smooth_grid_shows_no_bands(device):
    """Its depth grows evenly across the picture, along a slanted face that fixed steps would terrace."""
    x, z = np.meshgrid(np.linspace(-1, 1, 32), np.linspace(-1, 1, 32), indexing="ij")
    wedge = np.repeat(np.clip(8 * (0.7 * x - z), 0, 1)[:, None], 2, axis=1)
    camera = tl.Camera(position=(0, 1, 50), look_at=(0, 1, 0), fov=1.6)
    scene = tl.Scene(
        camera=camera, sky=tl.UniformSky(), media=[tl.Medium(bounds=CUBE, density=wedge, absorption=(1,) * 3)]
    )
    depths = -np.log(color(device, scene, 128).mean(axis=(0, 2)))
    columns = np.arange(128)
    assert depths == pytest.approx(np.polyval(np.polyfit(columns, depths, 1), columns), abs=0.01)
    assert depths[-1] - depths[0] == pytest.approx(0.7 * 1.4, rel=0.05)


def under(clouds):
    return tl.Scene(camera=looking_down(900, 8000), lights=[tl.Sun()], clouds=clouds, objects=[floor(matte(0.1), 1e5)])


@pytest.mark.parametrize("samples", [32, None])
def test_a_weather_map_places_clouds_and_their_shadows(device, tmp_path, samples):
    pixels = np.zeros((64, 64), np.uint8)
    pixels[4:30, 34:60] = 255
    Image.fromarray(pixels).save(tmp_path / "weather.png")
    image = color(device, under(tl.Clouds(weather=tmp_path / "weather.png", scattering=0.1)), 64, samples)
    (west, east), south = regions(image, 2)[..., 1] / (0.3 / np.pi)
    assert east < 0.5 and west == pytest.approx(1, abs=0.1) and south == pytest.approx(1, abs=0.1)


def test_more_cover_hides_more_sky_and_wind_carries_it(device):
    def seen(cover, seconds=0):
        clouds = tl.Clouds(cover=cover, wind=(12000 / 8, 0))
        world = tl.World(tl.Scene(camera=looking_down(3e5, 12000), clouds=clouds), device)
        world.add(floor(matte(0, emission=(1, 1, 1)), 1e5))
        world.set("quality.bounces", 0)
        world.step(seconds)
        return world.render((64, 64), 16)["color"][..., 1]

    means = [seen(cover).mean() for cover in (0, 0.2, 0.5, 0.9)]
    assert means[0] == pytest.approx(1) and means == sorted(means, reverse=True)
    assert np.corrcoef(np.roll(seen(0.4), 8, axis=1).ravel(), seen(0.4, 1).ravel())[0, 1] > 0.7


@pytest.mark.parametrize("samples", [8, None])
def test_edits_give_what_a_new_world_would(device, samples):
    scene = smoke()
    world = tl.World(tl.Scene(camera=EYE, sky=scene.sky, objects=scene.objects), device)
    clear = world.render((48, 32), samples)["color"]
    world.set("media", [tl.Medium(bounds=CUBE, density=puff(16), scattering=(1, 1, 1)), *scene.media])
    world.render((48, 32), samples)
    world.set("media", scene.media)
    assert world.render((48, 32), samples)["color"].mean() == pytest.approx(
        color(device, scene, (48, 32), samples).mean(), rel=0.01
    )
    world.set("media", [])
    assert world.render((48, 32), samples)["color"].mean() == pytest.approx(clear.mean(), rel=0.01)


@pytest.mark.parametrize("samples", [2, None])
def test_pictures_repeat_bit_for_bit(device, samples):
    first, second = (color(device, tl.load("reef"), (64, 36), samples) for _ in range(2))
    assert (first == second).all()


def test_particles_fade_into_fog_and_lie_in_its_shade(device):
    def sparkle(media, **keys):
        snow = tl.Particles(kind="snow", bounds=((-1, 0.5, -0.1), (1, 1.5, 0.1)), count=2000, radius=0.01, **keys)
        return color(device, tl.Scene(camera=EYE, lights=[tl.Sun()], particles=[snow], media=media), 64).mean()

    before = tl.Medium(bounds=((-3, -3, 1), (3, 4, 2)), absorption=(1, 1, 1))
    over = tl.Medium(bounds=((-3, 3, -1), (3, 5, 1)), absorption=(1, 1, 1))
    assert np.array([sparkle([before]), sparkle([over])]) / sparkle([]) == pytest.approx(np.exp([-1, -2]), rel=0.05)


def test_a_medium_that_is_too_thick_is_refused_and_changes_nothing(device):
    world = tl.World(smoke(), device)
    with pytest.raises(tl.InputError, match=r"media\.0.*20,002 mean free paths.*2,000"):
        world.set("media.0.scattering", (1e4,) * 3)
    assert world.scene.media[0].scattering == (10, 10, 10)


def test_a_scan_renders_upright_at_its_true_size(device, shared):
    scene = tl.load(shared("data/volume/seg3d_MR.nii.gz"))
    scene.sky, scene.lights = tl.UniformSky(), []
    scene.media[0].absorption, scene.media[0].scattering = scene.media[0].scattering, (0, 0, 0)
    scene.camera = tl.Camera(position=(5, 0, 0), look_at=(0, 0, 0), fov=np.degrees(2 * np.arctan(0.128 / 5)))
    is_head = color(device, scene, 128)[..., 1] < 0.5  # 2 mm to a pixel
    widths = 2 * is_head.sum(axis=1)[is_head.any(axis=1)]
    assert 130 < 2 * len(widths) <= 146 and 180 < widths.max() <= 209
    assert widths[3] < 0.6 * widths[-4]  # the crown is narrower than the cut through the face


def test_smoke_in_fog_under_clouds_is_lost_in_a_furnace(device):
    scene = tl.Scene(camera=EYE, sky=tl.UniformSky(), clouds=tl.Clouds(), media=[*lamplit().media, *smoke().media])
    scene.media[1].absorption = 0, 0, 0
    assert color(device, scene, (160, 90)).mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("samples", [64, None])
def test_narrow_windows_outliers_and_thin_sheets_keep_their_density(device, samples):
    def left(density, absorption=1, **more):
        medium = tl.Medium(bounds=CUBE, density=density, absorption=(absorption,) * 3, **more)
        camera = tl.Camera(position=(0, 1, 9), look_at=(0, 1, 0), fov=1)
        return color(device, tl.Scene(camera=camera, sky=tl.UniformSky(), media=[medium]), 32, samples).mean()

    window = [tl.Stop(value=at, density=it) for at, it in ((-1024, 0), (35, 0), (40, 1), (45, 0), (3071, 0))]
    spiked, sheet = np.ones((32, 32, 32)), np.zeros((4, 4, 1024))
    spiked[0, 0, 0], sheet[..., 500] = 9e5, 1
    assert left(np.full((4, 4, 4), 37.5), transfer=window) == pytest.approx(np.exp(-1), rel=0.01)
    assert left(spiked, 1e-3) == pytest.approx(np.exp(-2e-3), abs=5e-4)
    assert left(sheet, 256) == pytest.approx(np.exp(-0.5), rel=0.02)
