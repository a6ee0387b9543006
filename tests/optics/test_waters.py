from typing import get_args

import numpy as np
import pytest

import tarnlight as tl
from tarnlight.optics.spectrum import water_absorption
from tarnlight.optics.waters import CHANNELS, TURBIDITY, absorption_of, scattering_of
from tarnlight.scene.types import WaterType

NM = np.linspace(380, 780, 401)
# Diffuse attenuation per metre at 475, 550 and 600 nm (Jerlov 1976, table XXVII).
JERLOV = {
    "I": (0.018, 0.063, 0.235),
    "IA": (0.025, 0.067, 0.24),
    "IB": (0.033, 0.072, 0.245),
    "II": (0.062, 0.089, 0.26),
    "III": (0.116, 0.12, 0.295),
    "1C": (0.17, 0.12, 0.3),
    "3C": (0.29, 0.19, 0.33),
    "5C": (0.43, 0.3, 0.4),
    "7C": (0.71, 0.46, 0.48),
    "9C": (1.23, 0.63, 0.6),
}


def liquid(**keys):
    return tl.Liquid(bounds=((0, 0, 0), (1, 1, 1)), **keys)


def coefficients(water, nm):
    return float(absorption_of(water, np.array(nm))), np.interp(nm, CHANNELS[::-1], scattering_of(water)[::-1])


def diffuse_attenuation(a, b, g, depth, count=20_000):
    """Down to `depth`, under a sun at the zenith, by a random walk in a half space."""
    rng = np.random.default_rng(0)
    z, mu, weight, flux = np.zeros(count), np.ones(count), np.ones(count), 0.0
    while len(z):
        run = rng.exponential(1 / b, len(z))
        crosses = (z < depth) & (z + mu * run >= depth)
        flux += (weight[crosses] * np.exp(-a * (depth - z[crosses]) / mu[crosses])).sum()
        z, weight = z + mu * run, weight * np.exp(-a * run)
        z, mu, weight = (each[(z > 0) & (weight > 1e-3)] for each in (z, mu, weight))
        cos = (1 + g * g - ((1 - g * g) / (1 - g + 2 * g * rng.random(len(z)))) ** 2) / (2 * g)
        mu = mu * cos + np.sqrt(np.abs((1 - mu**2) * (1 - cos**2))) * np.cos(2 * np.pi * rng.random(len(z)))
    return -np.log(flux / count) / depth


@pytest.mark.parametrize("name", JERLOV)
def test_daylight_fades_as_jerlov_measured(name):
    water = liquid(water=name)
    for nm, measured in zip((475, 550, 600), JERLOV[name], strict=True):
        found = diffuse_attenuation(*coefficients(water, nm), water.anisotropy, np.log(10) / measured)
        assert found == pytest.approx(measured, rel={475: 0.45, 550: 0.3, 600: 0.12}[nm])


def test_harbour_attenuates_a_beam_as_petzold_measured():
    assert sum(coefficients(liquid(water="harbour"), 530)) == pytest.approx(2.19, rel=1e-3)


def test_pure_water_scatters_a_little_less_than_morels_sea_water():
    shares = scattering_of(liquid(water="pure")) / (0.00758 * (400 / CHANNELS) ** 4.32)
    assert shares == pytest.approx(1 / 1.3, rel=0.02)


@pytest.mark.parametrize("water", [None, liquid(), liquid(water="pure"), liquid(turbidity=0.0)])
def test_pure_and_unnamed_water_absorb_alike(water):
    assert np.array_equal(absorption_of(water, NM), water_absorption(NM))


def test_given_scattering_beats_the_types_and_unnamed_water_has_none():
    assert scattering_of(None) == scattering_of(liquid()) == (0, 0, 0)
    assert scattering_of(liquid(water="9C", scattering=(0, 0, 0))) == (0, 0, 0)
    assert scattering_of(liquid(scattering=(1, 2, 3))) == (1, 2, 3)


def test_turbidity_rises_through_the_types():
    waters = [liquid(turbidity=share) for share in np.linspace(0, 1, 101)]
    assert np.diff([absorption_of(water, NM) for water in waters], axis=0).min() > -1e-12
    assert np.diff([scattering_of(water) for water in waters], axis=0).min() > 0
    for name, share in TURBIDITY.items():
        assert coefficients(liquid(turbidity=share), 500) == coefficients(liquid(water=name), 500)
    assert {*TURBIDITY, *JERLOV} == set(get_args(WaterType))
