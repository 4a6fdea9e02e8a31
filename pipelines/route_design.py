import pyarrow as pa

from gpuflow import pipeline, plot, read_design, route, summarize, verify, write_routes
from gpuflow.formats.files import PathLike
from gpuflow.pipelines.file_names import files_of_design, output_for


@pipeline
def route_design(
    path: PathLike, *, effort: int = 1, out: PathLike | None = None, device: str | None = None
) -> pa.Table:
    """Route a design and verify it. `out` gets the solution and a picture of congestion, which needs matplotlib.

    A `.cap` file is read with the `.net` file beside it.
    """
    design = read_design(*files_of_design(path), device=device)
    routes = verify(design, route(design, effort=effort))
    if out is not None:
        write_routes(routes, output_for(path, out, ".routes"))
        plot(routes, output_for(path, out, ".png"))
    return summarize(path, design, routes)
