"""The boxes that edits have written in a tree, until its water and its picture have each learnt of them."""

import operator
from collections.abc import Callable, Sequence

Box = tuple[Sequence[int], Sequence[int], bool]  # its corners, and whether it was filled with one material


class Journal:
    def __init__(self) -> None:
        self.count = 0
        self.has_water = False
        self._for_water: list[Box] = []
        self._unseen: Box | None = None
        self._landing: Callable[[], Box] | None = None

    @property
    def stirs_water(self) -> bool:
        return self.has_water and bool(self._for_water or self._landing)

    def add(self, box: Box) -> None:
        self.land()
        self.count += 1
        self._enter(box)

    def expect(self, landing: Callable[[], Box]) -> None:
        """For an edit that was aimed on the device. `land` must be called before the next one runs."""
        self.count, self._landing = self.count + 1, landing

    def land(self) -> None:
        if landing := self._landing:
            self._landing = None
            self._enter(landing())

    def copy(self) -> "Journal":
        self.land()
        other = Journal()
        other.count, other.has_water, other._unseen = self.count, self.has_water, self._unseen
        other._for_water = list(self._for_water)
        return other

    def take_for_water(self) -> list[Box]:
        self.land()
        boxes, self._for_water = self._for_water, []
        return boxes

    def take_unseen(self) -> Box | None:
        """One around all the edits since the last call."""
        self.land()
        box, self._unseen = self._unseen, None
        return box

    def _enter(self, box: Box) -> None:
        lower, upper, _ = box
        if any(map(operator.ge, lower, upper)):
            return
        if self.has_water:
            self._for_water.append(box)
        low, high, _ = self._unseen or box
        self._unseen = list(map(min, low, lower)), list(map(max, high, upper)), False
