import numpy as np
import pytest

from tarnlight.optics import daylight, spectrum
from tarnlight.scene import types


def table(shared, name):
    return np.loadtxt(shared(f"data/tables/{name}.csv"), delimiter=",", skiprows=2)


def test_the_observer_matches_the_cie_table(shared):
    cie = table(shared, "cie1931_2deg")
    assert np.abs(spectrum.observer(cie[:, 0]) - cie[:, 1:]).max() < 0.025


def test_the_bands_span_the_spectrum_and_average_to_white():
    nm, colors = spectrum.bands()
    assert nm[0] < 381 and nm[-1] > 779
    assert colors.mean(axis=0) == pytest.approx(1)


def test_water_absorbs_as_pope_and_fry_measured(shared):
    nm, measured = table(shared, "water_absorption_pope_fry_1997").T
    assert spectrum.water_absorption(nm) == pytest.approx(measured, rel=0.11)


def test_waters_index_follows_its_sellmeier_curve(shared):
    b, c = table(shared, "water_sellmeier_daimon_2007").T
    microns = np.linspace(0.4, 0.7, 16)[:, None]
    measured = np.sqrt(1 + (b * microns**2 / (microns**2 - c)).sum(axis=1))
    spread = spectrum.spread(spectrum.WATER_IOR, spectrum.WATER_DISPERSION)
    assert spectrum.WATER_IOR + spectrum.bend(1000 * microns[:, 0]) * spread == pytest.approx(measured, abs=5e-4)


def test_the_sun_reddens_and_fades_as_it_sets():
    noon, evening, night = (np.array(daylight.sun_of(types.Daylight(elevation=e)).irradiance) for e in (80, 4, -3))
    assert 0.7 < noon[2] / noon[0] < 0.9
    assert evening[2] / evening[0] < 0.1 and evening[0] < 0.6 * noon[0]
    assert not night.any()
