"""The options that commands share, and running a batch of files."""

import inspect
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuflow.cli.output import print_table, report_failure
from gpuflow.data.checks import check_choice
from gpuflow.data.device import resolve_device
from gpuflow.engine.cluster import cluster
from gpuflow.engine.stage import Runnable
from gpuflow.errors import GpuflowError
from gpuflow.stages.report import write_parquet

Files = Annotated[list[str], typer.Argument(help="Paths or URLs.", show_default=False)]
DeviceOption = Annotated[str | None, typer.Option(help="auto, cpu or cuda. The default is GPUFLOW_DEVICE, else auto.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print a JSON object for each row.")]
SchedulerOption = Annotated[
    str | None,
    typer.Option(help="threads (the default), cluster for a worker process per GPU, or a dask scheduler's address."),
]
ResumeOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Keep finished files' results here, and skip them in a later run.")
]


def run_files(
    runnable: Runnable[..., Any],
    items: Sequence[Any],
    *,
    device: str | None,
    as_json: bool,
    scheduler: str | None = None,
    resume: Path | None = None,
    summary: Path | None = None,
    **options: Any,
) -> None:
    """Print the row that `runnable` returns for each item, and write the rows to `summary` as Parquet.

    A failure gets one line and status 1, and stops no other item.
    """
    if scheduler not in (None, "threads", "cluster"):  # Those workers were started in another folder.
        items = [tuple(map(_absolute, item)) if isinstance(item, tuple) else _absolute(item) for item in items]
        options = {name: value.absolute() if isinstance(value, Path) else value for name, value in options.items()}
    if "device" in inspect.signature(runnable).parameters:
        options["device"] = device
    elif device:  # A pipeline without that option gets it as the default of its readers.
        os.environ["GPUFLOW_DEVICE"] = device
    batch = runnable.map(items, **options)
    with running_on(scheduler, device):
        results = batch.compute(on_error="record", resume=resume)
    if len(results.failures) < len(results):
        table = results.to_arrow()
        print_table(table, as_json=as_json)
        if summary:
            write_parquet(table, summary)
    for failure in results.failures:
        report_failure(items[failure.item], failure)
    if results.failures:
        raise typer.Exit(1)


@contextmanager
def running_on(scheduler: str | None, device: str | None) -> Iterator[None]:
    """Make batches run where the option `--scheduler` says."""
    if scheduler in (None, "threads"):
        resolve_device(device)  # A missing GPU is one error, not one for each file.
        yield
    elif scheduler == "cluster":
        with cluster(device=device, silence_logs=logging.CRITICAL):
            yield
    else:
        import dask.config

        check_choice("device", device or "auto", ("auto", "cpu", "cuda"))
        with _connect(scheduler) as client, dask.config.set(scheduler=client):
            yield


def _connect(address: str) -> Any:
    if ":" not in address:
        raise GpuflowError(f"--scheduler is {address!r}; use threads, cluster or an address such as tcp://host:8786")
    from distributed import Client

    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GpuflowError(f"cannot reach a dask scheduler at {address}: {error}") from None


def _absolute(item: Any) -> Any:
    return os.path.abspath(item) if isinstance(item, str | Path) and os.path.exists(item) else item
