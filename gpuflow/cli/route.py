import os
from typing import Annotated

import pyarrow as pa
import typer

import gpuflow as gf
from gpuflow.cli.options import RunOptions, as_target
from gpuflow.cli.running import run_files
from gpuflow.errors import InputError
from gpuflow.formats.files import PathLike
from gpuflow.kernels.route.negotiate import Round
from gpuflow.pipelines.file_names import check_outputs, files_of_design
from gpuflow.stages.plot import new_figure

_EDGES_SHOWN = 5


def route(
    case: Annotated[
        list[str], typer.Argument(help="A .gr or ibm file, or a .cap and a .net file.", show_default=False)
    ],
    *,
    out: Annotated[str | None, typer.Option("--out", "-o", metavar="FILE", help="Where the solution goes.")] = None,
    effort: Annotated[int, typer.Option(min=0, max=2, help="0 is patterns only; 2 takes longer for the best.")] = 1,
    plot: Annotated[str | None, typer.Option(metavar="FILE", help="Draw congestion there, as in map.png.")] = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show neither rounds nor the worst edges.")] = False,
    running: RunOptions,
) -> None:
    """Route a design, showing each round, and print its figures. For many designs, see run route_design."""
    files = files_of_design(case[0]) if len(case) == 1 else case
    for name in (out, plot):  # Other commands take a folder as --out. Catch that mistake before routing.
        if name is not None and (name.endswith(("/", os.sep)) or os.path.isdir(name)):
            raise InputError(f"cannot write {name}: route needs the name of a file, not of a folder")
    solution, picture = as_target(out), as_target(plot)
    check_outputs([solution, picture], files)
    if picture:
        new_figure(picture)
    run_files(_route_case, [tuple(files)], running, effort=effort, quiet=quiet, solution=solution, picture=picture)


@gf.pipeline
def _route_case(
    *files: PathLike, solution: PathLike | None, picture: PathLike | None, effort: int, quiet: bool, device: str | None
) -> pa.Table:
    design = gf.read_design(*files, device=device)
    routes = gf.route(design, effort=effort, progress=None if quiet else _show_round)
    if solution:
        gf.write_routes(routes, solution)
    if not quiet:
        _show_worst_edges(routes)
    if picture:
        gf.plot(routes, picture)
    return gf.summarize(files[0], design, routes, {"device": design.device})


def _show_round(step: Round) -> None:
    figures = f"overflow {step.total_overflow:>11,.10g} (max {step.max_overflow:g})  score {step.score:,.0f}"
    typer.echo(f"{step.seconds:6.2f} s  {step.name:<15} {figures}", err=True)


@gf.stage
def _show_worst_edges(routes: gf.Routes) -> None:
    if closed := routes.closed_edges_used:
        typer.echo(f"wires cross {closed:,} edges without tracks, because there is no other way", err=True)
    for edge in routes.worst_edges(_EDGES_SHOWN).to_pylist():
        place = "layer {layer}, x {x}, y {y}, along {direction}".format(**edge)
        typer.echo(f"overflow at {place}: demand {edge['demand']:g}, capacity {edge['capacity']:g}", err=True)
