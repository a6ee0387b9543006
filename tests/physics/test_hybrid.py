import numpy as np
import pytest
from physics.tanks import world_of
from PIL import Image

import tarnlight as tl


def hybrid(device, size, *objects, cell=0.25, depth=1.0, solver="hybrid", **keys):
    return world_of(device, size, cell, *objects, depth=depth, solver=solver, **keys)


def ball(position, name="ball"):
    return tl.Object(name=name, shape=tl.Sphere(radius=0.5), position=position, body=tl.Body(density=499))


def gauged(world, points, seconds, fps=10):
    return np.array([world.step(1 / fps) or world.heights(points) for _ in range(round(seconds * fps))])


def test_calm_water_has_no_particles_and_a_float_has_a_small_still_region(device):
    world = hybrid(device, (16, 2, 8))
    world.step(0.1)
    assert world.liquid.particle_count == 0
    assert world.measure()["liquid"]["volume"] == pytest.approx(128, rel=1e-6)
    world = hybrid(device, (16, 2, 8), ball((3, 1, 4)), ball((13, 1, 4), "other"))
    world.step(0.5)
    columns = world.liquid.regions.any(axis=1)
    assert columns[[12, 52]].all()
    assert not columns[26:38].any()
    assert world.measure()["liquid"]["volume"] == pytest.approx(128 - np.pi / 6, abs=0.02)
    assert world.heights([(x, 2.8) for x in np.arange(0.1, 8, 0.1)]) == pytest.approx(1, abs=0.002)
    assert world["ball"].position[1] == pytest.approx(1, abs=0.015)


def test_a_wave_crosses_a_region_with_little_reflected(device):
    """A packet leaves the near wall. A trickle keeps a region alive in its way."""
    k, length = 2 * np.pi / 6, 72
    weights = np.exp(-0.5 * ((np.arange(1, 50) * np.pi / length - k) * 4.5) ** 2)
    modes = [tl.Mode(index=(n + 1, 0), amplitude=0.03 * weight / weights.sum()) for n, weight in enumerate(weights)]
    trickle, points = tl.Inlet(position=(28, 1.8, 0.25), radius=0.5, speed=1e-9), [(14, 0.25), (34, 0.25)]
    worlds = (hybrid(device, (length, 2, 0.5), waves=tl.Waves(modes=modes), inlets=some) for some in ([], [trickle]))
    free, crossed = (gauged(world, points, 25, 4) - 1 for world in worlds)
    assert np.abs(crossed - free)[:, 0].max() < 0.05 * np.abs(free[:, 0]).max()
    assert np.abs(crossed[:, 1]).max() > 0.7 * np.abs(free[:, 1]).max()


def test_a_splash_matches_particles_alone_and_then_its_region_vanishes(device):
    """It falls in a corner, whose walls mirror it."""
    points, drop = [(r, 0.2) for r in (1.5, 2.5, 4, 5.5)], tl.Fill(position=(0, 2, 0), radius=0.75)
    worlds = [hybrid(device, (7, 3, 7), solver=solver, fill=[drop], whitewater=0) for solver in ("apic", "hybrid")]
    full, mixed = (gauged(world, points, 3) - 1 for world in worlds)
    assert np.abs(mixed - full).max() < 0.1 * np.abs(full).max()
    worlds[1].step(13)
    liquid = worlds[1].measure()["liquid"]
    assert worlds[1].liquid.particle_count == 0
    assert liquid["volume"] - 49 == pytest.approx(np.pi / 3 * 0.75**3, rel=0.03)
    assert liquid["ledger"]["waves"] == liquid["ledger"]["initial"]


def test_the_drawn_volume_gains_what_an_inlet_gives(device):
    world = hybrid(device, (14, 2.5, 2), inlets=[tl.Inlet(position=(1, 1.8, 1), radius=0.25, speed=2)])
    first = world.measure()["liquid"]["volume"]
    world.step(4)
    world.set("liquid.inlets.0.valve", 0)
    world.step(1)
    liquid = world.measure()["liquid"]
    assert liquid["volume"] - first == pytest.approx(np.pi / 2, rel=0.01)
    assert 0 < liquid["ledger"]["particles"] < liquid["ledger"]["waves"]


def test_waves_too_steep_for_a_height_turn_into_particles(device):
    world = hybrid(device, (8, 5, 0.5), depth=2, waves=tl.Waves(modes=[tl.Mode(index=(4, 0), amplitude=0.48)]))
    assert world.liquid.regions.all()
    world.step(3)
    liquid = world.measure()["liquid"]
    assert liquid["volume"] == pytest.approx(8, rel=0.01)
    assert liquid["max_speed"] < 5


