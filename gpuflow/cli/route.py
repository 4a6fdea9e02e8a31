import os
from typing import Annotated, Any

import pyarrow as pa
import typer

import gpuflow as gf
from gpuflow.cli import chip_options as chip
from gpuflow.cli.inputs import expand_globs
from gpuflow.cli.options import RunOptions, as_target
from gpuflow.cli.running import run_files
from gpuflow.errors import InputError
from gpuflow.formats.designs.kinds import is_lefdef, split_lefdef
from gpuflow.formats.files import PathLike
from gpuflow.kernels.route.negotiate import Round
from gpuflow.pipelines import route_design
from gpuflow.pipelines.file_names import check_outputs, files_of_design
from gpuflow.stages.plot import new_figure

_EDGES_SHOWN = 5


def route(
    case: Annotated[
        list[str],
        typer.Argument(
            help="LEF files and a DEF file, a .gr or ibm file, or a .cap and a .net file.",
            show_default=False,
            callback=expand_globs,
        ),
    ],
    *,
    out: Annotated[str | None, typer.Option("--out", "-o", metavar="FILE", help="Where the solution goes.")] = None,
    effort: Annotated[int, typer.Option(min=0, max=2, help="0 is patterns only; 2 takes longer for the best.")] = 1,
    start: Annotated[str | None, typer.Option(metavar="FILE", help="Earlier guides, to keep where they fit.")] = None,
    plot: Annotated[str | None, typer.Option(metavar="FILE", help="Draw congestion there, as in map.png.")] = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show neither rounds nor congestion.")] = False,
    layers: chip.Layers = None,
    clock_layers: chip.ClockLayers = None,
    adjustment: chip.Adjustment = None,
    region: chip.Region = None,
    via_cost: chip.ViaCost = 1,
    via_demand: chip.ViaDemand = False,
    running: RunOptions,
) -> None:
    """Route a design, showing each round, and print its figures. Several DEF files are a batch, with --out a folder."""
    reading: dict[str, Any] = {
        "layers": chip.parse_range(layers, "--layers"),
        "clock_layers": chip.parse_range(clock_layers, "--clock-layers"),
        "adjustment": chip.parse_adjustments(adjustment),
        "regions": tuple(map(chip.parse_region, region or ())),
        "via_cost": via_cost,
        "via_demand": via_demand,
    }
    files = files_of_design(case[0]) if len(case) == 1 else case
    if is_lefdef(files):
        defs, lefs = split_lefdef(files)
        files = [defs[0], *lefs]
        if len(defs) > 1:
            if start or plot:
                raise InputError("--start and --plot are for one design, but there are several DEF files")
            items = [(path, *lefs) for path in defs]
            run_files(route_design, items, running, out=out, effort=effort, **reading)
            return
    for name in (out, plot):  # Other commands take a folder as --out. Catch that mistake before routing.
        if name is not None and (name.endswith(("/", os.sep)) or os.path.isdir(name)):
            raise InputError(f"cannot write {name}: route needs the name of a file, not of a folder")
    solution, picture = as_target(out), as_target(plot)
    check_outputs([solution, picture], files)
    if picture:
        new_figure(picture)
    options: dict[str, Any] = {"solution": solution, "picture": picture, "start": as_target(start), "reading": reading}
    run_files(_route_case, [tuple(files)], running, effort=effort, quiet=quiet, **options)


@gf.pipeline
def _route_case(
    *files: PathLike,
    solution: PathLike | None,
    picture: PathLike | None,
    start: PathLike | None,
    reading: dict[str, Any],
    effort: int,
    quiet: bool,
    device: str | None,
) -> pa.Table:
    design = gf.read_design(*files, **reading, device=device)
    routes = gf.route(design, start=start, effort=effort, progress=None if quiet else _show_round)
    if solution:
        gf.write_routes(routes, solution)
    if not quiet:
        _show_congestion(design, routes)
    if picture:
        gf.plot(routes, picture)
    return gf.summarize(files[0], design, routes, {"device": design.device})


def _show_round(step: Round) -> None:
    figures = f"overflow {step.total_overflow:>11,.10g} (max {step.max_overflow:g})  score {step.score:,.0f}"
    typer.echo(f"{step.seconds:6.2f} s  {step.name:<15} {figures}", err=True)


@gf.stage
def _show_congestion(design: gf.Design, routes: gf.Routes) -> None:
    geometry = design.geometry
    if geometry.units_per_micron:
        typer.echo(_usage_table(routes.layer_usage().to_pylist()), err=True)
    if design.skipped:
        reasons = "special, wired already or with fewer than two pins"
        typer.echo(f"nets without guides ({reasons}): {len(design.skipped):,}", err=True)
    if closed := routes.closed_edges_used:
        typer.echo(f"wires cross {closed:,} edges without tracks, because there is no other way", err=True)
    for edge in routes.worst_edges(_EDGES_SHOWN).to_pylist():
        place = "layer {layer}, x {x}, y {y}".format(**edge)
        if geometry.units_per_micron:
            x, y = (sum(geometry.microns(axis)[edge[axis] :][:2]) / 2 for axis in "xy")
            place = f"{geometry.layer_names[edge['layer']]}, ({x:.2f}, {y:.2f}) um"
        amounts = "along {direction}: demand {demand:g}, capacity {capacity:g}".format(**edge)
        typer.echo(f"overflow at {place}, {amounts}", err=True)


def _usage_table(layers: list[dict[str, Any]]) -> str:
    """The columns are those of OpenROAD's congestion report. Its total adds up the layers' maxima too."""
    width = max(len(name) for name in ("Layer", *(layer["layer"] for layer in layers)))

    def line(name: str, own: list[dict[str, Any]]) -> str:
        capacity, demand, total = (sum(layer[key] for layer in own) for key in ("capacity", "demand", "total_overflow"))
        along_x, along_y = (sum(layer["max_overflow"] for layer in own if layer["direction"] == each) for each in "xy")
        usage = f"{capacity:>14.12g}{demand:>14.12g}{demand / capacity if capacity else 0:>14.2%}"
        return f"{name:<{width}}{usage}{along_x:>10g} / {along_y:>5g} / {total:>14.12g}"

    head = f"{'Layer':<{width}}{'Resource':>14}{'Demand':>14}{'Usage (%)':>14}     Max H / Max V / Total Overflow"
    rule = "-" * len(head)
    return "\n".join([head, rule, *(line(layer["layer"], [layer]) for layer in layers), rule, line("Total", layers)])
