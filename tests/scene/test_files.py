from pathlib import Path

import pytest

import tarnlight as tl
from tarnlight.scene import files, preset_text, presets

BALL = '[[objects]]\nname = "ball"\n'
BOX = BALL + 'shape = { type = "box" }\n'
TANK = "[liquid]\nbounds = [[0, 0, 0], [2, 1, 3]]\n"
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"

# A scene file, the key that its message starts with, and a part of the remedy.
FOG = '[[media]]\nname = "fog"\nbounds = [[0, 0, 0], [1, 1, 1]]\n'
STOP = "{ value = 1, density = 1 }"
BAD = [
    ("[camera\n", "is not valid TOML", "line 1"),
    ("format = 2\nweather = 1", "format", "upgrade"),
    ('format = "1"', "format", "use 1"),
    ("[camra]", "camra", "did you mean camera?"),
    ("[camera]\nFOV = 3", "camera.FOV", "did you mean fov?"),
    ("[camera]\nzzz = 3", "camera.zzz", "use position, look_at"),
    ('[camera]\n"a\\nb" = 3', "camera.'a\\nb'", "unknown key"),
    ("[[camera]]", "camera", "[single brackets]"),
    ('[lights]\ntype = "sun"', "lights", "[[double brackets]]"),
    ("[camera]\nfov = nan", "camera.fov", "above 0 and up to 360"),
    ('[camera]\nfov = "40"', "camera.fov", "use a number"),
    ("[camera]\nfov = true", "camera.fov", "true is not allowed"),
    ("[camera]\nfov = 180", "camera.fov", "fisheye"),
    ('[camera]\nlens = "fishey"', "camera.lens", "did you mean fisheye?"),
    ("[camera]\nposition = [0, inf, 0]", "camera.position", "3 numbers"),
    ("[camera]\nposition = [0, 1]", "camera.position", "3 numbers"),
    ("[camera]\nup = [0, 0, 0]", "camera.up", "direction"),
    ("[camera]\nposition = [1, 2, 3]\nlook_at = [1, 2, 3]", "camera.look_at", "move"),
    ("[sky]\nelevation = 3", "sky.type", '"daylight"'),
    ("[sky]\ntype = 3", "sky.type", '"daylight"'),
    ('sky = "daylight"', "sky", "a table with type"),
    ('[sky]\ntype = "image"', "sky.path", "is missing"),
    ('[sky]\ntype = "image"\npath = "gone.hdr"', "sky.path", "gone.hdr"),
    ('[sky]\ntype = "image"\npath = "scene.toml"', "sky.path", ".hdr, .exr"),
    ('[[lights]]\ntype = "sun"\ndirection = [0, 0, 0]', "lights.0.direction", "direction"),
    ('[[lights]]\ntype = "sun"\nirradiance = [-1, 0, 0]', "lights.0.irradiance", "from 0"),
    ('[[lights]]\ntype = "point"\nname = "lamp"', "lights.lamp.position", "is missing"),
    ('[[lights]]\ntype = "sun"\n' * 1025, "lights", "at most 1,024"),
    (BALL, "objects.ball.shape", "is missing"),
    (BALL + "shape = { radius = 1 }", "objects.ball.shape.type", '"sphere"'),
    (BALL + 'shape = { type = "shpere" }', "objects.ball.shape.type", "did you mean sphere?"),
    (BALL + 'shape = { type = "sphere", radius = -1 }', "objects.ball.shape.radius", "from 1e-06"),
    (BALL + 'shape = { type = "sphere", size = 1 }', "objects.ball.shape.size", 'for type "sphere"'),
    (BALL + 'shape = { type = "box" }\nscale = [1, 2]', "objects.ball.scale", "list of 3"),
    (BALL + 'shape = { type = "box" }\nscale = nan', "objects.ball.scale", "a number"),
    (BALL + 'shape = { type = "box" }\nmaterial.colour = 1', "objects.ball.material.colour", "did you mean color?"),
    (BALL + 'shape = { type = "box" }\nmaterial.tiles.grout = 1', "objects.ball.material.tiles.grout", "0.25"),
    (BALL + 'shape = { type = "model", path = "gone.obj" }', "objects.ball.shape.path", "gone.obj"),
    ((BALL + 'shape = { type = "box" }\n') * 2, "objects.1.name", "rename"),
    ("[liquid]\ndepth = 1", "liquid.bounds", "lower corner"),
    ("[liquid]\nbounds = [0, 0, 0, 1, 1, 1]", "liquid.bounds", "lower corner"),
    ("[liquid]\nbounds = [[0, 1, 0], [1, 0, 1]]", "liquid.bounds", "y runs from 1 to 0"),
    (TANK + "depth = 1.5", "liquid.depth", "at most 1"),
    (TANK + 'solver = "sph"\niterations = 8', "liquid.iterations", '"pbf"'),
    (TANK + 'solver = "pbf"\nnarrow_band = true', "liquid.narrow_band", '"apic"'),
    (TANK + 'solver = "pbf"\ncoarse_pressure = true', "liquid.coarse_pressure", '"apic"'),
    (TANK + 'solver = "sph"\nflip = 0.5', "liquid.flip", '"flip"'),
    (TANK + "cell = 1.5", "liquid.cell", "at most 1"),
    (TANK + "ripples.count = 2.5", "liquid.ripples.count", "whole number from 1 to 256"),
    (TANK + "fill = [{}]", "liquid.fill.0", "either"),
    (TANK + "fill = [{ position = [1, 1, 1] }]", "liquid.fill.0", "either"),
    (TANK + "fill = [{ bounds = [[0, 0, 0], [1, 1, 1]], radius = 1 }]", "liquid.fill.0", "either"),
    (TANK + "fill = [{ bounds = [[2, 0, 0], [3, 1, 1]] }]", "liquid.fill.0", "outside"),
    (TANK + "fill = [{ position = [-0.8, -0.8, 1], radius = 1 }]", "liquid.fill.0", "outside"),
    ('[[gauges]]\nname = "g"\nat = [0, 0]', "gauges.g", "[liquid]"),
    (TANK + '[[gauges]]\nname = "g"\nat = [3, 2]', "gauges.g.at", "x from 0 to 2"),
    (BOX + "body = {}", "objects.ball.body", "neither"),
    (BOX + "body = { density = 1, mass = 1 }", "objects.ball.body", "both"),
    (
        BOX + "body = { mass = 1, motor = { thrust = 1, direction = [0, 0, 0] } }",
        "objects.ball.body.motor.direction",
        "use",
    ),
    (BOX + "body = { mass = 1 }\nkeyframes = [{ time = 1 }]", "objects.ball.keyframes", "its body"),
    (BOX + "spin = [0, 1, 0]\nkeyframes = [{ time = 1 }]", "objects.ball.keyframes", "its spin"),
    (BOX + "keyframes = [{ time = 1 }, { time = 1 }]", "objects.ball.keyframes.1.time", "later"),
    (BOX + "keyframes = [{ time = 1, rotation = [0, 90, 0] }]\nloop = true", "objects.ball.loop", "last keyframe"),
    (BOX + "loop = 1", "objects.ball.loop", "true or false"),
    (BALL + 'shape = { type = "cup", wall = 0.05 }', "objects.ball.shape.wall", "less than the radius"),
    (BALL + 'shape = { type = "cup", base = 0.1 }', "objects.ball.shape.height", "more than 0.1"),
    (BALL + 'shape = { type = "cup", lid = true, spout = 0.01 }', "objects.ball.shape.spout", "remove"),
    (BALL + 'shape = { type = "hull", wall = 0.5 }', "objects.ball.shape.wall", "use 0.018 to 0.142"),
    (BALL + 'shape = { type = "hull", size = [90, 1, 1] }', "objects.ball.shape.size", "slender"),
    (BOX + TANK + 'fill = [{ inside = "bal" }]', "liquid.fill.0.inside", "did you mean ball?"),
    (BOX + TANK + 'fill = [{ inside = "ball", position = [1, 1, 1] }]', "liquid.fill.0", "either"),
    (TANK + "fill = [{ bounds = [[0, 0, 0], [1, 1, 1]], volume = 1 }]", "liquid.fill.0", "either"),
    (TANK + 'fill = [{ shape = { type = "rectangle" } }]', "liquid.fill.0.shape", "no volume"),
    (TANK + 'fill = [{ shape = { type = "model", path = "gone.obj" } }]', "liquid.fill.0.shape.path", "gone.obj"),
    (TANK + 'inlets = [{ name = "tap", position = [0, 9, 0], radius = 1 }]', "liquid.inlets.tap.position", "outside"),
    (TANK + "inlets = [{ position = [0, 1, 0], radius = 200 }]", "liquid.inlets.0.radius", "use at most"),
    (TANK + "inlets = [{ position = [0, 1, 0], radius = 1, valve = 2 }]", "liquid.inlets.0.valve", "from 0 to 1"),
    (TANK + "drains = [{ bounds = [[5, 0, 0], [6, 1, 1]] }]", "liquid.drains.0.bounds", "outside"),
    (TANK + 'water = "harbor"', "liquid.water", "did you mean harbour"),
    (TANK + 'water = "II"\nturbidity = 0', "liquid.turbidity", "remove one"),
    (TANK + 'water = "II"\nvisibility = 9', "liquid.visibility", "remove one"),
    (TANK + "turbidity = 0\nabsorption = [0, 0, 0]", "liquid.absorption", "remove one"),
    ("[[media]]", "media.0.bounds", "is missing"),
    ('[[media]]\ndensity = "a.npy"', "media.0.bounds", "is missing"),
    ("[[media]]\nbounds = [[0, 1, 0], [1, 0, 1]]", "media.0.bounds", "lower corner"),
    (FOG + "position = [0, 0, 0]", "media.fog", "both bounds and a position"),
    (FOG + 'within = "water"', "media.fog.within", "[liquid]"),
    (FOG + "density = -1", "media.fog.density", "from 0"),
    (FOG + 'density = "gone.nvdb"', "media.fog.density", "no file"),
    (FOG + 'density = "scene.toml"', "media.fog.density", ".nii.gz"),
    (FOG + f"transfer = [{STOP}, {STOP}]", "media.fog.transfer", "a grid"),
    (FOG + f'density = "a.nii"\ntransfer = [{STOP}]', "media.fog.transfer", "at least two"),
    (FOG + f'density = "a.nii"\ntransfer = [{STOP}, {STOP}]', "media.fog.transfer.1.value", "raise it"),
    (FOG * 2, "media.1.name", "rename"),
    (FOG * 33, "media", "at most 32"),
    ('[clouds]\nweather = "gone.png"', "clouds.weather", "no file"),
    ('[[lightings]]\nname = "dull"\nclouds.weather = "gone.png"', "lightings.dull.clouds.weather", "no file"),
]
UNSUPPORTED = [
    (BALL + 'shape = { type = "splats", path = "a.spz" }', "objects.ball.shape.type"),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scene.toml"


@pytest.mark.parametrize(
    ("text", "key", "remedy"),
    BAD + [(*case, "not supported in this version") for case in UNSUPPORTED],
    ids=[case[1] for case in BAD + UNSUPPORTED],
)
def test_bad_scene_gets_one_line_with_file_key_and_remedy(path, text, key, remedy):
    path.write_text(text)
    with pytest.raises(tl.InputError) as caught:
        tl.load(path)
    (line,) = str(caught.value).splitlines()
    assert line.startswith(f"{path}: {key}: ")
    assert remedy in line


def test_unreadable_sources_are_named(tmp_path):
    (tmp_path / "wide.toml").write_text("format = 1", "utf-16")
    (tmp_path / "town.spz").write_bytes(b"glTF")
    for name, reason in [("gone.toml", "no such file"), ("", "cannot be read"), ("wide.toml", "UTF-8")]:
        with pytest.raises(tl.InputError, match=f"{name}: .*{reason}"):
            tl.load(tmp_path / name)
    with pytest.raises(tl.InputError, match="not supported in this version"):
        tl.load(tmp_path / "town.spz")


def test_empty_file_is_the_default_scene(path):
    path.write_text("")
    assert tl.load(path) == tl.Scene()


def test_windows_file_loads_the_same(path):
    path.write_bytes(("# Café\n" + TANK).replace("\n", "\r\n").encode("utf-8-sig"))
    assert tl.load(path) == tl.Scene(liquid=tl.Liquid(bounds=((0, 0, 0), (2, 1, 3))))


def test_limits_allow_for_rounding(path):
    path.write_text("[liquid]\nbounds = [[0, 0.1, 0], [1, 0.3, 1]]\ndepth = 0.2\ncell = 0.2")
    assert tl.load(path).liquid.depth == 0.2


@pytest.mark.parametrize("written", ["parts/a.obj", "~/parts/a.obj"])
def test_paths_start_at_the_scene_file_or_at_home(path, monkeypatch, written):
    monkeypatch.setenv("HOME", str(path.parent))
    model = path.parent / "parts" / "a.obj"
    model.parent.mkdir()
    model.write_text(TRIANGLE)
    path.write_text(BALL + f'shape = {{ type = "model", path = "{written}" }}')
    monkeypatch.chdir(model.parent)
    for source in ("../scene.toml", "~/scene.toml"):
        found = Path(tl.load(source).objects[0].shape.path)
        assert found.is_absolute() and found.samefile(model)


def test_model_loads_as_a_scene_in_a_studio(tmp_path):
    (tmp_path / "A.OBJ").write_text(TRIANGLE)
    scene = tl.load(tmp_path / "A.OBJ")
    assert scene.sky == tl.Studio()
    assert [item.shape for item in scene.objects] == [tl.Model(path=str(tmp_path / "A.OBJ"), fit=1)]


@pytest.mark.parametrize("name", ["furnace", "dam-break", "sunlit-floor"])
def test_written_scene_loads_back_the_same(shared, path, name):
    scene = tl.load(shared(f"scenes/{name}.toml"))
    path.write_text(tl.to_toml(scene))
    assert tl.load(path) == scene != tl.Scene()


def test_preset_is_described_by_its_first_comment(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PRESETS", tmp_path)
    (tmp_path / "pond.toml").write_text("# A pond.\n# More.\nstart = 2")
    assert presets() == {"pond": "A pond."}
    assert tl.load("pond").start == 2
    with pytest.raises(tl.InputError, match="did you mean pond"):
        preset_text("pnod")


def test_shipped_presets_load_and_are_described():
    assert "pool" in presets()
    for name, description in presets().items():
        assert description and tl.load(name) != tl.Scene()
