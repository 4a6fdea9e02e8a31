"""Running on the GPU that holds the arrays, which need not be CuPy's current one."""

import functools
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

from gpuflow.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")

_DLPACK_GPU_TYPES = (2, 13)  # CUDA, and CUDA managed memory.
_MAX_DEPTH = 6  # Ends the search in containers that hold themselves.
_UNCHANGED = nullcontext()

# Known from the first GPU array on. Asking earlier would start CUDA in a process that works on the CPU.
_has_one_gpu = False


def on_gpu_of(name: str, *parts: Any) -> AbstractContextManager[Any]:
    """A context in which the GPU of the arrays in `parts` is current. `name` is for the error if they are on two.

    Arrays are found in dataclasses, sparse matrices, tuples, dicts and lists. With one GPU nothing is searched.
    """
    global _has_one_gpu
    if _has_one_gpu or not ("cupy" in sys.modules or "torch" in sys.modules or "jax" in sys.modules):
        return _UNCHANGED
    gpus: set[int] = set()
    _find_gpus(parts, gpus, _MAX_DEPTH)
    if len(gpus) > 1:
        places = " and ".join(f"GPU {gpu}" for gpu in sorted(gpus))
        raise InputError(
            f"{name} got arrays on {places}. Move them to one: under `with cupy.cuda.Device(n):`, "
            "use `value.to('cpu').to('cuda')` or `cupy.asarray(array)`"
        )
    if not gpus:
        return _UNCHANGED
    try:
        import cupy
    except ImportError:  # A stage that needs CuPy says so itself.
        return _UNCHANGED
    _has_one_gpu = cupy.cuda.runtime.getDeviceCount() == 1
    context: AbstractContextManager[Any] = cupy.cuda.Device(gpus.pop())
    return context


def methods_run_on_gpu_of_arguments(cls: type) -> None:
    """Put `on_gpu_of` around the public methods and properties that a dataclass defines, and its `__post_init__`."""
    for name, member in list(vars(cls).items()):
        if name.startswith("_") and name != "__post_init__":
            continue
        if isinstance(member, functools.cached_property):
            member.func = _wrapped(member.func)
        elif isinstance(member, property) and member.fget:
            setattr(cls, name, member.getter(_wrapped(member.fget)))
        elif isinstance(member, classmethod):
            setattr(cls, name, classmethod(_wrapped(member.__func__)))
        elif isinstance(member, FunctionType):
            setattr(cls, name, _wrapped(member))


def _wrapped(function: Callable[P, R]) -> Callable[P, R]:
    name = function.__qualname__.removesuffix(".__post_init__") + "()"

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if (context := on_gpu_of(name, args, kwargs)) is _UNCHANGED:
            return function(*args, **kwargs)
        with context:
            return function(*args, **kwargs)

    return call


def _find_gpus(parts: Iterable[Any], gpus: set[int], depth: int) -> None:
    for part in parts if depth else ():
        match _kind_of(part.__class__):
            case "array":
                device_type, gpu = part.__dlpack_device__()
                if device_type in _DLPACK_GPU_TYPES:
                    gpus.add(gpu)
            case "object":
                _find_gpus(list(getattr(part, "__dict__", {}).values()), gpus, depth - 1)
            case "dict":
                _find_gpus(part.values(), gpus, depth - 1)
            # A long list is judged by its first item, since it may hold millions of numbers.
            case "sequence" if len(part) <= 32 or _kind_of(part[0].__class__) in ("array", "object"):
                _find_gpus(part, gpus, depth - 1)


@functools.lru_cache(maxsize=256)
def _kind_of(cls: type) -> str:
    if hasattr(cls, "__cuda_array_interface__") and hasattr(cls, "__dlpack_device__"):
        return "array"
    if hasattr(cls, "__dataclass_fields__") or cls.__module__.startswith("cupyx."):
        return "object"
    return "dict" if issubclass(cls, dict) else "sequence" if issubclass(cls, tuple | list) else "other"
