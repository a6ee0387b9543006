import numpy as np
import pytest
from support import GLASS, color, floor, matte, regions

import tarnlight as tl


@pytest.fixture(scope="module")
def mi():
    mitsuba = pytest.importorskip("mitsuba")
    mitsuba.set_variant("scalar_rgb")
    return mitsuba


def test_the_cornell_box_matches_by_region(device, mi):
    description = mi.cornell_box()
    description["integrator"]["max_depth"] = -1
    description["sensor"]["film"].update(width=64, height=64, rfilter={"type": "box"})
    description["sensor"]["sampler"] = {"type": "multijitter"}
    theirs = np.array(mi.render(mi.load_dict(description), spp=1024))
    assert regions(color(device, tl.load("cornell"), 64, 512), 4) == pytest.approx(regions(theirs, 4), rel=0.01)


@pytest.mark.parametrize("glossy", [False, True], ids=["diffuse", "glossy"])
def test_a_glass_balls_caustic_matches_the_particle_tracer(device, mi, glossy):
    """The camera sees only the floor in the ball's shadow, since a particle tracer cannot look through glass."""
    lamp, eye, target = (-3, 4, 0), (2.6, 2.2, 0.9), (0.78, 0, 0)
    towards = -np.array(lamp) + (0, 1, 0)
    to_world = mi.ScalarTransform4f
    finish = {"type": "roughconductor", "distribution": "ggx", "alpha": 0.25} if glossy else {"type": "diffuse"}
    description = {
        "type": "scene",
        "integrator": {"type": "ptracer", "max_depth": -1, "rr_depth": 12},
        "sensor": {
            "type": "perspective",
            "fov": 12,
            "to_world": to_world().look_at(eye, target, (0, 1, 0)),
            "film": {"type": "hdrfilm", "width": 48, "height": 48, "rfilter": {"type": "box"}},
        },
        "lamp": {
            "type": "spot",
            "cutoff_angle": 8,
            "beam_width": 7.9,
            "intensity": {"type": "rgb", "value": 50},
            "to_world": to_world().look_at(lamp, (0, 1, 0), (0, 1, 0)),
        },
        "ball": {
            "type": "sphere",
            "center": (0, 1, 0),
            "radius": 0.5,
            "bsdf": {"type": "dielectric", "int_ior": 1.5, "ext_ior": 1.0},
        },
        "floor": {"type": "rectangle", "to_world": to_world().rotate((1, 0, 0), -90).scale(10), "bsdf": finish},
    }
    theirs = np.array(mi.render(mi.load_dict(description), spp=1024))
    scene = tl.Scene(
        camera=tl.Camera(position=eye, look_at=target, fov=12),
        lights=[tl.Spot(position=lamp, direction=towards, intensity=(50, 50, 50), angle=16, softness=0.0125)],
        objects=[
            tl.Object(shape=tl.Sphere(radius=0.5), position=(0, 1, 0), material=GLASS),
            floor(tl.Material(color=(1, 1, 1), metallic=1, roughness=0.5) if glossy else matte(0.5)),
        ],
        quality=tl.Quality(compensation=False),
    )
    ours = color(device, scene, 48, 192)
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.03)
    lit = regions(theirs, 4) > 0.3 * theirs.mean()
    assert lit.mean() > 0.3
    assert regions(ours, 4)[lit] == pytest.approx(regions(theirs, 4)[lit], rel=0.03)
