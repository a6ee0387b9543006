import numpy as np
import pytest
import warp as wp
from physics.tanks import block, solid, tank

from tarnlight.compute.machine import Machine
from tarnlight.scene import types
from tarnlight.scene.errors import InputError, SimulationError

SIZE = (1.0, 0.8, 0.5)
COLUMN = block((0, 0, 0), (0.4, 0.6, 0.5))


def test_slow_water_takes_two_substeps_a_frame_and_fast_water_more(machine):
    slow = tank(machine, SIZE, depth=0.3)
    fast = tank(machine, (3, 1, 1), fill=[types.Fill(position=(0.5, 0.5, 0.5), radius=0.2, velocity=(50, 0, 0))])
    for solver in (slow, fast):
        solver.step(1 / 60)
        assert solver.time == 1 / 60
    assert (slow.substeps, fast.substeps) == (2, 9)


def test_tiny_steps_among_long_ones_change_nothing(machine):
    plain, mixed = (tank(machine, SIZE, fill=[COLUMN]) for _ in range(2))
    for _ in range(20):
        plain.step(1 / 120)
        mixed.step(1 / 120 - 1e-5)
        mixed.step(1e-5)
    np.testing.assert_allclose(mixed.measure().bounds, plain.measure().bounds, atol=0.3 * plain.cell)
    assert mixed.measure().max_speed == pytest.approx(plain.measure().max_speed, rel=0.1)


def test_the_default_grid_has_about_200_000_cells(machine):
    assert np.prod(tank(machine, (12, 3, 14), cell=None).layout.inner) == pytest.approx(200_000, rel=0.1)


@pytest.mark.parametrize("cell", [1e-4, 1e-6, 0.6])
def test_an_impossible_grid_is_refused_before_anything_is_allocated(device, monkeypatch, cell):
    machine = Machine(device)
    monkeypatch.setattr(wp, "zeros", None)
    with pytest.raises(InputError, match=r"^liquid\.cell: "):
        tank(machine, SIZE, cell=cell, depth=0.3)


def test_a_grid_past_32_bit_indices_is_refused_whatever_the_memory(device, monkeypatch):
    machine = Machine(device)
    monkeypatch.setattr(machine, "require_memory", lambda *_: None)
    monkeypatch.setattr(wp, "zeros", None)
    with pytest.raises(InputError, match=r"^liquid\.cell: .* indexed"):
        tank(machine, SIZE, cell=5e-4)


@pytest.mark.parametrize(("speed", "reason"), [(np.nan, "finite"), (np.inf, "finite"), (1e5, "m/s")])
def test_a_blow_up_says_when_and_why(machine, speed, reason):
    solver = tank(machine, SIZE, fill=[COLUMN, types.Fill(position=(0.8, 0.6, 0.25), radius=0.05)])
    solver.step(0.05)
    state, faces = solver.state(), solver.fields.faces.numpy().copy()
    faces[1::3, 0] = speed
    solver.fields.faces.assign(faces)
    with pytest.raises(SimulationError, match=rf"at 0\.058\d s: .*{reason}"):
        solver.step(0.05)
    solver.load_state(state, [])
    solver.step(0.05)
    assert solver.measure().max_speed < 3


def test_a_pressure_that_cannot_converge_is_reported(machine):
    solver = tank(machine, SIZE, depth=1.0)
    solver.step(0.01)
    # A face that is open in the wall of a sealed, full tank, with no air behind it, lets in water that cannot fit.
    openings = solver.boundary.openings.numpy().reshape(*solver.layout.size, 3).copy()
    levels = solver.fields.level.numpy().reshape(solver.layout.size).copy()
    openings[4, 2, 4, 1], levels[4, 1, 4] = 1.0, levels.max()
    solver.boundary.openings.assign(openings.ravel())
    solver.fields.level.assign(levels.ravel())
    with pytest.raises(SimulationError, match=r"at 0\.0150 s: the pressure did not converge"):
        solver.step(0.005)


def test_new_solids_compile_nothing(machine, monkeypatch):
    solver, known = tank(machine, SIZE, fill=[COLUMN]), set()
    compile_kernels = machine.compile
    monkeypatch.setattr(machine, "compile", lambda kernels: known.update(kernels) or compile_kernels(kernels))
    solver.step(0.02)
    modules = {kernel.module for kernel in known}
    solver.set_solids([solid(types.Prism(side=0.3, height=0.3), (0.7, 0.15, 0.25))])
    assert solver.watch_divergence(lambda: solver.step(0.02)).before > 0
    assert {kernel.module for kernel in known} == modules
