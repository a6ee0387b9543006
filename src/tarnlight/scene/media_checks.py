"""The rules for media and types of water that span several keys."""

from itertools import pairwise

from tarnlight.scene import types
from tarnlight.scene.errors import InputError, naming
from tarnlight.scene.samples import Samples, check_sign

MAX_MEDIA = 32


def check_medium(medium: types.Medium, liquid: types.Liquid | None, key: str) -> None:
    density = medium.density
    if medium.bounds and medium.position:
        raise InputError(f"{key}: has both bounds and a position; give one of them")
    if not medium.bounds and (not isinstance(density, str) or density.lower().endswith(".npy")):
        raise InputError(
            f"{key}.bounds: is missing, and only a NanoVDB or NIfTI file knows its own size; "
            "add it, as [lower corner, upper corner]"
        )
    if medium.within == "water" and liquid is None:
        raise InputError(f'{key}.within: there is no water; add a [liquid] table, or use "air"')
    if isinstance(density, Samples):
        with naming(f"{key}.density"):
            check_sign(density.lowest, bool(medium.transfer))
    if medium.transfer and not isinstance(density, str | Samples):
        raise InputError(f"{key}.transfer: maps the values of a grid; give one as density, or remove transfer")
    if len(medium.transfer) == 1:
        raise InputError(f"{key}.transfer: has one stop; give at least two")
    for index, (before, stop) in enumerate(pairwise(medium.transfer), 1):
        if stop.value <= before.value:
            raise InputError(f"{key}.transfer.{index}.value: {stop.value:g} is not above {before.value:g}; raise it")


def check_water(liquid: types.Liquid) -> None:
    given = [key for key in ("water", "turbidity", "absorption", "visibility") if getattr(liquid, key) is not None]
    if len(given) > 1 and given[0] in ("water", "turbidity"):
        raise InputError(
            f"liquid.{given[1]}: liquid.{given[0]} already says how clear the water is; remove one of them"
        )
