import numpy as np
import pytest
from PIL import Image

from tarnlight import InputError
from tarnlight.formats.images import read_image
from tarnlight.formats.stills import write_exr


@pytest.mark.parametrize(("name", "peak", "mean"), [("rooitou_park", 64890, 0.756), ("dikhololo_night", 73, 0.084)])
def test_real_sky_has_its_published_luminance(shared, name, peak, mean):
    image = read_image(shared(f"data/env/{name}_1k.hdr"))
    assert (image.shape, image.dtype) == ((512, 1024, 3), np.float32)
    luminance = image @ [0.2126, 0.7152, 0.0722]
    solid_angles = np.sin((np.arange(512) + 0.5) * np.pi / 512)
    found = luminance.max(), np.average(luminance.mean(axis=1), weights=solid_angles)
    assert found == pytest.approx((peak, mean), rel=0.01)


def test_hdr_keeps_its_rows_and_channels_in_order(tmp_path):
    header = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 2 +X 1\n"
    (tmp_path / "a.hdr").write_bytes(header + bytes([128, 64, 32, 129, 0, 0, 128, 149]))
    np.testing.assert_allclose(read_image(tmp_path / "a.hdr"), [[[1, 0.5, 0.25]], [[0, 0, 2**20]]])


def test_exr_keeps_a_sun_and_clamps_negatives(tmp_path):
    write_exr(tmp_path / "a.exr", {"color": np.array([[[1e6, 0.25, -1]], [[1, 2, 3]]])})
    np.testing.assert_array_equal(read_image(tmp_path / "a.exr"), [[[1e6, 0.25, 0]], [[1, 2, 3]]])


@pytest.mark.parametrize(
    ("name", "pixel", "linear"),
    [
        ("rgb.png", np.uint8([255, 188, 5]), [1, 0.5029, 0.0015]),
        ("rgba.png", np.uint8([255, 188, 5, 9]), [1, 0.5029, 0.0015]),
        ("deep.png", np.uint16(188 * 257), [0.5029] * 3),
        ("grey.JPG", np.uint8(188), [0.5029] * 3),
    ],
)
def test_srgb_picture_becomes_linear(tmp_path, name, pixel, linear):
    Image.fromarray(np.array([[pixel] * 3] * 2)).save(tmp_path / name)
    np.testing.assert_allclose(read_image(tmp_path / name), [[linear] * 3] * 2, atol=1e-4)


@pytest.mark.parametrize(
    ("passes", "reason"),
    [({"color": np.full((1, 1, 3), value)}, "NaN or infinite") for value in (np.nan, np.inf)]
    + [({"depth": np.ones((1, 1))}, "no R, G and B")],
)
def test_unusable_exr_is_refused(tmp_path, passes, reason):
    write_exr(tmp_path / "a.exr", passes)
    with pytest.raises(InputError, match=f"a.exr: .*{reason}"):
        read_image(tmp_path / "a.exr")


@pytest.mark.parametrize("name", ["a.hdr", "a.exr", "a.png", "a.jpg"])
def test_missing_or_damaged_picture_is_refused_by_name(tmp_path, name):
    with pytest.raises(InputError, match=f"{name}: cannot be read"):
        read_image(tmp_path / name)
    (tmp_path / name).write_bytes(b"<html>Not found</html>")
    with pytest.raises(InputError, match=f"{name}: is damaged"):
        read_image(tmp_path / name)


def test_cut_off_exr_is_refused_without_other_output(tmp_path, capfd):
    path = tmp_path / "a.exr"
    write_exr(path, {"color": np.random.default_rng(0).random((8, 8, 3))})
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="is damaged"):
        read_image(path)
    assert capfd.readouterr() == ("", "")
