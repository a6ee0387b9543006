"""The keys of `liquid` that only some solvers have."""

from tarnlight.scene import types
from tarnlight.scene.errors import InputError


def is_smoothed(liquid: types.Liquid) -> bool:
    """Whether its pressure is on the particles, and not on the grid."""
    return liquid.solver in ("sph", "pbf")


def check_solver(liquid: types.Liquid) -> None:
    name = f'the "{liquid.solver}" solver'
    if liquid.iterations is not None and liquid.solver != "pbf":
        raise InputError(
            f'liquid.iterations: {name} iterates until it converges; remove the key, or use solver = "pbf"'
        )
    if not is_smoothed(liquid):
        return
    for key, is_set, lack, other in (
        ("flip", liquid.flip != types.Liquid(bounds=liquid.bounds).flip, "takes no velocity from the grid", "flip"),
        ("narrow_band", liquid.narrow_band, "needs particles at every depth", "apic"),
        ("coarse_pressure", liquid.coarse_pressure, "has no pressure on the grid", "apic"),
    ):
        if is_set:
            raise InputError(f'liquid.{key}: {name} {lack}; remove the key, or use solver = "{other}"')
