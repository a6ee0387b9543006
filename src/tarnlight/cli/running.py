"""A world at work for a command."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import tarnlight as tl
from tarnlight.cli.options import Source
from tarnlight.cli.progress import showing_progress


@contextmanager
def running(source: Source, device: str) -> Iterator[tuple["tl.World", Callable[[str, float, float], None]]]:
    """Gives the world and its progress callback. Errors gain the scene's name, which a World does not know."""
    try:
        with showing_progress() as progress:
            if source.scene:
                world = tl.World(source.scene, device=device, seed=source.seed, progress=progress)
            else:
                world = tl.World.load(source.name, device=device, progress=progress)
                world.update(source.edits)
            yield world, progress
    except (tl.InputError, tl.SimulationError) as error:
        raise type(error)(f"{source.name}: {str(error).removeprefix(f'{source.name}: ')}") from None
