"""The entry point, which gathers the commands."""

import sys

import typer

from gpuflow.cli.demo import demo
from gpuflow.cli.doctor import doctor
from gpuflow.cli.graphs import color, convert, info, match
from gpuflow.cli.options import with_groups_spread
from gpuflow.cli.output import report_error
from gpuflow.cli.reorder import reorder
from gpuflow.cli.route import route
from gpuflow.cli.run import run
from gpuflow.errors import GpuflowError

app = typer.Typer(help="GPU graph algorithms on batches of files.", no_args_is_help=True, add_completion=False)
for command in (color, match, reorder, route, info, convert, run, demo, doctor):
    app.command()(with_groups_spread(command))


def main() -> None:
    try:
        app(prog_name="gpuflow")
    except GpuflowError as error:
        report_error(error)
        sys.exit(1)
