import struct
import time
import weakref
from pathlib import Path

import nibabel
import numpy as np
import pytest
import warp as wp

import tarnlight as tl
from tarnlight.formats import nanovdb
from tarnlight.formats.grids import KEPT, read_grid

BOX = ((0, 0, 0), (1, 2, 3))
RAMP = [tl.Stop(value=-1, density=0), tl.Stop(value=1, density=1)]
VALUES = np.random.default_rng(0).random((5, 6, 7), np.float32)


def read(path, **keys):
    return read_grid(tl.Medium(density=str(path), **keys))


def scan(path, values, affine, units="mm"):
    image = nibabel.Nifti1Image(values, affine)
    image.header.set_xyzt_units(units)
    nibabel.save(image, path)
    return path


def smoke(path, values=VALUES, corner=(0, 0, 0), codec="none"):
    """Voxels 0.5 m wide, the first of which has the index `corner` and lies 10 m along x from that."""
    wp.init()
    indices = np.argwhere(np.ones(values.shape)).astype(np.int32) + np.int32(corner)
    points = wp.array(indices, wp.int32, device="cpu")
    volume = wp.Volume.allocate_by_tiles(points, 0.5, 0.0, translation=(10, 0, 0), device="cpu")
    wp.launch(store, len(indices), [volume.id, points, wp.array(values.ravel(), float, device="cpu")], device="cpu")
    volume.save_to_nvdb(str(path), codec)
    return path


@wp.kernel
def store(volume: wp.uint64, at: wp.array2d[int], values: wp.array[float]):
    n = wp.tid()
    wp.volume_store_f(volume, at[n, 0], at[n, 1], at[n, 2], values[n])


@wp.kernel
def look_up(volume: wp.uint64, points: wp.array[wp.vec3], values: wp.array[float]):
    n = wp.tid()
    values[n] = wp.volume_sample_f(volume, wp.volume_world_to_index(volume, points[n]), wp.Volume.CLOSEST)


def sampled_by_warp(path, grid):
    """At the centres of the grid's cells."""
    shape = grid.values.shape
    points = grid.bounds[0] + (np.argwhere(np.ones(shape)) + 0.5) / shape * np.ptp(grid.bounds, axis=0)
    volume, values = wp.Volume.load_from_nvdb(path.read_bytes(), "cpu"), wp.zeros(len(points), float, device="cpu")
    wp.launch(look_up, len(points), [volume.id, wp.array(points, wp.vec3, device="cpu"), values], device="cpu")
    return values.numpy().reshape(shape)


def test_a_number_is_no_grid():
    assert read_grid(tl.Medium(bounds=BOX, density=2.0)) is None


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "f2", "f8"])
def test_npy_keeps_its_axes(tmp_path, dtype):
    np.save(tmp_path / "a.npy", values := np.asfortranarray(VALUES * 9).astype(dtype))
    grid = read(tmp_path / "a.npy", bounds=BOX)
    assert np.array_equal(grid.values, values.astype("f4")) and np.array_equal(grid.bounds, BOX)
    assert grid.values.dtype == np.float32 and grid.values.flags.c_contiguous


def test_a_file_is_decoded_again_only_when_it_has_changed(tmp_path):
    np.save(path := tmp_path / "a.npy", VALUES)
    first = read(path, bounds=BOX).values
    assert read(path, bounds=((0, 0, 0), (9, 9, 9))).values is first
    np.save(path, VALUES[1:])
    assert np.array_equal(read(path, bounds=BOX).values, VALUES[1:]) and np.array_equal(first, VALUES)


def test_files_that_nothing_uses_are_forgotten(tmp_path):
    held = []
    for number in range(KEPT + 3):
        np.save(tmp_path / f"{number}.npy", VALUES)
        held.append(weakref.ref(read(tmp_path / f"{number}.npy", bounds=BOX).values))
    assert sum(it() is not None for it in held) == KEPT


@pytest.mark.parametrize("codec", ["none", "zip"])
@pytest.mark.parametrize("corner", [(0, 0, 0), (-3, 125, 4093)])
def test_nanovdb_lies_where_its_transform_puts_it(tmp_path, codec, corner):
    grid = read(path := smoke(tmp_path / "a.nvdb", corner=corner, codec=codec))
    first = np.argwhere(grid.values)[0]
    assert grid.bounds[0] + 0.5 * (first + 0.5) == pytest.approx(0.5 * np.array(corner) + (10, 0, 0))
    assert np.array_equal(grid.values[tuple(map(slice, first, first + VALUES.shape))], VALUES)
    assert np.array_equal(grid.values, sampled_by_warp(path, grid))
    moved = read(path, position=(1, 2, 3)).bounds
    assert moved - (1, 2, 3) == pytest.approx(grid.bounds - grid.bounds.mean(axis=0))


def test_a_level_set_is_full_inside():
    path = Path(wp.__file__).parent / "tests" / "assets" / "torus.nvdb"
    grid = read(path)
    voxel = np.ptp(grid.bounds[:, 0]) / len(grid.values)
    assert grid.values == pytest.approx(np.clip(0.5 - sampled_by_warp(path, grid) / voxel, 0, 1), abs=1e-5)
    assert grid.values.max() == 1 and grid.values[0, 0, 0] == 0


