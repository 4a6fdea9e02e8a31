import importlib.util
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import gpuflow as gf
from gpuflow.cli.options import RunOptions
from gpuflow.cli.running import run_files
from gpuflow.cli.samples import write_samples
from gpuflow.data.device import resolve_device
from gpuflow.data.value import Value
from gpuflow.formats.files import writing
from gpuflow.kernels.runtime.compiling import before_first_compilation

Example = tuple[Value, Value, dict[str, Any]]
"""A result, and the value and the options that `plot` draws it with."""


def demo(
    *,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="Where the inputs and the pictures go.")
    ] = Path("gpuflow-demo"),
    running: RunOptions,
) -> None:
    """Generate small inputs, run five of the algorithms on them through dask, verify the results, and draw them."""
    _reserve_folder(out)
    write_samples(out)
    draws = importlib.util.find_spec("matplotlib") is not None
    typer.echo(f"The inputs are in {out}.", err=True)
    with _compiling_in_parallel(out, running):
        items = [(out / file, name) for name, (file, _) in _EXAMPLES.items()]
        results = run_files(_demonstrate, items, running, draws=draws)
    if draws and len(results.timings):
        gf.plot(results, out / "timeline.png")
    devices = " and ".join(sorted(set(results.to_arrow()["device"].to_pylist())))
    pictures = f"The pictures are in {out}." if draws else "For pictures, install gpuflow's extra plot."
    typer.echo(f"Ran and verified on {devices}. {pictures}", err=running.as_json)


def compiling_jobs(folder: Path) -> list[Callable[[], object]]:
    """Calls that compile the demo's kernels, the longest first. The example of `route` skips the parser."""
    from gpuflow.cli.warm_up import run_example

    routing, *others = (partial(show, folder / file, None) for file, show in reversed(_EXAMPLES.values()))
    return [routing, partial(run_example, "route"), *others]


@contextmanager
def _compiling_in_parallel(folder: Path, running: RunOptions) -> Iterator[None]:
    """Start helper processes once a kernel is missing from its cache. numba compiles one kernel at a time in each."""

    def start() -> None:
        from gpuflow.cli.warm_up import negotiate_without_patterns, program_jobs, start_helpers

        device, jobs = resolve_device(running.device), compiling_jobs(folder)
        jobs = [*jobs, *program_jobs("route")] if device == "cuda" else [negotiate_without_patterns, *jobs]
        start_helpers(jobs, device, stack)

    with ExitStack() as stack:
        before_first_compilation.append(start)
        try:
            yield
        finally:
            with suppress(ValueError):
                before_first_compilation.remove(start)


def _reserve_folder(folder: Path) -> None:
    """Mark the folder as the demo's. Raises if it is not marked yet and has files that the demo would overwrite."""
    names = {name for show, (file, _) in _EXAMPLES.items() for name in (file, f"{show}.png")} | {"timeline.png"}
    mark, taken = folder / ".gpuflow-demo", sorted(name for name in names if (folder / name).exists())
    if taken and not mark.exists():
        raise gf.InputError(f"the demo would overwrite {folder / taken[0]}; give it another folder with --out")
    with writing(mark):
        pass


@gf.pipeline
def _demonstrate(path: Path, name: str, *, draws: bool, device: str | None) -> Any:
    result, subject, options = _EXAMPLES[name][1](path, device)
    picture = gf.plot(subject, path.with_name(f"{name}.png"), **options) if draws else None
    return describe(name, path, result, picture)


@gf.stage
def describe(name: str, path: Path, result: Value, picture: Path | None) -> Any:
    figures = ", ".join(f"{figure} {amount:,.10g}" for figure, amount in result.summary().items())
    row = {"algorithm": name, "input": path.name, "result": figures, "device": result.device}
    return gf.summarize(row | ({"picture": picture.name} if picture else {}))


def _ingest(path: Path, device: str | None) -> Example:
    graph = gf.read_graph(path, device=device)
    return graph, graph, {}


def _order(path: Path, device: str | None) -> Example:
    points = gf.read_points(path, device=device)
    permutation = gf.verify(points, gf.hilbert_order(points))
    return permutation, permutation, {"points": points}


def _color(path: Path, device: str | None) -> Example:
    graph = gf.read_graph(path, device=device)
    coloring = gf.verify(graph, gf.color(graph))
    return coloring, coloring, {"points": gf.read_points(path.with_suffix(".xy"), device=device), "graph": graph}


def _match(path: Path, device: str | None) -> Example:
    matrix = gf.read_graph(path, device=device)
    matching = gf.verify(matrix, gf.match(matrix))
    return matching, matrix, {"permutation": gf.verify(matrix, gf.dulmage_mendelsohn(matrix))}


def _route(path: Path, device: str | None) -> Example:
    design = gf.read_design(path, device=device)
    routes = gf.verify(design, gf.route(design))
    return routes, routes, {"nets": range(5)}


_EXAMPLES: dict[str, tuple[str, Callable[[Path, str | None], Example]]] = {
    "ingest": ("network.egr", _ingest),
    "hilbert": ("mesh.xy", _order),
    "coloring": ("mesh.gr", _color),
    "matching": ("matrix.mtx", _match),
    "routing": ("chip.txt", _route),
}
