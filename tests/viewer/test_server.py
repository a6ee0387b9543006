"""The viewer, as a scripted client on this machine meets it."""

import asyncio
import http.client
import io
import json
import random
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import numpy as np
import pytest
from PIL import Image
from yarl import URL

import tarnlight as tl
from tarnlight.cli import main
from tarnlight.viewer import server

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def status(url, **headers):
    connection = http.client.HTTPConnection(url.host, url.port)
    connection.request("GET", url.raw_path_qs, headers=headers)
    with connection.getresponse() as response:
        connection.close()
        return response.status


def talk(viewer, script):
    """Runs `script(socket)`, in a thread of its own since Playwright keeps a loop in this one."""

    async def run():
        url = URL(viewer.url).with_path("/socket", keep_query=True)
        async with aiohttp.ClientSession() as session, session.ws_connect(url) as link:
            await link.send_json({"kind": "options", "width": 64, "height": 48})
            return await asyncio.wait_for(script(link), 120)

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, run()).result()


async def answer(link, *messages):
    """The first picture after them, and the news up to it."""
    mark, news = random.getrandbits(32), {}
    for message in *messages, {"kind": "mark", "number": mark}:
        await link.send_json(message)
    async for received in link:
        if isinstance(received.data, str):
            news[received.json()["kind"]] = received.json()
            continue
        await link.send_json({"kind": "seen"})
        if int.from_bytes(received.data[:4], "little") == mark:
            return np.asarray(Image.open(io.BytesIO(received.data[4:]))), news


def test_it_listens_on_loopback_and_admits_only_its_token_host_and_origin(serve, yard):
    url = URL(serve(yard).url)
    assert url.host == "127.0.0.1" and len(url.query["token"]) >= 32 and serve(yard).url[-32:] != url.query["token"]
    for path, headers, admitted in ("/", {}, 200), ("/save/scene.toml", {}, 200), ("/socket", UPGRADE, 101):
        own = url.with_path(path, keep_query=True)
        assert status(own, **headers) == admitted
        assert status(own, **headers, Host="localhost:9", Origin="http://localhost:9") == admitted  # a tunnel
        for wrong in {}, {"token": "x"}, {"token": "é"}:
            assert status(own.with_query(wrong), **headers) == 403
        for foreign in (
            {"Host": "example.test"},
            {"Host": "10.0.0.1"},
            {"Origin": "http://localhost:9"},
            {"Origin": "null"},
        ):
            assert status(own, **headers, **foreign) == 403
    assert status(url.with_path("/save/..%2Fscene.toml", encoded=True, keep_query=True)) == 404


def test_interpolated_pictures_come_evenly_between_traced_ones_and_are_counted_apart(serve, yard):
    yard.camera.orbit = 30
    viewer = serve(yard, on_step=lambda *_: time.sleep(0.1))

    async def script(link):
        await answer(link, {"kind": "options", "width": 64, "height": 48, "interpolate": True})
        figures, arrivals = [], []
        async for received in link:
            if not isinstance(received.data, str):
                arrivals += [time.perf_counter()] if figures else []
                await link.send_json({"kind": "seen"})
            elif received.json().get("interpolated"):
                figures.append(received.json())
            if len(arrivals) > 20:
                return figures[-1], np.diff(arrivals)

    figures, gaps = talk(viewer, script)
    assert figures["interpolated"] == figures["fps"] < 10
    assert np.percentile(gaps, 25) > 0.03 and np.median(gaps) < 0.75 / figures["fps"]


def test_a_busy_port_gets_one_line(capfd):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert main(["view", "cornell", "--port", str(port)]) == 2
    assert capfd.readouterr().err == f"tarnlight: port: {port} is in use; choose another, or 0 for any that is free\n"


def test_a_message_cannot_name_a_file(serve, yard, tmp_path):
    for name in "sky.png", "other.png":
        Image.new("RGB", (4, 2), "white").save(tmp_path / name)
    yard.sky, other = tl.ImageSky(path=str(tmp_path / "sky.png")), str(tmp_path / "other.png")
    viewer = serve(yard)
    edits = [
        ("objects.0.shape.outside", True),
        ("sky.path", other),
        ("sky", {"type": "image", "path": other}),
        ("objects", [{"shape": {"path": other}}]),
        ("clouds.weather", other),
        ("media.0.density", other),
        ("media", [{"density": other}]),
    ]

    async def script(link):
        heard = [(await answer(link))[1]]
        for path, value in edits:
            heard.append((await answer(link, {"kind": "edit", "path": path, "value": value}))[1])
        return heard

    heard = talk(viewer, script)
    assert all("cannot name a file" in news["notice"]["text"] for news in heard[1:])
    assert viewer.world.scene.sky == yard.sky and str(tmp_path) not in json.dumps(heard)


