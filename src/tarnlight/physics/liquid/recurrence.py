"""The step of conjugate gradients, in the form of Chronopoulos and Gear (1989), which needs one sum for each."""

import warp as wp

from tarnlight.compute.kernels import record


@record
class Step:
    """The direction becomes the vector in hand plus `turn` of the last."""

    length: float
    turn: float
    alignment: float  # the vector in hand, dotted with the residual
    curvature: float  # the direction, dotted with the matrix times itself


@wp.func
def no_step() -> Step:
    """It stands before the first."""
    return Step(0.0, 0.0, 0.0, 0.0)


@wp.func
def _ratio(above: float, below: float) -> float:
    return wp.where(below > 1.0e-30, above / wp.max(below, 1.0e-30), 0.0)


@wp.func
def next_step(last: Step, alignment: float, energy: float) -> Step:
    """`energy` is the vector in hand, dotted with the matrix times itself."""
    turn = _ratio(alignment, last.alignment)
    curvature = energy - turn * turn * last.curvature
    return Step(_ratio(alignment, curvature), turn, alignment, curvature)
