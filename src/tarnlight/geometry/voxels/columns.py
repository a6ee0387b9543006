"""What stands in a column of a landscape: layers, each a span of heights. The first to hold a voxel wins."""

from typing import Any

import warp as wp

from tarnlight.compute.random import combine, uniform
from tarnlight.geometry.voxels.nodes import FULL_WATER
from tarnlight.geometry.voxels.relief import Land, noise, relief, roughness, steepness
from tarnlight.scene import types

GRASS, MEADOW, SAND, SNOW, SOIL, CLAY, SANDSTONE, SLATE, LIMESTONE, GRANITE, BASALT = range(1, 12)
BARK, NEEDLES, LEAVES, GOLD, AZURE, AMBER = range(12, 18)
COLORS = {
    GRASS: (0.11, 0.2, 0.035),
    MEADOW: (0.2, 0.26, 0.05),
    SAND: (0.52, 0.44, 0.28),
    SNOW: (0.85, 0.87, 0.9),
    SOIL: (0.13, 0.085, 0.05),
    CLAY: (0.25, 0.21, 0.18),
    SANDSTONE: (0.29, 0.25, 0.2),
    SLATE: (0.2, 0.2, 0.22),
    LIMESTONE: (0.4, 0.38, 0.34),
    GRANITE: (0.24, 0.225, 0.22),
    BASALT: (0.16, 0.16, 0.17),
    BARK: (0.12, 0.075, 0.04),
    NEEDLES: (0.035, 0.1, 0.04),
    LEAVES: (0.1, 0.21, 0.03),
    GOLD: (0.55, 0.3, 0.03),
    AZURE: (0.2, 0.5, 0.7),
    AMBER: (0.7, 0.4, 0.15),
}
GLOWS = {AZURE: (0.15, 0.8, 1.7), AMBER: (0.7, 0.22, 0.03)}

# The layers, in order. Each storey of caves has four: crystals on its floor and on its roof, its air, and veins.
TRUNK, CROWN, CAVES, STOREYS, SKIN, TOPSOIL, ROCK, BANDS = 0, 1, 4, 2, 12, 13, 14, 7
LAKE = ROCK + BANDS
LAYERS = LAKE + 1
PLOT, CLUSTER = 6.5, 0.8  # metres: each square of the first may hold a tree, and of the second a crystal
ROOF = 2.5  # the least rock over a cave

Layer: Any = wp.types.vector(6, wp.int16)
"""For a square of columns: the lowest and highest voxel of any, the span that all share, their material, and whether it
is ragged. Upper ends are exclusive; the material is VARIED if they differ."""
VARIED, HIGHEST = -1, 32767


def palette(voxel: float) -> list[types.Material]:
    grain = types.Tiles(size=voxel, grout=0, variation=0.3)
    return [
        types.Material(color=color, specular=0, emission=GLOWS.get(n, (0.0, 0.0, 0.0)), tiles=grain)
        for n, color in COLORS.items()
    ]


@wp.func
def _layer(land: Land, low: float, high: float, material: int, ragged: int = 0) -> Layer:
    bottom, top = (
        wp.int16(wp.clamp(wp.rint(low / land.voxel), 0.0, 32000.0)),
        wp.int16(wp.clamp(wp.rint(high / land.voxel), 0.0, 32000.0)),
    )
    if bottom >= top:
        return Layer(
            wp.int16(HIGHEST), wp.int16(0), wp.int16(HIGHEST), wp.int16(0), wp.int16(material), wp.int16(ragged)
        )
    return Layer(bottom, top, bottom, top, wp.int16(material), wp.int16(ragged))


@wp.func
def _site(land: Land, which: int, p: wp.vec2, side: float, radius: wp.vec2) -> tuple[wp.vec2, float, wp.uint32]:
    """The place, radius and key of what may stand in the square around `p`, wholly inside it."""
    square = wp.vec2(wp.floor(p[0] / side), wp.floor(p[1] / side))
    key = combine(combine(combine(land.key, which), int(square[0])), int(square[1]))
    size = wp.lerp(radius[0], radius[1], uniform(key, 0))
    return square * side + wp.vec2(size) + wp.vec2(uniform(key, 1), uniform(key, 2)) * (side - 2.0 * size), size, key


