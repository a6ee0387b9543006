"""By mode: the exact linear propagator, with the nonlinear terms held over the substep; and the planes to transform."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.physics.waves.basis import RESOLVED
from tarnlight.physics.waves.sampling import depth_of_layer, mean_depth
from tarnlight.physics.waves.state import (
    AMBIENT_HEIGHT,
    AMBIENT_POTENTIAL,
    BEND,
    FASTEST,
    HEIGHT,
    ONE,
    POTENTIAL,
    RISE,
    SPLINE,
    STEEPEST,
    Sea,
    Wave,
)

kernel_module(__name__, fast_math=False)  # a fast sine's error would add up over the substeps

# Rates, over a mode's frequency.
FILTER = 0.3  # at which the finest is damped
WIND = 0.03  # at which the wind draws it to the ambient sea
KEENNESS = 25.0  # the share of that damping which the wind gives up, for each share of energy that the sea lacks


@wp.func
def is_kept(sea: Sea, mode: int) -> bool:
    return mode > 0 and sea.waves[mode].fineness < 1.0


@wp.func
def rise_of(sea: Sea, mode: int) -> float:
    """G0."""
    return sea.waves[mode].number * wp.tanh(sea.waves[mode].number * mean_depth(sea.flow))


@wp.func
def _damping(sea: Sea, wave: Wave, frequency: float) -> float:
    """The expansion makes a short wave grow where long ones lift it faster than it travels, and so that is undone."""
    tick, fine = sea.tick[0], wp.max(wave.fineness - RESOLVED, 0.0) / (1.0 - RESOLVED)
    lifted = wave.number * wp.cast(sea.peaks[FASTEST], wp.float32)
    share = wp.where(sea.inner.shape[0] > 0, wp.min(2.0 * wp.cast(sea.peaks[STEEPEST], wp.float32), 1.0), 1.0)
    growth = wp.sqrt(wp.max(share * lifted * lifted - frequency * frequency, 0.0))
    return FILTER * frequency * fine * fine + 2.0 * tick.viscosity * wave.number * wave.number + growth


@wp.kernel
def scale_by_rise(first: int, sea: Sea) -> None:
    mode = first + wp.tid()
    sea.inner[mode] = rise_of(sea, mode) * sea.inner[mode]


@wp.kernel
def propagate(first: int, sea: Sea) -> None:
    """It adds changes, whose rounding does not add up as that of a rotation would."""
    mode, tick, count = first + wp.tid(), sea.tick[0], sea.waves.shape[0]
    if not is_kept(sea, mode):
        return
    wave, state, rise = sea.waves[mode], wp.vec2(sea.flow.modes[mode]), rise_of(sea, mode)
    now = wp.vec2(sea.products[mode] - rise * sea.products[count + mode], sea.products[2 * count + mode])
    if sea.inner.shape[0] > 0:
        now[0] -= wave.number * wave.number * sea.products[3 * count + mode]
    terms, weight = now + tick.lead * (now - sea.before[mode]), tick.gravity + tick.tension * wave.number * wave.number
    sea.before[mode] = now
    frequency = wp.sqrt(weight * rise)
    if tick.energy > 0.0:
        lack = -float(sea.surplus[0]) / (ONE * float(count))
        state += WIND * frequency * tick.dt * (sea.ambient[mode] - (1.0 - wp.clamp(KEENNESS * lack, 0.0, 2.0)) * state)
    half = wp.sin(0.5 * frequency * tick.dt)
    s, q = wp.sin(frequency * tick.dt) / frequency, 2.0 * half * half
    change = wp.vec2(
        s * (rise * state[1] + terms[0]) + q * (terms[1] / weight - state[0]),
        s * (terms[1] - weight * state[0]) - q * (terms[0] / rise + state[1]),
    )
    damping = _damping(sea, wave, frequency) * tick.dt
    sea.flow.modes[mode] = state + (change - damping / (1.0 + damping) * (state + change))


@wp.func
def _ambient(sea: Sea, mode: int) -> wp.vec2:
    """Its phase is in double precision, so that the sea is as smooth after a day as after a second."""
    amplitude, frequency = sea.amplitudes[mode], sea.waves[mode].frequency
    if amplitude[0] == 0.0 and amplitude[1] == 0.0:
        return wp.vec2()
    phase = wp.TAU * float(wp.frac(wp.float64(frequency / wp.TAU) * sea.tick[0].time))
    cosine, sine = wp.cos(phase), wp.sin(phase)
    rate = frequency * (amplitude[1] * cosine - amplitude[0] * sine)
    return wp.vec2(amplitude[0] * cosine + amplitude[1] * sine, rate / rise_of(sea, mode))


@wp.kernel
def lay_surface(first: int, sea: Sea) -> None:
    mode, count = first + wp.tid(), sea.waves.shape[0]
    wave, state, ambient, rise = sea.waves[mode], wp.vec2(), wp.vec2(), float(0.0)
    if is_kept(sea, mode):
        state = sea.flow.modes[mode]
        ambient = _ambient(sea, mode)
        rise = rise_of(sea, mode)
    sea.ambient[mode] = ambient
    for k in range(3):
        sea.planes[(HEIGHT + k) * count + mode] = state[0]
        sea.planes[(POTENTIAL + k) * count + mode] = state[1]
    sea.planes[SPLINE * count + mode] = wave.spline * state[0]
    sea.planes[RISE * count + mode] = rise * state[1]
    sea.planes[BEND * count + mode] = -wave.number * wave.number * state[1]
    if sea.flow.sheet.is_periodic:
        sea.planes[AMBIENT_HEIGHT * count + mode] = ambient[0]
        sea.planes[AMBIENT_POTENTIAL * count + mode] = ambient[1]


@wp.kernel
def lay_layers(first: int, sea: Sea, ahead: float) -> None:
    """As they will be that share of a substep `ahead`."""
    mode, count, depth = first + wp.tid(), sea.waves.shape[0], mean_depth(sea.flow)
    wave, state, potential = sea.waves[mode], sea.flow.modes[mode], float(0.0)
    if is_kept(sea, mode):
        potential = wave.spline * (state[1] - ahead * sea.tick[0].dt * sea.tick[0].gravity * state[0])
        potential /= 1.0 + wp.exp(-2.0 * wave.number * depth)
    for layer in range(sea.flow.layers):
        sunk, parts = depth_of_layer(sea.flow, layer), wp.vec2()
        if potential != 0.0:
            parts = potential * wp.vec2(wp.exp(-wave.number * sunk), wp.exp(wave.number * (sunk - 2.0 * depth)))
        sea.flow.potentials[2 * layer * count + mode] = parts[0] + parts[1]
        sea.flow.potentials[(2 * layer + 1) * count + mode] = wave.number * (parts[0] - parts[1])
