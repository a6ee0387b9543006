"""The page, in headless Chromium."""

import os
import shutil

import av
import numpy as np
import pytest
from PIL import Image

import tarnlight as tl
from tarnlight.viewer.reloading import Reloader

BRIGHTNESS = """() => {
  const canvas = document.getElementById("picture");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.reduce((sum, value, n) => sum + (n % 4 === 1 ? value : 0), 0) / (data.length / 4);
}"""
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser, serve):
    page, faults = browser.new_page(viewport={"width": 640, "height": 400}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
    yield page
    page.close()
    assert faults == []


def visit(page, viewer):
    page.goto(viewer.url)
    page.wait_for_selector("#rate:has-text('fps')")
    page.wait_for_selector("#waiting", state="hidden")
    return viewer.world


def test_keys_roll_the_ball_and_the_page_fetches_nothing_else(page, serve, yard, until):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    viewer = serve(yard)
    world = visit(page, viewer)
    page.keyboard.down("d")
    until(lambda: world["ball"].position[0] > 1)
    page.keyboard.up("d")
    page.keyboard.press("p")
    page.wait_for_selector("#pause:has-text('Play')")
    assert abs(world["ball"].position[2]) < 0.05 and world["ball"].spin[2] < -30
    paused = world.time
    page.keyboard.press(".")
    assert until(lambda: world.time - paused) == pytest.approx(1 / 60)
    page.keyboard.press("h")
    assert "Flashlight" in page.inner_text("#help") and fetched == [viewer.url]


def test_the_interpolate_switch_shows_both_rates(page, serve, yard):
    yard.camera.orbit = 30
    visit(page, serve(yard))
    assert "interpolated" not in page.inner_text("#rate")
    page.keyboard.press("o")
    page.get_by_label("interpolate").check()
    page.wait_for_selector("#rate:has-text('traced +'):has-text('interpolated')")
    page.get_by_label("interpolate").uncheck()
    page.wait_for_selector("#rate:not(:has-text('interpolated'))")


def test_a_click_digs_and_a_right_click_builds(page, serve, device, until):
    land = tl.Object(shape=tl.Voxels(size=(4, 2, 4)), position=(0, -1, 0))
    camera = tl.Camera(position=(0, 4, 4), look_at=(0, 0, 0))
    world = tl.World(tl.Scene(objects=[land], camera=camera, sky=tl.Daylight()), device)
    world[0].voxels[:, :15] = 1
    found = []
    visit(page, serve(world, on_step=lambda world, *_: found.append(world[0].voxels[...])))
    page.mouse.click(320, 200)
    until(lambda: not found[-1][:, :15].all())
    assert np.argwhere(found[-1][:, :15] == 0).mean(axis=0)[::2] == pytest.approx((19.5, 14.5), abs=0.5)
    page.mouse.click(400, 200, button="right")
    until(lambda: (found[-1] == 10).any())


def test_a_slider_changes_the_picture_and_not_the_simulation(page, serve, yard, until):
    times = []
    world = visit(page, serve(yard, on_step=lambda world, *_: times.append(world.time)))
    bright = page.evaluate(BRIGHTNESS)
    page.keyboard.press("o")
    page.click("[data-path=sky] > summary")
    page.click("[data-path='sky.elevation'] input[type=range]", position={"x": 12, "y": 8})
    until(lambda: page.evaluate(BRIGHTNESS) < 0.5 * bright)
    assert world.scene.sky.elevation < 5 and times == sorted(times)
    page.click("#lightings >> text=As it began")
    until(lambda: page.evaluate(BRIGHTNESS) > 0.9 * bright)
    page.fill("[data-path='sky.haze'] input[type=number]", "99")
    page.keyboard.press("Enter")
    page.wait_for_selector("#notice:has-text('sky.haze')")
    until(lambda: page.input_value("[data-path='sky.haze'] input[type=number]") == "1")


def test_the_panel_has_every_key_of_a_preset(page, serve):
    scene = tl.load("pool")
    scene.liquid.cell, scene.objects = 1.0, scene.objects[:2]
    visit(page, serve(scene))
    page.keyboard.press("o")
    while page.evaluate("[...document.querySelectorAll('details:not([open])')].map((it) => (it.open = true)).length"):
        page.wait_for_timeout(50)
    paths = page.evaluate("[...document.querySelectorAll('[data-path]')].map((it) => it.dataset.path)")
    for table, kind in ("liquid", tl.Liquid), ("quality", tl.Quality), ("objects.prism.material", tl.Material):
        assert {f"{table}.{key}" for key in kind.__struct_fields__} <= set(paths)


def test_a_page_that_loses_its_socket_comes_back_to_the_same_world(page, serve, yard, until):
    page.add_init_script(
        "window.WebSocket = class extends WebSocket { constructor(url) { window.last = super(url); } }"
    )
    world = visit(page, serve(yard))
    page.keyboard.down("d")
    until(lambda: world["ball"].force.any())
    page.evaluate("(window.first = last).close()")
    until(lambda: not world["ball"].force.any())
    left = world.time
    until(lambda: page.evaluate("last !== first && last.readyState === WebSocket.OPEN"))
    page.wait_for_selector("#waiting", state="hidden")
    page.keyboard.press("p")
    page.wait_for_selector("#pause:has-text('Play')")
    assert world.time > left


def test_names_and_errors_arrive_as_text_and_a_mended_file_reloads(page, serve, yard, tmp_path, until):
    name, path = "<img src=x onerror=alert(1)>", tmp_path / "yard.toml"
    yard.objects[0].name, yard.cameras = name, [tl.Camera(name=name)]
    path.write_text(tl.to_toml(yard))
    viewer = serve(yard, title=name)
    viewer.reloader = Reloader(path, lambda: tl.load(path), tl.load(path))
    world = visit(page, viewer)
    page.keyboard.press("o")
    page.click("[data-path=objects] > summary")
    path.write_text(f'"{name}" = 1')
    page.wait_for_selector("#error")
    assert all(name in page.inner_text(where) for where in ("#error", "#title", "#cameras", "[data-path=objects]"))
    broken = world.time
    until(lambda: world.time > broken)
    yard.objects[1].material = tl.Material(metallic=1)
    path.write_text(tl.to_toml(yard))
    page.wait_for_selector("#error", state="hidden")
    assert world.scene.objects[1].material.metallic == 1 and world.time > broken and not page.query_selector("img")


def test_what_the_page_saves_opens_again(page, serve, yard, tmp_path, device):
    visit(page, serve(yard))
    page.keyboard.press("o")
    page.keyboard.press("f")
    page.click("#record")
    page.wait_for_timeout(700)
    for button in "Screenshot", "Checkpoint", "Scene", "Stop":
        with page.expect_download() as download:
            page.click(f".chips >> text={button}")
        download.value.save_as(tmp_path / download.value.suggested_filename)
    assert np.asarray(Image.open(tmp_path / "Tarnlight.png")).std() > 10
    assert tl.World.load(tmp_path / "Tarnlight.state", device).time > 0
    assert tl.load(tmp_path / "Tarnlight.toml").objects == tl.World(yard, device).scene.objects
    with av.open(tmp_path / "Tarnlight.webm") as video:
        assert video.streams.audio and next(video.decode(video=0)).to_ndarray(format="rgb24").shape == (400, 640, 3)


def test_a_blow_is_heard_at_the_volume_that_is_set(page, serve, yard, until):
    page.add_init_script("""window.MediaStreamAudioDestinationNode = class extends MediaStreamAudioDestinationNode {
      constructor(audio) {
        super(audio);
        const ear = new AnalyserNode(audio, { fftSize: 32768 }), samples = new Float32Array(32768);
        audio.createMediaStreamSource(this.stream).connect(ear);
        window.loudness = () => (ear.getFloatTimeDomainData(samples), Math.max(...samples));
      }
    }""")
    visit(page, serve(yard))
    page.keyboard.down("Space")
    until(lambda: page.evaluate("loudness()") > 0.02)
    page.keyboard.press("o")
    page.fill("#options input[type=number] >> nth=0", "0")
    page.keyboard.press("Enter")
    until(lambda: page.evaluate("loudness()") < 1e-4)
