"""The `stage` and `pipeline` decorators."""

from __future__ import annotations

import functools
import os
import sys
import types
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

from gpuflow.engine.trace.plan import PackedForm, describe_item
from gpuflow.engine.trace.signature import Promise, Signature, annotation_of
from gpuflow.engine.trace.tracer import is_tracing, record, trace
from gpuflow.errors import WiringError
from gpuflow.kernels.runtime.devices import on_gpu_of

if TYPE_CHECKING:
    from dask.delayed import Delayed

    from gpuflow.engine.batch.batch import Batch

P = ParamSpec("P")
R = TypeVar("R")


class Runnable(ABC, Generic[P, R]):
    """A function that can run now, become a dask graph, or run over a batch."""

    __name__: str
    __qualname__: str
    _packed: PackedForm | None = None

    def __init__(self, function: Callable[P, R]) -> None:
        # A partial or a callable object has no name of its own.
        self.__name__ = self.__qualname__ = getattr(
            getattr(function, "func", None), "__name__", type(function).__name__
        )
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._signature = Signature(function, self.__name__)

    @abstractmethod
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def lazy(self, *args: Any, **kwargs: Any) -> Delayed:
        """This call as a dask `Delayed` with one task for each stage. Arguments may be `Delayed` themselves."""
        from gpuflow.engine.trace.lazy import to_delayed

        self._refuse_in_pipeline("lazy")
        return to_delayed(self, args, kwargs)

    def map(self, batch: Iterable[Any] | os.PathLike[str], /, *shared: Any, **options: Any) -> Batch[R]:
        """One call for each item of `batch`, to be run by `.compute()`.

        `batch` is a collection of items, or one glob such as `"data/*.gr"`. A tuple item is spread over the first
        parameters. `shared` and `options` are the same for every call.
        """
        from gpuflow.engine.batch.batch import Batch

        self._refuse_in_pipeline("map")
        return Batch(self, batch, shared, options)

    def map_partitions(self, frame: Any, /, *shared: Any, meta: Any = None, **options: Any) -> Any:
        """A dask DataFrame of this call on each partition of `frame`, which it takes and returns as an Arrow table.

        The columns of the result are found by a call on two made-up rows, unless `meta` gives them as dask takes it.
        """
        from gpuflow.engine.trace.frames import map_partitions

        self._refuse_in_pipeline("map_partitions")
        return map_partitions(self, frame, shared, options, meta)

    def _refuse_in_pipeline(self, method: str) -> None:
        if is_tracing():
            raise WiringError(f"{self.__name__}.{method}() is used in a pipeline; call {self.__name__}() there")

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        # Being a descriptor also makes help() and inspect treat this as the function that it wraps.
        return self if instance is None else type(self)(types.MethodType(self._function, instance))

    def __reduce__(self) -> Any:
        from cloudpickle import list_registry_pickle_by_value  # type: ignore[import-untyped]

        importable = getattr(sys.modules.get(self.__module__), self.__qualname__, None) is self
        if importable and self.__module__ not in ("__main__", *list_registry_pickle_by_value()):
            return self.__qualname__
        return type(self), (self._function,)

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} {self.__name__}>"


class Stage(Runnable[P, R]):
    """One step of work. See `stage`."""

    _infer: Callable[..., Any] | None = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        annotation = self._signature.check(args, kwargs)
        if not is_tracing():
            with on_gpu_of(f"{self.__name__}()", args, kwargs):
                return self._function(*args, **kwargs)
        if self._infer:
            annotation = self._infer(*map(annotation_of, args), **{k: annotation_of(v) for k, v in kwargs.items()})
        pending: R = record(self.__name__, self, args, kwargs, Promise(annotation, f"{self.__name__}()"), is_stage=True)
        return pending

    def _infers(self, infer: Callable[..., Any]) -> Callable[..., Any]:
        """Register a function from the types of the arguments to that of the result, where annotations fall short."""
        self._infer = infer
        return infer


class Pipeline(Runnable[P, R]):
    """Stages wired together. See `pipeline`."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        self._signature.check(args, kwargs)
        if is_tracing():
            return self._function(*args, **kwargs)
        plan = trace(self._function, args, kwargs)
        result: R = plan.run(describe_item(args))
        return result


def stage(function: Callable[P, R]) -> Stage[P, R]:
    """Make a function a stage: it still runs when called, and gains `.lazy` and `.map`.

    Calls are checked against its annotations. Inside a pipeline a call is recorded, and runs later.
    """
    return Stage(function)


def pipeline(function: Callable[P, R]) -> Pipeline[P, R]:
    """Make a function that calls stages a pipeline: it runs when called, and gains `.lazy` and `.map`.

    The function is traced first, with placeholders for the results of stages, so that a `WiringError` comes before any
    stage runs. Every stage that it calls then runs, whether or not its result is returned.
    """
    return Pipeline(function)
