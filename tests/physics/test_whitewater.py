import numpy as np
import pytest
from physics.tanks import world_of

import tarnlight as tl
from tarnlight.geometry.froth import PATCH
from tarnlight.optics.looks import BUBBLE, DROP
from tarnlight.physics.liquid.whitewater import whitewater


def tank(device, *objects, scale=1, **options):
    options = {"bounds": (scale, 1.2 * scale, scale), "cell": scale / 12, "depth": 0.35 * scale} | options
    return world_of(device, options.pop("bounds"), options.pop("cell"), *objects, **options)


def splash(device, *objects, scale=1, **options):
    drop = tl.Fill(position=np.array([0.5, 0.95, 0.5]) * scale, radius=0.2 * scale)
    return tank(device, *objects, scale=scale, fill=[drop], **options)


def motes(world, look):
    pool = world.liquid.whitewater.froth.motes.numpy()
    return pool[pool["look"] == look].copy()


def most_live(world, seconds, steps=12):
    return max((world.step(seconds / steps), world.liquid.whitewater.live)[1] for _ in range(steps))


def place(world, look, position, radius, velocity=(0, 0, 0)):
    pool = world.liquid.whitewater._pool
    pool.free.ledger.assign(np.array([(len(pool.motes) - 1, 0, 0, 1, 1)], pool.free.ledger.numpy().dtype))
    records, places = pool.motes.numpy(), pool.places.numpy()
    records[0], places[0] = (position, radius, velocity, look, 1), world.liquid.layout.to_cells(np.array(position))
    pool.motes.assign(records), pool.places.assign(places)


@pytest.mark.parametrize("scale", [0.1, 1, 10])
def test_a_splash_makes_whitewater_at_any_scale_but_a_short_fall_and_honey_make_none(device, scale):
    water, honey = (splash(device, scale=scale, viscosity=viscosity) for viscosity in (1e-6, 7e-3))
    assert most_live(water, 0.14 * scale**0.5) == 0
    water.step(0.5 * scale**0.5)
    assert len(motes(water, BUBBLE)) > 20 and len(motes(water, PATCH)) > 5
    assert most_live(honey, 0.45 * scale**0.5) == 0


def test_still_water_a_bobbing_raft_and_a_gentle_wave_make_none(device):
    shape, body = tl.Box(size=(0.4, 0.2, 0.3)), tl.Body(density=500)
    raft = tl.Object(shape=shape, position=(0.5, 0.37, 0.5), rotation=(0, 20, 8), body=body)
    wave = tl.Fill(bounds=((0, 0.35, 0), (0.5, 0.42, 1)))
    for world in tank(device), tank(device, raft), tank(device, fill=[wave]):
        assert most_live(world, 0.8) == 0


def test_a_plunging_jet_a_wake_and_a_breaking_wave_make_some(device):
    jet = tank(device, inlets=[tl.Inlet(position=(0.5, 1.1, 0.5), radius=0.1, speed=2)])
    long = {"bounds": ((0, 0, 0), (3, 1, 0.6)), "cell": 0.1}
    barge = tl.Object(shape=tl.Box(size=(0.4, 0.4, 0.3)), position=(0.4, 0.4, 0.3), velocity=(3, 0, 0))
    dam = tl.Fill(bounds=((0, 0, 0), (0.8, 0.9, 0.6)))
    assert most_live(jet, 0.6) > 100 and most_live(tank(device, barge, **long), 0.6) > 100
    assert most_live(tank(device, fill=[dam], depth=0.15, **long), 1.2) > 100


def test_a_tap_runs_clear_onto_a_dry_floor(device):
    tap = tl.Inlet(position=(0.025, 0.09, 0.025), radius=0.005, speed=0.5)
    world = tank(device, bounds=((0, 0, 0), (0.05, 0.1, 0.05)), cell=0.0035, depth=0, inlets=[tap])
    assert most_live(world, 0.16) < 20 and world.measure()["liquid"]["bounds"][0][1] < 0.001


def test_a_bubble_rises_at_mendelsons_speed(device):
    world, radius = tank(device, depth=0.8), 0.004
    place(world, BUBBLE, (0.5, 0.1, 0.5), radius)
    world.step(0.3)
    before = motes(world, BUBBLE)["position"][0, 1]
    world.step(1.5)
    speed = (motes(world, BUBBLE)["position"][0, 1] - before) / 1.5
    assert speed == pytest.approx(np.sqrt(0.0728 / 998 / radius + 9.81 * radius), rel=0.2)  # it also wobbles


def test_a_drop_falls_as_a_sphere_does_through_air(device):
    world, radius, time = tank(device, depth=0.1), 0.0005, 0.4
    place(world, DROP, (0.5, 1.1, 0.5), radius)
    world.step(time)
    terminal = np.sqrt(8 * radius * 998 * 9.81 / (3 * 0.47 * 1.2))
    fallen = terminal**2 / 9.81 * np.log(np.cosh(9.81 * time / terminal))
    assert 1.1 - motes(world, DROP)["position"][0, 1] == pytest.approx(fallen, rel=0.01)


def test_foam_rides_the_surface_and_fades_and_nothing_crosses_a_thin_wall(device):
    wall = tl.Object(shape=tl.Box(size=(0.02, 3, 3)), position=(0.79, 0.5, 0.5))
    world, areas = splash(device, wall), []
    for seconds in 0.5, 0.3, 1.7, 3.5:
        world.step(seconds)
        assert all((motes(world, look)["position"][:, 0] < 0.79).all() for look in (BUBBLE, DROP, PATCH))
        areas.append((motes(world, PATCH)["radius"] ** 2).sum())
    x, y, z = motes(world, PATCH)["position"].T
    assert np.median(np.abs(y - world.heights(np.column_stack([x, z])))) < 0.1 * world.liquid.cell
    assert 0 < areas[-1] < 0.5 * max(areas)


def test_it_leaves_the_water_alone_and_repeats_across_threads_snapshots_and_files(device, tmp_path):
    def ending(world):
        world.step(0.2)
        froth = world.liquid.whitewater.froth
        return froth.motes.numpy().tobytes(), froth.drifts.numpy().tobytes(), froth.cycles, froth.live

    world, alone, plain = splash(device), splash(device, threads=1), splash(device, whitewater=0)
    start = world.snapshot()
    for each in world, alone, plain:
        each.step(0.45)
    middle = world.snapshot()
    world.save(tmp_path / "splash.tarn")
    expected = ending(world)
    assert expected[-1] > 500 and ending(alone) == ending(tl.World.load(tmp_path / "splash.tarn", device)) == expected
    plain.step(0.2)
    assert plain.measure() == world.measure() and plain.liquid.whitewater.froth is None
    world.restore(start)
    assert world.liquid.whitewater.live == len(motes(world, BUBBLE)) == 0
    world.restore(middle)
    assert ending(world) == expected


def test_a_full_pool_stops_its_source_and_says_so_once(device, monkeypatch, caplog):
    monkeypatch.setattr(whitewater, "MOST", 200)
    world = splash(device)
    assert most_live(world, 0.6, 36) == 200
    assert sum(len(motes(world, look)) for look in (BUBBLE, DROP, PATCH)) == world.liquid.whitewater.live
    assert caplog.text.count("filled its pool of 200") == 1
