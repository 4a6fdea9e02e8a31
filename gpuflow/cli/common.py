"""The options that commands share, and running a batch of files."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from gpuflow.cli.output import print_table, report_error
from gpuflow.data.device import resolve_device
from gpuflow.engine.stage import Runnable

Files = Annotated[list[str], typer.Argument(help="Paths or URLs.", show_default=False)]
DeviceOption = Annotated[str | None, typer.Option(help="auto, cpu or cuda. The default is GPUFLOW_DEVICE, else auto.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print a JSON object for each row.")]


def run_files(
    runnable: Runnable[..., Any], items: Sequence[Any], *, device: str | None, as_json: bool, **options: Any
) -> None:
    """Print the row that `runnable` returns for each item. A failure gets one line and status 1, and stops no other."""
    resolve_device(device)  # A missing GPU is one error, not one for each file.
    results = runnable.map(items, device=device, **options).compute(on_error="record")
    if len(results.failures) < len(results):
        print_table(results.to_arrow(), as_json=as_json)
    for error in results.failures.values():
        report_error(error)
    if results.failures:
        raise typer.Exit(1)
