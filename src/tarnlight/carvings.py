"""The voxels that have been edited in a running world."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tarnlight.geometry.placement import Placed
from tarnlight.geometry.voxels.tree import DAMAGED, Tree
from tarnlight.scene.errors import InputError

if TYPE_CHECKING:
    from tarnlight.geometry.voxels.brushes import Brushes


class Carvings:
    """Objects and snapshots share trees, so an object gets a copy of its own when it is first edited."""

    def __init__(self, trees: Mapping[int, Tree] | None = None) -> None:
        self.trees = dict(trees or {})
        """By object, where it differs from the tree that was placed."""
        self._brushes: dict[int, Brushes] = {}

    @classmethod
    def restored(cls, saved: Mapping[int, Any], placed: Sequence[Placed]) -> "Carvings":
        """From trees, or from their words."""
        trees = {}
        for number, tree in saved.items():
            if not (grown := placed[number].voxels):
                raise InputError(DAMAGED)
            is_usable = isinstance(tree, Tree) and tree.machine.device == grown.machine.device
            trees[number] = tree if is_usable else grown.from_words(words_of(tree))
        return cls(trees)

    def brushes_for(self, number: int, tree: Tree) -> "Brushes":
        """`tree` is the object's at present."""
        from tarnlight.geometry.voxels.brushes import Brushes

        if number not in self._brushes:
            self.trees[number] = tree.copy()
            self._brushes[number] = Brushes(self.trees[number])
        return self._brushes[number]

    def shared(self) -> Mapping[int, Tree]:
        """The trees, which no later edit will change."""
        self._brushes = {}
        return dict(self.trees)

    def carried(self, sources: Sequence[int | None], before: Sequence[Placed], after: Sequence[Placed]) -> "Carvings":
        """To the objects' new numbers. One that has been given other voxels loses its edits."""
        other = Carvings()
        for n, m in enumerate(sources):
            if m is not None and m in self.trees and after[n].voxels is before[m].voxels:
                other.trees[n] = self.trees[m]
                if m in self._brushes:
                    other._brushes[n] = self._brushes[m]
        return other

    def applied(self, placed: Sequence[Placed]) -> list[Placed]:
        return [replace(item, voxels=self.trees[n]) if n in self.trees else item for n, item in enumerate(placed)]


def words_of(tree: Any) -> Any:
    return tree.to_words() if isinstance(tree, Tree) else tree
