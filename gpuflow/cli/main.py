"""The entry point, which registers the commands."""

import sys
import warnings
from typing import Any

import typer

from gpuflow.cli.demo import demo
from gpuflow.cli.doctor import doctor
from gpuflow.cli.graphs import analyze, color, convert, info, match
from gpuflow.cli.groups import components, partition
from gpuflow.cli.options import expand_option_groups
from gpuflow.cli.output import report_error, show_warnings_of
from gpuflow.cli.reorder import reorder
from gpuflow.cli.route import route
from gpuflow.cli.run import run
from gpuflow.errors import GpuflowError

# Typer exports only this one of click's usage errors, and newer releases vendor their own click.
_UsageError: Any = typer.BadParameter.__base__

app = typer.Typer(help="GPU graph algorithms on batches of files.", add_completion=False)
for command in (color, match, analyze, components, partition, reorder, route, info, convert, run, demo, doctor):
    app.command()(expand_option_groups(command))


def _app_for(arguments: list[str]) -> typer.Typer:
    """Typer builds a validator for every option at each start, so it gets only the command that is named, if any."""
    named = [each for each in app.registered_commands if each.callback and [each.callback.__name__] == arguments[:1]]
    if not named:
        return app
    narrowed = typer.Typer(add_completion=False, callback=lambda: None)  # The callback keeps it a group of commands.
    narrowed.registered_commands = named
    return narrowed


def main() -> None:
    given = sys.argv[1:]
    try:
        with warnings.catch_warnings():
            show_warnings_of([])
            status = _app_for(given)(None if given else ["--help"], prog_name="gpuflow", standalone_mode=False)
    except _UsageError as error:
        report_error(f"{error.format_message()} (see --help)")
        status = error.exit_code
    except GpuflowError as error:
        report_error(error)
        status = 1
    sys.exit(status or 0)
