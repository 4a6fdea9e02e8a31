"""Teaching dask and dask-cuda to send and spill gpuflow's types. Their sizes come from `Value.__sizeof__`.

Both ends of a transfer need the same hooks, and `import gpuflow` must not load dask. So each is registered as soon as
its library is loaded too, whichever comes first.
"""

import sys
from collections.abc import Callable
from typing import Any

from gpuflow.data.value import Value


def _register_serializers() -> None:
    from distributed.protocol.serialize import dask_deserialize, dask_serialize

    from gpuflow.engine.serialized import Serialized

    def serialize(value: Value) -> tuple[dict[str, Any], list[Any]]:
        serialized = Serialized.of(value)
        return {}, [serialized.pickled, *(buffer.data for buffer in serialized.buffers)]

    dask_serialize.register(Value, serialize)
    dask_deserialize.register(Value, lambda header, frames: Serialized(frames[0], frames[1:]).open())


def _register_spilling() -> None:
    from dask_cuda.is_device_object import is_device_object

    is_device_object.register(Value, lambda value: value.device == "cuda")


class _ImportWatcher:
    """An import finder that finds nothing, but registers a hook when the module that it waits for is first sought."""

    def __init__(self, waiting: dict[str, Callable[[], None]]) -> None:
        self._waiting = waiting

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        if register := self._waiting.pop(name, None):
            register()


def install_hooks() -> None:
    # Each library loads the module named here whenever it is imported, and that module is not needed for the hook.
    waiting = {"distributed.client": _register_serializers, "dask_cuda.local_cuda_cluster": _register_spilling}
    for name in waiting.keys() & sys.modules.keys():
        waiting.pop(name)()
    if waiting:
        sys.meta_path.insert(0, _ImportWatcher(waiting))
