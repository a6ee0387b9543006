"""What users write: typed descriptions, their limits, and TOML."""

from tarnlight.scene.documents import validated
from tarnlight.scene.edits import with_value, with_values
from tarnlight.scene.errors import InputError, SimulationError
from tarnlight.scene.files import load, preset_text, presets, to_toml
from tarnlight.scene.types import Scene

__all__ = [
    "InputError",
    "Scene",
    "SimulationError",
    "load",
    "preset_text",
    "presets",
    "to_toml",
    "validated",
    "with_value",
    "with_values",
]
