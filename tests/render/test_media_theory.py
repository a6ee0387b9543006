"""Fogs and murky water against closed forms."""

import numpy as np
import pytest
from support import GLASS, color, floor, fresnel, looking_down, matte

import tarnlight as tl
from tarnlight.optics.spectrum import XYZ_TO_RGB

BOTH = pytest.mark.parametrize("samples", [64, None])
SLAB = (-2, -2, -1), (2, 2, 1)


def phase(g, cosine):
    return (1 - g * g) / (4 * np.pi * (1 + g * g - 2 * g * cosine) ** 1.5)


def through_slab(media, **more):
    return tl.Scene(camera=tl.Camera(position=(0, 0, 5), look_at=(0, 0, 0), fov=2), media=media, **more)


def mean(device, scene, samples, side=32):
    return color(device, scene, side, samples).mean(axis=(0, 1), dtype=float)


@BOTH
def test_the_fog_slab_gives_both_its_answers(device, shared, samples):
    scene = tl.load(shared("scenes/fog-slab.toml"))
    assert color(device, scene, 33, samples)[16, 16] == pytest.approx([0.8187, 0.3679, 0.1353], rel=0.01)
    scene.media[0].absorption = 0, 0, 0
    for scattering in 0.3, 8:
        scene.media[0].scattering = (scattering,) * 3
        assert color(device, scene, 16, samples) == pytest.approx(1, abs=0.01)
    scene.media[0].scattering = 0.2, 1, 3
    assert mean(device, scene, samples, 96) == pytest.approx(1, abs=0.01)


@BOTH
def test_a_grid_dims_by_its_integral_and_overlaps_add(device, samples):
    ramp = np.broadcast_to(np.linspace(0, 2, 40), (3, 3, 40))
    media = [
        tl.Medium(bounds=SLAB, density=ramp, absorption=(0.1, 0.3, 0.6)),
        tl.Medium(bounds=((-1, -1, 0), (1, 1, 3)), absorption=(0.1, 0.1, 0)),
    ]
    expected = np.exp(-2 * np.array([0.1, 0.3, 0.6]) - [0.3, 0.3, 0])
    assert mean(device, through_slab(media, sky=tl.UniformSky()), samples) == pytest.approx(expected, rel=0.01)


@BOTH
@pytest.mark.parametrize("density", [1, np.ones((9, 9, 9))], ids=["even", "grid"])
def test_a_glowing_slab_follows_kirchhoff(device, samples, density):
    absorption, emission = np.array([1e-4, 0.5, 3]), np.array([1, 2, 3])
    scene = through_slab([tl.Medium(bounds=SLAB, density=density, absorption=absorption, emission=emission)])
    assert mean(device, scene, samples) == pytest.approx(-emission * np.expm1(-2 * absorption) / absorption, rel=0.015)


@BOTH
def test_a_transfer_gives_density_and_colour(device, samples):
    stops = [tl.Stop(value=-10, density=0, color=(1, 0, 0)), tl.Stop(value=30, density=2, color=(0, 0, 1))]
    medium = tl.Medium(bounds=SLAB, density=np.zeros((4, 4, 4)), transfer=stops, emission=(1, 1, 1))
    assert mean(device, through_slab([medium]), samples) == pytest.approx([0.75, 0, 0.25], abs=0.005)


@BOTH
def test_a_forward_fog_is_brightest_towards_the_light(device, samples):
    fog, found = tl.Medium(bounds=((-1,) * 3, (1,) * 3), scattering=(0.01,) * 3, anisotropy=0.7), []
    angles = np.radians([10, 45, 90, 170])
    for angle in angles:
        scene = through_slab([fog], lights=[tl.Sun(direction=(np.sin(angle), 0, np.cos(angle)), irradiance=(1, 1, 1))])
        found.append(mean(device, scene, samples, 128)[1])
    assert found == sorted(found, reverse=True)
    assert found == pytest.approx(0.02 * phase(0.7, np.cos(angles)), rel=0.05)


@BOTH
def test_fog_casts_its_shadow(device, samples):
    fog = tl.Medium(bounds=((-9, 2, -9), (9, 3, 9)), absorption=(0.2, 0.5, 1))
    scene = tl.Scene(camera=looking_down(1, 0.5), lights=[tl.Sun()], objects=[floor(matte(0.5))], media=[fog])
    assert mean(device, scene, samples) == pytest.approx(1.5 / np.pi * np.exp([-0.2, -0.5, -1]), rel=0.01)


