"""A dense puff of smoke in Tarnlight and in Mitsuba's `volpath`: `python benchmarks/volpath.py [cpu|cuda]`.

A grid of 128 cubed, 40 mean free paths across where it is densest, over a floor in sun and sky. See peer.py.
"""

import sys

import numpy as np
from peer import compare
from scipy.ndimage import gaussian_filter

import tarnlight as tl
from tarnlight.compute.machine import Machine

EYE, TARGET, FOV, SUN = (0, 1.8, 4), (0, 1.1, 0), 34, (-0.5, -0.7, -0.3)
LOWER, SIDE, EXTINCTION, ALBEDO, ANISOTROPY, SKY = (-1, 0.1, -1), 2, 20, 0.95, 0.4, 0.3


def puff(count=128):
    random, axis = np.random.default_rng(0), np.linspace(-1, 1, count)
    noise = sum(gaussian_filter(random.normal(size=(count,) * 3), count / it) / it**2 for it in (12, 32))
    radius = np.linalg.norm(np.meshgrid(axis, axis, axis, indexing="ij"), axis=0)
    return np.clip(5 * (0.8 - radius + 0.14 * noise / noise.std()), 0, 1).astype(np.float32)


def scene_of(density):
    smoke = tl.Medium(
        bounds=(LOWER, np.add(LOWER, SIDE)),
        density=density,
        scattering=(EXTINCTION * ALBEDO,) * 3,
        absorption=(EXTINCTION * (1 - ALBEDO),) * 3,
        anisotropy=ANISOTROPY,
    )
    return tl.Scene(
        camera=tl.Camera(position=EYE, look_at=TARGET, fov=FOV),
        sky=tl.UniformSky(radiance=(SKY,) * 3),
        lights=[tl.Sun(direction=SUN, irradiance=(3, 3, 3))],
        objects=[tl.Object(shape=tl.Rectangle(size=(20, 20)), material=tl.Material(color=(0.5,) * 3, specular=0))],
        media=[smoke],
    )


def describe(mi, density):
    to_world = mi.ScalarTransform4f
    grid = {
        "type": "gridvolume",
        "grid": mi.VolumeGrid(np.ascontiguousarray(density.T[..., None])),
        "to_world": to_world().translate(LOWER).scale(SIDE),
    }
    return {
        "type": "scene",
        "integrator": {"type": "volpath", "max_depth": -1},
        "sensor": {
            "type": "perspective",
            "fov": FOV,
            "to_world": to_world().look_at(EYE, TARGET, (0, 1, 0)),
            "film": {"type": "hdrfilm"},
        },
        "sky": {"type": "constant", "radiance": {"type": "rgb", "value": SKY}},
        "sun": {"type": "directional", "direction": SUN, "irradiance": {"type": "rgb", "value": 3}},
        "floor": {"type": "rectangle", "to_world": to_world().rotate((1, 0, 0), -90).scale(10)},
        "smoke": {
            "type": "cube",
            "to_world": to_world().translate(np.add(LOWER, SIDE / 2).tolist()).scale(SIDE / 2),
            "bsdf": {"type": "null"},
            "interior": {
                "type": "heterogeneous",
                "sigma_t": grid,
                "scale": EXTINCTION,
                "albedo": ALBEDO,
                "phase": {"type": "hg", "g": ANISOTROPY},
            },
        },
    }


if __name__ == "__main__":
    machine, density = Machine(sys.argv[1] if len(sys.argv) > 1 else "auto"), puff()
    compare(
        machine,
        lambda seed: tl.World(scene_of(density), str(machine.device), seed),
        lambda mi: describe(mi, density),
        8,
    )
