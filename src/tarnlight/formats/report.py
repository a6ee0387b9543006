"""Measurements over time, as JSON."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tarnlight.formats.output import output_path, replacing

JSON_SUFFIXES = (".json",)


class Report:
    """Collates what `World.measure` returns. `series` has the same keys, with a list in place of each value."""

    def __init__(self) -> None:
        self.series: dict[str, Any] = {}
        self._count = 0

    def add(self, measurement: Mapping[str, Any]) -> None:
        _append(self.series, measurement, self._count)
        self._count += 1

    def save(self, path: str | os.PathLike[str]) -> None:
        write_json(output_path(path, JSON_SUFFIXES), self.series)


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value, indent=indent) + "\n", "utf-8")


def _append(series: dict[str, Any], measurement: Mapping[str, Any], before: int) -> None:
    """What has come or gone is None in the frames that lack it, so that every list keeps in step with the time."""
    for key in {**series, **measurement}:
        value = measurement.get(key)
        if isinstance(series.get(key, value), Mapping):
            _append(series.setdefault(key, {}), value or {}, before)
        elif key in series:
            series[key].append(value)
        else:
            series[key] = [*[None] * before, value]
