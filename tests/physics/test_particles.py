import logging
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace
from support import floor, matte

import tarnlight as tl
from tarnlight.formats.checkpoints import read_checkpoint, write_checkpoint

G = 9.81
FLOOR = floor(matte(0.5))
BOX = ((-1, 0, -1), (1, 3, 1))
RAIN = tl.Particles(kind="rain", name="rain", bounds=BOX, count=4000)
SPARKS = tl.Particles(kind="sparks", name="sparks", position=(0, 0.5, 0), rate=2000, lifetime=0.6)
SHOT = replace(SPARKS, rate=600, lifetime=20, spread=0, drag=0, turbulence=0, radius=1e-4, velocity=(0, 0, 0))
POOL = tl.Liquid(bounds=((-1, 0, -1), (1, 1.5, 1)), cell=0.25, depth=1, whitewater=0)


def world_of(device, *emitters, threads=None, **scene):
    return tl.World(tl.Scene(particles=list(emitters), **scene), device, threads=threads)


def volley(device, emitter, **scene):
    """The births of one update."""
    world = world_of(device, emitter, **scene)
    world.step(1 / 60)
    world.set("particles.0.rate", 0)
    return world


def contents(world):
    censuses = map(world.particles, range(len(world.scene.particles)))
    return [np.column_stack([it.ids, it.positions, it.velocities, it.ages]).tobytes() for it in censuses]


def test_without_drag_a_particle_follows_its_parabola(device):
    world = world_of(device, replace(SHOT, velocity=(3, 4, 0), position=(0, 0, 0)))
    world.step(1)
    found = world.particles("sparks")
    t = found.ages[:, None]
    assert found.alive == 600 and np.histogram(t, 6, (0, 1))[0] == pytest.approx(100, abs=1)
    assert found.positions == pytest.approx(t * (3, 4, 0) - t * t * (0, G / 2, 0), abs=1e-4)
    assert found.positions[found.positions[:, 1] > 0, 0].max() == pytest.approx(2 * 3 * 4 / G, abs=0.02)


@pytest.mark.parametrize("drag", [0.5, 200])
def test_drag_brings_a_particle_to_its_terminal_speed_in_the_wind(device, drag):
    world = world_of(device, replace(SHOT, drag=drag, wind=(2, 0, 0), gravity=0.5))
    world.step(2)
    found, terminal = world.particles(), np.array([2, -0.5 * G / drag, 0])
    t = found.ages[:, None]
    assert found.velocities == pytest.approx(-terminal * np.expm1(-drag * t), abs=1e-4)
    assert found.positions - (0, 0.5, 0) == pytest.approx(terminal * (t + np.expm1(-drag * t) / drag), abs=1e-3)


def test_turbulence_has_its_stated_speed_and_gathers_nothing(device):
    snow = tl.Particles(kind="snow", bounds=((0, 0, 0), (8, 8, 8)), count=20000, gravity=0, turbulence=0.2, drag=50)
    world = world_of(device, snow)
    world.step(2)
    found = world.particles()
    assert np.sqrt((found.velocities**2).sum(axis=1).mean()) == pytest.approx(0.2, rel=0.03)
    counts = np.histogramdd(found.positions, (16, 12, 16), ((0, 8), (1, 7), (0, 8)))[0]
    assert counts.var() == pytest.approx(counts.mean(), rel=0.12)  # Poisson's


def test_a_bounce_returns_the_square_of_its_restitution_in_height(device):
    world = volley(device, replace(SHOT, position=(0, 1, 0), bounce=0.6), objects=[FLOOR])
    world.step(0.6)
    found = world.particles()
    assert found.alive == 10
    assert found.positions[:, 1] + found.velocities[:, 1] ** 2 / (2 * G) == pytest.approx(0.36, abs=0.002)
    world.step(3)
    assert np.abs(world.particles().positions[:, 1]).max() < 1e-3


@pytest.mark.parametrize("shape", [tl.Rectangle(size=(8, 8)), tl.Cup(radius=0.8, height=0.5, wall=0.05)])
def test_a_fast_particle_passes_no_thin_wall(device, shape):
    shot = replace(SHOT, bounds=((-4, -4, -4), (4, 4, 4)), velocity=(0, -200, 0), bounce=0.01, collision="bounce")
    world = volley(device, shot, objects=[tl.Object(shape=shape)])
    world.step(0.5)
    assert world.particles().alive == 10 and world.particles().positions[:, 1].min() > -0.25


def test_a_moving_wall_bats_particles_away(device):
    bat = tl.Object(shape=tl.Box(size=(0.02, 2, 2)), position=(-1, 0.5, 0), velocity=(10, 0, 0))
    shot = replace(SHOT, gravity=0, bounce=0.5, bounds=((-5, -1, -1), (5, 2, 1)))
    world = volley(device, shot, objects=[bat])
    world.step(0.2)
    assert world.particles().velocities == pytest.approx(np.tile((15, 0, 0), (10, 1)), abs=0.01)


def test_rain_is_already_falling_and_none_is_under_a_roof(device):
    roof = tl.Object(shape=tl.Box(size=(1.2, 0.01, 3)), position=(0.6, 2, 0))
    world = world_of(device, replace(RAIN, turbulence=0), objects=[FLOOR, roof])
    for _ in range(2):
        found = world.particles("rain")
        x, y, _ = found.positions.T
        assert found.velocities[:, 1] == pytest.approx(-G / 1.2, rel=1e-4)
        assert not ((x > 0) & (y < 2)).any()
        assert np.histogram(y[x < 0], 3, (0, 3))[0] == pytest.approx(4000 / 6, rel=0.12)
        world.step(1.1)


