"""`tarnlight view`."""

import gc
import os
from pathlib import Path
from typing import Annotated

from typer import Option

import tarnlight as tl
from tarnlight.cli import options
from tarnlight.cli.running import running
from tarnlight.viewer import HOST, PORT


def view(
    name: options.SceneName,
    port: Annotated[int, Option(metavar="N", help="0 takes any that is free.")] = PORT,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen. Over SSH, forward the port instead.")] = HOST,
    browser: Annotated[bool, Option(help="Open the page here.")] = True,
    quality: options.Quality = None,
    camera: options.Camera = None,
    lighting: options.Lighting = None,
    device: options.Device = "auto",
    seed: options.SceneSeed = None,
    added: options.Added = None,
    outside: options.Outside = False,
    settings: options.Settings = None,
) -> None:
    """Play in a scene from a browser."""
    source = options.read_source(name, settings, seed, camera, lighting, added, outside, quality)
    from tarnlight.viewer.access import Door

    def read() -> tl.Scene:
        scene = options.read_source(name, settings, seed, camera, lighting, added, outside, quality).scene
        assert scene
        return scene

    door, path = Door(host, port), Path(os.path.expanduser(name))
    with door.socket, running(source, device) as (world, _):
        from tarnlight.viewer.reloading import Reloader
        from tarnlight.viewer.terminal import announce
        from tarnlight.viewer.viewer import Viewer

        with Viewer(world, port=door, title=path.stem) as viewer:
            if source.scene and path.suffix.lower() == ".toml":
                viewer.reloader = Reloader(path, read, source.scene)
            gc.freeze()
            gc.set_threshold(10_000)  # `script` all but stops the collector, which suits only a short run
            announce(viewer.url, browser)
            viewer.run()
