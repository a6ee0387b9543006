"""The voxels that have been edited in a running world, or whose water has moved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from tarnlight.geometry.placement import Placed
from tarnlight.geometry.voxels.tree import DAMAGED, Tree
from tarnlight.scene.errors import InputError

if TYPE_CHECKING:
    from tarnlight.geometry.voxels.brushes import Brushes
    from tarnlight.physics.voxel_water.flow import Flow


@dataclass
class Carving:
    """One object's. It has `brushes` only while no snapshot shares its tree."""

    tree: Tree
    flow: "Flow | None" = None
    brushes: "Brushes | None" = None


class Carvings:
    """Objects and snapshots share trees, so an object gets a copy of its own when it first changes."""

    def __init__(self, by_object: Mapping[int, Carving] | None = None) -> None:
        self._by_object = dict(by_object or {})

    @classmethod
    def restored(cls, trees: Mapping[int, Any], waters: Mapping[int, Any], placed: Sequence[Placed]) -> "Carvings":
        """From trees or their words, and from the states of their flows."""
        by_object = {}
        for number, tree in trees.items():
            if not (grown := placed[number].voxels):
                raise InputError(DAMAGED)
            if not (isinstance(tree, Tree) and tree.machine.device == grown.machine.device):
                tree = grown.from_words(words_of(tree))
            by_object[number] = Carving(tree, _flow(tree, waters.get(number)))
        return cls(by_object)

    @property
    def trees(self) -> dict[int, Tree]:
        return {number: carving.tree for number, carving in self._by_object.items()}

    def flow_of(self, number: int) -> "Flow | None":
        carving = self._by_object.get(number)
        return carving.flow if carving else None

    def opened(self, number: int, tree: Tree) -> Carving:
        """With a tree that may be changed. `tree` is the object's at present."""
        from tarnlight.geometry.voxels.brushes import Brushes

        carving = self._by_object.get(number) or Carving(tree, _flow(tree))
        if not carving.brushes:
            carving.tree = tree.copy()
            carving.brushes = Brushes(carving.tree)
            if carving.flow:
                carving.flow.tree = carving.tree
        self._by_object[number] = carving
        return carving

    def shared(self) -> tuple[Mapping[int, Tree], Mapping[int, NDArray[Any]]]:
        """The trees, which nothing will change any more, and the states of their flows."""
        waters = {}
        for number, carving in self._by_object.items():
            carving.brushes = None
            if carving.flow:
                waters[number] = carving.flow.state()
        return self.trees, waters

    def carried(self, sources: Sequence[int | None], before: Sequence[Placed], after: Sequence[Placed]) -> "Carvings":
        """To the objects' new numbers. One that has been given other voxels loses its edits."""
        known = self._by_object
        pairs = ((n, m) for n, m in enumerate(sources) if m is not None and m in known)
        return Carvings({n: known[m] for n, m in pairs if after[n].voxels is before[m].voxels})

    def applied(self, placed: Sequence[Placed]) -> list[Placed]:
        trees = self.trees
        return [replace(item, voxels=trees[n]) if n in trees else item for n, item in enumerate(placed)]


def words_of(tree: Any) -> Any:
    return tree.to_words() if isinstance(tree, Tree) else tree


def _flow(tree: Tree, state: NDArray[Any] | None = None) -> "Flow | None":
    from tarnlight.physics.voxel_water.flow import Flow

    return Flow(tree, state) if tree.has_water else None