@pytest.mark.parametrize(("kind", "width"), [(13, 4), (14, 8), (15, 16), (16, 1), (16, 2), (16, 16)])
def test_quantised_leaves_are_decoded(tmp_path, kind, width):
    data = bytearray(smoke(path := tmp_path / "a.nvdb").read_bytes())
    start = data.index(b"NanoVDB", 8)
    leaf = start + nanovdb.TREE + struct.unpack_from("<q", data, start + nanovdb.TREE)[0]
    codes = np.random.default_rng(0).integers(0, 1 << width, 512)
    packed = sum(int(code) << width * n for n, code in enumerate(codes)).to_bytes(64 * width, "little")
    struct.pack_into("<I", data, 16 + 32, kind)
    struct.pack_into(f"<ff8x{len(packed)}s", data, leaf + 80, 3.0, 0.25, packed)
    data[leaf + 15] = (width.bit_length() - 1) << 5 if kind == 16 else 0
    path.write_bytes(data)
    assert np.array_equal(read(path).values.ravel(), 3 + 0.25 * codes)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("axes", ["RAS", "LPS", "PIR", "SLA"])
def test_a_scan_stands_upright_however_it_is_stored(tmp_path, name, axes):
    turn = nibabel.orientations.ornt_transform(*map(nibabel.orientations.axcodes2ornt, ("RAS", axes)))
    image = nibabel.Nifti1Image(VALUES, np.diag([1.0, 2, 3, 1])).as_reoriented(turn)
    grid = read(scan(tmp_path / name, image.get_fdata(), image.affine), position=(0, 1, 0))
    assert np.array_equal(grid.values, VALUES[::-1].transpose(0, 2, 1))  # its right is -x, its top +y, its front +z
    assert np.ptp(grid.bounds, axis=0) == pytest.approx((0.005, 0.021, 0.012))
    assert grid.bounds.mean(axis=0) == pytest.approx((0, 1, 0))


@pytest.mark.parametrize(("units", "metres"), [("meter", 1), ("micron", 1e-6), ("unknown", 1e-3)])
def test_a_scan_has_its_units_and_may_be_a_series_of_one(tmp_path, units, metres):
    grid = read(scan(tmp_path / "a.nii", VALUES[..., None], np.eye(4), units))
    assert np.ptp(grid.bounds, axis=0) == pytest.approx(np.array([5, 7, 6]) * metres)


def test_a_real_head_stands_upright_at_its_size(shared):
    scene = tl.load(shared("data/volume/seg3d_MR.nii.gz"))
    (medium,), grid = scene.media, read_grid(scene.media[0])
    assert np.ptp(grid.bounds, axis=0) == pytest.approx((0.16, 0.14375, 0.20844), rel=1e-4)
    tissue = grid.values > medium.transfer[0].value
    assert tissue[:, -5].mean() < 0.1 and tissue[:, 5].mean() > 0.4  # the crown is narrow
    sinus, brain = tissue[78:82, 14:26, 142:154], tissue[78:82, 14:26, -154:-142]
    assert sinus.mean() < 0.2 and brain.mean() > 0.9  # the air behind the nose is towards +z
    assert isinstance(scene.sky, tl.Studio) and medium.scattering[0] == pytest.approx(900 / 0.20844, rel=1e-4)


def test_ct_needs_a_transfer_and_gets_one_when_loaded(tmp_path):
    values = np.full((20, 20, 20), -3024, np.int16)
    values[2:-2, 2:-2], values[6:-6, 6:-6] = -1000, 40
    with pytest.raises(tl.InputError, match=r"ct\.nii: holds a negative density.*transfer"):
        read(path := scan(tmp_path / "ct.nii", values, np.eye(4)))
    clear, dense = tl.load(path).media[0].transfer
    assert -1000 < clear.value < dense.value < 40 and (clear.density, dense.density) == (0, 1)


@pytest.mark.parametrize("scale", [0, 1])
def test_smoke_loads_as_a_framed_scene(tmp_path, scale):
    scene = tl.load(smoke(tmp_path / "a.nvdb", VALUES * scale))
    assert scene.camera.look_at == pytest.approx(read_grid(scene.media[0]).bounds.mean(axis=0))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (VALUES * np.nan, "NaN"),
        (np.full((1, 1, 1), 1e300), "infinity"),
        (VALUES[0], "three axes"),
        (VALUES[..., None].repeat(2, 3), "three axes"),
        (VALUES.astype(np.complex64), "real number"),
    ],
)
def test_bad_values_are_refused_with_the_files_name(tmp_path, values, cause):
    np.save(tmp_path / "a.npy", values)
    for path in tmp_path / "a.npy", scan(tmp_path / "a.nii", values, np.eye(4)):
        with pytest.raises(tl.InputError, match=f"{path.name}: .*{cause}"):
            read(path, bounds=BOX, transfer=RAMP)


def test_damaged_files_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    scans = [scan(tmp_path / name, VALUES, np.eye(4)) for name in ("a.nii", "a.nii.gz")]
    for path in tmp_path / "a.npy", smoke(tmp_path / "a.nvdb"), smoke(tmp_path / "b.nvdb", codec="zip"), *scans:
        data = path.read_bytes()
        for damaged in b"", data[:20], data[: len(data) * 3 // 4], data[::-1]:
            path.write_bytes(damaged)
            with pytest.raises(tl.InputError, match=f"{path.name}: .*; "):
                read(path, bounds=BOX)


def test_too_many_voxels_are_refused_from_the_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    data = bytearray(smoke(tmp_path / "a.nvdb").read_bytes())
    struct.pack_into("<6i", data, 16 + 88, 0, 0, 0, 1999, 1999, 1999)
    (tmp_path / "a.nvdb").write_bytes(data)
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (1024, 1024, 513))
    for name in "a.nii", "a.nvdb", "a.npy":
        start = time.perf_counter()
        with pytest.raises(tl.InputError, match="at most 536,870,912"):
            read(tmp_path / name, bounds=BOX)
        assert time.perf_counter() - start < 1


def test_a_scan_without_nibabel_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr("tarnlight.extras.find_spec", lambda name: None)
    with pytest.raises(tl.InputError, match=r"tarnlight\[medical\]"):
        read(scan(tmp_path / "a.nii", VALUES, np.eye(4)))