def test_a_body_that_is_dropped_in_later_floats(device):
    world = hybrid(device, (6, 4, 6))
    world.step(0.1)
    world.add(ball((3, 2.2, 3)))
    world.step(0.6)
    heights = [world.step(0.1) or world["ball"].position[1] for _ in range(40)]
    assert min(heights) > 0.5
    assert np.mean(heights[10:]) == pytest.approx(1, abs=0.04)


def test_runs_repeat_through_a_saved_state_and_with_any_threads(device, tmp_path):
    waves = tl.Waves(edges="absorbing", wind=tl.Wind(speed=4, height=0.15))
    worlds = [hybrid(device, (12, 3, 12), ball((6, 1.4, 6)), waves=waves, threads=threads) for threads in (1, 2)]
    worlds[0].step(0.3)
    worlds[0].measure()
    worlds[0].save(tmp_path / "a.state")
    snapshot, results = worlds[0].snapshot(), []
    worlds[1].step(0.3)
    for world in *worlds, tl.World.load(tmp_path / "a.state", device), worlds[0]:
        world.step(0.2)
        results.append((world.measure(), world.heights([(x, 6) for x in range(12)]).tolist()))
        worlds[0].restore(snapshot)
    worlds[1].reset()
    worlds[1].step(0.3)
    worlds[1].step(0.2)
    assert results[1:] == results[:1] * 3
    assert worlds[1].measure() == results[0][0]


def test_a_shore_has_a_region_and_still_water_stays_still_on_it(device):
    island = tl.Object(shape=tl.Terrain(size=(10, 2.5, 10), beach=0.4, points=41), position=(8, 1.25, 8))
    world = hybrid(device, (16, 3, 16), island)
    first = world.measure()["liquid"]["volume"]
    world.step(0.4)
    liquid = world.measure()["liquid"]
    assert world.liquid.regions[32, 32]
    assert not world.liquid.regions[2].any()
    assert liquid["max_speed"] < 0.1
    assert liquid["volume"] == pytest.approx(first, rel=1e-3)
    assert first == pytest.approx(
        hybrid(device, (16, 3, 16), island, solver="waves").measure()["liquid"]["volume"], rel=2e-3
    )


@pytest.mark.parametrize("keyframes", [[], [tl.Keyframe(time=50), tl.Keyframe(time=51, position=(10, 4, 0.5))]])
def test_a_wall_or_a_shut_gate_keeps_two_levels_apart(device, keyframes):
    wall = tl.Object(shape=tl.Box(size=(1, 3, 3)), position=(10, 1.4, 0.5), keyframes=keyframes)
    world = hybrid(device, (24, 2, 1), wall, fill=[tl.Fill(bounds=((0, 1, 0), (9.5, 1.25, 1)))], whitewater=0)
    world.step(6)
    sides = [world.heights([(x, 0.5) for x in np.linspace(*ends, 30)]).mean() for ends in ((0.2, 9.3), (10.7, 23.8))]
    assert sides == pytest.approx([1.25, 1], abs=0.01)


def test_a_wide_vessel_and_a_sunken_one_stay_dry(device):
    dock = tl.Object(shape=tl.Cup(radius=9, height=3, wall=0.6, base=0.3), position=(11, 1.5, 11))
    jar = tl.Object(shape=tl.Cup(radius=2, height=2, wall=0.5, lid=True), position=(6, 1.5, 6))
    for size, depth, vessel in ((32, 4, 22), 2, dock), ((12, 6, 12), 5, jar):
        worlds = [hybrid(device, size, vessel, cell=0.5, depth=depth, solver=name) for name in ("apic", "hybrid")]
        full, mixed = (world.step(0.2) or world.measure()["liquid"]["volume"] for world in worlds)
        assert mixed == pytest.approx(full, rel=3e-3)


def test_water_too_thin_for_an_edge_is_all_particles(device):
    assert hybrid(device, (8, 1, 2), depth=0.25).liquid.regions.all()


def test_a_pond_above_the_sea_is_not_soaked_up(device, tmp_path):
    radii = np.hypot(*np.mgrid[-1:1:65j, -1:1:65j])
    Image.fromarray(np.uint16(65535 * np.interp(radii, [0.4, 0.6, 1], [0.6, 1, 0]))).save(tmp_path / "a.png")
    crater = tl.Object(shape=tl.Terrain(size=(14, 5, 14), path=str(tmp_path / "a.png")), position=(8, 2.5, 8))
    world = hybrid(device, (16, 6, 16), crater, cell=0.5, fill=[tl.Fill(bounds=((5, 3, 5), (11, 3.2, 11)))])
    world.step(3)
    assert world.heights([(8, 8)]) == pytest.approx(3.2, abs=0.05)
