"""The entry point, which gathers the commands."""

import importlib
import pkgutil
import sys

import typer

from gpuflow import cli
from gpuflow.cli.output import report_error
from gpuflow.errors import GpuflowError

app = typer.Typer(help="GPU graph algorithms on batches of files.", no_args_is_help=True, add_completion=False)
for found in pkgutil.iter_modules(cli.__path__):
    if found.name != "main" and hasattr(module := importlib.import_module(f"gpuflow.cli.{found.name}"), "app"):
        app.add_typer(module.app)


def main() -> None:
    try:
        app(prog_name="gpuflow")
    except GpuflowError as error:
        report_error(error)
        sys.exit(1)
