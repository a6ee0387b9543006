"""What every kernel knows of the picture, and the order of its pixels."""

import warp as wp

from tarnlight.geometry.surface import reciprocal, slabs
from tarnlight.optics.lens import Lens

BLOCK_WIDTH, BLOCK_HEIGHT = 8, 4  # a CUDA warp takes the pixels of one block, so that its rays stay together
# Scouts trace one pixel in SCOUT_STEP squared, to aim the photons and to measure the light.
FIRST_SCOUT, SCOUT_STEP = 2, 4
CARVED, MOVED = 1, 2
HASTY, RELIT = 1, 2
VEILED, SPECKLED = 1, 8  # the second is for the foam of voxel water
RAINBOW = 5  # in real time a square this many pixels wide shares out the spectrum


@wp.struct
class Moment:
    """What changes from one pass to the next."""

    lens: Lens
    previous: Lens  # of the previous frame
    media: int  # the glass that the lens is inside, as a path holds it
    key: wp.uint32
    sample: int  # counts the passes
    scouting: int  # counts down through the passes that go before a picture with no history, then stays 0
    history: int  # passes since the history was last dropped
    stillness: int  # passes since anything moved
    repose: int  # and since anything but voxel water did; negative for a while after an edit to voxels
    calm: int  # and since an object did, voxels were edited or the history was dropped
    hurried: int  # 1 in real time while frames follow closely on a history
    settling: int  # 1 in a picture of several passes
    shifted: int  # MOVED if an object has since the previous frame; or else CARVED if voxels have changed; or 0
    upheaval: int  # HASTY if an object has moved far for its size, RELIT if a lamp or a glowing one has; or 0
    elapsed: float  # simulated seconds since the previous frame
    edited: wp.vec3  # the centre of a box around the voxels that have been edited since then, and
    edited_reach: wp.vec3  # its half sides, or zero
    glow: float  # the radiance of the brightest voxels, whose light is all found by chance
    haze: float  # extinction, per metre
    murk: float  # the same in the water
    least_red: float  # see `into_gamut`
    turbid: float  # what the water really scatters, per metre
    murk_glow: wp.vec3  # see `murk`
    nearness: float  # metres from the eye within which the cells of `shafts` shrink no more; zero with no fog
    surface: float  # the y of still water
    jitter: wp.vec2  # where in every pixel the ray goes; negative for a place of its own in each
    grain: float  # detail finer than this many pixels need not be resolved
    level: float  # a typical radiance
    exposure: float
    bloom: float


@wp.struct
class View:
    size: wp.vec2i
    converging: int  # 0 in real time
    bounces: int  # from rough surfaces, after the first
    is_open_ended: bool  # the bounces after those are estimated
    events: int  # at glass, water and mirrors, along one path
    has_sharp_sun: bool  # see `Plan`
    is_raw: bool  # each pass is shown as it was traced
    has_probes: bool
    is_probing: bool  # its paths are not the picture's own, but those of probes or of the mist
    is_mist: bool
    stride: float  # pixels of its lens along one of its own
    is_blue: bool  # its noise; see `blue`
    echo: float  # the passes that reuse makes depend on each other, or 1
    sharpness: float  # the width of a shown pixel, in traced ones
    is_fleeting: wp.array[bool]  # by pixel: it kept next to no history, so a jitter would only make it shimmer
    is_important: wp.array[bool]  # by pixel, as `adaptive` last found; or empty
    veiled: wp.array[wp.uint8]  # by pixel: VEILED where whitewater shows in this pass; or counts down from SPECKLED
    witness_shift: int  # for these three, see `witnesses`
    witnesses: wp.array[int]
    verdict: wp.array[wp.vec2]
    now: wp.array[Moment]  # read a field where it is needed: a copy of the whole would fill forty registers


def padded_pixels(size: tuple[int, int]) -> int:
    """The pixels of the whole blocks that cover a picture."""
    return -(-size[0] // BLOCK_WIDTH) * -(-size[1] // BLOCK_HEIGHT) * BLOCK_WIDTH * BLOCK_HEIGHT


@wp.func
def real_time(view: View) -> bool:
    """Whether a little bias is worth less noise."""
    return view.converging == 0


@wp.func
def growth(view: View) -> float:
    """By how much a history at rest may lengthen in each pass. One that holds light from before a move, or from probes
    that were still gathering it, must let that fade."""
    return wp.where(view.has_probes or view.now[0].calm < view.now[0].history, 0.125, 1.0)


@wp.func
def stamp_of(sample: int) -> int:
    """Marks what a pass has written. Never zero, though scouts have numbers below zero."""
    return sample + FIRST_SCOUT + 2


@wp.func
def is_edited(view: View, near: wp.vec3, far: wp.vec3) -> bool:
    """Whether the stretch between two points touches the voxels that have just been edited."""
    centre, reach = view.now[0].edited, view.now[0].edited_reach
    if reach[0] == 0.0:
        return False
    span = slabs(centre - reach, centre + reach, near, reciprocal(far - near))
    return wp.max(span[0], 0.0) <= wp.min(span[1], 1.0)


@wp.func
def pixel_at(size: wp.vec2i, index: int) -> wp.vec2i:
    """The column and row of entry `index` in block order; the padding lies outside the picture."""
    across = (size[0] + BLOCK_WIDTH - 1) // BLOCK_WIDTH
    block, within = index // (BLOCK_WIDTH * BLOCK_HEIGHT), index % (BLOCK_WIDTH * BLOCK_HEIGHT)
    row = block // across
    return wp.vec2i(
        (block - row * across) * BLOCK_WIDTH + within % BLOCK_WIDTH, row * BLOCK_HEIGHT + within // BLOCK_WIDTH
    )


@wp.func
def inside(size: wp.vec2i, pixel: wp.vec2i) -> bool:
    return pixel[0] >= 0 and pixel[1] >= 0 and pixel[0] < size[0] and pixel[1] < size[1]


@wp.func
def flat(size: wp.vec2i, pixel: wp.vec2i) -> int:
    return pixel[1] * size[0] + pixel[0]


@wp.func
def flat_within(size: wp.vec2i, pixel: wp.vec2i) -> int:
    """Of the nearest pixel that is inside the picture."""
    return flat(size, wp.min(wp.max(pixel, wp.vec2i()), size - wp.vec2i(1)))


@wp.func
def unflat(size: wp.vec2i, index: int) -> wp.vec2i:
    return wp.vec2i(index % size[0], index // size[0])


@wp.func
def centre_of(pixel: wp.vec2i) -> wp.vec2:
    return wp.vec2(pixel) + wp.vec2(0.5)
