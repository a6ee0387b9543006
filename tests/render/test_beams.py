"""Beams as they show from the side."""

import numpy as np
import pytest
from support import GLASS, color, floor, fresnel, matte

import tarnlight as tl

pytestmark = pytest.mark.parametrize("samples", [256, None])
SIDE, RADIUS, POWER = 96, 0.05, 100 * np.pi * 0.05**2
CAMERA = tl.Camera(position=(0, 0, 40), look_at=(0, 0, 0), fov=np.degrees(2 * np.arctan(2 / 40)))  # sees 4 m
PLACES = (np.arange(SIDE) + 0.5) * 4 / SIDE - 2


def beam(**more):
    return tl.Beam(**{"position": (-2, 0, 0), "direction": (1, 0, 0), "radius": RADIUS, **more})


def columns(device, samples, **keys):
    """The green radiance of each column, summed over its height in metres; and the picture."""
    image = color(device, tl.Scene(camera=CAMERA, **keys), SIDE, samples)[..., 1]
    return image.sum(axis=0) * 4 / SIDE, image


def test_a_beam_shows_only_in_dust_or_fog_and_fades_in_the_second(device, samples):
    assert not columns(device, samples, lights=[beam()])[0].any()
    assert columns(device, samples, lights=[beam(dust=0.1)])[0][8:].mean() == pytest.approx(
        0.1 * POWER / 4 / np.pi, rel=0.03
    )
    fog = tl.Medium(bounds=((-2, -0.2, -0.2), (2, 0.2, 0.2)), scattering=(0.02,) * 3, absorption=(0.5,) * 3)
    found = columns(device, samples, lights=[beam()], media=[fog])[0].reshape(4, -1).mean(axis=1)
    expected = 0.02 * POWER / 4 / np.pi * np.exp(-0.52 * (PLACES + 2 + 0.2))
    assert found == pytest.approx(expected.reshape(4, -1).mean(axis=1), rel=0.04)


def test_a_beam_refracts_by_snells_law_and_reflects_by_fresnels(device, samples):
    slab = tl.Object(shape=tl.Box(size=(9, 1, 9)), position=(0, -0.5, 0), material=GLASS)
    lamp = beam(position=(-2, 1.5, 0), direction=(1, -1, 0), dust=0.1, wavelength=587.6, irradiance=(100,) * 3)
    _, image = columns(device, samples, lights=[lamp], objects=[slab])
    above, below = image[8:30], image[80:90]
    ys = -PLACES
    shift = np.tan(np.arcsin(np.sqrt(0.5) / 1.5))
    assert below @ PLACES / below.sum(axis=1) == pytest.approx(-0.5 + shift - 1 - ys[80:90], abs=0.06)
    arriving = above[12:, :36].sum()
    share = fresnel(np.sqrt(0.5), 1.5)
    assert below.sum() / arriving == pytest.approx((1 - share) ** 2, rel=0.05)
    reflected = above[12:][np.abs(PLACES - (ys[20:30, None] - 0.5)) < 0.25].sum()
    assert reflected / arriving == pytest.approx(share, rel=0.1)


def test_dust_lights_nothing(device, samples):
    wall = floor(matte(0.9))
    wall.position, wall.rotation = (0, 0, -0.3), (90, 0, 0)
    image = columns(device, samples, lights=[beam(dust=1)], objects=[wall])[1]
    assert image[46:50].any() and not image[:40].any()
