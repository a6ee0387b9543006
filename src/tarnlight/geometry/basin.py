"""Shapes and the liquid as one kind of geometry. Water seldom comes without shapes, and one pass is faster."""

import warp as wp

from tarnlight.geometry import liquid, shapes
from tarnlight.geometry.liquid import LiquidSurface
from tarnlight.geometry.shapes import Shapes
from tarnlight.geometry.surface import Ray, Surface


@wp.struct
class Basin:
    solids: Shapes
    water: LiquidSurface


def make_basin(solids: Shapes, water: LiquidSurface) -> Basin:
    basin = Basin()
    basin.solids, basin.water = solids, water
    return basin


@wp.func
def closest(basin: Basin, ray: Ray) -> Surface:
    solid = shapes.closest(basin.solids, ray)
    reach = wp.where(solid.object < 0, ray.reach, solid.distance)
    water = liquid.closest(basin.water, Ray(ray.origin, ray.direction, reach, ray.flags))
    if water.object >= 0:
        return water
    solid.flags = water.flags
    return solid


@wp.func
def blocks(basin: Basin, ray: Ray) -> bool:
    return shapes.blocks(basin.solids, ray) or liquid.blocks(basin.water, ray)
