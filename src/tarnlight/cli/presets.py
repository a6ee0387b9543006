"""`tarnlight presets`."""

from typing import Annotated

from typer import Argument

from tarnlight import scene


def presets(name: Annotated[str | None, Argument(metavar="[NAME]", help="The preset to print.")] = None) -> None:
    """List the presets, or print one to start a scene file from."""
    if name is not None:
        print(scene.preset_text(name), end="")
        return
    descriptions = scene.presets()
    for preset, description in descriptions.items():
        print(f"{preset:{max(map(len, descriptions))}}  {description}")
