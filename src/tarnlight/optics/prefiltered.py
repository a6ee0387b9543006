"""The sky as surfaces of several roughnesses reflect it, and as a matte one does (Karis 2013)."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.packing import xyz
from tarnlight.compute.tables import Tables
from tarnlight.optics.sky import Sky, SkyPicture, equirectangular, sky_glow, sky_peaks

ROWS, COLUMNS = 64, 128
GLOSSY = 5  # maps, of roughness up to 1; then comes the irradiance over pi


def make_prefiltered(tables: Tables, picture: SkyPicture, sky: Sky) -> Sky:
    """Its `glow` holds the maps, one after another."""
    maps = Sky()
    maps.rows, maps.columns, maps.turn = ROWS, COLUMNS, sky.turn
    maps.glow = tables.put("prefiltered", np.pad(prefilter(picture).reshape(-1, 3), ((0, 0), (0, 1))), wp.vec4)
    return maps


def prefilter(picture: SkyPicture) -> NDArray[np.float32]:
    """[GLOSSY + 1, ROWS, COLUMNS, 3]. A lobe is the same at every bearing, so each pair of rows is a convolution."""
    from PIL import Image

    whole = picture.glow.copy()
    whole.reshape(-1, 3)[picture.texels] += picture.peaks
    small = [
        Image.fromarray(channel).resize((COLUMNS, ROWS), Image.Resampling.BOX) for channel in whole.transpose(2, 0, 1)
    ]
    spectra, down = np.fft.rfft(np.array(small)), np.pi * (np.arange(ROWS) + 0.5) / ROWS
    around = np.cos(2 * np.pi * np.arange(COLUMNS) / COLUMNS)
    cosines = np.outer(np.cos(down), np.cos(down))[..., None] + np.outer(np.sin(down), np.sin(down))[..., None] * around
    matte, maps = np.maximum(cosines, 0) * np.sin(down)[:, None], []
    for alpha in [*(np.arange(1, GLOSSY + 1) / GLOSSY) ** 2, 1.0]:  # GGX is even at 1
        weights = matte / (1 + (alpha**2 - 1) * (1 + cosines) / 2) ** 2
        weights /= weights.sum(axis=(1, 2), keepdims=True)
        maps.append(np.fft.irfft(np.einsum("oik,cik->okc", np.fft.rfft(weights), spectra), axis=1))
    return np.maximum(maps, 0).astype(np.float32)


@wp.func
def _map(maps: Sky, number: int, direction: wp.vec3) -> wp.vec3:
    return xyz(equirectangular(maps, maps.glow, number * ROWS * COLUMNS, direction))


@wp.func
def reflected_sky(sky: Sky, maps: Sky, direction: wp.vec3, roughness: float) -> wp.vec3:
    level = wp.min(roughness, 0.9999) * float(GLOSSY)
    sharper = _map(maps, wp.max(int(level) - 1, 0), direction)
    if level < 1.0:
        sharper = sky_glow(sky, direction)
        if sky.peaks.shape[0] > 0:
            sharper += xyz(sky_peaks(sky, direction))
    return wp.lerp(sharper, _map(maps, int(level), direction), wp.frac(level))


@wp.func
def matte_sky(maps: Sky, normal: wp.vec3) -> wp.vec3:
    """What white paint shows."""
    return _map(maps, GLOSSY, normal)
