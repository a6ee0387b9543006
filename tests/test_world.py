import gc

import pytest
import warp as wp
from support import GLASS, floor, matte, regions

import tarnlight as tl
from tarnlight import bench
from tarnlight.compute.machine import Machine
from tarnlight.frame import PASSES

SIZE = 96, 64


def splash():
    drop = tl.Fill(position=(0.3, 0.55, 0), radius=0.15, velocity=(0, -2, 0))
    return tl.Scene(
        camera=tl.Camera(position=(0, 1.5, 2.2), look_at=(0, 0.2, 0), orbit=20),
        sky=tl.Daylight(),
        liquid=tl.Liquid(bounds=((-1, 0, -1), (1, 1, 1)), cell=0.1, depth=0.3, fill=[drop], ripples=tl.Ripples()),
        objects=[
            floor(matte(0.5), 4),
            tl.Object(name="ball", shape=tl.Sphere(radius=0.3), position=(-0.4, 0.3, 0), material=GLASS),
        ],
        gauges=[tl.Gauge(name="corner", at=(0.9, 0.9))],
    )


def story(device, samples, **options):
    world, frames = tl.World(splash(), device, **options), []
    for _ in range(3):
        world.step(0.05)
        frames.append(world.render(SIZE, samples))
    return b"".join(frame[name].tobytes() for frame in frames for name in PASSES) + frames[-1].picture.tobytes()


@pytest.mark.parametrize("samples", [None, 3])
def test_the_same_seed_gives_the_same_bytes_on_any_number_of_threads(device, samples):
    first = story(device, samples, threads=1)
    assert story(device, samples, threads=3) == first
    assert story(device, samples, seed=1) != first


def test_rendering_changes_nothing_in_the_simulation(device):
    watched, unwatched = tl.World(splash(), device), tl.World(splash(), device)
    for _ in range(3):
        watched.step(0.05)
        unwatched.step(0.05)
        watched.render((32, 32))
    assert watched.measure() == unwatched.measure()
    assert watched.measure()["gauges"]["corner"] == pytest.approx(0.3, abs=0.01)


