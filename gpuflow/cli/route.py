import time
from typing import Annotated

import typer

import gpuflow as gf
from gpuflow.cli.common import DeviceOption, JsonOption
from gpuflow.cli.output import print_table
from gpuflow.kernels.route.negotiate import Round

app = typer.Typer()


@app.command()
def route(
    case: Annotated[
        list[str], typer.Argument(help="A .gr or ibm file, or a .cap and a .net file.", show_default=False)
    ],
    output: Annotated[str | None, typer.Option("--output", "-o", help="Where to write the solution.")] = None,
    effort: Annotated[int, typer.Option(min=0, max=2, help="0 is patterns only; 2 takes longer for the best.")] = 1,
    plot: Annotated[str | None, typer.Option(help="Where to draw the congestion map, such as map.png.")] = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show neither rounds nor the worst edges.")] = False,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Route a design, showing each round, and print its figures."""
    start = time.perf_counter()

    def show(step: Round) -> None:
        figures = f"overflow {step.total_overflow:>11,.10g} (max {step.max_overflow:g})  score {step.score:,.0f}"
        typer.echo(f"{time.perf_counter() - start:6.2f} s  {step.name:<15} {figures}", err=True)

    design = gf.read_design(*case, device=device)
    routes = gf.route(design, effort=effort, progress=None if quiet else show)
    if output:
        gf.write_routes(routes, output)
    for edge in [] if quiet else routes.worst_edges(5).to_pylist():
        place = "layer {layer}, x {x}, y {y}, along {direction}".format(**edge)
        typer.echo(f"overflow at {place}: demand {edge['demand']:g}, capacity {edge['capacity']:g}", err=True)
    facts = {"device": design.device, "seconds": time.perf_counter() - start}
    print_table(gf.summarize(case[0], design, routes, facts), as_json=as_json)
    if plot:
        gf.plot(routes, plot)
