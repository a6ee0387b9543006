"""The command line. It imports Warp and NumPy only once the arguments are known to be good."""

import gc
import signal
import sys
from collections.abc import Sequence

import typer

from tarnlight.cli.bench import bench
from tarnlight.cli.presets import presets
from tarnlight.cli.render import render
from tarnlight.cli.simulate import simulate
from tarnlight.cli.view import view
from tarnlight.scene import InputError, SimulationError

app = typer.Typer(
    help="Simulated water and path-traced light in real time. Start with: tarnlight render pool",
    add_completion=False,
    rich_markup_mode=None,  # help through rich takes twice as long to appear
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (render, view, simulate, bench, presets):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    # A scheduler's request to stop unwinds like Ctrl-C, so that the draft of a video is removed.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return app(arguments or ["--help"], prog_name="tarnlight", standalone_mode=False) or 0
    except typer.TyperException as error:
        return _fail(f"{error.format_message().rstrip('.')} (see --help)", 2)
    except InputError as error:
        return _fail(str(error), 2)
    except (SimulationError, OSError) as error:
        return _fail(str(error), 1)
    finally:
        signal.signal(signal.SIGTERM, previous)


def script() -> int:
    """`main` with a process to itself. Python's collector would spend a tenth of a short one in vain."""
    gc.set_threshold(1_000_000)
    status = main()
    gc.freeze()
    return status


def _fail(message: str, status: int) -> int:
    print("tarnlight:", *message.splitlines(), file=sys.stderr)
    return status
