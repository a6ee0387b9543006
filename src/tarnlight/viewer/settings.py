"""The scene as the page's panel sees and changes it. The panel cannot name a file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from tarnlight.scene import types
from tarnlight.scene.errors import InputError
from tarnlight.viewer.messages import Edit

FILE_KEYS = frozenset({"path", "outside", "weather"})
UNSHOWN = FILE_KEYS | {"animation"}  # which may be a name
MOST_SHOWN, DEEPEST = 100, 8  # entries of a list, and tables within tables
OWN_LIGHTING = "As it began"
MOON = types.Sun(name="(moon)", direction=(-0.45, -0.75, -0.5), irradiance=(0.13, 0.18, 0.3), angle=0.5)


class Lighting(NamedTuple):
    sky: types.Sky | None
    exposure: float
    suns: Sequence[types.Light] = ()

    @classmethod
    def of(cls, scene: types.Scene) -> "Lighting":
        suns = [light for light in scene.lights if isinstance(light, types.Sun)]
        return cls(scene.sky, scene.exposure + scene.camera.exposure, suns)

    def edits(self, scene: types.Scene) -> dict[str, Any]:
        """The scene's lamps stay."""
        lamps = [light for light in scene.lights if not isinstance(light, types.Sun)]
        return {"sky": self.sky, "exposure": self.exposure - scene.camera.exposure, "lights": [*self.suns, *lamps]}


LIGHTINGS = {
    "Noon": Lighting(types.Daylight(elevation=62, azimuth=160), 0.6),
    "Golden hour": Lighting(types.Daylight(elevation=9, azimuth=200, haze=3), 2.0),
    "Overcast": Lighting(types.UniformSky(radiance=(0.5, 0.53, 0.58)), 0.9),
    "Night": Lighting(types.UniformSky(radiance=(0.006, 0.011, 0.028)), 1.6, [MOON]),
}


def schema() -> dict[str, Any]:
    whole = msgspec.json.schema(types.Scene)
    for table in whole["$defs"].values():
        table["properties"] = {key: kind for key, kind in table["properties"].items() if key not in UNSHOWN}
    return whole


def shown(node: Any) -> Any:
    if isinstance(node, list | tuple):
        return [shown(entry) for entry in node[:MOST_SHOWN]]
    if isinstance(node, msgspec.Struct):
        tag, fields = node.__struct_config__.tag, msgspec.structs.asdict(node)
        if isinstance(node, types.Medium) and not isinstance(node.density, float):
            fields["density"] = None  # a grid
        return {key: shown(value) for key, value in fields.items() if key not in UNSHOWN} | (
            {"type": tag} if tag else {}
        )
    return node


def checked(edit: Edit) -> tuple[str, Any]:
    steps = edit.path.split(".")
    if FILE_KEYS.intersection(steps) or _may_name_a_file({steps[-1]: edit.value}, DEEPEST + 1):
        raise InputError(f"{edit.path}: the viewer cannot name a file; write it in the scene's file")
    return edit.path, edit.value


def _may_name_a_file(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    if isinstance(value, dict) and isinstance(value.get("density"), str):
        return True
    parts = value.values() if isinstance(value, dict) else value
    return (
        not depth or any(key in value for key in FILE_KEYS) or any(_may_name_a_file(part, depth - 1) for part in parts)
    )
