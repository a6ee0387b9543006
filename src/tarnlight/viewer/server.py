"""Serves the page and its socket from a thread of its own. Nothing that a client does makes the world wait.

Each kind of news has one slot, and a client is sent whatever is in it when it is ready. So a slow one skips ahead.
"""

import asyncio
import base64
import hashlib
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web

from tarnlight.scene.errors import InputError
from tarnlight.viewer import messages
from tarnlight.viewer.access import Door

PAGE = Path(__file__).parent / "page"
SCRIPTS = "elements", "link", "input", "fields", "panel", "sound", "main"
DOWNLOADS = "screenshot.png", "world.state", "scene.toml"
PICTURE = "picture"
MOST_CLIENTS, MOST_WAITING = 8, 64  # the second is of messages; beyond it their senders wait
UNSEEN = 3  # pictures that may be on their way to a client
HEARTBEAT, PAUSE = 10.0, 0.001  # seconds; the pause follows every few messages, so that a flood only slows its sender
RELEASES: dict[type, messages.AnyMessage] = {
    messages.Keys: messages.Keys(),
    messages.Pointer: messages.Pointer("cancel"),
}
Download = tuple[Path, Future[None]]


class _Client:
    def __init__(self) -> None:
        self.news, self.unseen = asyncio.Event(), 0
        self.options: messages.Options | None = None
        self.releases: dict[type, messages.AnyMessage] = {}
        """Of whatever it may have left held down."""


class Server:
    def __init__(self, door: Door) -> None:
        self._door, self._page = door, _assembled_page()
        self.inbox: deque[messages.AnyMessage] = deque()
        self.downloads: deque[Download] = deque()
        """Files for the world's thread to write, whose names are among DOWNLOADS."""
        self._slots: dict[str, str | bytes] = {}
        self._clients: set[_Client] = set()
        self._loop, self._closing, self._saving = asyncio.new_event_loop(), asyncio.Event(), asyncio.Lock()
        self._thread = threading.Thread(target=self._run, name="tarnlight server", daemon=True)
        self._thread.start()

    @property
    def is_watched(self) -> bool:
        return bool(self._clients)

    def tell(self, kind: str, **fields: object) -> None:
        text = msgspec.json.encode({"kind": kind, **fields}).decode()
        if text != self._slots.get(kind):
            self.publish(kind, text)

    def publish(self, kind: str, data: str | bytes) -> None:
        self._slots[kind] = data
        self._loop.call_soon_threadsafe(self._rouse)

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    def _rouse(self) -> None:
        for client in self._clients:
            client.news.set()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        app = web.Application(middlewares=[self._guard])
        app.add_routes([web.get("/", self._show), web.get("/socket", self._talk), web.get("/save/{name}", self._save)])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, self._door.socket).start()
        await self._closing.wait()
        await runner.cleanup()

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        if not self._door.admits(request.query.get("token", ""), request.headers):
            raise web.HTTPForbidden(text="Open the whole address that Tarnlight printed, with its token.")
        return await handler(request)

    async def _show(self, request: web.Request) -> web.Response:
        text, policy = self._page
        headers = {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer", "Cache-Control": "no-store"}
        return web.Response(text=text, content_type="text/html", headers=headers)

    async def _save(self, request: web.Request) -> web.StreamResponse:
        name = request.match_info["name"]
        if name not in DOWNLOADS:
            raise web.HTTPNotFound
        if self._saving.locked():
            raise web.HTTPConflict(text="Another file is being saved; try again when it is done.")
        async with self._saving:
            with TemporaryDirectory(prefix="tarnlight-") as folder:
                path, written = Path(folder, name), Future[None]()
                self.downloads.append((path, written))
                try:
                    await asyncio.wrap_future(written)
                except (InputError, OSError) as error:
                    raise web.HTTPConflict(text=str(error)) from None
                response = web.StreamResponse(headers={"Cache-Control": "no-store"})
                response.content_length = path.stat().st_size
                with suppress(ConnectionError, TimeoutError), path.open("rb") as file:
                    await response.prepare(request)
                    while chunk := file.read(1 << 18):
                        await asyncio.wait_for(response.write(chunk), HEARTBEAT)
                response.force_close()
                return response

    async def _talk(self, request: web.Request) -> web.StreamResponse:
        if len(self._clients) >= MOST_CLIENTS:
            raise web.HTTPServiceUnavailable(text=f"{MOST_CLIENTS} pages are open already.")
        socket, client = (
            web.WebSocketResponse(heartbeat=HEARTBEAT, max_msg_size=messages.LONGEST, compress=False),
            _Client(),
        )
        self._clients.add(client)
        try:
            await socket.prepare(request)
            sending = asyncio.create_task(self._send(socket, client))
            try:
                await self._listen(socket, client)
            finally:
                sending.cancel()
        finally:
            self._clients.discard(client)
            self.inbox.extend([*client.releases.values(), *(it.options for it in self._clients if it.options)])
        return socket

    async def _listen(self, socket: web.WebSocketResponse, client: _Client) -> None:
        count = 0
        async for received in socket:
            try:
                message = messages.decode(received.data if received.type == WSMsgType.TEXT else "")
            except (msgspec.DecodeError, RecursionError):
                await socket.close(code=WSCloseCode.UNSUPPORTED_DATA)
                return
            if isinstance(message, messages.Seen):
                client.unseen = max(client.unseen - 1, 0)
                client.news.set()
            else:
                self.inbox.append(message)
                client.options = message if isinstance(message, messages.Options) else client.options
                if release := RELEASES.get(type(message)):
                    client.releases[type(message)] = release
            if (count := count + 1) % 4 == 0:
                await asyncio.sleep(PAUSE)
            while len(self.inbox) > MOST_WAITING:
                await asyncio.sleep(10 * PAUSE)

    async def _send(self, socket: web.WebSocketResponse, client: _Client) -> None:
        sent: dict[str, str | bytes] = {}
        with suppress(ConnectionError):
            while True:
                client.news.clear()
                for kind, data in sorted(self._slots.copy().items(), key=lambda slot: slot[0] == PICTURE):  # news first
                    if sent.get(kind) is not data and (kind != PICTURE or client.unseen < UNSEEN):
                        sent[kind], client.unseen = data, client.unseen + (kind == PICTURE)
                        await (socket.send_str(data) if isinstance(data, str) else socket.send_bytes(data))
                await client.news.wait()


def _assembled_page() -> tuple[str, str]:
    """One file, and the policy that lets nothing else run in it."""
    style = (PAGE / "style.css").read_text("utf-8")
    script = "\n".join((PAGE / f"{name}.js").read_text("utf-8") for name in SCRIPTS)
    text = (PAGE / "index.html").read_text("utf-8").replace("/* style */", style).replace("/* script */", script)
    hashes = (base64.b64encode(hashlib.sha256(part.encode()).digest()).decode() for part in (style, script))
    policy = "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; connect-src 'self'; img-src data:"
    return text, policy.format(*hashes) + "; frame-ancestors 'none'"
