"""The viewer's frame rate and delay, as a client on this machine sees them while it drags the camera.

python benchmarks/viewer.py [SCENE ...]
"""

import asyncio
import math
import signal
import subprocess
import sys
import time

import aiohttp
import numpy as np
import simplejpeg
from yarl import URL

WARM_UP, TIMED = 4, 8  # seconds
POINTER_RATE = 125  # of a mouse's reports


async def drag(link, sent):
    await link.send_json({"kind": "pointer", "phase": "down", "x": 0.02, "y": 0.02})
    while True:
        sent.append(time.perf_counter())
        await link.send_json(
            {"kind": "pointer", "phase": "move", "x": 0.02 + 0.06 * math.sin(sent[-1] - sent[0]), "y": 0.02}
        )
        await link.send_json({"kind": "mark", "number": len(sent)})
        await asyncio.sleep(1 / POINTER_RATE)


async def watch(url):
    """Each input waits until the first picture that was drawn after it."""
    sent, delays, pictures, answered, start, speed = [], [], [], 0, None, 0
    async with aiohttp.ClientSession() as session, session.ws_connect(url) as link:
        await link.send_json({"kind": "options", "width": 1280, "height": 720, "sound": True})
        async for message in link:
            now = time.perf_counter()
            if isinstance(message.data, str):
                speed = message.json().get("speed", speed)
                continue
            await link.send_json({"kind": "seen"})
            if start is None:
                start, dragging = now + WARM_UP, asyncio.create_task(drag(link, sent))
            mark = int.from_bytes(message.data[:4], "little")
            if now > start + TIMED:
                break
            if now > start:
                delays += [now - then for then in sent[answered:mark]]
                pictures.append((len(message.data), *simplejpeg.decode_jpeg_header(message.data[4:])[:2]))
            answered = mark
        dragging.cancel()
    size, rows, columns = np.mean(pictures, axis=0)[0], *np.min(pictures, axis=0)[1:]
    median, worst = 1000 * np.percentile(delays, [50, 99])
    return (
        f"{len(pictures) / TIMED:.1f} frames a second of {columns} x {rows} or more, {size / 1000:.0f} kB each; "
        f"input to frame {median:.1f} ms, 99th percentile {worst:.1f}; simulated at {speed:.2f} of the wall's pace"
    )


for name in sys.argv[1:] or ["pool"]:
    command = [sys.executable, "-m", "tarnlight", "view", name, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            address = next(line for line in viewer.stdout if line.startswith("Open ")).split()[1]
            print(f"{name}: {asyncio.run(watch(URL(address).with_path('/socket', keep_query=True)))}")
        finally:
            viewer.send_signal(signal.SIGTERM)
