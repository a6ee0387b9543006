"""Natural waters by name and by turbidity: what they absorb and scatter. docs/waters.md has the sources.

Jerlov's types IB to 5C are Williamson and Hollins's (2022), and I, IA, 7C and 9C are Solonenko and Mobley's (2015).
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from tarnlight.optics.spectrum import water_absorption
from tarnlight.scene import types

NODES = np.arange(375, 701, 25)  # nm
FADED = 750  # nm, from which only the water itself absorbs
CHANNELS = np.array([610.0, 550.0, 465.0])  # nm; about the dominant wavelengths of Rec. 709's primaries
# Per metre at the NODES, beyond what the water itself absorbs. I and IA are kept from exceeding IB in the red.
ABSORPTION = {
    "I": (0.024, 0.016, 0.008, 0.007, 0.005, 0.002, 0.004, 0.003, 0, 0.005, 0.003, 0.003, 0.005, 0.001),
    "IA": (0.036, 0.024, 0.014, 0.011, 0.007, 0.004, 0.005, 0.003, 0, 0.005, 0.003, 0.003, 0.005, 0.001),
    "IB": (0.048, 0.039, 0.034, 0.029, 0.023, 0.016, 0.01, 0.007, 0.005, 0.005, 0.003, 0.004, 0.005, 0.001),
    "II": (0.083, 0.069, 0.06, 0.051, 0.04, 0.029, 0.019, 0.014, 0.01, 0.009, 0.007, 0.007, 0.009, 0.003),
    "III": (0.139, 0.124, 0.116, 0.101, 0.08, 0.06, 0.04, 0.029, 0.021, 0.019, 0.019, 0.019, 0.034, 0.009),
    "1C": (0.209, 0.18, 0.162, 0.137, 0.107, 0.08, 0.055, 0.04, 0.029, 0.026, 0.026, 0.027, 0.05, 0.013),
    "3C": (0.248, 0.23, 0.219, 0.189, 0.152, 0.12, 0.09, 0.069, 0.052, 0.046, 0.047, 0.047, 0.083, 0.026),
    "5C": (0.586, 0.463, 0.386, 0.302, 0.229, 0.175, 0.132, 0.1, 0.072, 0.063, 0.069, 0.071, 0.137, 0.042),
    "7C": (1.444, 1.024, 0.744, 0.531, 0.374, 0.266, 0.191, 0.136, 0.091, 0.079, 0.079, 0.072, 0.139, 0.049),
    "9C": (2.097, 1.607, 1.233, 0.932, 0.695, 0.519, 0.388, 0.289, 0.207, 0.168, 0.148, 0.124, 0.184, 0.079),
}
# Per metre at the CHANNELS, the water's own included.
SCATTERING = {
    "I": (0.00115, 0.0017, 0.00336),
    "IA": (0.00272, 0.00354, 0.00574),
    "IB": (0.117, 0.122, 0.132),
    "II": (0.168, 0.177, 0.192),
    "III": (0.277, 0.287, 0.305),
    "1C": (0.413, 0.427, 0.451),
    "3C": (0.624, 0.644, 0.679),
    "5C": (1.16, 1.19, 1.26),
    "7C": (1.97, 2.35, 3.13),
    "9C": (2.62, 3.12, 4.16),
}
HARBOUR_NM, HARBOUR_ABSORPTION, HARBOUR_SCATTERING = 530.0, 0.366, 1.824  # San Diego's (Petzold 1972)
# 7C and 9C scatter more than that harbour, so they lie beyond the scale.
TURBIDITY = {
    "pure": 0.0,
    "I": 0.1,
    "IA": 0.2,
    "IB": 0.3,
    "II": 0.4,
    "III": 0.5,
    "1C": 0.6,
    "3C": 0.7,
    "5C": 0.8,
    "harbour": 1.0,
}


def absorption_of(liquid: types.Liquid | None, nm: NDArray[np.float64]) -> NDArray[np.float64]:
    """Per metre at each wavelength: pure water's, unless the liquid has a `water` or a `turbidity`."""
    return water_absorption(nm) + sum(share * _excess(_spectra(name)[0], nm) for name, share in _mixture(liquid))


def scattering_of(liquid: types.Liquid | None) -> tuple[float, float, float]:
    """Per metre, by channel: the liquid's own `scattering`, or that of its `water` or `turbidity`, or none."""
    if liquid and liquid.scattering is not None:
        return liquid.scattering
    red, green, blue = sum((share * _spectra(name)[1] for name, share in _mixture(liquid)), np.zeros(3)).tolist()
    return red, green, blue


def _mixture(liquid: types.Liquid | None) -> list[tuple[str, float]]:
    """Types and their shares. A turbidity mixes the two that it lies between."""
    if liquid is None or liquid.turbidity is None:
        return [(liquid.water, 1.0)] if liquid and liquid.water else []
    shares = [float(np.interp(liquid.turbidity, list(TURBIDITY.values()), alone)) for alone in np.eye(len(TURBIDITY))]
    return [(name, share) for name, share in zip(TURBIDITY, shares, strict=True) if share]


@cache
def _spectra(name: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A type's entries, as in ABSORPTION and SCATTERING."""
    if name == "pure":
        return np.zeros(len(NODES)), 0.005826 * (400 / CHANNELS) ** 4.322  # molecules alone (Haltrin 1999)
    if name == "harbour":  # measured at one wavelength, so it takes its colours from its nearest types
        absorption, scattering = _spectra("9C")[0], _spectra("5C")[1]
        return (
            absorption * (HARBOUR_ABSORPTION - water_absorption(HARBOUR_NM)) / np.interp(HARBOUR_NM, NODES, absorption),
            scattering * HARBOUR_SCATTERING / np.interp(HARBOUR_NM, CHANNELS[::-1], scattering[::-1]),
        )
    return np.array(ABSORPTION[name]), np.array(SCATTERING[name])


def _excess(absorption: NDArray[np.float64], nm: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.interp(nm, [*NODES, FADED], [*absorption, 0.0])
