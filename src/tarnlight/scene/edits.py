"""Changes to a scene by key path, such as `objects.ball.position` or `lights.0.direction.1`."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from tarnlight.scene.documents import from_document, plain, plain_media
from tarnlight.scene.errors import InputError, label, naming, suggestion
from tarnlight.scene.soft_checks import pins_of
from tarnlight.scene.types import Camera, Lighting, Scene

LISTS = (
    "cameras",
    "springs",
    "lights",
    "objects",
    "gauges",
    "particles",
    "fill",
    "inlets",
    "drains",
    "keyframes",
    "lightings",
    "covers",
    "modes",
    "swells",
    "media",
    "transfer",
    "pins",
)
Named = TypeVar("Named", Camera, Lighting)


def with_value(scene: Scene, path: str, value: Any) -> Scene:
    """A checked new scene in which `path` holds `value`; None restores a key's default, or removes a list's entry.

    `scene` must be a checked one. It is left as it was, and shares with the new one every table off the path.
    """
    return with_values(scene, [(path, value)])


def with_values(scene: Scene, edits: Iterable[tuple[str, Any]]) -> Scene:
    """Several edits in order, checked once at the end, so that they may depend on each other."""
    document = _opened(scene)
    tables = set()
    for path, value in edits:
        if not isinstance(path, str) or "" in (steps := path.split(".")):
            raise InputError(f"{path!r} is not a key path; join keys with dots, as in camera.fov")
        with naming(path):
            _assign(document, steps, plain_media(value, steps[-1]) if steps[0] == "media" else plain(value))
        tables.add(steps[0])
    return from_document(document, tables=tables)


def _named(entries: Sequence[Named], name: str, kind: str) -> Named:
    for entry in entries:
        if entry.name == name:
            return entry
    known = [entry.name for entry in entries if entry.name]
    remedy = suggestion(str(name), known) if known else f"add it to the scene's [[{kind}s]]"
    raise InputError(f"{kind}s: there is no {kind} {name!r}; {remedy}")


def camera_named(scene: Scene, name: str) -> Camera:
    return _named(scene.cameras, name, "camera")


def lighting_edits(scene: Scene, name: str) -> list[tuple[str, Any]]:
    lighting = _named(scene.lightings, name, "lighting")
    return [(key, getattr(lighting, key)) for key in ("sky", "clouds", "lights", "exposure")]


def with_object(scene: Scene, item: Any) -> Scene:
    """A checked new scene that has a copy of `item` after the objects of `scene`."""
    return from_document(_opened(scene) | {"objects": [*scene.objects, plain(item)]}, tables=["objects"])


def without_object(scene: Scene, number: int) -> Scene:
    """The fills that stand inside it go too."""
    objects, liquid = list(scene.objects), scene.liquid
    name = objects.pop(number).name
    for index, item in enumerate(scene.objects):
        if name is not None and item.scatter and item.scatter.on == name:
            raise InputError(f"objects.{name}: objects.{label(item.name, index)} is scattered on it; remove that first")
        if name is not None and any(pin.to == name for pin in pins_of(item)):
            raise InputError(f"objects.{name}: objects.{label(item.name, index)} is pinned to it; remove that pin")
    if name is not None and liquid:
        liquid = replace(liquid, fill=[fill for fill in liquid.fill if fill.inside != name])
    return replace(scene, objects=objects, liquid=liquid)


def object_path(scene: Scene, path: str) -> tuple[int, list[str]] | None:
    """The number of the object that a valid path leads into, if any, and the steps within it."""
    table, *steps = path.split(".")
    return _find(scene.objects, steps) if table == "objects" and steps else None


def spelled_out(node: Any) -> Any:
    """A deep copy in built-in types that holds every key, so that it does not depend on the defaults."""
    node = _opened(node)
    if isinstance(node, dict):
        return {key: spelled_out(value) for key, value in node.items()}
    return [spelled_out(value) for value in node] if isinstance(node, list) else node


def _opened(node: Any) -> Any:
    """A shallow copy that can be edited. msgspec passes the structs within it through without checking them again."""
    if isinstance(node, msgspec.Struct):
        tag = node.__struct_config__.tag
        return msgspec.structs.asdict(node) | ({"type": tag} if tag else {})
    return list(node) if isinstance(node, list | tuple) else node


def _assign(node: Any, steps: list[str], value: Any) -> None:
    key: Any
    if isinstance(node, dict):
        key, *rest = steps
        if key not in node:
            node[key] = None
            if value is None:
                return  # the key stays, so that a misspelt one is reported
    elif isinstance(node, list):
        key, rest = _find(node, steps)
        if key == len(node):
            node.append(None)
    else:
        raise InputError(f"{node!r} has no part called {steps[0]}; set the whole value")
    if rest:
        absent: Any = [] if key in LISTS else {}
        node[key] = absent if node[key] is None else _opened(node[key])
        _assign(node[key], rest, value)
    elif value is None:
        del node[key]
    else:
        if key == "type" and node[key] not in (None, value):  # the old type's keys mean nothing to the new one
            for stale in [name for name in node if name != "name" or node[name] is None]:
                del node[stale]
        node[key] = value


def _find(entries: list[Any], steps: list[str]) -> tuple[int, list[str]]:
    """The index that the first steps stand for, and the steps left. A name may hold dots, and beats an index."""
    names = [entry.get("name") if isinstance(entry, dict) else getattr(entry, "name", None) for entry in entries]
    for taken in range(len(steps), 0, -1):
        if (name := ".".join(steps[:taken])) in names:
            return names.index(name), steps[taken:]
    if steps[0].isdecimal() and int(steps[0]) <= len(entries):
        return int(steps[0]), steps[1:]
    known = [name for name in names if isinstance(name, str)]
    by_index = f"use an index from 0 to {len(entries)}, of which the last adds an entry"
    remedy = suggestion(steps[0], known) if known and not steps[0].isdecimal() else by_index
    raise InputError(f"there is no entry {steps[0]}; {remedy}")
