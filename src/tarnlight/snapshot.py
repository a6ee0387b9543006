"""A world's state at one instant, in memory and in a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tarnlight.carvings import words_of
from tarnlight.formats.checkpoints import Checkpoint
from tarnlight.physics.bodies.motion import MOTION, Motion
from tarnlight.physics.movers import Floats
from tarnlight.scene.errors import InputError
from tarnlight.scene.types import Scene

FIELDS = MOTION.names or ()


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """What `World.snapshot` returns. It never changes, so it can be restored any number of times."""

    time: float
    seed: int
    scene: Scene
    tokens: tuple[object, ...]  # by which handles know their objects
    motion: Motion
    wrenches: Floats
    liquid: Mapping[str, Any]  # arrays, on the device or on the host
    voxels: Mapping[int, Any]  # by edited object: its tree, or that tree's words
    waters: Mapping[int, Any]  # and the state of its water
    files: Mapping[str, bytes]  # by path: what the scene's files held when the world read them
    companions: Mapping[str, Sequence[str]]  # see `Checkpoint`
    particles: Mapping[str, Any]  # as `liquid`
    soft: Mapping[str, Any]

    def __repr__(self) -> str:
        return f"<Snapshot at {self.time:g} s>"


def to_checkpoint(snapshot: Snapshot) -> Checkpoint:
    arrays = {f"movers/{name}": snapshot.motion[name] for name in FIELDS} | {"wrenches": snapshot.wrenches}
    for part, state in ("liquid", snapshot.liquid), ("particles", snapshot.particles), ("soft", snapshot.soft):
        arrays |= {f"{part}/{name}": it if isinstance(it, np.ndarray) else it.numpy() for name, it in state.items()}
    arrays |= {f"voxels/{number}": words_of(tree) for number, tree in sorted(snapshot.voxels.items())}
    arrays |= {f"waters/{number}": state for number, state in sorted(snapshot.waters.items())}
    return Checkpoint(snapshot.time, snapshot.seed, snapshot.scene, arrays, snapshot.files, snapshot.companions)


def from_checkpoint(saved: Checkpoint) -> Snapshot:
    arrays, count = saved.arrays, len(saved.scene.objects)
    motion = np.zeros(np.size(arrays.get("movers/object", ())), MOTION)
    wrenches = np.zeros((count, 6))
    for name, place in {**{f"movers/{name}": motion[name] for name in FIELDS}, "wrenches": wrenches}.items():
        array = arrays.get(name)
        if array is None or (array.shape, array.dtype.kind) != (place.shape, place.dtype.kind):
            raise InputError(f"is damaged: {name} is missing or of another shape; use another copy")
        if not np.isfinite(array).all():
            raise InputError(f"is damaged: {name} is not finite; use another copy")
        place[:] = array
    if len(set(motion["object"].tolist()) & set(range(count))) != len(motion):
        raise InputError("is damaged: its movers are not its scene's objects; use another copy")
    liquid, particles, soft = (
        {name.removeprefix(part): array for name, array in arrays.items() if name.startswith(part)}
        for part in ("liquid/", "particles/", "soft/")
    )
    voxels, waters = (
        {n: arrays[f"{kind}/{n}"] for n in range(count) if f"{kind}/{n}" in arrays} for kind in ("voxels", "waters")
    )
    tokens = tuple(object() for _ in range(count))
    return Snapshot(
        saved.time,
        saved.seed,
        saved.scene,
        tokens,
        motion,
        wrenches,
        liquid,
        voxels,
        waters,
        saved.files,
        saved.companions,
        particles,
        soft,
    )
