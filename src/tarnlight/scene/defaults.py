"""What a material's unset keys come to."""

from tarnlight.scene import types


def roughness_of(material: types.Material) -> float:
    return material.roughness if material.roughness is not None else 0.0 if material.transmission else 0.5


def color_of(material: types.Material) -> types.Color:
    return material.color or ((1.0, 1.0, 1.0) if material.transmission else (0.8, 0.8, 0.8))
