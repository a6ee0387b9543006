import os

import av
import numpy as np
import OpenEXR
import pytest
from PIL import Image

import tarnlight as tl

VIDEOS = ["a.mp4", "a.webm", "a.gif"]
COLORS = [(200, 30, 40), (20, 180, 60), (30, 90, 220), (250, 250, 250), (4, 4, 4), (200, 30, 40)]


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    channels = {"color": [3], "normal": [3], "albedo": [3], "motion": [2]}
    passes = {name: random.random([5, 7, *channels.get(name, [])], np.float32) * 1e6 for name in tl.PASSES}
    passes["id"] = passes["id"].astype(np.int32)
    passes["depth"][0, 0] = np.inf
    return tl.Frame(1.5, passes, lambda: np.uint8(np.indices((5, 7, 3)).sum(axis=0) * 10))


def plain(color, size=(48, 32)):
    return tl.Frame(0, {}, lambda: np.full((size[1], size[0], 3), color, np.uint8))


def test_frame_knows_its_time_size_and_passes(frame):
    assert (frame.time, frame.size, frame["motion"].shape) == (1.5, (7, 5), (5, 7, 2))
    with pytest.raises(tl.InputError, match="no pass 'z'; use color, depth, opaque_depth"):
        frame["z"]


@pytest.mark.parametrize(("name", "tolerance"), [("a.png", 0), ("a.PNG", 0), ("a.jpg", 3), ("a.jpeg", 3)])
def test_saved_picture_is_the_frames(frame, tmp_path, name, tolerance):
    frame.save(tmp_path / name)
    np.testing.assert_allclose(np.asarray(Image.open(tmp_path / name), int), frame.picture, atol=tolerance)


@pytest.mark.parametrize(("asked", "held"), [(None, tl.PASSES), (["id", "depth"], ("id", "depth")), ("id", ("id",))])
def test_npz_holds_one_array_a_pass(frame, tmp_path, asked, held):
    frame.save(tmp_path / "a.npz", asked)
    with np.load(tmp_path / "a.npz") as arrays:
        assert tuple(arrays) == held
        for name in held:
            np.testing.assert_array_equal(arrays[name], frame[name], strict=True)


def test_exr_holds_colour_by_default_and_other_passes_as_channels(frame, tmp_path):
    def saved(passes):
        frame.save(tmp_path / "a.exr", passes)
        file = OpenEXR.File(str(tmp_path / "a.exr"), separate_channels=True)
        return {name: channel.pixels for name, channel in file.channels().items()}

    assert set(saved(None)) == set("RGB")
    channels = saved(tl.PASSES)
    assert len(channels) == 14
    expected = {"R": frame["color"][..., 0], "motion.Y": frame["motion"][..., 1], "depth": frame["depth"]}
    for name, values in (expected | {"id": frame["id"]}).items():
        np.testing.assert_array_equal(channels[name], values)


@pytest.mark.parametrize(
    ("name", "passes", "reason"),
    [("a.tiff", None, r"\.png"), ("gone/a.png", None, "no folder"), ("a.png", ["depth"], "only color")],
)
def test_bad_output_is_refused(frame, tmp_path, name, passes, reason):
    with pytest.raises(tl.InputError, match=reason):
        frame.save(tmp_path / name, passes)
    assert not os.listdir(tmp_path)


def test_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (tmp_path / "a.npz").write_text("old")
    with pytest.raises(ValueError, match="Object arrays"):
        tl.Frame(0, {"color": np.ones(9), "id": np.array([None])}, None).save(tmp_path / "a.npz", ["color", "id"])
    assert os.listdir(tmp_path) == ["a.npz"] and (tmp_path / "a.npz").read_text() == "old"


@pytest.mark.parametrize("size", [(48, 32), (33, 17)])
@pytest.mark.parametrize("name", VIDEOS)
def test_video_plays_its_frames_in_their_colours_at_its_rate(tmp_path, name, size):
    with tl.Video(tmp_path / name, fps=12.5) as video:
        for color in COLORS:
            video.add(plain(color, size))
    with av.open(tmp_path / name) as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(len(COLORS)) / 12.5)
    assert (frames[0].width, frames[0].height) == tuple(side + side % 2 * (name == "a.mp4") for side in size)
    for frame, color in zip(frames, COLORS, strict=True):
        if name == "a.gif":
            found = frame.to_ndarray(format="rgb24")[8, 8]
        else:  # decoded as the tags tell a player to: Rec. 709 in limited range
            assert (frame.colorspace, frame.color_range, frame.color_primaries, frame.color_trc) == (1, 1, 1, 13)
            y, u, v = (np.frombuffer(plane, np.uint8)[4].item() for plane in frame.planes)
            y, u, v = (y - 16) / 219, (u - 128) / 224, (v - 128) / 224
            found = 255 * np.array([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u])
        np.testing.assert_allclose(found, color, atol=3)


@pytest.mark.parametrize("name", VIDEOS)
def test_interrupted_video_leaves_the_old_file_and_no_litter(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt), tl.Video(tmp_path / name) as video:
        video.add(plain(9))
        raise KeyboardInterrupt
    assert os.listdir(tmp_path) == [name] and (tmp_path / name).read_text() == "old"


def test_misused_video_says_how(tmp_path):
    path = tmp_path / "a.mp4"
    with pytest.raises(tl.InputError, match="fps: nan"):
        tl.Video(path, float("nan"))
    with pytest.raises(tl.InputError, match="not open"):
        tl.Video(path).add(plain(0))
    with pytest.raises(tl.InputError, match="no frames"), tl.Video(path):
        pass
    with pytest.raises(tl.InputError, match="2x2 and the first was 48x32"), tl.Video(path) as video:
        video.add(plain(0))
        video.add(plain(0, (2, 2)))
    assert not os.listdir(tmp_path)