@wp.func
def _plant(land: Land, p: wp.vec2, layers: wp.array[Layer], first: int) -> None:
    for n in range(TRUNK, CAVES):
        layers[first + n] = _layer(land, 0.0, 0.0, 0)
    site, radius, key = _site(land, 30, p, PLOT, wp.vec2(1.3, 2.7))
    distance = wp.length(p - site)
    if distance > radius or uniform(key, 3) > land.forest * (1.0 + 0.8 * noise(land, 31, site, 33.0)):
        return
    ground = relief(land, site)[0]
    rise = ground - land.lakes
    if rise < 0.6 or rise > 0.45 * land.peaks + 0.5 * land.hills or steepness(land, site, ground) > 1.25:
        return
    is_conifer = rise * uniform(key, 4) > 1.6 + 2.5 * noise(land, 32, site, 40.0)
    height, girth = radius * wp.where(is_conifer, 3.9, 2.7), 0.09 * radius
    if distance < girth:
        layers[first + TRUNK] = _layer(land, ground - 0.8, ground + height * (0.75 - 0.45 * distance / girth), BARK)
    tufts = noise(land, 33, p, 0.45)
    for n in range(CAVES - CROWN):
        tier = float(n)
        if is_conifer:  # three cones, each with a drooping rim
            reach = (1.0 - distance / (radius * (0.9 - 0.22 * tier + 0.1 * tufts))) * 0.42
            base = ground + height * (0.17 + 0.21 * tier)
            layers[first + CROWN + n] = _layer(
                land, base + 0.2 * height * reach, base + height * wp.max(reach, -1.0), NEEDLES, 1
            )
        else:  # three lumps around the stem
            turn = wp.TAU * (uniform(key, 5) + tier / 3.0)
            away = wp.length(p - site - wp.vec2(wp.cos(turn), wp.sin(turn)) * (radius * (0.36 - 0.13 * tier)))
            half = wp.sqrt(wp.max(1.0 - away * away / (0.4 * radius * radius) + 0.25 * tufts - 0.2, 0.0)) * 0.6 * radius
            centre, leaves = ground + height * (0.52 + 0.13 * tier), wp.where(uniform(key, 6) < 0.25, GOLD, LEAVES)
            layers[first + CROWN + n] = _layer(land, centre - 0.8 * half, centre + half, leaves, 1)


@wp.func
def _hollow(land: Land, p: wp.vec2, ground: float, storey: int, layers: wp.array[Layer], first: int) -> None:
    """Passages follow the zero lines of a noise, and the upper storey has a hall under the middle."""
    which, glow = 40 + 8 * storey, wp.where(storey == 0, AZURE, AMBER)
    bent = p + 2.0 * wp.vec2(noise(land, which, p, 9.0), noise(land, which + 1, p, 9.0))
    width = wp.max(
        0.14 - wp.abs(noise(land, which + 2, bent, 46.0)), wp.where(storey == 0, 0.03 * (10.0 - wp.length(bent)), 0.0)
    )
    for n in range(4):
        layers[first + n] = _layer(land, 0.0, 0.0, 0)
    if width <= 0.0 or land.caves == 0:
        return
    middle = land.lakes * (0.68 - 0.36 * float(storey)) + 3.0 * noise(land, which + 3, p, 55.0)
    half, rough = 6.5 * wp.sqrt(width), roughness(land, p + wp.vec2(71.0, 13.0))
    floor = wp.max(middle - 0.45 * half + 0.5 * rough, 1.0)
    roof = wp.min(middle + half + rough - 5.0 * wp.max(noise(land, which + 4, p, 1.1) - 0.55, 0.0), ground - ROOF)
    if roof <= floor:
        return
    site, radius, key = _site(land, which + 5, p, CLUSTER, wp.vec2(0.12, 0.3))
    spike = wp.min(5.0 * (radius - wp.length(p - site)), roof - floor)
    if spike > 0.0 and uniform(key, 3) < 1.2 * noise(land, which + 6, site, 5.0) - 0.2:
        layers[first] = _layer(land, floor, floor + wp.where(uniform(key, 4) < 0.6, spike, 0.0), glow)
        layers[first + 1] = _layer(land, roof - wp.where(uniform(key, 4) < 0.6, 0.0, spike), roof, glow)
    layers[first + 2] = _layer(land, floor, roof, 0)
    if wp.abs(noise(land, which + 7, bent, 8.0)) < 0.016:
        layers[first + 3] = _layer(land, floor - 0.2, roof + 0.2, wp.where(storey == 0, AMBER, AZURE))


@wp.func
def lay_column(land: Land, p: wp.vec2, layers: wp.array[Layer], first: int) -> None:
    lie = relief(land, p)
    steep, rough, patch = steepness(land, p, lie[0]), roughness(land, p), noise(land, 20, p, 6.0)
    bare = wp.smoothstep(0.9, 1.5, steep + 0.7 * rough)
    ground, rise = lie[0] + rough * (0.3 + 1.1 * bare + 0.3 * lie[1]), lie[0] - land.lakes
    _plant(land, p, layers, first)
    for storey in range(STOREYS):
        _hollow(land, p, ground, storey, layers, first + CAVES + 4 * storey)
    skin, cover = wp.where(patch + 2.0 * rough > 0.25, MEADOW, GRASS), wp.where(bare < 0.5, 1.0, 0.0)
    if rise + rough < 0.35:
        skin = SAND
    if rise + 4.0 * patch > 0.5 * land.peaks + 0.3 * land.hills:
        skin = SNOW
        cover = wp.where(steep + rough < 2.0, 1.5, 0.0)
    layers[first + SKIN] = _layer(land, ground - 0.2 * cover, ground, skin)
    layers[first + TOPSOIL] = _layer(land, ground - 0.6 * wp.min(cover, 1.0), ground, SOIL)
    fold = 2.5 * noise(land, 21, p, 60.0) + 0.35 * patch
    for band in range(BANDS):  # from the deepest
        top = wp.where(band == BANDS - 1, ground, wp.min(land.lakes * (0.2 + 0.29 * float(band)) + fold, ground))
        layers[first + ROCK + band] = _layer(land, 0.0, top, wp.where(band == BANDS - 1, GRANITE, BASALT - band))
    layers[first + LAKE] = _layer(land, ground, land.lakes, FULL_WATER)
