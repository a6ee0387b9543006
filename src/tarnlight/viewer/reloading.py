"""Carries the changes to a scene's file into its running world."""

import os
from collections.abc import Callable
from pathlib import Path

from tarnlight.scene.errors import naming
from tarnlight.scene.types import Scene
from tarnlight.world import World


class Reloader:
    """`read` gives the scene that the file at `path` now stands for."""

    def __init__(self, path: Path, read: Callable[[], Scene], scene: Scene) -> None:
        self._path, self._read, self._scene = path, read, scene
        self._loaded = self._seen = self._stamp()

    def is_due(self) -> bool:
        """Once the file has changed and then stayed the same between two calls, so that an editor has finished."""
        before, self._seen = self._seen, self._stamp()
        return self._loaded != self._seen == before

    def reload(self, world: World) -> None:
        """Only the tables that changed in the file are replaced, so the water, the camera and live edits carry on."""
        self._loaded, scene = self._seen, self._read()
        keys = [key for key in Scene.__struct_fields__ if getattr(scene, key) != getattr(self._scene, key)]
        with naming(self._path):
            world.update({key: getattr(scene, key) for key in keys})
        self._scene = scene

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self._path)
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size
