"""Pictures of values. Each type registers its own drawing with `draws`."""

from collections.abc import Callable
from typing import Any, TypeVar

from gpuflow.data.value import Value
from gpuflow.engine.signature import Signature, name_of
from gpuflow.engine.stage import stage
from gpuflow.errors import GpuflowError, InputError, WiringError
from gpuflow.formats.files import PathLike, suffix_of, writing
from gpuflow.stages.graph_files import PathT

DrawT = TypeVar("DrawT", bound=Callable[..., None])

_DRAWINGS: dict[type, Callable[..., None]] = {}


def draws(value_type: type) -> Callable[[DrawT], DrawT]:
    """Register `draw(value, figure, **options)`, which fills an empty matplotlib `Figure`. The value is on the host."""

    def register(draw: DrawT) -> DrawT:
        _DRAWINGS[value_type] = draw
        return draw

    return register


@stage
def plot(value: Value, path: PathT, **options: Any) -> PathT:
    """Draw a value into an image file of the kind that the suffix names, such as `.png` or `.svg`. Returns `path`.

    `Routes` give a congestion map, and `nets=[...]` draws those nets on it, by number or by name.
    """
    draw = _drawing_for(type(value))
    Signature(draw, "plot").check((value, None), options)
    figure = _new_figure(path)
    draw(value.to("cpu"), figure, **options)
    with writing(path) as file:
        figure.savefig(file, format=suffix_of(path)[1:], dpi=150)
    return path


@plot._infers
def _path_type(value: Any, path: Any, **options: Any) -> Any:
    if isinstance(value, type) and issubclass(value, Value) and value is not Value:
        _drawing_for(value)
    return path


def _drawing_for(value_type: type) -> Callable[..., None]:
    if value_type not in _DRAWINGS:
        raise WiringError(f"plot() can draw {', '.join(map(name_of, _DRAWINGS))}, but not {name_of(value_type)}")
    return _DRAWINGS[value_type]


def _new_figure(path: PathLike) -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise GpuflowError(f"plot needs matplotlib ({error}): install gpuflow's extra plot") from None
    figure = Figure(layout="constrained")
    kinds = figure.canvas.get_supported_filetypes()
    if suffix_of(path)[1:] not in kinds:
        raise InputError(f"cannot plot to {path}: the suffix must be one of {', '.join(f'.{kind}' for kind in kinds)}")
    return figure
