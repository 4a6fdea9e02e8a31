"""The base class of gpuflow's types, and of users' own."""

import dataclasses
import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pyarrow as pa

from gpuflow.data.device import Device, device_of, resolve_device, to_device
from gpuflow.data.frames import as_table
from gpuflow.data.large_metadata import restore_table
from gpuflow.kernels.runtime.arrays import Array, array_types, is_cuda, namespace, to_host
from gpuflow.kernels.runtime.devices import methods_run_on_gpu_of_arguments


class Value(ABC):
    """The base class of inputs and results: an immutable dataclass whose arrays all live on one device.

    A subclass is declared `@dataclass(frozen=True, eq=False, repr=False)`, and implements `to_arrow`, `from_arrow` and
    `summary`. A field may be a NumPy or CuPy array, another `Value`, or a plain Python object, which stays on the host.
    `verify.register` and `plot.register` give the subclass a verifier and a picture.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    _portable_caches: ClassVar[tuple[str, ...]] = ()
    """The cached attributes that are kept when an instance moves or is pickled. All others are dropped."""
    _is_frame: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        # Every type's `from_arrow` gets an Arrow table, with any metadata that writing Parquet moved into a column.
        super().__init_subclass__(**options)
        if isinstance(own := vars(cls).get("from_arrow"), classmethod):
            cls.from_arrow = classmethod(_restoring_metadata(own.__func__))  # type: ignore[assignment,method-assign]
        if cls.__module__.startswith("gpuflow."):
            methods_run_on_gpu_of_arguments(cls)

    @abstractmethod
    def to_arrow(self) -> pa.Table:
        """A table that `from_arrow` turns back into this value."""

    @classmethod
    @abstractmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        """The value that `to_arrow` made `table` from. Callers may also pass a frame of pandas, polars or DuckDB."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """The rows of `to_arrow`, for `polars.DataFrame(value)`, DuckDB and other readers of Arrow streams."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """The main figures, by name: the columns that `summarize` gives this value."""

    @property
    def device(self) -> Device:
        """Where the arrays live: `"cpu"` or `"cuda"`."""
        return device_of(next(self._arrays(array_types()), None))

    @property
    def nbytes(self) -> int:
        """The size of the arrays, with those that are cached."""
        return sum({id(array): array.nbytes for array in self._arrays((*array_types(), pa.Array))}.values())

    def _arrays(self, kinds: tuple[type, ...]) -> Iterator[Array]:
        return _arrays_in(list(self.__dict__.values()), kinds)

    def to(self, device: str | None) -> Self:
        """This value on `"cpu"`, `"cuda"`, `"auto"` or, for None, the default device; itself if it is there already."""
        target = resolve_device(device)
        return self if target == self.device else self._moved(target, {})

    def _moved(self, target: Device, moved: dict[int, Any]) -> Self:
        """`moved` maps the `id` of each array to its copy on `target`, so that fields that share an array still do."""
        state, kinds = self.__getstate__(), array_types()
        for name, part in state.items():
            if isinstance(part, kinds):
                if id(part) not in moved:
                    moved[id(part)] = to_device(part, target)
                state[name] = moved[id(part)]
            elif _is_value(part):
                state[name] = part.to(target)
        return self._assemble(**state)

    @classmethod
    def _assemble(cls, **state: Any) -> Self:
        """Build an instance from fields that are known to be valid. Skips the constructor's checks."""
        value = object.__new__(cls)
        value.__setstate__(state)
        return value

    def __getstate__(self) -> dict[str, Any]:
        kept = self.__dataclass_fields__.keys() | self._portable_caches
        return {name: part for name, part in self.__dict__.items() if name in kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        views = {id(part): read_only(part) for part in state.values() if isinstance(part, np.ndarray)}
        self.__dict__.update({name: views.get(id(part), part) for name, part in state.items()} if views else state)

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.nbytes

    def __repr__(self) -> str:
        figures = {**self.summary(), "device": self.device}
        return f"{type(self).__name__}({', '.join(f'{name}={figure!r}' for name, figure in figures.items())})"


def _restoring_metadata(from_arrow: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(from_arrow)
    def restoring(cls: type, table: pa.Table, *args: Any, **options: Any) -> Any:
        return from_arrow(cls, restore_table(as_table(table)), *args, **options)

    return restoring


ValueT = TypeVar("ValueT", bound=Value)


def on_host(part: Any, downloaded: dict[int, Any] | None = None) -> Any:
    """A value or an array on the host, and anything else as it is. `downloaded` comes from `download_together`."""
    if not _is_value(part):
        return to_host(part)
    return part._moved("cpu", downloaded) if downloaded and part.device == "cuda" else part.to("cpu")


def download_together(values: list[Value]) -> dict[int, Array]:
    """Host copies of the int32 vectors of GPU values, by `id`. They share one transfer and one block."""
    fields = (field for value in values for field in value.__getstate__().values())
    vectors = list({id(x): x for x in fields if is_cuda(x) and x.dtype == np.int32 and x.ndim == 1}.values())
    if not vectors:
        return {}
    joined = read_only(to_host(namespace(vectors[0]).concatenate(vectors)))
    bounds = itertools.pairwise(itertools.accumulate(map(len, vectors), initial=0))
    return {id(vector): joined[begin:end] for vector, (begin, end) in zip(vectors, bounds, strict=True)}


def upload_together(values: list[ValueT]) -> list[ValueT]:
    """The values on the GPU, in one transfer. Their arrays share a block of its memory."""
    from gpuflow.kernels.runtime.staging import upload_arrays

    arrays = {id(x): x for value in values for x in value.__getstate__().values() if isinstance(x, np.ndarray)}
    uploaded = dict(zip(arrays, upload_arrays(list(arrays.values())), strict=True))
    return [value._moved("cuda", uploaded) for value in values]


def read_only(part: Any) -> Any:
    """A view that refuses writes, for a NumPy array. CuPy has no such flag."""
    if isinstance(part, np.ndarray) and part.flags.writeable:
        part = part.view()
        part.flags.writeable = False
    return part


def _is_value(part: Any) -> bool:
    return Value in type(part).__mro__  # For an abstract class, isinstance is slow.


def _arrays_in(parts: Iterable[Any], kinds: tuple[type, ...]) -> Iterator[Array]:
    for part in parts:
        if isinstance(part, kinds):
            yield part
        elif isinstance(part, tuple):
            yield from _arrays_in(part, kinds)
        elif _is_value(part):
            yield from part._arrays(kinds)
