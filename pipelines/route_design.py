import importlib.util
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from gpuflow import pipeline, plot, read_design, route, summarize, verify, write_routes
from gpuflow.formats.designs.kinds import is_lefdef, split_lefdef
from gpuflow.formats.files import PathLike
from gpuflow.pipelines.file_names import files_of_design, output_for


@pipeline
def route_design(
    path: PathLike,
    *lefs: PathLike,
    effort: int = 1,
    layers: Sequence[str] | None = None,
    clock_layers: Sequence[str] | None = None,
    adjustment: float | Mapping[Any, float] = 0.0,
    regions: Sequence[Sequence[Any]] = (),
    via_cost: int = 1,
    via_demand: bool = False,
    out: PathLike | None = None,
    device: str | None = None,
) -> pa.Table:
    r"""Route a design and verify it. `out` gets the solution, and with the extra `plot` a picture of congestion.

    A `.cap` file is read with the `.net` file beside it, and a DEF file with `lefs` and the options of `read_design`.
    In `route_design.map(defs, *lefs)`, each process reads the LEF files once.

    Complexity: that of `route`.

    >>> import pathlib, tempfile
    >>> from gpuflow.pipelines import route_design
    >>> text = "grid 4 3\nvertical capacity 2\nhorizontal capacity 2\nnum net 1\nclk 0 2\n0 1\n3 1\n"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "case.txt").write_text(text)
    ...     row = route_design(f"{folder}/case.txt")
    >>> row.select(["wirelength", "total_overflow"]).to_pylist()
    [{'wirelength': 3, 'total_overflow': 0.0}]
    """
    files = [*files_of_design(path), *lefs]
    design = read_design(
        *files,
        layers=layers,
        clock_layers=clock_layers,
        adjustment=adjustment,
        regions=regions,
        via_cost=via_cost,
        via_demand=via_demand,
        device=device,
    )
    if is_placed := is_lefdef(files):  # The row and the outputs are named after the DEF file, wherever it stands.
        (path,), _ = split_lefdef(files)
    routes = verify(design, route(design, effort=effort))
    if out is not None:
        write_routes(routes, output_for(path, out, ".guide" if is_placed else ".routes"))
        if importlib.util.find_spec("matplotlib"):
            plot(routes, output_for(path, out, ".png"))
        else:
            warnings.warn("congestion is not drawn without matplotlib: install gpuflow's extra plot", stacklevel=1)
    return summarize(path, design, routes)
