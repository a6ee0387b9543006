"""The impulses on solids that the pressure does not carry, from one substep to the next.

Transfers between particles and the grid do not quite conserve momentum. What a substep loses goes to the solids and
walls by their share of the pressure, so a cup feels exactly the weight and the slosh of its water. What is owed is
paid over the length of the longest substep, so a short one feels the same force as a long one.
"""

import warp as wp

from tarnlight.compute.intrinsics import warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.physics.liquid.solids.coupling import (
    BLOWS,
    LOAD,
    ONE,
    PRESSURE,
    ROW,
    WALL_ROWS,
    WEIGHT,
    Coupling,
    row_of,
)
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.movers import LONGEST_SUBSTEP

kernel_module(__name__, fast_math=False)

MOST_BALANCE = 0.5  # of the load on a solid


@wp.struct
class Accounts:
    """By solid, in the units of `Coupling`."""

    owed: wp.array[wp.spatial_vectord]  # impulses that it has yet to feel
    weights: wp.array[wp.spatial_vectord]
    beside: wp.array[wp.spatial_vectord]  # what it feels in this substep, beside the pressure
    resting: wp.array[wp.vec3d]  # one: the sum of all weights, with those on the walls


@wp.func
def _three(coupling: Coupling, start: int) -> wp.vec3l:
    return wp.vec3l(coupling.tally[start], coupling.tally[start + 1], coupling.tally[start + 2])


@wp.func
def _real(sums: wp.vec3l) -> wp.vec3d:
    return wp.vec3d(sums) * wp.float64(1.0 / ONE)


@wp.func
def _joined(a: wp.vec3d, b: wp.vec3d) -> wp.spatial_vectord:
    return wp.spatial_vectord(a[0], a[1], a[2], b[0], b[1], b[2])


@wp.func
def _six(coupling: Coupling, start: int) -> wp.spatial_vectord:
    return _joined(_real(_three(coupling, start)), _real(_three(coupling, start + 3)))


@wp.func
def _total(sums: wp.vec3l) -> wp.vec3d:
    return _real(wp.vec3l(warp_total(sums[0]), warp_total(sums[1]), warp_total(sums[2])))


@wp.func
def _fall(status: Status) -> wp.float64:
    return wp.float64(status.gravity * status.dt)


@wp.kernel
def pay_accounts(coupling: Coupling, accounts: Accounts, movers: int, status: wp.array[Status]) -> None:
    """At the start of a substep, for each solid."""
    solid = wp.tid()
    paid = accounts.owed[solid] * wp.float64(wp.min(status[0].dt / LONGEST_SUBSTEP, 1.0))
    beside = paid - _fall(status[0]) * accounts.weights[solid]
    accounts.owed[solid] = accounts.owed[solid] - paid
    accounts.beside[solid] = beside
    if solid < movers:
        motion = coupling.motions[solid]
        impulse = wp.spatial_vector(wp.vec3(wp.spatial_top(beside)), wp.vec3(wp.spatial_bottom(beside)))
        coupling.motions[solid].velocity = motion.velocity + motion.mobility * impulse


@wp.kernel
def settle_accounts(coupling: Coupling, accounts: Accounts, lanes: int, status: wp.array[Status]) -> None:
    """At its end, or after a tally of the weights alone. One warp does it."""
    lane, count = wp.tid(), accounts.owed.shape[0]
    fallen = _fall(status[0]) * accounts.resting[0]
    given, weights, loads = wp.vec3l(), wp.vec3l(), wp.int64(0)
    for row in range(lane, WALL_ROWS + count, lanes):
        given += _three(coupling, ROW * row + PRESSURE)
        weights += _three(coupling, ROW * row + WEIGHT)
        loads += coupling.tally[ROW * row + LOAD]
        if row < WALL_ROWS:
            given += _three(coupling, ROW * row + BLOWS)
    lost, resting = fallen - _total(given), _total(weights)
    load = wp.max(wp.float64(warp_total(loads)), wp.max(wp.abs(lost)) * wp.float64(ONE / MOST_BALANCE))
    for solid in range(lane, count, lanes):
        start = row_of(solid, 0)
        share = wp.float64(coupling.tally[start + LOAD]) / wp.max(load, wp.float64(1.0))
        owed = _six(coupling, start + BLOWS) + _joined(share * lost, wp.vec3d())
        accounts.owed[solid] = accounts.owed[solid] + owed
        accounts.weights[solid] = _six(coupling, start + WEIGHT)
    if lane == 0:
        accounts.resting[0] = resting
