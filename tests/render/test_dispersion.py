import numpy as np
import pytest
from support import color, matte

import tarnlight as tl

BK7 = tl.Material(transmission=1, ior=1.5168, dispersion=20 / 64.17)
INCIDENCE, WALL = np.radians(50), 4.0


def bk7_index(nm):
    """Schott's Sellmeier coefficients."""
    b, c = np.array([1.03961212, 0.231792344, 1.01046945]), np.array([0.00600069867, 0.0200179144, 103.560653])
    return np.sqrt(1 + np.sum(b * (nm / 1000) ** 2 / ((nm / 1000) ** 2 - c)))


def heading(angle):
    """From +x towards +z."""
    return np.array([np.cos(angle), 0, np.sin(angle)])


def snell(nm):
    """The beam's start and direction, where it leaves a prism of side 0.2, and its heading then."""
    index, apex = bk7_index(nm), np.array([0, 0, -0.05 * np.sqrt(3)])
    inward, entry = heading(np.pi / 6 - INCIDENCE), np.array([-0.05, 0, 0])
    inside = np.arcsin(np.sin(INCIDENCE) / index)
    within, normal = heading(np.pi / 6 - inside), heading(-np.pi / 6)
    leaving = entry + within * ((apex - entry) @ normal) / (within @ normal)
    return entry - inward, inward, leaving, np.arcsin(index * np.sin(np.pi / 3 - inside)) - np.pi / 6


def prism_and_wall(nm=None, radius=0.004):
    start, inward, leaving, outward = snell(588)
    middle = leaving + heading(outward) * (WALL - leaving[0]) / np.cos(outward)
    return tl.Scene(
        camera=tl.Camera(position=middle - (1, 0, 0), look_at=middle, fov=np.degrees(2 * np.arctan(0.16 / 8))),
        lights=[tl.Beam(position=start, direction=inward, radius=radius, wavelength=nm)],
        objects=[
            tl.Object(shape=tl.Prism(side=0.2, height=0.2), material=BK7),
            tl.Object(shape=tl.Box(size=(0.2, 9, 9)), position=(WALL + 0.1, 0, 0), material=matte(1)),
        ],
    ), middle[2] + (np.arange(256) - 127.5) * 0.32 / 256


@pytest.mark.parametrize("samples", [4, None])
@pytest.mark.parametrize("nm", [486, 588, 656])
def test_prism_deviation_follows_snell(device, nm, samples):
    scene, z = prism_and_wall(nm)
    light = color(device, scene, (256, 32), samples).sum(axis=(0, 2))
    *_, leaving, outward = snell(nm)
    found = np.arctan2(np.average(z, weights=light) - leaving[2], WALL - leaving[0])
    assert np.degrees(found) == pytest.approx(np.degrees(outward), abs=0.05)


@pytest.mark.parametrize("samples", [8, None])
def test_white_light_spreads_into_a_rainbow(device, samples):
    scene, z = prism_and_wall(radius=0.002)
    light = color(device, scene, (256, 32), samples).sum(axis=0)
    for channel, nm in enumerate((620, 535, 450)):
        *_, leaving, outward = snell(nm)
        seen = light[np.abs(z - leaving[2] - np.tan(outward) * (WALL - leaving[0])).argmin()]
        assert seen[channel] > 0.55 * seen.sum()


def test_camera_rays_disperse_too(device):
    """A white slit, seen through the prism, is red on one side and blue on the other, as far apart as Snell says."""
    start, inward, leaving, outward = snell(588)
    place = leaving + 40 * heading(outward)
    slit = tl.Object(shape=tl.Box(size=(0.03, 9, 0.03)), position=place, material=matte(0, emission=(1, 1, 1)))
    camera = tl.Camera(position=start, look_at=start + inward, fov=0.25)
    light = color(device, tl.Scene(camera=camera, objects=[prism_and_wall()[0].objects[0], slit]), (128, 8), 256).sum(0)
    red, _, blue = light.argmax(axis=0) * 0.25 / 8
    assert abs(red - blue) == pytest.approx(np.degrees(snell(450)[3] - snell(605)[3]), rel=0.15)
