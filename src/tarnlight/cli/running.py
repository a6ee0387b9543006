"""A world at work for a command."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import tarnlight as tl
from tarnlight.cli.progress import showing_progress


@contextmanager
def running(
    name: str, scene: tl.Scene, device: str, seed: int
) -> Iterator[tuple["tl.World", Callable[[str, float, float], None]]]:
    """Gives the world and its progress callback. Errors gain the scene's `name`, which a World does not know."""
    try:
        with showing_progress() as progress:
            yield tl.World(scene, device=device, seed=seed, progress=progress), progress
    except (tl.InputError, tl.SimulationError) as error:
        raise type(error)(f"{name}: {error}") from None
