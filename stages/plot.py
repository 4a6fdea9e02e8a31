"""Pictures of values."""

from collections.abc import Callable
from typing import Any

from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import Graph, GraphLike, SparseMatrix, as_graph
from gpuflow.data.permutation import Permutation
from gpuflow.data.routes import Routes
from gpuflow.data.value import Value, on_host
from gpuflow.engine.batch.results import Results
from gpuflow.engine.trace.signature import Signature, name_of
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import GpuflowError, InputError, WiringError
from gpuflow.formats.files import PathLike, suffix_of, writing
from gpuflow.stages.drawings.matrix import draw_matrix
from gpuflow.stages.drawings.points import draw_coloring, draw_order
from gpuflow.stages.drawings.routes import draw_routes
from gpuflow.stages.drawings.timeline import draw_timeline
from gpuflow.stages.graph_files import PathT

_DRAWINGS: dict[type, Callable[..., None]] = {
    Coloring: draw_coloring,
    Permutation: draw_order,
    Graph: draw_matrix,
    Routes: draw_routes,
    Results: draw_timeline,
}
_PICTURE_DPI = 150


@stage
def plot(value: Value | GraphLike | Results, path: PathT, **options: Any) -> PathT:  # type: ignore[type-arg]
    """Draw a value into an image file of the kind that the suffix names, such as `.png` or `.svg`. Returns `path`.

    - A `Coloring`: the vertices at `points=`, with the edges of `graph=`, and the size of each class.
    - A `Permutation`: the way that it takes through `points=`.
    - A graph or sparse matrix: its entries, and beside them those after `permutation=`, which is a `Permutation`, a
      `Coloring`, a `Matching` or a `BlockForm`.
    - `Routes`: congestion, and on it `nets=[...]`, by number or by name.
    - The `Results` of a batch: a timeline of its stages, by worker and stream.
    """
    subject = as_graph(value) if isinstance(value, SparseMatrix) else value
    draw = _drawing_for(type(subject))
    Signature(draw, "plot").check((subject, None), options)
    figure = new_figure(path)
    draw(on_host(subject), figure, **{name: on_host(option) for name, option in options.items()})
    with writing(path) as file:
        figure.savefig(file, format=suffix_of(path)[1:], dpi=_PICTURE_DPI)
    return path


@plot._infers
def _path_type(value: Any, path: Any, **options: Any) -> Any:
    if isinstance(value, type) and issubclass(value, Value) and value is not Value:
        Signature(_drawing_for(value), "plot").bind((value, None), options)
    return path


def _drawing_for(value_type: type) -> Callable[..., None]:
    if value_type not in _DRAWINGS:
        raise WiringError(f"plot() can draw {', '.join(map(name_of, _DRAWINGS))}, but not {name_of(value_type)}")
    return _DRAWINGS[value_type]


def new_figure(path: PathLike) -> Any:
    """An empty figure, if one can be saved at `path`."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise GpuflowError(f"plot needs matplotlib ({error}): install gpuflow's extra plot") from None
    figure = Figure(layout="constrained")
    kinds = [kind for kind in figure.canvas.get_supported_filetypes() if kind != "pgf"]  # That one needs TeX.
    if suffix_of(path)[1:] not in kinds:
        raise InputError(f"cannot plot to {path}: the suffix must be one of {', '.join(f'.{kind}' for kind in kinds)}")
    return figure
