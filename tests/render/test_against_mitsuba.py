from pathlib import Path

import numpy as np
import pytest
from gltfs import Gltf
from support import GLASS, color, floor, matte, regions

import tarnlight as tl
from tarnlight.formats.images import from_srgb

COPPER = 0.95, 0.6, 0.45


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


def test_textures_rough_metal_and_rough_glass_match_by_region(device, mi, tmp_path):
    """Mitsuba scatters once, and masks each direction by itself; at this roughness that differs little from ours."""
    pixels = np.random.default_rng(0).integers(60, 256, (6, 6, 3), np.uint8)
    gltf, to_world, eye = Gltf(tmp_path), mi.ScalarTransform4f, (0, 3.2, 3.2)
    gltf.node(gltf.mesh(material=gltf.material(texture=gltf.texture(pixels, {"magFilter": 9729}))))
    bitmap = mi.Bitmap(from_srgb(pixels[::-1] / 255).astype(np.float32))
    balls = {
        -0.65: (
            {"type": "principled", "metallic": 1.0, "roughness": 0.4, "base_color": {"type": "rgb", "value": COPPER}},
            tl.Material(color=COPPER, metallic=1, roughness=0.4),
        ),
        0.65: (
            {"type": "roughdielectric", "distribution": "ggx", "alpha": 0.09, "int_ior": 1.5, "ext_ior": 1.0},
            tl.Material(transmission=1, roughness=0.3),
        ),
    }
    description = {
        "type": "scene",
        "integrator": {"type": "path", "max_depth": -1},
        "sensor": {
            "type": "perspective",
            "fov": 32,
            "to_world": to_world().look_at(eye, (0, 0.5, 0), (0, 1, 0)),
            "film": {"type": "hdrfilm", "width": 48, "height": 48, "rfilter": {"type": "box"}},
        },
        "sky": {"type": "constant"},
        "floor": {
            "type": "rectangle",
            "to_world": to_world().rotate((1, 0, 0), -90).scale(3),
            "bsdf": {"type": "diffuse", "reflectance": {"type": "bitmap", "bitmap": bitmap, "raw": True}},
        },
        **{
            f"ball{x > 0}": {"type": "sphere", "center": (x, 0.6, 0), "radius": 0.6, "bsdf": it}
            for x, (it, _) in balls.items()
        },
    }
    scene = gltf.scene(
        camera=tl.Camera(position=eye, look_at=(0, 0.5, 0), fov=32), quality=tl.Quality(compensation=False)
    )
    scene.objects[0].rotation, scene.objects[0].scale = (-90, 0, 0), 3
    scene.objects += [
        tl.Object(shape=tl.Sphere(radius=0.6), position=(x, 0.6, 0), material=it) for x, (_, it) in balls.items()
    ]
    theirs, ours = (
        regions(np.array(mi.render(mi.load_dict(description), spp=1024)), 4),
        regions(color(device, scene, 48, 512), 4),
    )
    print(np.abs(ours / theirs - 1).max())
    assert ours == pytest.approx(theirs, rel=0.01)


def test_a_dense_grid_matches_volpath_by_region(device, mi, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from volpath import describe, puff, scene_of

    density = puff(48)
    description = describe(mi, density)
    description["sensor"]["film"].update(width=48, height=48, rfilter={"type": "box"})
    theirs = regions(np.array(mi.render(mi.load_dict(description), spp=512)), 4)
    ours = regions(color(device, scene_of(density), 48, 512), 4)
    print(np.abs(ours / theirs - 1).max())
    assert ours == pytest.approx(theirs, rel=0.02)
