"""`Scenery.move` against a scene that was built where the objects end up."""

import numpy as np
import pytest
import trimesh
from msgspec.structs import replace
from support import GLASS, floor, looking_down, matte, regions

import tarnlight as tl
from tarnlight.compute.program import Program
from tarnlight.geometry.placement import Placer
from tarnlight.render import scenery as sceneries
from tarnlight.render.plan import Request
from tarnlight.render.renderer import Renderer
from tarnlight.scene import validated


class Stage:
    def __init__(self, machine, scene):
        self.scene, self.placer = validated(scene), Placer()
        self.placed = [self.placer.place(item) for item in self.scene.objects]
        self.scenery = sceneries.Scenery(machine, self.scene, self.placed, 0)
        self.renderer, self.time = Renderer(self.scenery), 0.0

    def move(self, number, **pose):
        self.scene.objects[number] = item = replace(self.scene.objects[number], **pose)
        self.placed = list(self.placed)
        self.placed[number] = self.placer.place(item)
        self.scenery.move(self.placed)

    def render(self, side, samples=None):
        self.time += 1 / 60
        return self.renderer.render(self.renderer.aim((side, side), self.time), Request((side, side), samples), None)


def test_moved_glass_lamps_tiles_and_meshes_look_as_if_built_there(machine, tmp_path):
    trimesh.creation.box(bounds=((0, 0, 0), (0.4, 0.2, 0.3))).export(tmp_path / "lamp.stl")
    objects = [
        floor(matte(0.5), 4),
        tl.Object(shape=tl.Sphere(radius=0.4), position=(-1, 0.6, 1), material=GLASS),
        tl.Object(
            shape=tl.Model(path=tmp_path / "lamp.stl"), position=(1, 1, 1), material=matte(0, emission=(9, 5, 2))
        ),
        tl.Object(shape=tl.Box(size=(1, 0.2, 1)), material=matte(0.8, tiles=tl.Tiles(grout=0.08))),
        tl.Object(shape=tl.Rectangle(), position=(0, 0.5, -1), material=tl.Material(metallic=1, roughness=0)),
    ]
    stage = Stage(machine, tl.Scene(camera=looking_down(6, 4), lights=[tl.Sun(direction=(1, -1, 0))], objects=objects))
    stage.render(32, 1)
    stage.move(1, position=(0.5, 0.7, 1))
    stage.move(2, position=(-0.8, 0.9, 1.2), rotation=(30, 40, 0))
    stage.move(3, position=(-1, 0.1, -0.9), rotation=(0, 30, 0))
    stage.move(4, position=(1.2, 0.5, -1), rotation=(0, 0, 80))
    moved, built = stage.render(32, 24), Stage(machine, stage.scene).render(32, 24)
    assert (moved["id"] == built["id"]).all() and moved["albedo"] == pytest.approx(built["albedo"])
    assert regions(moved["color"], 8) == pytest.approx(regions(built["color"], 8), rel=0.05)


def test_a_tree_follows_its_movers_and_keeps_its_graphs(machine, monkeypatch):
    random = np.random.default_rng(1)
    balls = [tl.Object(shape=tl.Sphere(radius=0.15), position=random.uniform(-2, 2, 3)) for _ in range(90)]
    stage = Stage(machine, tl.Scene(camera=looking_down(9, 5), objects=balls))
    monkeypatch.setattr(sceneries, "REFITS", 0.3)
    stage.render(32), stage.render(32)
    captured, capture = [], Program._capture
    with monkeypatch.context() as patch:
        patch.setattr(Program, "_capture", lambda self: (captured.append(self.name), capture(self)))
        for frame in range(9):
            for number in random.choice(90, frame):
                stage.move(number, position=tuple(random.uniform(-2.5, 2.5, 3)))
            ids = stage.render(32)["id"]
    assert "frame" not in captured
    assert (ids == Stage(machine, stage.scene).render(32, 1)["id"]).all()


def test_motion_spans_all_the_moves_of_a_frame_and_then_stops(machine):
    plate = tl.Object(shape=tl.Box(size=(2, 0.002, 2)))
    stage = Stage(machine, tl.Scene(camera=looking_down(4, 4), objects=[floor(matte(0.5)), plate]))
    stage.render(41)
    stage.move(1, position=(0.1, 0, 0))
    stage.move(1, position=(0, 0, 0), rotation=(0, 90, 0))
    assert stage.render(41)["motion"][20, 25] == pytest.approx([5, -5], abs=0.01)
    assert not stage.render(41)["motion"].any()


def test_a_moving_ball_leaves_no_smear_shadow_or_caustic_behind(machine):
    balls = [tl.Object(shape=tl.Sphere(radius=0.3), material=m) for m in (GLASS, tl.Material(color=(0.9, 0.1, 0.1)))]
    scene = tl.Scene(camera=looking_down(6, 4), sky=tl.UniformSky(radiance=(0.2,) * 3), lights=[tl.Sun()])
    scene.objects = [floor(matte(0.5)), *balls]
    stage = Stage(machine, scene)
    for n in range(20):
        for number, z in (1, -1), (2, 1):
            stage.move(number, position=(n / 8 - 1.2, 0.5, z))
        image = stage.render(64)["color"]
    assert image[:, 8:38] == pytest.approx(0.1 + 0.5 * 3 / np.pi, rel=0.06)
