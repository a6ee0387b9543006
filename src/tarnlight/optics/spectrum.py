"""Wavelengths from 380 to 780 nm: their CIE colours, dispersion, and the absorption of pure water.

A path names its wavelength by a `band`: one of BANDS equally likely slices of the spectrum, narrow where the eye is
sensitive. The colours of the bands average to white.
"""

from functools import cache

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from tarnlight.compute.packing import xyz
from tarnlight.compute.tables import Tables

BANDS = 4096
LUMINANCE = (0.2126, 0.7152, 0.0722)
F_LINE, D_LINE, C_LINE = 486.13, 587.56, 656.27
WATER_IOR, WATER_DISPERSION = 1.3334, 20 / 55.7  # at 20 C (Daimon and Masumura 2007)
DEEPEST = 60.0  # metres of water whose colour a picture keeps
CLEAR_STEPS, CLEAR_LENGTH = 256, 400.0  # the table of water's colour is even in the root of the length, in metres

XYZ_TO_RGB = np.array([[3.24097, -1.53738, -0.49861], [-0.96924, 1.87597, 0.04156], [0.05563, -0.20398, 1.05697]])
# The 1931 observer as two-sided Gaussians (Wyman, Sloan and Shirley 2013): height, centre, left and right width.
OBSERVER_LOBES = (
    ((1.056, 599.8, 37.9, 31.0), (0.362, 442.0, 16.0, 26.7), (-0.065, 501.1, 20.4, 26.2)),
    ((0.821, 568.8, 46.9, 40.5), (0.286, 530.9, 16.3, 31.1)),
    ((1.217, 437.0, 11.8, 36.0), (0.681, 459.0, 26.0, 13.8)),
)
# Per metre, every 10 nm from 380: Pope and Fry 1997 up to 700 nm, then Hale and Querry 1973.
WATER_ABSORPTION = (
    *(0.0114, 0.0085, 0.0066, 0.0047, 0.0045, 0.0050, 0.0064, 0.0092, 0.0098, 0.0106, 0.0127, 0.0150, 0.0204, 0.0325),
    *(0.0409, 0.0434, 0.0474, 0.0565, 0.0619, 0.0695, 0.0896, 0.1351, 0.2224, 0.2644, 0.2755, 0.2916, 0.3108, 0.340),
    *(0.410, 0.439, 0.465, 0.516, 0.624, 1.01, 1.39, 1.79, 2.20, 2.61, 2.53, 2.44, 2.31),
)


@wp.struct
class Spectra:
    bands: wp.array[wp.vec4]  # by band: its colour, and pure water's absorption per metre
    bends: wp.array[float]  # by band: see `bend`
    clear: wp.array[wp.vec4]  # the colour of white light after a length of pure water


def observer(nm: ArrayLike) -> NDArray[np.float64]:
    """CIE XYZ of each wavelength, [..., 3]."""
    nm = np.asarray(nm, float)
    curves = [
        sum(
            height * np.exp(-0.5 * ((nm - at) / np.where(nm < at, left, right)) ** 2)
            for height, at, left, right in lobes
        )
        for lobes in OBSERVER_LOBES
    ]
    return np.stack(curves, axis=-1)


def water_absorption(nm: ArrayLike) -> NDArray[np.float64]:
    return np.interp(np.asarray(nm, float), np.arange(380, 781, 10), WATER_ABSORPTION)


def bend(nm: ArrayLike) -> NDArray[np.float64]:
    """Cauchy's law: the index is `ior + bend(nm) * spread(ior, dispersion)`."""
    return (np.asarray(nm, float) ** -2 - D_LINE**-2) / (F_LINE**-2 - C_LINE**-2)


def spread(ior: float, dispersion: float) -> float:
    """The index at the F line less that at the C line."""
    return (ior - 1) * dispersion / 20


