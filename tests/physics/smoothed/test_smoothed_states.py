import json

import pytest
from physics.tanks import particles, world_of

import tarnlight as tl


def lock(device, solver, threads=None):
    """Every force, a body, and an inlet that outgrows the arrays; with enough particles for several threads."""
    raft = tl.Object(shape=tl.Box(size=(0.02, 0.01, 0.02)), position=(0.03, 0.02, 0.03), body=tl.Body(density=500))
    inlet = tl.Inlet(position=(0.06, 0.03, 0.03), radius=0.008, speed=0.5)
    options = {"depth": 0.0201, "inlets": [inlet], "viscosity": 1e-4, "solver": solver}
    return world_of(device, (0.09, 0.04, 0.036), 0.003, raft, threads=threads, **options)


def ending(world):
    world.step(0.004)
    return particles(world.liquid).tobytes(), json.dumps(world.measure())


def test_a_run_repeats_on_any_number_of_threads_and_from_a_saved_state(device, solver, tmp_path):
    alone, shared = lock(device, solver, threads=1), lock(device, solver, threads=3)
    for world in alone, shared:
        world.step(0.004)
    assert alone.liquid.particle_count > 16384
    alone.save(tmp_path / "lock.state")
    start, end = shared.snapshot(), ending(alone)
    assert ending(shared) == end
    shared.restore(start)
    assert ending(shared) == end
    assert ending(tl.World.load(tmp_path / "lock.state", device)) == end
    alone.reset()
    alone.step(0.004)
    assert ending(alone) == end


def test_a_change_between_the_two_keeps_the_water_and_one_to_the_grid_pours_it_again(device):
    drop = tl.Fill(position=(0.5, 0.7, 0.5), radius=0.2)
    world = world_of(device, (1, 1, 1), 0.1, fill=[drop], solver="sph")
    world.step(0.1)
    world.update({"liquid.solver": "pbf", "liquid.iterations": 8})
    world.step(0.1)
    assert world.measure()["liquid"]["max_speed"] == pytest.approx(0.2 * 9.81, rel=0.02)
    world.update({"liquid.solver": "apic", "liquid.iterations": None})
    state = world.measure()["liquid"]
    assert state["max_speed"] == 0
    assert "compression" not in state


def test_more_particles_than_can_be_indexed_are_refused(device, monkeypatch):
    monkeypatch.setattr("tarnlight.physics.liquid.smoothed.substep.MOST_PARTICLES", 1000)
    with pytest.raises(tl.InputError, match=r"liquid\.cell: .* can be indexed"):
        world_of(device, (1, 1, 1), 0.1, depth=0.5, solver="pbf").step(0.01)
