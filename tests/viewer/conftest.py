import threading
import time

import pytest

import tarnlight as tl


@pytest.fixture
def serve(device):
    """Plays a scene, or a world, in a thread until the test ends."""
    running = []

    def serve(scene, **options):
        world = scene if isinstance(scene, tl.World) else tl.World(scene, device)
        viewer = tl.Viewer(world, port=0, **options)
        running.append((viewer, threading.Thread(target=viewer.run)))
        running[-1][1].start()
        return viewer

    yield serve
    for viewer, thread in running:
        has_died = not thread.is_alive()
        viewer.stop()
        thread.join()
        viewer.close()
        assert not has_died


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 120  # long enough to compile
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return found

    return wait


@pytest.fixture
def yard():
    floor = tl.Object(name="floor", shape=tl.Box(size=(40, 1, 40)), position=(0, -0.5, 0))
    red = tl.Material(color=(0.8, 0.1, 0.1))
    ball = tl.Object(name="ball", shape=tl.Sphere(), position=(0, 0.5, 0), material=red, body=tl.Body(density=500))
    camera = tl.Camera(position=(0, 2, 6), look_at=(0, 0.5, 0))
    return tl.Scene(objects=[floor, ball], camera=camera, sky=tl.Daylight())
