"""`tarnlight bench`."""

from typing import Annotated, Any

from typer import Argument, Option

from tarnlight.cli import options
from tarnlight.cli.progress import showing_progress
from tarnlight.formats.output import output_path
from tarnlight.formats.report import JSON_SUFFIXES, write_json


def bench(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="Workloads; all by default.")] = None,
    json: Annotated[str | None, Option("--json", metavar="OUT.json", help="Also write the results here.")] = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
) -> None:
    """Time the standard workloads, stage by stage."""
    path = None if json is None else output_path(json, JSON_SUFFIXES)
    options.check_seed(seed)

    from tarnlight.bench import run

    with showing_progress() as progress:
        results = run(names or [], device, seed, progress)
    if path:
        write_json(path, results, indent=2)
    print_results(results)


def print_results(results: dict[str, Any]) -> None:
    """For each workload, a table of its stages and one of its figures."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, emoji=False, highlight=False)
    for name, workload in results["workloads"].items():
        console.print(f"{name} on {results['device']}", style="bold")
        stages = Table("Stage", Column("ms", justify="right"), box=box.SIMPLE)
        for stage, milliseconds in workload["stages_ms"].items():
            stages.add_row(stage, f"{milliseconds:.3f}")
        figures = Table(
            "Figure", Column("Value", justify="right"), Column("Target", justify="right"), "Unit", box=box.SIMPLE
        )
        for label, figure in workload["figures"].items():
            figures.add_row(label, _number(figure["value"]), _number(figure["target"]), figure["unit"])
        for table in (stages, figures):
            if table.rows:
                console.print(table)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
