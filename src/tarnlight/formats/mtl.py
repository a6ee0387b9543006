"""The libraries of materials that OBJ files name."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from tarnlight.formats import finishes
from tarnlight.formats.companions import Companions
from tarnlight.formats.finishes import Finish, Map, Picture
from tarnlight.formats.reading import text_of
from tarnlight.scene import types
from tarnlight.scene.errors import InputError

log = logging.getLogger("tarnlight")

ROLES = {
    "map_kd": finishes.COLOR,
    "map_ke": finishes.EMISSION,
    "map_pr": finishes.ROUGH,
    "map_pm": finishes.METAL,
    "map_ks": finishes.TINT,
    "map_bump": finishes.BUMP,
    "bump": finishes.BUMP,
    "norm": finishes.NORMAL,
}
OPTION = re.compile(
    r"(?<!\S)-(blend[uv]|bm|boost|cc|clamp|imfchan|mm|[ost]|texres)"
    r"((?:\s+(?:[-+]?[\d.]+(?:e[-+]?\d+)?|on|off|[rgbmlz])(?!\S))+)"
)
REFRACTING = 4, 6, 7, 9  # models of illumination


def read_libraries(lines: Sequence[str], companions: Companions) -> dict[str, Finish]:
    """By name, from the files in those `mtllib` lines. Models are often passed on without them."""
    library: dict[str, Finish] = {}
    for line in dict.fromkeys(lines):
        # A line is one name with spaces in it, or several names.
        for name in re.split(r"(?i)(?<=\.mtl)\s+", line):
            try:
                path = companions.find(name.strip('"'))
            except InputError as error:
                log.warning("The model stays grey, since its list of materials %s.", error)
                continue
            try:
                library |= _library(path, companions)
            except ValueError as error:
                raise InputError(f"{path.name}: {error}; correct it") from None
    return library


def _library(path: Path, companions: Companions) -> dict[str, Finish]:
    picture = cache(partial(companions.picture, start=path.parent))
    entries: dict[str, dict[str, str]] = {}
    keys: dict[str, str] = {}
    # Names such as `Material #25` are common, so only a # on its own starts a comment within a line.
    for line in text_of(companions.read(path)).splitlines():
        keyword, rest = [*re.sub(r"^\s*#.*|\s#(\s.*|$)", "", line).split(None, 1), "", ""][:2]
        if keyword == "newmtl":
            keys = entries[rest.strip()] = {}
        keys[keyword.lower()] = rest.strip()
    return {
        name: _finish(keys, {key: _map(keys[key], picture) for key in (*ROLES, "map_d") if keys.get(key)})
        for name, keys in entries.items()
    }


def _map(line: str, picture: Callable[[str], Picture]) -> Map:
    options, line = {key: words.split() for key, words in OPTION.findall(line)}, OPTION.sub("", line).strip()
    (su, sv), (ou, ov) = (map(float, [*options.get(key, ()), one, one][:2]) for key, one in (("s", 1), ("o", 0)))
    wrap = finishes.CLAMP if options.get("clamp") == ["on"] else finishes.REPEAT
    scale = float(options.get("bm", [1])[0])
    return Map(picture(line.strip('"')), 0, (su, 0, ou, 0, sv, 1 - sv - ov), (wrap, wrap), scale=scale)


def _finish(keys: dict[str, str], maps: dict[str, Map]) -> Finish:
    def values(key: str, default: float, most: float = 1) -> tuple[float, float, float]:
        words = re.findall(
            r"(?<!\S)[-+]?[\d.]+(?:[eE][-+]?\d+)?", keys.get(key, "").partition("#")[0].replace(",", ".")
        ) or [default]
        red, green, blue = np.clip(np.array(words[:3] if len(words) > 2 else words[:1] * 3, float), 0, most).tolist()
        return red, green, blue

    def value(key: str, default: float, most: float = 1) -> float:
        return values(key, default, most)[0]

    def factor(key: str, default: float, most: float = 1) -> tuple[float, float, float]:
        """Exporters that give a picture leave black, or a preview's colour, beside it."""
        return (1.0, 1.0, 1.0) if f"map_{key}" in maps else values(key, default, most)

    # Some exporters write Tr as opacity, so 1 there means solid.
    opacity = value("d", 1) if "d" in keys else 1 - value("tr", 0) or 1.0
    is_glass = value("illum", 2, 10) in REFRACTING and opacity < 1 and "map_d" not in maps
    roughness = (2 / (value("ns", 30, 1e6) + 2)) ** 0.25  # the lobe that is as wide as Blinn's
    material = types.Material(
        color=factor("kd", 0.8),
        roughness=factor("pr", roughness)[0],
        metallic=factor("pm", 0)[0],
        specular=min(2 * max(factor("ks", 0.5)), 1) * (value("illum", 2, 10) > 1),
        transmission=(1 - opacity) * is_glass,
        ior=ior if (ior := value("ni", 1.5, 4)) > 1 else 1.5,
        emission=factor("ke", 0, 1e12),
        clearcoat=value("pc", 0),
        clearcoat_roughness=value("pcr", 0),
        sheen=values("ps", 0),
    )
    used, mask = {role: maps[key] for key, role in ROLES.items() if key in maps}, maps.get("map_d")
    if mask:
        color = used.get(finishes.COLOR)
        picture = (
            Picture(color.picture.name, color.picture.data, mask.picture) if color else finishes.white(mask.picture)
        )
        used[finishes.COLOR] = replace(color or mask, picture=picture)
    is_blended = mask or (opacity < 1 and not is_glass)
    return Finish(material, used, opacity or float(bool(mask)), finishes.BLENDED if is_blended else finishes.SOLID)
