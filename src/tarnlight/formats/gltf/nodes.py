"""glTF's nodes and animations, as a rig."""

import numpy as np

from tarnlight.formats import rigs
from tarnlight.formats.gltf.document import Document, Entry, within
from tarnlight.formats.meshes import Floats, check_finite
from tarnlight.formats.rigs import Channel, Clip, Indices, Rig
from tarnlight.scene.errors import InputError, suggestion

PATHS = {"translation": rigs.TRANSLATION, "rotation": rigs.ROTATION, "scale": rigs.SCALE, "weights": rigs.AMOUNT}
CURVES = {"STEP": rigs.STEP, "LINEAR": rigs.LINEAR, "CUBICSPLINE": rigs.CUBIC}


class Nodes:
    """`first_joints` goes by skin and `first_morphs` by node: where each starts in the rig's lists."""

    def __init__(self, document: Document, animation: bool | int | str) -> None:
        self._document, self.entries = document, list(document.root.get("nodes", ()))
        count = len(self.entries)
        parents, rest, matrices, amounts = np.full(count, -1), np.zeros((3, count, 4)), np.zeros((count, 4, 4)), []
        for n, node in enumerate(self.entries):
            with within(f"nodes[{n}]"):
                for child in node.get("children", ()):
                    document.entry("nodes", child)
                    if parents[child] >= 0:
                        raise InputError(
                            f"is damaged: nodes[{child}] has two parents, or is its own ancestor; export it again"
                        )
                    parents[child] = n
                rest[0, n, :3], rest[2, n, :3] = node.get("translation", (0, 0, 0)), node.get("scale", (1, 1, 1))
                rest[1, n], matrices[n] = node.get("rotation", (0, 0, 0, 1)), np.eye(4)
                if "matrix" in node:
                    matrices[n] = np.reshape(node["matrix"], (4, 4)).T
                amounts.append(self._amounts(node))
        check_finite(rest)
        check_finite(matrices)
        self.first_morphs = np.cumsum([0, *map(len, amounts)]).tolist()
        skins = [self._skin(n) for n in range(len(document.root.get("skins", ())))]
        self.first_joints = np.cumsum([0, *(len(joints) for joints, _ in skins)]).tolist()
        joints, binds = map(np.concatenate, zip((np.zeros(0, np.intp), np.zeros((0, 4, 4))), *skins, strict=True))
        generations, clip = self._generations(parents), self._clip(animation)
        self.rig = Rig(parents, generations, rest, matrices, joints, binds, np.concatenate([[], *amounts]), clip)

    def shown(self) -> list[int]:
        """Those of the default scene; or all, if there is none."""
        root, is_shown = self._document.root, np.ones(len(self.entries), bool)
        if root.get("scenes"):
            roots = self._document.entry("scenes", root.get("scene", 0)).get("nodes", [])
            is_shown[:] = False
            is_shown[[n for n in roots if self._document.entry("nodes", n) is not None]] = True
            for generation in self.rig.generations[1:]:
                is_shown[generation] |= is_shown[self.rig.parents[generation]]
        return list(np.flatnonzero(is_shown).tolist())

    def _amounts(self, node: Entry) -> Floats:
        mesh = self._document.entry("meshes", node["mesh"]) if "mesh" in node else {}
        count = max((len(primitive.get("targets", ())) for primitive in mesh.get("primitives", ())), default=0)
        return np.concatenate([node.get("weights") or mesh.get("weights", []), np.zeros(count)], dtype=float)[:count]

    def _skin(self, index: int) -> tuple[Indices, Floats]:
        skin = self._document.entry("skins", index)
        with within(f"skins[{index}]"):
            joints = np.array([n for n in skin["joints"] if self._document.entry("nodes", n) is not None], np.intp)
            if "inverseBindMatrices" not in skin:
                return joints, np.tile(np.eye(4), (len(joints), 1, 1))
            binds = self._document.array(skin["inverseBindMatrices"])[: len(joints)]
            check_finite(binds)
            return joints, binds.reshape(len(joints), 4, 4).mT

    def _generations(self, parents: Indices) -> list[Indices]:
        generations = [np.flatnonzero(parents < 0)]
        while children := [child for n in generations[-1] for child in self.entries[n].get("children", ())]:
            generations.append(np.array(children))
        if len(strays := np.setdiff1d(np.arange(len(parents)), np.concatenate(generations))):
            raise InputError(f"is damaged: the ancestors of nodes[{strays[0]}] form a cycle; export it again")
        return generations

    def _clip(self, choice: bool | int | str) -> Clip | None:
        animations = self._document.root.get("animations", [])
        if isinstance(choice, str):
            names = [animation.get("name") for animation in animations]
            if choice not in names:
                raise InputError(f"has no animation {choice!r}; {suggestion(choice, [str(it) for it in names if it])}")
            chosen = [names.index(choice)]
        elif isinstance(choice, bool):
            chosen = list(range(len(animations) * choice))
        elif choice >= len(animations):
            raise InputError(f"has {len(animations)} animations, so none is number {choice}; count from 0")
        else:
            chosen = [choice]
        # Exporters give each object an animation of its own. Those that move the same nodes are alternatives.
        channels: list[Channel] = []
        taken: set[tuple[bool, int]] = set()
        for number in chosen:
            with within(f"animations[{number}]"):
                own = [
                    it
                    for channel in animations[number]["channels"]
                    for it in self._channels(animations[number], channel)
                ]
            if not taken & (targets := {(channel.kind == rigs.AMOUNT, channel.target) for channel in own}):
                channels, taken = channels + own, taken | targets
        return Clip(channels) if channels else None

    def _channels(self, animation: Entry, channel: Entry) -> list[Channel]:
        target, sampler = channel["target"], self._document.entry("samplers", channel["sampler"], animation)
        if "node" not in target or target["path"] not in PATHS:
            return []
        self._document.entry("nodes", node := target["node"])
        kind, curve = PATHS[target["path"]], CURVES[sampler.get("interpolation", "LINEAR")]
        times, values = (self._document.array(sampler[key]).astype(float) for key in ("input", "output"))
        check_finite(times)
        check_finite(values)
        times = np.maximum.accumulate(times[:, 0].clip(0))
        keys = np.broadcast_to(
            values := values.reshape(len(times), 3 if curve == rigs.CUBIC else 1, -1), (len(times), 3, values.shape[2])
        )
        if kind != rigs.AMOUNT:
            return [Channel(kind, node, curve, times, np.pad(keys, ((0, 0), (0, 0), (0, 4 - keys.shape[2]))))]
        morphs = range(self.first_morphs[node], self.first_morphs[node + 1])
        return [Channel(kind, morph, curve, times, keys[..., [n] * 4]) for n, morph in enumerate(morphs)]
