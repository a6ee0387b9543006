"""The arrays of the waves, and what the host tells a substep. Lengths are in cells of the liquid's grid."""

import warp as wp

from tarnlight.physics.waves.sampling import Flow

# Planes by point. A height and a potential are each followed by their slopes along x and z.
SPLINE, HEIGHT, POTENTIAL, RISE, BEND, AMBIENT_HEIGHT, AMBIENT_POTENTIAL, PLANES = 0, 1, 4, 7, 8, 9, 10, 11
STEEPEST, FASTEST = range(2)
ONE = float(1 << 20)  # in `surplus`


@wp.struct
class Tick:
    time: wp.float64  # at the end of the substep
    dt: float
    lead: float  # of Adams and Bashforth's extrapolation: half of this substep over the last
    gravity: float
    tension: float
    viscosity: float
    absorption: float  # the greatest rate of the zones that absorb
    eddies: float  # the viscosity of a broken wave
    energy: float  # that the wind keeps up, or zero
    whitecap: float  # the slope at which a crest foams
    whiteness: float


@wp.struct
class Wave:
    number: float
    fineness: float
    spline: float  # what turns it into a B-spline's
    frequency: float  # in the ambient sea


@wp.struct
class Sea:
    flow: Flow
    tick: wp.array[Tick]
    margins: wp.vec2  # the width of those zones, along x and z
    # By mode.
    waves: wp.array[Wave]
    amplitudes: wp.array[wp.vec2]  # see `Ambient`
    ambient: wp.array[wp.vec2]  # the height and the potential that those give now
    before: wp.array[wp.vec2]  # the nonlinear terms of the last substep
    # By point, but for the planes that are on their way to or from modes.
    planes: wp.array[float]
    products: wp.array[float]
    inner: wp.array[float]  # empty at the second order
    foam: wp.array[wp.vec2]  # its thickness on the ambient sea, and on the simulated one
    peaks: wp.array[int]  # positive floats, which sort as their bits do
    surplus: wp.array[wp.int64]  # the sum over the points of their energy over the wind's, less one
