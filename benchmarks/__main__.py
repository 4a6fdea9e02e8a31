import importlib
import pkgutil
from pathlib import Path
from typing import Annotated

import pyarrow as pa
import typer

from benchmarks.harness import Settings, describe_hardware
from gpuflow.cli.options import DeviceOption, JsonOption
from gpuflow.cli.output import print_table
from gpuflow.data.device import resolve_device

_MODULES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
NAMES = [name.removeprefix("bench_") for name in _MODULES if name.startswith("bench_")]


def main(
    name: Annotated[str, typer.Argument(help=", ".join(NAMES))],
    device: DeviceOption = None,
    shrink: Annotated[int | None, typer.Option(help="Divide sizes by 4**SHRINK. 0 on a GPU, else 2.")] = None,
    rivals: Annotated[bool, typer.Option(help="Time the rivals too.")] = True,
    baseline: Annotated[
        Path | None, typer.Option(help="For batch and startup: a checkout to time beside this one.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Time public calls, verify their results, and print them beside the rival and the hardware's limit."""
    if name not in NAMES:
        raise typer.BadParameter(f"use one of {', '.join(NAMES)}")
    where = resolve_device(device)
    settings = Settings(where, (0 if where == "cuda" else 2) if shrink is None else shrink, rivals, baseline)
    typer.echo(describe_hardware(where), err=True)
    for rows in importlib.import_module(f"benchmarks.bench_{name}").run(settings):
        columns = dict.fromkeys(column for row in rows for column in row)
        print_table(pa.table({column: [row.get(column) for row in rows] for column in columns}), as_json=as_json)
        print(flush=True)


if __name__ == "__main__":
    typer.run(main)