@BOTH
def test_fog_fills_neither_glass_nor_water_unless_it_is_within_that(device, samples):
    def depth(within, objects):
        liquid = tl.Liquid(bounds=((-2, 0, -2), (2, 1.5, 2)), cell=0.25, depth=1, ior=1, absorption=(0, 0, 0))
        fog = tl.Medium(bounds=((-2, 0, -2), (2, 4, 2)), absorption=(0.3,) * 3, within=within)
        scene = tl.Scene(camera=looking_down(5, 0.1), liquid=liquid, media=[fog])
        scene.objects = [floor(matte(0, emission=(1, 1, 1))), *objects]
        return -np.log(mean(device, scene, samples)[1]) / 0.3

    def block(y):
        return tl.Object(
            shape=tl.Box(size=(1, 0.5, 1)), position=(0, y, 0), material=tl.Material(transmission=1, ior=1)
        )

    found = [depth("air", []), depth("water", []), depth("air", [block(3)]), depth("water", [block(0.5)])]
    assert found == pytest.approx([3, 1, 2.5, 0.5], abs=0.02)


@pytest.mark.parametrize("samples", [4, None])
@pytest.mark.parametrize("length", [1, 2, 5, 10, 20])
def test_pure_water_has_the_colour_that_pope_and_fry_measured(device, shared, length, samples):
    cie, measured = (
        np.loadtxt(shared(f"data/tables/{name}.csv"), delimiter=",", skiprows=2)
        for name in ("cie1931_2deg", "water_absorption_pope_fry_1997")
    )
    nm, observer = cie[:, 0], cie[:, 1:]
    powers, to_xyz = np.vander((nm - 550) / 200, 3), np.linalg.inv(XYZ_TO_RGB)
    white = powers @ np.linalg.solve(observer.T @ powers, to_xyz.sum(axis=1))  # a smooth spectrum that is (1, 1, 1)
    expected = white * np.exp(-length * np.interp(nm, *measured.T)) @ observer
    liquid = tl.Liquid(bounds=((-3, 0, -3), (3, 22, 3)), cell=1, depth=21)
    scene = tl.Scene(camera=looking_down(length, 0.05), liquid=liquid, objects=[floor(matte(0, emission=(1, 1, 1)))])
    error = np.abs(to_xyz @ mean(device, scene, samples) - expected).max() / expected[1]
    print(error)
    assert error < 0.02


@BOTH
def test_sunlight_in_murky_water_scatters_by_its_phase_function(device, samples):
    """It comes by the photons alone. The camera looks level through 4 m of it, at a black wall."""
    liquid = tl.Liquid(bounds=((-3, 0, -3), (3, 2.5, 3)), cell=0.5, depth=2, ior=1.333, absorption=(0, 0, 0))
    liquid.scattering, liquid.anisotropy = (0.005,) * 3, 0.3
    wall = tl.Object(shape=tl.Box(size=(6, 2, 0.1)), position=(0, 0.9, -2.05), material=matte(0))
    camera = tl.Camera(position=(0, 1, 2), look_at=(0, 1, 0), fov=15)
    scene = tl.Scene(camera=camera, lights=[tl.Sun()], liquid=liquid, objects=[floor(matte(0)), wall])
    expected = 3 * (1 - fresnel(1.0, 1.333)) * 0.005 * 4 * phase(0.3, 0)
    assert mean(device, scene, samples, 96)[1] == pytest.approx(expected, rel=0.05)


@BOTH
def test_a_ball_focuses_a_cone_of_light_in_fog(device, samples):
    fog = tl.Medium(bounds=((-1, -1.5, -0.6), (1, 1, 0.6)), scattering=(0.05,) * 3)
    camera = tl.Camera(position=(0, -0.75, 4), look_at=(0, -0.75, 0), fov=np.degrees(2 * np.arctan(0.2)))
    scene = tl.Scene(
        camera=camera, lights=[tl.Sun()], media=[fog], objects=[tl.Object(shape=tl.Sphere(), material=GLASS)]
    )
    row = color(device, scene, 64, samples)[28:34].mean(axis=(0, 2))  # through its focus, 1.6 m across
    lit = row[[*range(6), *range(-6, 0)]].mean()
    assert row[30:34].mean() > 1.7 * lit and row[[18, 19, 20, 43, 44, 45]].mean() < 0.75 * lit


@BOTH
def test_a_lamp_beside_the_camera_gives_backscatter(device, samples):
    liquid = tl.Liquid(bounds=((-4, 0, -4), (4, 8.5, 4)), cell=0.5, depth=8, absorption=(0.5,) * 3, ior=1)
    liquid.scattering, liquid.anisotropy = (0.01,) * 3, 0.5
    camera = tl.Camera(position=(0, 4, 3), look_at=(0, 4, 0), fov=1)
    scene = tl.Scene(camera=camera, liquid=liquid, lights=[tl.Point(position=(0.5, 4, 3), intensity=(1, 1, 1))])
    t = np.arange(0.0005, 7, 0.001)
    r = np.hypot(t, 0.5)
    expected = (0.01 * phase(0.5, -t / r) * np.exp(-0.51 * (t + r)) / r**2).sum() * 0.001
    assert mean(device, scene, samples, 128)[1] == pytest.approx(expected, rel=0.05)
