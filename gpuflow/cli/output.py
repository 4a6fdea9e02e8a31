"""What the commands print."""

import json
import math
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from gpuflow.engine.batch.item_run import ItemRun
from gpuflow.engine.batch.results import Failure
from gpuflow.engine.trace.plan import describe_item
from gpuflow.errors import GpuflowError
from gpuflow.paths import file_observer


def print_table(table: pa.Table, *, as_json: bool = False) -> None:
    """Print a table for people, or a JSON object for each row. Cells are plain text and are never cut."""
    if as_json:
        for row in table.to_pylist():
            print(json.dumps(_finite(row), default=str))
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    shown = Table(box=None, pad_edge=False)
    for field in table.schema:
        numeric = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
        shown.add_column(Text(field.name), justify="right" if numeric else "left")
    for row in table.to_pylist():
        shown.add_row(*(Text(_format_cell(cell)) for cell in row.values()))
    Console(width=1 << 16).print(shown)


def _finite(cell: object) -> object:
    """Replace NaN and the infinities, which JSON lacks, with None."""
    if isinstance(cell, dict):
        return {name: _finite(part) for name, part in cell.items()}
    if isinstance(cell, list | tuple):
        return [_finite(part) for part in cell]
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.4g}" if abs(cell) < 1000 else f"{cell:.0f}"
    return "" if cell is None else str(cell)


def report_error(error: object) -> None:
    print("gpuflow:", *str(error).splitlines(), file=sys.stderr)


def report_failure(item: Any, failure: Failure) -> None:
    """Print one line that names the item once. An error that is not gpuflow's own also gets its stage and its type."""
    message = str(failure.error)
    if not isinstance(failure.error, GpuflowError):
        message = f"{failure.stage}() raised {type(failure.error).__name__}" + (message and f": {message}")
    report_error(_naming(item, message))


def failures_table(files: Sequence[Any], failures: Sequence[Failure]) -> pa.Table:
    return pa.Table.from_pylist(
        [
            {
                "file": str(files[failure.item]),
                "stage": failure.stage,
                "error": type(failure.error).__name__,
                "message": str(failure.error),
                "traceback": failure.traceback,
            }
            for failure in failures
        ]
    )


def show_warnings_of(items: Sequence[Any]) -> None:
    """From now on, print each different warning as one line that names the item that is running, if one is."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        run, text = file_observer.get(), " ".join(str(message).split())
        if isinstance(run, ItemRun) and run.position < len(items):  # A stage may run a longer batch of its own.
            text = _naming(items[run.position], text)
        if text not in shown:
            shown.add(text)
            sys.stderr.write(f"gpuflow: warning: {text}\n")

    warnings.showwarning = show
    warnings.simplefilter("always", append=True)  # By default, the same warning about a second file is dropped.


def _naming(item: Any, message: str) -> str:
    parts = item if isinstance(item, tuple) else (item,)
    names = [describe_item((part,)) for part in parts]
    named = any(re.search(rf"(^|[\s']){re.escape(name)}[:']", message) for name in names)
    return message if named else f"{describe_item(parts)}: {message}"
