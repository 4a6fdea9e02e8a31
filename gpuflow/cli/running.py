"""Running a command's work on a batch of files."""

import inspect
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import typer

from gpuflow.cli.gpu_start import start_gpu
from gpuflow.cli.inputs import output_folders
from gpuflow.cli.options import RunOptions, as_target
from gpuflow.cli.output import failures_table, print_table, report_failure, show_warnings_of
from gpuflow.data.checks import check_choice
from gpuflow.data.device import resolve_device
from gpuflow.engine.batch.results import Results
from gpuflow.engine.batch.single import run_single
from gpuflow.engine.cluster import cluster
from gpuflow.engine.trace.stage import Runnable, pipeline
from gpuflow.errors import GpuflowError
from gpuflow.paths import locate
from gpuflow.pipelines.file_names import check_outputs
from gpuflow.stages.report import write_parquet


def run_files(
    runnable: Runnable[..., Any],
    items: Sequence[Any],
    running: RunOptions,
    /,
    *,
    out: str | None = None,
    **options: Any,
) -> Results[Any]:
    """Print the row that `runnable` returns for each item. `out` gets the rows, the failures, and its own files.

    A failed item prints one line and makes the exit status 1. The other items still run.
    """
    parameters = inspect.signature(runnable).parameters
    summary, failed = (os.path.join(out, name) if out else None for name in ("summary.parquet", "failures.parquet"))
    files = [item[0] if isinstance(item, tuple) else item for item in items]
    items = [str(item) if isinstance(item, str) else item for item in items]  # No longer a `Match`.
    if out:
        check_outputs([summary, failed], files)
    own_outs = []
    if out and "out" in parameters:
        if any(folders := output_folders(files, out)):
            own_outs = [as_target(os.path.join(out, folder)) for folder in folders]
        else:
            options["out"] = as_target(out)
    if "device" in parameters:
        options["device"] = running.device
    elif running.device:  # A pipeline without that option gets it as the default of its readers.
        os.environ["GPUFLOW_DEVICE"] = running.device
    if running.scheduler not in (None, "threads", "cluster"):  # Those workers were started in another folder.
        items = [tuple(map(_absolute, item)) if isinstance(item, tuple) else _absolute(item) for item in items]
        own_outs = [each.absolute() if isinstance(each, Path) else each for each in own_outs]
        options = {name: value.absolute() if isinstance(value, Path) else value for name, value in options.items()}
    results = _compute(runnable, items, own_outs, running, options)
    for failure in results.failures:
        report_failure(items[failure.item], failure)
    if failed:
        _write_or_remove(failed, failures_table(files, results.failures) if results.failures else None)
    table = results.to_arrow() if len(results.failures) < len(results) else None
    if table is not None:
        print_table(table, as_json=running.as_json)
    if summary:
        _write_or_remove(summary, table)
    if results.failures:
        raise typer.Exit(1)
    return results


def _compute(
    runnable: Runnable[..., Any], items: Sequence[Any], own_outs: list[Any], running: RunOptions, options: Any
) -> Results[Any]:
    # A pipeline's own file may have made a dask client, or dask's settings may name one.
    may_be_remote = running.scheduler or "distributed" in sys.modules or "DASK_SCHEDULER_ADDRESS" in os.environ
    if not may_be_remote and (running.device or os.environ.get("GPUFLOW_DEVICE")) != "cpu":
        start_gpu(items, runs_users_code=not runnable.__module__.startswith("gpuflow."))
    show_warnings_of(items)
    entries = items
    if own_outs:
        runnable = _with_own_out(runnable)
        entries = [
            (out, *(item if isinstance(item, tuple) else [item])) for out, item in zip(own_outs, items, strict=True)
        ]
    if len(items) == 1 and not may_be_remote and not running.resume:
        return run_single(runnable, entries[0], options, resolve_device(running.device))
    batch = runnable.map(entries, **options)
    with running_on(running.scheduler, running.device, items):
        return batch.compute(on_error="record", resume=running.resume)


def _with_own_out(runnable: Runnable[..., Any]) -> Runnable[..., Any]:
    """`runnable` with `out` as its first argument, so that each item of a batch can have its own."""

    def call(out: Any, /, *args: Any, **options: Any) -> Any:
        return runnable(*args, out=out, **options)

    call.__name__ = runnable.__name__
    return pipeline(call)


def _write_or_remove(path: str, table: pa.Table | None) -> None:
    """Without a table, an earlier run's must not pass for this one's."""
    if table is not None:
        write_parquet(table, path)
        return
    system, inner = locate(path)
    if system.isfile(inner):
        system.rm_file(inner)


@contextmanager
def running_on(scheduler: str | None, device: str | None, items: Sequence[Any] = ()) -> Iterator[None]:
    """Make batches run where the option `--scheduler` says. Workers that it starts name `items` in their warnings."""
    if scheduler in (None, "threads"):
        resolve_device(device)  # Report a missing GPU once, and not for each file.
        yield
    elif scheduler == "cluster":
        with cluster(device=device, silence_logs=logging.CRITICAL) as client:
            client.run(show_warnings_of, items)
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