@pytest.mark.parametrize("solver", ["apic", "waves"])
def test_snow_keeps_to_the_water_and_rain_to_the_air(device, solver):
    liquid, snow = replace(POOL, solver=solver), tl.Particles(kind="snow", count=3000, gravity=-0.2)
    world, plain = world_of(device, snow, RAIN, liquid=liquid), world_of(device, liquid=liquid)
    for _ in range(2):
        flakes, drops = (world.particles(n).positions[:, 1] for n in range(2))
        assert len(flakes) > 2950 and flakes.max() == pytest.approx(1, abs=0.02)
        assert drops.min() == pytest.approx(1, abs=0.02)
        world.step(0.1)
        plain.step(0.1)
    assert world.measure() == plain.measure()


def test_alive_and_free_make_the_capacity_through_an_overflow(device, caplog):
    world, alive = world_of(device, replace(SPARKS, count=501), objects=[FLOOR]), []
    with caplog.at_level(logging.WARNING, "tarnlight"):
        for frame in range(150):
            if frame == 80:
                world.set("particles.sparks.rate", 0)
            world.step(1 / 60)
            found = world.particles()
            assert len(set(found.ids.tolist())) + found.free == found.capacity == 501
            alive.append(found.alive)
    assert max(alive) == 501 and alive[-1] == 0
    assert len(caplog.records) == 1 and "particles.sparks has filled its pool of 501" in caplog.text


def test_the_sort_puts_neighbours_side_by_side_and_loses_none(device):
    world = world_of(device, tl.Particles(kind="snow", bounds=BOX, count=40000, lifetime=1e4))
    before = world.particles()
    world.step(1e-6)
    after = world.particles()
    assert np.array_equal(np.sort(before.ids), np.sort(after.ids))
    strides = [np.linalg.norm(np.diff(it.positions, axis=0), axis=1).mean() for it in (before, after)]
    assert strides[1] < strides[0] / 8


def test_runs_repeat_whatever_the_threads_and_after_a_reset(device):
    worlds = [world_of(device, replace(RAIN, count=70000), SPARKS, objects=[FLOOR], threads=n) for n in (1, 3)]
    worlds[1].step(0.1)
    worlds[1].reset()
    for world in worlds:
        world.step(0.2)
    assert contents(worlds[0]) == contents(worlds[1])
    worlds[1].reset(seed=1)
    worlds[1].step(0.2)
    assert contents(worlds[0]) != contents(worlds[1])


def test_snapshots_and_saved_states_carry_on_bit_for_bit(device, tmp_path):
    paddle = tl.Object(shape=tl.Box(size=(1, 0.1, 0.3)), position=(0, 1, 0), spin=(0, 0, 200))
    world = world_of(device, RAIN, SPARKS, objects=[FLOOR, paddle])
    world.step(0.8)
    snapshot = world.snapshot()
    world.save(tmp_path / "a.state")
    world.step(0.5)
    expected = contents(world)
    world.update({"particles.rain": None, "particles.sparks.count": 50})
    world.restore(snapshot)
    for other in world, tl.World.load(tmp_path / "a.state", device):
        other.step(0.5)
        assert contents(other) == expected
    saved = read_checkpoint(tmp_path / "a.state")
    saved.arrays["particles/1/stack"][:] = 1 << 30
    write_checkpoint(tmp_path / "a.state", saved)
    with pytest.raises(tl.InputError, match=r"is damaged: particles\.sparks"):
        tl.World.load(tmp_path / "a.state", device)


def test_edits_keep_the_particles_that_are_in_flight(device):
    world = world_of(device, SPARKS)
    world.step(0.3)
    before, capacity = contents(world), world.particles().capacity
    world.update({"particles.sparks.position": (5, 0, 0), "particles.sparks.rate": 20000})
    with pytest.raises(tl.InputError):
        world.set("particles.sparks.source", "top")
    assert contents(world) == before and world.particles().capacity > capacity
    world.set("particles.1", RAIN)
    assert world.particles("rain").alive > 3900
    world.set("particles.sparks.count", 100)
    world.step(0.1)
    assert world.particles().alive + world.particles().free == 100
    with pytest.raises(tl.InputError, match="did you mean rain"):
        world.particles("rian")


@pytest.mark.parametrize(
    ("emitters", "message"),
    [
        ([tl.Particles(kind="rain")], r"particles\.0: has nowhere to start"),
        ([RAIN, RAIN], r"particles\.1\.name: .* rename one"),
        ([replace(RAIN, bounds=BOX[::-1])], r"particles\.rain\.bounds: x runs"),
        ([replace(RAIN, position=(9, 0, 0))], r"particles\.rain\.position: lies outside"),
        ([replace(SPARKS, rate=1e9)], r"particles\.sparks\.rate: .* lower rate or lifetime"),
        ([replace(RAIN, kind="hail")], r"particles\.rain\.kind"),
        ([replace(RAIN, drag=float("nan"))], r"particles\.rain\.drag"),
    ],
)
def test_a_refusal_names_the_key(device, emitters, message):
    with pytest.raises(tl.InputError, match=message):
        world_of(device, *emitters)


def test_a_world_without_particles_imports_none_of_their_kernels():
    code = "import sys, tarnlight as tl; tl.World(tl.Scene(), 'cpu').step(1); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not any(name in modules for name in ("physics.particles", "motes.particles", "motes.streaks", "swarms"))
