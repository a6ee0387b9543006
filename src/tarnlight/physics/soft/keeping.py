"""Starts a scene's soft objects, carries them through edits, and saves and restores them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import warp as wp
from msgspec.structs import replace

from tarnlight.compute.machine import Machine
from tarnlight.geometry.placement import Placed, Placer
from tarnlight.physics.bodies import Bodies
from tarnlight.physics.soft.making.forms import Form, form_key, form_of
from tarnlight.physics.soft.making.net import Net, sizes_of
from tarnlight.physics.soft.making.pieces import Piece
from tarnlight.physics.soft.nodes import CLOTH, LOOSE, ROPE, SOLID
from tarnlight.physics.soft.starts import Launcher, is_rewound, posed, rewound, stirred
from tarnlight.physics.soft.system import SoftSystem
from tarnlight.scene.errors import InputError, label, naming
from tarnlight.scene.soft_checks import key_of, pins_of, supple_of
from tarnlight.scene.types import Object, Scene

Touched = Mapping[int, Mapping[str, list[int]]]
"""By object: the axes of each key of its motion that an edit has set."""
FLOATS = {"flights": 7, "holds": 3, "ties": 0}  # the memories that also hold integers, and the words before those
DAMAGED = "is damaged: its soft objects do not fit its scene; use another copy"


def _built_in(scene: Scene) -> object:
    """All that a system holds of its scene, but where its objects start."""
    numbers, liquid = {item.name: n for n, item in enumerate(scene.objects)}, scene.liquid
    objects = [
        (
            n,
            form_key(item),
            replace(table, pins=[]),
            item.friction,
            [(pin, numbers.get(pin.to or "")) for pin in pins_of(item)],
        )
        for n, item in enumerate(scene.objects)
        if (table := supple_of(item))
    ]
    water = liquid and (liquid.bounds, liquid.cell, liquid.solver, liquid.density, scene.gravity)
    return objects, water, scene.soft.substeps, scene.soft.iterations


class Keeper:
    """It changes no system that it is given, unless it says so, so an edit can still be refused."""

    def __init__(self, machine: Machine, placer: Placer) -> None:
        self._machine, self._placer = machine, placer

    def _system(
        self,
        scene: Scene,
        earlier: SoftSystem | None,
        sources: Sequence[int | None],
        net_of: Callable[[int], Net | None],
    ) -> SoftSystem:
        forms: dict[str, Form] = {piece.form.key: piece.form for piece in earlier.pieces} if earlier else {}
        pieces, models = list[Piece](), {}
        for number, item in enumerate(scene.objects):
            if not supple_of(item):
                continue
            key, net = form_key(item), net_of(number)
            if key not in forms or not _is_alike(net, forms[key].net):
                with naming(f"objects.{label(item.name, number)}.{key_of(item)}"):
                    forms[key] = form_of(self._machine, self._placer, item, net)
            was = earlier.rows.get(source) if earlier and (source := sources[number]) is not None else None
            if earlier and was in earlier.showing.models and earlier.pieces[was].form is forms[key]:
                models[len(pieces)] = earlier.showing.models[was]
            pieces.append(Piece(number, item, forms[key]))
        return SoftSystem(self._machine, scene, pieces, models)

    def started(self, scene: Scene, placed: Sequence[Placed]) -> SoftSystem:
        return self.restart(self._system(scene, None, (), lambda _: None), scene, placed)

    def edited(
        self,
        scene: Scene,
        bodies: Bodies,
        earlier: SoftSystem,
        sources: Sequence[int | None],
        touched: Touched,
    ) -> SoftSystem:
        """An object goes back to its start if its shape, cell, position or rotation is set."""
        is_in_place = all(sources[n] == n and n not in touched for n in earlier.rows if n < len(sources))
        if is_in_place and _built_in(scene) == _built_in(earlier.scene):
            return earlier
        system, old = self._system(scene, earlier, sources, lambda _: None), earlier.nodes()
        states, starts, old_starts = [], system.solver.starts, earlier.solver.starts
        olds, launcher = np.full(starts[-1], -1), Launcher(scene, bodies.placed)  # by node
        remade: dict[int, int] = {}  # in the same place: by its row, its earlier one
        for k, piece in enumerate(system.pieces):
            was, keys = earlier.rows.get(sources[piece.number]), touched.get(piece.number, {})  # type: ignore[arg-type]
            is_moved = bool(keys.keys() & {"position", "rotation"})
            if was is None or earlier.pieces[was].form is not piece.form or is_moved:
                if was is not None and not is_moved:
                    remade[k] = was
                if k in remade and is_rewound(piece, earlier.pieces[remade[k]]):
                    span = slice(old_starts[remade[k]], old_starts[remade[k] + 1])
                    states.append(rewound(piece, old[0][span], old[1][span]))
                else:
                    states.append(launcher.launched(piece))
                continue
            olds[starts[k] : starts[k + 1]] = own = np.arange(old_starts[was], old_starts[was + 1])
            motion, given = earlier.wholes.motions[was], np.append(piece.item.velocity, np.radians(piece.item.spin))
            change, axes = np.zeros(6), keys.get("velocity", []) + [3 + axis for axis in keys.get("spin", [])]
            change[axes] = (given - motion)[axes]
            states.append((old[0][own], stirred(piece, old[0][own], old[1][own], change)))
        points, velocities = map(np.concatenate, zip(*states, strict=True))
        system.put(points, velocities)
        pins, before = system.pins, earlier.pins
        pins.fasten(points, bodies.placed)
        for k, was in remade.items():
            _retie(system, k, earlier, was, sources, bodies.shapes)
        holders = np.array([-1 if source is None else source for source in sources])[pins.holders[pins.held]]
        is_kept = (olds[pins.held] >= 0) & (holders >= 0) & (before.holders[olds[pins.held]] == holders)
        is_kept &= ~np.isin(
            pins.holders[pins.held], [it.number for it, n in zip(system.pieces, starts, strict=False) if olds[n] < 0]
        )
        pins.anchors[is_kept] = before.anchors[before.ties[olds[pins.held[is_kept]]]]
        return system

    def restored(
        self, scene: Scene, state: Mapping[str, Any], earlier: SoftSystem | None, sources: Sequence[int | None]
    ) -> SoftSystem:
        """A system that `load_state` can give that `state` to: the earlier one, if it will do."""
        nets = {n: _saved_net(state, n, item) for n, item in enumerate(scene.objects) if supple_of(item)}
        system = earlier
        if not (
            system
            and _built_in(scene) == _built_in(system.scene)
            and all(_is_alike(nets[piece.number], piece.net) for piece in system.pieces)
        ):
            system = self._system(scene, earlier, sources, nets.get)
            system.put(*Launcher(scene, ()).all_launched(system.pieces))
        _approve(system, state)
        return system

    @staticmethod
    def restart(system: SoftSystem, scene: Scene, placed: Sequence[Placed]) -> SoftSystem:
        """Changes it."""
        points, velocities = Launcher(scene, placed).all_launched(system.pieces)
        system.last_substep = 0.0
        system.put(points, velocities)
        system.pins.fasten(points, placed)
        return system

    @staticmethod
    def state_of(system: SoftSystem) -> dict[str, Any]:
        """With the nets, so that it does not depend on how they are made."""
        state: dict[str, Any] = {name: array.copy() for name, array in _host_state(system).items()}
        for piece in system.pieces:
            state |= {f"{piece.number}/points": piece.net.points, f"{piece.number}/elements": piece.net.elements}
        return state | {name: wp.clone(_words(array)) for name, array in system.solver.memories.items()}

    @staticmethod
    def load_state(system: SoftSystem, scene: Scene, state: Mapping[str, Any]) -> None:
        for name, array in system.solver.memories.items():
            _words(array).assign(state[name])
        system.origins, system.walls, system.borne = (state[name].copy() for name in ("origins", "walls", "borne"))
        system.scene = scene
        system.refasten(state["anchors"])
        system.last_substep, system.has_buried = float(state["clock"][0]), bool(state["clock"][1])
        if not np.array_equal(system.course.box, state["course"]):
            system.course.cover(state["course"].copy())
        system.refresh()


def _retie(
    system: SoftSystem, k: int, earlier: SoftSystem, was: int, sources: Sequence[int | None], shapes: Sequence[Placed]
) -> None:
    """An object that is made anew is tied to the same part of a holder, though that has moved on."""
    piece, old = system.pieces[k], earlier.pieces[was]
    points, old_points = posed(piece, piece.item), posed(old, piece.item)
    for number in system.pins.numbers:
        (nodes, ties), (old_nodes, old_ties) = (
            system.pins.ties_of(k, number),
            earlier.pins.ties_of(was, sources[number]),
        )
        if len(nodes) and len(old_nodes):
            arms = (points[nodes] - old_points[old_nodes].mean(axis=0)) @ shapes[number].rotation
            system.pins.anchors[ties] = earlier.pins.anchors[old_ties].mean(axis=0) + arms


def _words(array: wp.array) -> wp.array:
    return wp.array(ptr=array.ptr, dtype=int, shape=(len(array), array.strides[0] // 4), device=array.device)


def _host_state(system: SoftSystem) -> dict[str, np.ndarray]:
    arrays = {"origins": system.origins, "walls": system.walls, "borne": system.borne, "anchors": system.pins.anchors}
    return arrays | {"course": system.course.box, "clock": np.array([system.last_substep, system.has_buried])}


def _is_alike(net: Net | None, other: Net) -> bool:
    return not net or (np.array_equal(net.points, other.points) and np.array_equal(net.elements, other.elements))


def _saved_net(state: Mapping[str, Any], number: int, item: Object) -> Net:
    points, elements = (state.get(f"{number}/{name}", np.zeros(0)) for name in ("points", "elements"))
    kind = SOLID if item.elastic else CLOTH if item.cloth else ROPE
    if (points.shape[1:], points.dtype, elements.shape[1:], elements.dtype) != ((3,), float, (kind,), np.int32):
        raise InputError(DAMAGED)
    if isinstance(state.get("places"), np.ndarray):  # one on the device has never been in a file
        is_whole = len(elements) and np.array_equal(np.unique(elements), np.arange(len(points)))
        if not (is_whole and np.isfinite(points).all() and (sizes_of(points, elements) > 0).all()):
            raise InputError(DAMAGED)
    return Net(points, elements)


def _approve(system: SoftSystem, state: Mapping[str, Any]) -> None:
    """Refuses a state that would send a kernel out of its arrays."""
    for name, own in _host_state(system).items():
        array = state.get(name, np.zeros(0))
        if (array.shape, array.dtype) != (own.shape, own.dtype) or not np.isfinite(array).all():
            raise InputError(DAMAGED)
    for name, memory in system.solver.memories.items():
        array = state.get(name, np.zeros(0))
        if tuple(array.shape) != _words(memory).shape or array.dtype not in (np.int32, wp.int32):
            raise InputError(DAMAGED)
    if isinstance(ties := state["ties"], np.ndarray):
        numbers = (state[name][:, : FLOATS.get(name)].view(np.float32) for name in system.solver.memories)
        is_whole = np.array_equal(np.maximum(ties[:, 0], LOOSE), system.pins.ties)
        is_whole = is_whole and all(np.isfinite(array).all() for array in numbers)
        if not (is_whole and (state["course"][1] > state["course"][0]).all()):
            raise InputError(DAMAGED)
