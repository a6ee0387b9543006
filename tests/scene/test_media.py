import time
import weakref

import msgspec
import nibabel
import numpy as np
import pytest
from PIL import Image

import tarnlight as tl
from tarnlight.formats.grids import read_grid
from tarnlight.scene import validated, with_value
from tarnlight.viewer.settings import shown

BOX = ((0, 0, 0), (1, 1, 1))
VALUES = np.random.default_rng(0).random((3, 4, 5), np.float32)


def fog(density):
    return tl.Scene(media=[tl.Medium(name="fog", bounds=BOX, density=density)])


def values_of(scene):
    return read_grid(scene.media[0]).values


def test_an_array_is_copied_once():
    scene = validated(fog(mine := VALUES.copy()))
    mine[:] = 0
    assert np.array_equal(scene.media[0].density, VALUES) and not values_of(scene).flags.writeable
    for later in validated(scene), with_value(scene, "media.fog.scattering", np.ones(3)):
        assert values_of(later) is values_of(scene)


def test_a_large_array_is_quick():
    values, start = np.ones((256, 256, 256), np.float32), time.process_time()
    assert validated(fog(values)) == with_value(validated(fog(1)), "media.0.density", values)
    assert time.process_time() - start < 1


def test_arrays_compare_by_their_values():
    assert validated(fog(VALUES)) == validated(fog(VALUES.astype(float)))
    assert all(validated(fog(VALUES)) != validated(fog(other)) for other in (VALUES[::-1], VALUES[1:], 1))


@pytest.mark.parametrize(
    ("path", "value"),
    [("media", fog(VALUES).media), ("media.0", fog(VALUES).media[0]), ("media.0", {"bounds": BOX, "density": VALUES})],
)
def test_an_array_may_be_set_within_a_table(path, value):
    assert np.array_equal(values_of(with_value(tl.Scene(), path, value)), VALUES)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (VALUES * np.inf, "infinity"),
        (-VALUES, "negative"),
        (VALUES[0], "three axes"),
        (VALUES[:0], "no voxels"),
        (VALUES.astype(str), "real number"),
        (np.broadcast_to(0.0, (4096, 4096, 4096)), "at most"),
    ],
)
def test_a_bad_array_is_refused_with_its_key(values, cause):
    with pytest.raises(tl.InputError, match=rf"^media\.fog\.density: .*{cause}"):
        validated(fog(values))


def test_a_medium_in_water_keeps_its_liquid():
    scene = validated(tl.Scene(liquid=tl.Liquid(bounds=BOX), media=[tl.Medium(bounds=BOX, within="water")]))
    with pytest.raises(tl.InputError, match="there is no water"):
        with_value(scene, "liquid", None)


def test_neither_toml_nor_the_viewers_panel_holds_an_array():
    with pytest.raises(tl.InputError, match=r"media\.fog\.density: .*numpy\.save"):
        tl.to_toml(fog(VALUES))
    assert b'"density":null' in msgspec.json.encode(shown(validated(fog(VALUES))))


def test_an_array_survives_snapshots_and_saved_states(tmp_path, device):
    world = tl.World(fog(VALUES), device)
    snapshot = world.snapshot()
    world.set("media.0.density", VALUES * 2)
    world.save(tmp_path / "a.state")
    world.restore(snapshot)
    assert np.array_equal(values_of(world.scene), VALUES)
    assert np.array_equal(values_of(tl.World.load(tmp_path / "a.state", device).scene), VALUES * 2)


def test_a_grid_for_each_frame_leaves_nothing_behind(tmp_path, device):
    world, held = tl.World(fog(1), device), []
    for frame in range(4):
        np.save(tmp_path / f"{frame}.npy", VALUES)
        world.set("media.0.density", tmp_path / f"{frame}.npy")
    assert list(world.snapshot().files) == [str(tmp_path / "3.npy")]
    for frame in range(4):
        world.set("media.0.density", VALUES + frame)
        held.append(weakref.ref(values_of(world.scene)))
    assert [it() is None for it in held] == [True, True, True, False]


def test_a_bad_file_is_refused_when_it_is_set(tmp_path, device):
    np.save(tmp_path / "a.npy", -VALUES)
    world = tl.World(fog(1), device)
    with pytest.raises(tl.InputError, match=r"media\.fog\.density: .*a\.npy: .*negative"):
        world.set("media.0.density", tmp_path / "a.npy")
    assert world.scene.media[0].density == 1


def test_files_start_at_the_scene_and_travel_in_a_state(tmp_path, monkeypatch, device):
    monkeypatch.setenv("TARNLIGHT_CACHE", str(tmp_path / "cache"))
    nibabel.save(nibabel.Nifti1Image(VALUES, np.eye(4)), tmp_path / "a.nii.gz")
    Image.new("L", (2, 2)).save(tmp_path / "a.png")
    (tmp_path / "a.toml").write_text(
        'clouds.weather = "a.png"\nmedia = [{ density = "a.nii.gz" }]\n'
        'lightings = [{ name = "dull", clouds.weather = "a.png" }]'
    )
    scene = tl.load(tmp_path / "a.toml")
    values = values_of(scene)
    tl.World(scene, device).save(tmp_path / "a.state")
    for name in "a.nii.gz", "a.png":
        (tmp_path / name).unlink()
    loaded = tl.World.load(tmp_path / "a.state", device).scene
    assert np.array_equal(values_of(loaded), values)
    assert loaded.clouds.weather == loaded.lightings[0].clouds.weather != scene.clouds.weather
