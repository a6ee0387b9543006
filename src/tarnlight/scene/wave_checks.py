"""The rules of the `waves` and `hybrid` solvers that need no grid."""

import math

from tarnlight.scene import types
from tarnlight.scene.errors import InputError
from tarnlight.scene.sea_state import HIGHEST, has_waves, headroom, is_open, sea_state, waves_of

# Of the amplitude times the wavenumber, over tanh(k d). A wave breaks at 0.44, and the expansion fails a little sooner.
STEEPEST = {"waves": 0.3, "hybrid": 0.8}
STEEPEST_SEA = 0.3  # the same for a wave of a sea's significant height and peak period


def check_waves(liquid: types.Liquid, gravity: float) -> None:
    if not has_waves(liquid):
        if waves_of(liquid) != types.Waves():
            remedy = 'use solver = "waves" or "hybrid", or waves = {}'
            raise InputError(f'liquid.waves: the "{liquid.solver}" solver has none; {remedy}')
        return
    waves = waves_of(liquid)
    if not liquid.depth or headroom(liquid) <= 0:
        raise InputError(
            "liquid.depth: waves need still water under air; give a depth above 0 and under the bounds' top"
        )
    if not gravity:
        raise InputError('gravity: waves need some; give more than 0, or use liquid.solver = "apic"')
    for key in ("fill", "inlets", "drains") if liquid.solver == "waves" else ():
        if getattr(liquid, key):
            raise InputError(f'liquid.{key}: the "waves" solver has no particles for it; use solver = "hybrid"')
    if waves.points and any(count & (count - 1) for count in waves.points):
        raise InputError(f"liquid.waves.points: {list(waves.points)} are not powers of two; use such as [128, 128]")
    if waves.swells and not is_open(liquid):
        raise InputError('liquid.waves.swells: cannot come in through walls; use edges = "absorbing", or modes')
    _check_regular(liquid, waves)
    if waves.wind:
        _check_wind(liquid, waves.wind, gravity)


def _steepness(amplitude: float, wavenumber: float, depth: float) -> float:
    return abs(amplitude) * wavenumber / math.tanh(wavenumber * depth)


def _check_regular(liquid: types.Liquid, waves: types.Waves) -> None:
    (x0, _, z0), (x1, _, z1) = liquid.bounds
    parts = []
    for number, mode in enumerate(waves.modes):
        if not any(mode.index):
            raise InputError(f"liquid.waves.modes.{number}.index: [0, 0] is no wave; change liquid.depth instead")
        parts.append((mode.amplitude, math.pi * math.hypot(mode.index[0] / (x1 - x0), mode.index[1] / (z1 - z0))))
    parts += [(swell.amplitude, 2 * math.pi / swell.wavelength) for swell in waves.swells]
    key = f"liquid.waves.{'modes' if waves.modes else 'swells'}"
    steepness, limit = sum(_steepness(*part, liquid.depth) for part in parts), STEEPEST[liquid.solver]
    if steepness > limit:
        other = ', or use solver = "hybrid"' if steepness <= STEEPEST["hybrid"] else ""
        raise InputError(
            f'{key}: are too steep for the "{liquid.solver}" solver: {steepness:.2f}, and it takes {limit:g}; '
            f"lower the amplitudes to {limit / steepness:.0%} or less{other}"
        )
    if (crest := sum(abs(amplitude) for amplitude, _ in parts)) > headroom(liquid):
        raise InputError(f"{key}: rise {crest:g} m, past the top of liquid.bounds; raise that, or lower the amplitudes")


def _check_wind(liquid: types.Liquid, wind: types.Wind, gravity: float) -> None:
    sea, key = sea_state(liquid, wind, gravity), "liquid.waves.wind"
    if sea.height > HIGHEST * liquid.depth:
        raise InputError(f"{key}.height: {sea.height:g} would be surf; use {HIGHEST * liquid.depth:.3g} or less")
    if sea.height > headroom(liquid):
        raise InputError(f"{key}.height: {sea.height:g} needs as much air above the water; raise liquid.bounds")
    if (steepness := _steepness(sea.height / 2, 2 * math.pi / sea.wavelength, liquid.depth)) > STEEPEST_SEA:
        raise InputError(
            f"{key}: a sea {sea.height:.3g} m high with a period of {sea.period:.3g} s is too steep: {steepness:.2f}, "
            f"and waves take {STEEPEST_SEA:g}; give a lower height or a longer period"
        )
