"""The scene of a glTF file, as a model."""

import logging
import math
from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np

from tarnlight.formats.assets import Asset, Lamp, Pieces, Viewpoint, boxes_under, product, span
from tarnlight.formats.companions import Companions
from tarnlight.formats.gltf.document import Document, Entry, extension, within
from tarnlight.formats.gltf.materials import read_finish
from tarnlight.formats.gltf.nodes import Nodes
from tarnlight.formats.gltf.primitives import read_primitive
from tarnlight.formats.meshes import Floats, Mesh, check_finite, deformed, face_areas, far_origin, joined, moved
from tarnlight.formats.rigs import composed
from tarnlight.formats.soups import NO_AREA, NO_FACES
from tarnlight.scene import types
from tarnlight.scene.errors import InputError

log = logging.getLogger("tarnlight")

MERGED = 1 << 14  # triangles that the copies of a mesh may add to the one that holds all that stands still
Use = tuple[int, Floats]
"""A node, or -1, and the matrices [k, 3, 4] of a mesh's copies in its frame."""


def read_gltf(data: bytes, companions: Companions, animation: bool | int | str, name: str) -> Asset:
    document = Document(data, companions, name)
    nodes = Nodes(document, animation)
    shown, parts = nodes.shown(), dict[int | None, int]()
    uses = _uses(document, nodes, shown, parts, name)
    asset = _assembled(uses, nodes)
    asset.finishes = [read_finish(document, material) for material in parts]
    for n in shown:
        with within(f"nodes[{n}]"):
            if light := extension(nodes.entries[n], "KHR_lights_punctual"):
                lights = extension(document.root, "KHR_lights_punctual")
                asset.lamps.append(Lamp(_light(document.entry("lights", light["light"], lights)), n))
            if "camera" in nodes.entries[n]:
                asset.viewpoints.append(_viewpoint(document.entry("cameras", nodes.entries[n]["camera"]), nodes, n))
    return asset


def _uses(
    document: Document, nodes: Nodes, shown: list[int], parts: dict[int | None, int], name: str
) -> dict[Mesh, list[Use]]:
    """Where each mesh stands. It numbers the materials in `parts`."""

    @cache
    def primitives(index: int) -> list[Mesh]:
        with within(place := f"meshes[{index}]"):
            entries = document.entry("meshes", index)["primitives"]
            own = [
                read_primitive(document, it, parts.setdefault(it.get("material"), len(parts)), place) for it in entries
            ]
        if None in own:
            log.warning("%s is drawn without the points and lines of %s.", name, place)
        return [mesh for mesh in own if mesh]

    whole = cache(lambda index: joined([replace(mesh, flesh=None) for mesh in primitives(index)]))
    uses: dict[Mesh, list[Use]] = defaultdict(list)
    for n in shown:
        node = nodes.entries[n]
        with within(f"nodes[{n}]"):
            if "mesh" not in node or not (own := primitives(node["mesh"])):
                continue
            matrices = _copies(document, extension(node, "EXT_mesh_gpu_instancing").get("attributes", {}))
            if "skin" not in node and not any(mesh.flesh and len(mesh.flesh.morphs) for mesh in own):
                uses[whole(node["mesh"])].append((n, matrices))
                continue
            for mesh in own:
                mesh = _bound(document, mesh, nodes, n)
                uses[mesh].append((-1 if mesh.flesh and mesh.flesh.joints.size else n, matrices))
    if not uses:
        raise InputError(NO_FACES)
    return uses


def _bound(document: Document, mesh: Mesh, nodes: Nodes, number: int) -> Mesh:
    """With a flesh that points into the rig."""
    if not (flesh := mesh.flesh):
        return mesh
    if (skin := nodes.entries[number].get("skin")) is None:
        flesh = replace(flesh, joints=flesh.joints[:, :0], weights=flesh.weights[:, :0])
    elif flesh.joints.size and not 0 <= flesh.joints.min() <= flesh.joints.max() < len(
        document.entry("skins", skin)["joints"]
    ):
        raise InputError(f"is damaged: nodes[{number}] has a joint that skins[{skin}] lacks; export it again")
    else:
        flesh = replace(flesh, joints=flesh.joints + np.int32(nodes.first_joints[skin]))
    return replace(mesh, flesh=replace(flesh, first_morph=nodes.first_morphs[number]))


