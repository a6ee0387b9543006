"""glTF's materials, as finishes."""

import math

import numpy as np

from tarnlight.formats import finishes as roles
from tarnlight.formats.finishes import Finish, Map
from tarnlight.formats.gltf.document import Document, Entry, extension, within
from tarnlight.scene import types

WRAPS = {10497: roles.REPEAT, 33071: roles.CLAMP, 33648: roles.MIRROR}
NEAREST = 9728
GLASS_REFLECTS = 0.04  # head on
# Where each picture is named: an extension's name after KHR_materials_, or the core's; and its key there.
TEXTURES = {
    roles.COLOR: ("core", "baseColor"),
    roles.METAL_ROUGH: ("core", "metallicRoughness"),
    roles.NORMAL: ("core", "normal"),
    roles.EMISSION: ("core", "emissive"),
    roles.TRANSMISSION: ("transmission", "transmission"),
    roles.SPECULAR: ("specular", "specular"),
    roles.TINT: ("specular", "specularColor"),
    roles.COAT: ("clearcoat", "clearcoat"),
    roles.COAT_ROUGH: ("clearcoat", "clearcoatRoughness"),
    roles.COAT_NORMAL: ("clearcoat", "clearcoatNormal"),
    roles.SHEEN: ("sheen", "sheenColor"),
    roles.SHEEN_ROUGH: ("sheen", "sheenRoughness"),
    roles.TINT_AND_GLOSS: ("core", "specularGlossiness"),
}


def read_finish(document: Document, index: int | None) -> Finish:
    """With no `index` it is the default material."""
    entry = {} if index is None else document.entry("materials", index)
    with within(f"materials[{index}]"):
        tables = {name.removeprefix("KHR_materials_"): table for name, table in entry.get("extensions", {}).items()}
        tables["core"] = entry | entry.get("pbrMetallicRoughness", {})
        if "pbrSpecularGlossiness" in tables:
            tables |= _from_gloss(entry, tables["pbrSpecularGlossiness"])
        maps = {
            role: found
            for role, (table, key) in TEXTURES.items()
            if (found := _map(document, tables.get(table, {}).get(f"{key}Texture")))
        }
        return _finish(tables, maps)


def _from_gloss(entry: Entry, gloss: Entry) -> dict[str, Entry]:
    core = {
        "baseColorFactor": gloss.get("diffuseFactor", (1, 1, 1, 1)),
        "baseColorTexture": gloss.get("diffuseTexture"),
        "metallicFactor": 0,
        "roughnessFactor": 1 - gloss.get("glossinessFactor", 1),
    }
    tint = np.divide(gloss.get("specularFactor", (1, 1, 1)), GLASS_REFLECTS)
    return {"core": entry | gloss | core, "specular": {"specularColorFactor": tint}}


def _finish(tables: dict[str, Entry], maps: dict[int, Map]) -> Finish:
    def values(table: str, key: str, default: float, most: float = 1) -> list[float]:
        given = np.array(tables.get(table, {}).get(key, [default] * 4), float, ndmin=1)
        return list(np.clip(np.nan_to_num(given), 0, most).tolist())

    def value(table: str, key: str, default: float, most: float = 1) -> float:
        return values(table, key, default, most)[0]

    def color(table: str, key: str, default: float, most: float = 1, times: float = 1) -> types.Spectrum:
        red, green, blue = values(table, key, default, most)[:3]
        return red * times, green * times, blue * times

    core, is_thin, is_unlit = tables["core"], not value("volume", "thicknessFactor", 0), "unlit" in tables
    reach = 0 if is_thin else value("volume", "attenuationDistance", 0, 1e30)
    red, green, blue = (-math.log(max(c, 1e-6)) / (reach or math.inf) for c in color("volume", "attenuationColor", 1))
    material = types.Material(
        color=color("core", "baseColorFactor", 1),
        roughness=value("core", "roughnessFactor", 1),
        metallic=value("core", "metallicFactor", 1),
        specular=value("specular", "specularFactor", 1),
        specular_color=color("specular", "specularColorFactor", 1, 1 / GLASS_REFLECTS),
        transmission=value("transmission", "transmissionFactor", 0),
        ior=max(value("ior", "ior", 1.5, 4) or 4, 1),  # 0 stands for an infinite one
        dispersion=value("dispersion", "dispersion", 0, 10),
        absorption=(red + 0, green + 0, blue + 0),
        emission=color("core", "emissiveFactor", 0, 1e6, value("emissive_strength", "emissiveStrength", 1, 1e6)),
        clearcoat=value("clearcoat", "clearcoatFactor", 0),
        clearcoat_roughness=value("clearcoat", "clearcoatRoughnessFactor", 0),
        sheen=color("sheen", "sheenColorFactor", 0),
        sheen_roughness=value("sheen", "sheenRoughnessFactor", 0),
    )
    if is_unlit:
        material = types.Material(color=material.color, specular=0)
        maps = {role: each for role, each in maps.items() if role == roles.COLOR}
    cutoffs = {"OPAQUE": roles.SOLID, "BLEND": roles.BLENDED, "MASK": value("core", "alphaCutoff", 0.5, 2)}
    opacity, is_two_sided = [*values("core", "baseColorFactor", 1), 1][3], bool(core.get("doubleSided"))
    has_back = is_two_sided or (material.transmission > 0 and not is_thin)
    cutoff = cutoffs[core.get("alphaMode", "OPAQUE")]
    return Finish(material, maps, opacity, cutoff, has_back, is_two_sided, is_thin, is_unlit)


def _map(document: Document, use: Entry | None) -> Map | None:
    if use is None:
        return None
    texture = document.entry("textures", use["index"])
    source = extension(texture, "EXT_texture_webp").get("source", texture.get("source"))
    if source is None:
        return None
    sampler = document.entry("samplers", texture["sampler"]) if "sampler" in texture else {}
    moved = extension(use, "KHR_texture_transform")
    (x, y), (wide, high), angle = moved.get("offset", (0, 0)), moved.get("scale", (1, 1)), moved.get("rotation", 0)
    cosine, sine = math.cos(angle), math.sin(angle)
    return Map(
        document.picture(source),
        max(int((use | moved).get("texCoord", 0)), 0),
        (wide * cosine, high * sine, float(x), -wide * sine, high * cosine, float(y)),
        (WRAPS.get(sampler.get("wrapS", 0), roles.REPEAT), WRAPS.get(sampler.get("wrapT", 0), roles.REPEAT)),
        sampler.get("magFilter") == NEAREST,
        float(use.get("scale", 1)),
    )
