"""Simulated water and path-traced light in real time."""

import gc
from importlib import import_module
from typing import TYPE_CHECKING

from tarnlight.formats.kinds import PASSES
from tarnlight.formats.report import Report
from tarnlight.loading import load
from tarnlight.scene import InputError, SimulationError, to_toml
from tarnlight.scene.types import (
    Beam,
    Body,
    Box,
    Camera,
    Cloth,
    Clouds,
    Cover,
    Cup,
    Daylight,
    Drain,
    Elastic,
    Fill,
    Gauge,
    Hull,
    ImageSky,
    Inlet,
    Keyframe,
    Landscape,
    Light,
    Lighting,
    Liquid,
    Material,
    Medium,
    Mode,
    Model,
    Motor,
    Object,
    Particles,
    Pin,
    Point,
    Prism,
    Quality,
    Rectangle,
    Ripples,
    Rope,
    Scatter,
    Scene,
    Shape,
    Sky,
    Soft,
    Sphere,
    Spot,
    Spring,
    Stop,
    Studio,
    Sun,
    Supple,
    Swell,
    Terrain,
    Tiles,
    Tree,
    UniformSky,
    Voxels,
    Waves,
    Wind,
)

__all__ = [
    "PASSES",
    "Beam",
    "Body",
    "Box",
    "Camera",
    "Cloth",
    "Clouds",
    "Cover",
    "Cup",
    "Daylight",
    "Drain",
    "Elastic",
    "Fill",
    "Frame",
    "Gauge",
    "Handle",
    "Hull",
    "ImageSky",
    "Inlet",
    "InputError",
    "Keyframe",
    "Landscape",
    "Light",
    "Lighting",
    "Liquid",
    "Material",
    "Medium",
    "Mode",
    "Model",
    "Motor",
    "Object",
    "Particles",
    "Pin",
    "Point",
    "Prism",
    "Quality",
    "Rectangle",
    "Report",
    "Ripples",
    "Rope",
    "Scatter",
    "Scene",
    "Shape",
    "SimulationError",
    "Sky",
    "Snapshot",
    "Soft",
    "Sphere",
    "Spot",
    "Spring",
    "Stop",
    "Studio",
    "Sun",
    "Supple",
    "Swell",
    "Terrain",
    "Tiles",
    "Tree",
    "UniformSky",
    "Video",
    "Viewer",
    "Voxels",
    "Waves",
    "Wind",
    "World",
    "load",
    "to_toml",
    "view",
]

# These bring in NumPy and Warp, which `tarnlight --help` and a refused argument should not wait for.
_LAZY = {
    "Frame": "tarnlight.frame",
    "Video": "tarnlight.frame",
    "World": "tarnlight.world",
    "Handle": "tarnlight.handle",
    "Snapshot": "tarnlight.snapshot",
    "Viewer": "tarnlight.viewer.viewer",
    "view": "tarnlight.viewer.viewer",
}

if TYPE_CHECKING:
    from tarnlight.frame import Frame, Video
    from tarnlight.handle import Handle
    from tarnlight.snapshot import Snapshot
    from tarnlight.viewer.viewer import Viewer, view
    from tarnlight.world import World
else:

    def __getattr__(name: str) -> type:
        if name not in _LAZY:
            raise AttributeError(f"module 'tarnlight' has no attribute {name!r}")
        collects = gc.isenabled()
        gc.disable()  # kernels are kept as syntax trees, which it would search again and again
        try:
            return getattr(import_module(_LAZY[name]), name)
        finally:
            if collects:
                gc.enable()


def __dir__() -> list[str]:
    return __all__