def _copies(document: Document, attributes: Entry) -> Floats:
    unset = {"TRANSLATION": (0, 0, 0), "ROTATION": (0, 0, 0, 1), "SCALE": (1, 1, 1)}
    given = {key: document.array(attributes[key]).astype(float) for key in unset if key in attributes}
    if not given:
        return np.eye(3, 4)[None]
    count = len(next(iter(given.values())))
    matrices = composed(*(np.broadcast_to(given.get(key, it), (count, len(it))) for key, it in unset.items()))
    check_finite(matrices)
    return matrices[:, :3]


def _assembled(uses: dict[Mesh, list[Use]], nodes: Nodes) -> Asset:
    """Rays find their way fastest through one mesh, so what neither moves nor is much repeated is merged."""
    rig, stance, moving = nodes.rig, nodes.rig.stance(0), nodes.rig.moving()
    if not rig.clip:
        uses = {deformed(mesh, stance.palette, stance.amounts): places for mesh, places in uses.items()}
    first = {mesh: [product(stance.nodes[n, :3], own) for n, own in places] for mesh, places in uses.items()}
    bounds = span(np.concatenate([boxes_under(np.concatenate(first[mesh]), mesh.bounds) for mesh in uses]))
    check_finite(bounds)
    origin, meshes, pieces, merged = far_origin(*bounds) * (not rig.clip), list[Mesh](), [], []
    for mesh, places in uses.items():
        owners = np.concatenate([np.full(len(own), n if moving[n] else -1) for n, own in places])
        matrices = np.concatenate([own if moving[n] else it for (n, own), it in zip(places, first[mesh], strict=True)])
        matrices[..., 3] -= origin
        is_merged = (owners < 0) & (not mesh.flesh and (len(owners) - 1) * len(mesh.faces) <= MERGED)
        merged += [moved(mesh, matrix) for matrix in matrices[is_merged]]
        if not is_merged.all():
            pieces.append((np.full((~is_merged).sum(), len(meshes)), owners[~is_merged], matrices[~is_merged]))
            meshes.append(mesh)
    if merged:
        pieces.append((np.array([len(meshes)]), np.array([-1]), np.eye(3, 4)[None]))
        meshes.append(joined(merged))
    asset = Asset(meshes, (), Pieces(*map(np.concatenate, zip(*pieces, strict=True))), rig)
    asset.origin = origin
    if not rig.clip and not any(face_areas(it.points, it.faces[::step]).any() for step in (97, 1) for it in meshes):
        raise InputError(NO_AREA)
    return asset


def _light(entry: Entry) -> types.Light:
    red, green, blue = np.clip(np.multiply(entry.get("color", (1, 1, 1)), entry.get("intensity", 1)), 0, 1e12).tolist()
    if math.isnan(red + green + blue):
        raise ValueError("a light is not finite")
    origin, forward = (0.0, 0.0, 0.0), (0.0, 0.0, -1.0)
    if entry["type"] == "directional":
        return types.Sun(direction=forward, irradiance=(red, green, blue))
    if entry["type"] != "spot":
        return types.Point(position=origin, intensity=(red, green, blue))
    cone = entry.get("spot", {})
    outer = min(max(cone.get("outerConeAngle", math.pi / 4), 1e-3), math.pi / 2)
    softness, angle = min(max(1 - cone.get("innerConeAngle", 0) / outer, 0), 1), 2 * math.degrees(outer)
    return types.Spot(
        position=origin,
        direction=forward,
        intensity=(red, green, blue),
        angle=angle,
        softness=softness,
        fading="square",
    )


def _viewpoint(camera: Entry, nodes: Nodes, number: int) -> Viewpoint:
    name = nodes.entries[number].get("name") or camera.get("name")
    if camera["type"] == "orthographic":
        return Viewpoint(name and str(name), number, 0, 2 * abs(float(camera["orthographic"]["ymag"])))
    return Viewpoint(name and str(name), number, min(max(math.degrees(camera["perspective"]["yfov"]), 0.01), 179), 0)