@cache
def bands() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The wavelength [BANDS] and colour [BANDS, 3] of each band. Pure colours have negative channels."""
    fine = np.linspace(380, 780, 4001)
    density = np.abs(observer(fine) @ XYZ_TO_RGB.T).sum(axis=1) + 0.1
    share = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
    edges = np.interp(np.linspace(0, share[-1], BANDS + 1), share, fine)
    nm = (edges[1:] + edges[:-1]) / 2
    colors = observer(nm) @ XYZ_TO_RGB.T * np.diff(edges)[:, None]
    # White light is the parabola whose colour is (1, 1, 1), so each band keeps its true chromaticity.
    powers = np.vander((nm - 550) / 200, 3)
    white = powers @ np.linalg.solve(colors.T @ powers / BANDS, np.ones(3))
    return nm, colors * white[:, None]


def band_of(nm: float) -> int:
    return int(np.abs(bands()[0] - nm).argmin())


def laser_color(nm: float) -> NDArray[np.float64]:
    """The nearest colour within Rec. 709 to one wavelength, with a luminance of 1."""
    color = np.maximum(observer(np.clip(nm, 410, 650)) @ XYZ_TO_RGB.T, 0)  # the hue is steady beyond these
    return color / (color @ LUMINANCE)


def colors_after(lengths: NDArray[np.float64], absorption: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of white light in water that has this `absorption` by band. Past some metres its red is negative."""
    return np.maximum(np.exp(-lengths[:, None] * absorption) @ bands()[1] / BANDS, (-np.inf, 0, 0))


def least_red(absorption: NDArray[np.float64], length: float) -> float:
    """Over its luminance, that white light has within such a `length`; at most zero."""
    colors = colors_after(np.linspace(0, min(length, DEEPEST), 32), absorption)
    return float(np.clip(colors[:, 0] / np.maximum(colors @ LUMINANCE, 1e-12), -1.5, 0).min())


def make_spectra(tables: Tables, absorption: NDArray[np.float64]) -> Spectra:
    """For water that has this `absorption` by band."""
    (nm, colors), spectra = bands(), Spectra()
    lengths = np.linspace(0, 1, CLEAR_STEPS) ** 2 * CLEAR_LENGTH
    spectra.bands = tables.put("bands", np.column_stack([colors, absorption]), wp.vec4)
    spectra.bends = tables.put("bends", bend(nm), float)
    spectra.clear = tables.put("clear", np.column_stack([colors_after(lengths, absorption), lengths]), wp.vec4)
    return spectra


@wp.func
def luminance(color: wp.vec3) -> float:
    return wp.dot(color, wp.static(wp.vec3(*LUMINANCE)))


@wp.func
def into_gamut(color: wp.vec3, red: float) -> wp.vec3:
    """Mixes in the grey of the same luminance until no channel is negative, but for `red` times that in the first."""
    grey = wp.max(luminance(color), 0.0)
    floor = wp.vec3(red * grey, 0.0, 0.0)
    lacking = wp.max(floor - color, wp.vec3())
    if wp.max(lacking) == 0.0:
        return color
    share = wp.max(wp.cw_div(lacking, wp.max(wp.vec3(grey) - color, wp.vec3(1.0e-30))))
    return wp.max(wp.lerp(color, wp.vec3(grey), share), floor)


@wp.func
def water_color(spectra: Spectra, length: float) -> wp.vec3:
    """What is left of white light after `length` metres of pure water."""
    x = wp.min(wp.sqrt(length / CLEAR_LENGTH) * float(CLEAR_STEPS - 1), float(CLEAR_STEPS) - 1.001)
    return xyz(wp.lerp(spectra.clear[int(x)], spectra.clear[int(x) + 1], wp.frac(x)))


@wp.func
def chain_color(spectra: Spectra, band: int, water: float, parting: float) -> wp.vec3:
    """The colour of a specular chain that was traced for one band and ran `water` metres through pure water.

    `parting` is how far the other bands have strayed from it, in units of what can be resolved. While they have not,
    the chain stands for them all and carries no colour noise. The mean over bands is the same either way.
    """
    together = wp.vec3(1.0)
    if water > 0.0:
        together = water_color(spectra, water)
    if parting <= 1.0:
        return together
    entry = spectra.bands[band]
    return wp.lerp(together, xyz(entry) * wp.exp(-entry[3] * water), wp.smoothstep(1.0, 3.0, parting))