def test_nonsense_never_stops_the_world(serve, yard, until):
    viewer, chance = serve(yard), random.Random(0)
    paths = [
        "camera",
        "camera.fov",
        "camera.position.7",
        "objects.1",
        "objects.ball.body",
        "lights.0",
        "sky.type",
        "",
        "a.b",
    ]
    values = [None, -1, 10**400, "x", [], [[[]]], {}, {"type": []}, {"type": "x"}, True, [1, 2, 3]]
    actions = "fly", "first person", "board", "valve", "flashlight", "buoyancy", "home", "reset", "x"

    async def fumble(link):
        for _ in range(300):
            edit = {"kind": "edit", "path": chance.choice(paths), "value": chance.choice(values)}
            pointer = {"kind": "pointer", "phase": chance.choice(["down", "move", "up"]), "x": chance.uniform(-1, 2)}
            keys = {"kind": "keys", "held": chance.sample(["KeyW", "KeyD", "Space", "KeyC", "x"], 2)}
            press, choice = (
                {"kind": "press", "action": chance.choice(actions)},
                {"kind": "choose", "what": "camera", "name": "x"},
            )
            await link.send_json(
                chance.choice([edit, edit, pointer, keys, press, choice, {"kind": "wheel", "turns": -10}])
            )
        await answer(link)

    talk(viewer, fumble)
    for garbage in (
        "{",
        '{"kind": "open"}',
        '{"kind": "wheel", "turns": 1e99}',
        '{"kind": "edit", "value": ' + "[" * 9000,
        "x" * 99999,
        b"\0",
    ):

        async def garble(link, garbage=garbage):
            await (link.send_str if isinstance(garbage, str) else link.send_bytes)(garbage)
            async for _ in link:
                pass

        talk(viewer, garble)  # returns only if the socket is closed
    before = viewer.world.time
    until(lambda: viewer.world.time > before)


def test_a_client_that_stops_answering_is_sent_no_more_pictures_and_holds_nobody_up(serve, yard):
    steps = []
    yard.camera.orbit = 10
    viewer = serve(yard, on_step=lambda *_: steps.append(1))

    async def script(link):
        await answer(link)
        start, pictures = len(steps), 0
        while len(steps) < start + 100:
            pictures += isinstance((await link.receive()).data, bytes)
        return pictures

    assert talk(viewer, script) <= server.UNSEEN


def test_on_step_pushes_a_body_and_can_stop_it(device, yard):
    heard = []

    def on_step(world, seconds, keys):
        heard.append(seconds)
        world["ball"].force = (world["ball"].mass, 0, 0)
        if world.time > 0.3:
            viewer.stop()

    with tl.Viewer(tl.World(yard, device), on_step, port=0) as viewer:
        viewer.run()
    assert sum(heard) == pytest.approx(viewer.world.time) and viewer.world["ball"].velocity[0] > 0.15
    socket.create_server(("127.0.0.1", URL(viewer.url).port)).close()


def test_a_frame_shows_itself_in_a_notebook(device, yard):
    frame = tl.World(yard, device).render((16, 8))
    assert (np.asarray(Image.open(io.BytesIO(frame._repr_png_()))) == frame.picture).all()


def test_ctrl_c_ends_it_between_two_steps(device, yard, capsys):
    steps = []

    def on_step(world, seconds, keys):
        steps.append(seconds)
        if len(steps) == 3:
            signal.raise_signal(signal.SIGINT)

    world = tl.World(yard, device)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    tl.view(world, on_step, port=0, browser=False)
    assert len(steps) == 3 and world.time == pytest.approx(sum(steps))
    assert "Open http://127.0.0.1:" in capsys.readouterr().out


def test_the_picture_grows_to_its_full_size_once_the_ball_has_come_to_rest(serve, yard):
    async def script(link):
        await link.send_json({"kind": "options", "width": 480, "height": 270, "fps": 144})
        while (await answer(link))[0].shape != (270, 480, 3):
            pass

    viewer = serve(yard)
    talk(viewer, script)
    assert not viewer.is_paused


def test_a_download_that_is_not_read_gives_way_to_the_next(serve, yard, until, monkeypatch):
    monkeypatch.setattr(server, "HEARTBEAT", 0.3)
    monkeypatch.setattr(tl.World, "save", lambda world, path: path.write_bytes(bytes(1 << 25)))
    url = URL(serve(yard).url)
    stalled = http.client.HTTPConnection(url.host, url.port)
    stalled.request("GET", url.with_path("/save/world.state", keep_query=True).raw_path_qs)
    with stalled.getresponse():
        until(lambda: status(url.with_path("/save/scene.toml", keep_query=True)) == 200)
    stalled.close()