def test_frames_keep_their_pictures_while_later_ones_are_made(device):
    world = tl.World(tl.Scene(sky=tl.UniformSky()), device)
    frames = []
    for n in range(1, 6):
        world.set("sky.radiance", (n, n, n))
        frames.append(world.render((8, 8 + n // 4)))
    assert [frame["color"].mean() for frame in frames] == [1, 2, 3, 4, 5]


def test_a_world_copies_its_scene(device):
    scene = tl.Scene(sky=tl.UniformSky())
    world = tl.World(scene, device)
    scene.sky.radiance = (2, 2, 2)
    assert world.render((8, 8))["color"].mean() == 1


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("objects.ball.position", (0.2, 0.7, 0.1)),
        ("objects.ball.shape", tl.Prism(side=0.4, height=0.4)),
        ("objects.ball.material", matte(0.2, emission=(3, 1, 0))),
        ("objects", []),
        ("lights", [tl.Point(position=(0, 2, 0))]),
        ("sky", tl.UniformSky()),
        ("liquid.ripples.count", 5),
        ("liquid.ior", 1.1),
        ("liquid.depth", 0.5),
    ],
)
def test_an_edited_world_looks_like_one_that_was_built_so(device, path, value):
    compiled = []
    edited = tl.World(splash(), device, progress=lambda task, *_: compiled.append(task == "Compiling kernels"))
    edited.render(SIZE, 1)
    compiled.clear()
    edited.set(path, value)
    after, built = edited.render(SIZE, 8), tl.World(edited.scene, device).render(SIZE, 8)
    assert not any(compiled)
    assert (after["id"] == built["id"]).mean() > 0.99
    assert regions(after["color"], 2) == pytest.approx(regions(built["color"], 2), rel=0.05)


def test_a_refused_edit_changes_nothing(device):
    world = tl.World(splash(), device)
    before = world.scene
    for path, value in (("objects.ball.shape.radius", -1), ("liquid.cell", 1e-5)):
        with pytest.raises(tl.InputError, match=path):
            world.set(path, value)
    assert world.scene == before


def test_step_advances_exactly(device):
    world = tl.World(splash(), device)
    world.step(0.6123)
    assert world.time == 0.6123 == pytest.approx(world.liquid.time, abs=1e-12)


@pytest.mark.parametrize(
    ("call", "key"),
    [
        (lambda world: world.step(-1), "seconds"),
        (lambda world: world.step(float("nan")), "seconds"),
        (lambda world: world.render((0, 10)), "size"),
        (lambda world: world.render(100), "size"),
        (lambda world: world.render((200_000, 200_000)), "size"),
        (lambda world: world.render(samples=0), "samples"),
    ],
)
def test_bad_arguments_are_refused_by_name(device, call, key):
    with pytest.raises(tl.InputError, match=f"^{key}: "):
        call(tl.World(tl.Scene(), device))


def test_the_pool_benchmark_times_every_stage(device):
    result = bench.water("pool", Machine(device), 0, (64, 36), frames=2)
    assert all(result["stages_ms"][stage] > 0 for stage in ("pressure", "surface", "photons", "camera", "denoise"))
    assert result["figures"]["particles at the start"]["value"] >= 100_000
    assert result["figures"]["divergence left"]["value"] <= 0.1


def test_a_gpus_picture_agrees_with_the_cpus(machine):
    if not (machine.is_cuda and wp.is_cpu_available()):
        pytest.skip("needs a GPU, and Warp's CPU compiler")
    pictures = []
    for device in ("cpu", str(machine.device)):
        world = tl.World(splash(), device)
        world.step(0.1)
        pictures.append(regions(world.render(SIZE)["color"], 4))
    assert pictures[1] == pytest.approx(pictures[0], rel=0.02)


def test_a_fisheye_repeats_on_any_number_of_threads(device):
    scene = splash()
    scene.camera = tl.Camera(position=(-0.4, 0.7, 0.3), look_at=(-0.4, 0.3, 0), lens="fisheye", fov=360)
    first, second = (tl.World(scene, device, threads=n).render((192, 96))["color"] for n in (1, 3))
    assert (first == second).all()


def test_an_edit_that_the_renderer_refuses_changes_nothing(device, tmp_path):
    (tmp_path / "bad.hdr").write_text("not a picture")
    balls = [tl.Object(shape=tl.Sphere(), material=tl.Material(transmission=1, ior=1.1 + n / 500)) for n in range(255)]
    world = tl.World(tl.Scene(sky=tl.UniformSky(), objects=balls[:1]), device)
    before = world.render((8, 8))
    for path, value in [("sky", tl.ImageSky(path=tmp_path / "bad.hdr")), ("objects", balls[::-1])] * 2:
        with pytest.raises(tl.InputError, match=path):
            world.set(path, value)
        assert (world.render((8, 8))["id"] == before["id"]).all()


@pytest.mark.parametrize("option", [{"threads": -1}, {"threads": 1.5}, {"device": 0}, {"progress": 3}, {"seed": -1}])
def test_bad_options_are_refused_by_name(option):
    with pytest.raises(tl.InputError, match=f"^{next(iter(option))}: "):
        tl.World(tl.Scene(), **option)


def test_a_new_size_frees_the_old_buffers_without_the_collector(device):
    def held():
        return sum(getattr(it, "capacity", 0) for it in gc.get_objects() if type(it) is wp.array)

    ball = tl.Object(shape=tl.Sphere(), material=tl.Material(transmission=1))
    world = tl.World(tl.Scene(objects=[ball], sky=tl.Daylight()), device)
    world.render((200, 200), draft=True)
    gc.collect()
    gc.disable()
    try:
        before = held()
        for side in 199, 198, 197:
            world.render((side, side), draft=True)
        assert held() < before + 1e6
    finally:
        gc.enable()
