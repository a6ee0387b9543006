"""A world at work for a command."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

import tarnlight as tl
from tarnlight.cli.options import Source
from tarnlight.cli.progress import showing_progress


def _load_engine(device: str) -> None:
    """A GPU's driver takes half a second to start, which passes while the kernels are imported."""
    from tarnlight.compute.machine import choose_device

    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: choose_device(device).context)  # `World` raises whatever this does
        import_module("tarnlight.world")


@contextmanager
def running(source: Source, device: str) -> Iterator[tuple["tl.World", Callable[[str, float, float], None]]]:
    """Gives the world and its progress callback. Errors gain the scene's name, which a World does not know."""
    try:
        with showing_progress() as progress:
            _load_engine(device)
            if source.scene:
                world = tl.World(source.scene, device=device, seed=source.seed, progress=progress)
            else:
                world = tl.World.load(source.name, device=device, progress=progress)
                if source.camera is not None:
                    world.use_camera(source.camera)
                if source.lighting is not None:
                    world.use_lighting(source.lighting)
                world.update(source.edits)
            yield world, progress
    except (tl.InputError, tl.SimulationError) as error:
        raise type(error)(f"{source.name}: {str(error).removeprefix(f'{source.name}: ')}") from None
