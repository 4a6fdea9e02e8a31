"""Drawing values into image files. The drawing functions are in `drawings`."""

from collections.abc import Callable
from typing import Any

from gpuflow.data.graph import GraphLike, SparseMatrix, as_graph
from gpuflow.data.value import Value, on_host
from gpuflow.engine.batch.results import Results
from gpuflow.engine.trace.signature import Signature, name_of
from gpuflow.errors import GpuflowError, InputError, WiringError
from gpuflow.formats.files import PathLike, suffix_of, writing
from gpuflow.stages.by_type import StageByType
from gpuflow.stages.graph_files import PathT

_PICTURE_DPI = 150


@StageByType
def plot(value: Value | GraphLike | Results, path: PathT, **options: Any) -> PathT:  # type: ignore[type-arg]
    """Draw a value into an image file of the kind that the suffix names, such as `.png` or `.svg`. Returns `path`.

    - A `Coloring`, `Components` or a `Partition`: the vertices at `points=`, with the edges of `graph=`, and the size
      of each group.
    - A `Permutation`: its path through `points=`.
    - A `BandOrder` or a `FillOrder`: the entries of `graph=`, before and after it.
    - A graph or sparse matrix: its entries, and beside them those after `permutation=`, which is a `Permutation`, a
      `Coloring`, `Components`, a `Partition`, a `Matching` or a `BlockForm`.
    - `Routes`: congestion, and on it `nets=[...]`, by number or by name. `layers=[...]` gives each a panel.
    - `Guides`: the rectangles of `nets=[...]`, or of all.
    - The `Results` of a batch: a timeline of its stages, by worker and stream.

    `@plot.register(ResultType)` adds a picture: a function of the value, a matplotlib `Figure` and keyword options.

    Complexity: linear in the size of the value, on the host.

    >>> import tempfile
    >>> import gpuflow as gf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gf.plot(gf.Graph.from_edges([0, 1], [1, 2]), f"{folder}/matrix.png").endswith("matrix.png")
    True
    """
    subject = as_graph(value) if isinstance(value, SparseMatrix) else value
    signature, draw = _drawing_for(type(subject))
    figure = new_figure(path)
    signature.check((subject, figure), options)
    draw(on_host(subject), figure, **{name: on_host(option) for name, option in options.items()})
    with writing(path) as file:
        figure.savefig(file, format=suffix_of(path)[1:], dpi=_PICTURE_DPI)
    return path


@plot._infers
def _path_type(value: Any, path: Any, **options: Any) -> Any:
    if isinstance(value, type) and issubclass(value, Value) and value is not Value:
        _drawing_for(value)[0].bind((value, None), options)
    return path


def _drawing_for(value_type: type) -> tuple[Signature, Callable[..., None]]:
    if not (drawings := plot._functions_for(value_type)):
        raise WiringError(f"plot() can draw {plot._known_types()}, but not {name_of(value_type)}")
    return drawings[0]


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
