"""Objects on their way between processes, with large arrays left uncopied and GPU arrays on the host."""

import io
import pickle
from collections.abc import Sequence
from typing import Any, Self

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from gpuflow.data.device import gpu_obstacle, to_device
from gpuflow.kernels.runtime.arrays import Array, is_cuda

# A buffer of its own costs dask about as much as copying this many bytes.
_OWN_FRAME_BYTES = 1 << 16


class Serialized:
    """A pickled object. The scheduler passes it on unopened, so it needs neither a GPU nor the user's modules."""

    def __init__(self, pickled: Any, buffers: Sequence[Any]) -> None:
        self.pickled = pickled
        self.buffers = buffers

    @classmethod
    def of(cls, content: Any, shared: dict[int, int] | None = None) -> Self:
        """`shared` maps the id of each object that the receiver has already to its place in a list."""
        buffers: list[Array] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            raw = buffer.raw()
            if len(raw) >= _OWN_FRAME_BYTES:
                buffers.append(np.frombuffer(raw, np.uint8))
            return len(raw) < _OWN_FRAME_BYTES

        file = io.BytesIO()
        pickler = _Pickler(file, pickle.HIGHEST_PROTOCOL, stays_inside)
        pickler.shared = shared or {}
        pickler.dump(content)
        return cls(file.getvalue(), buffers)

    def open(self, shared: Sequence[Any] = ()) -> Any:
        """The object. Arrays from a GPU are copied to that of this process, if it has one, before this returns."""
        unpickler = _Unpickler(io.BytesIO(self.pickled), buffers=self.buffers)
        unpickler.shared = shared
        return unpickler.load()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    shared: dict[int, int]

    def reducer_override(self, part: Any) -> Any:
        return (_back_on_gpu, (part.get(),)) if is_cuda(part) else super().reducer_override(part)

    def persistent_id(self, part: Any) -> int | None:
        return self.shared.get(id(part))


class _Unpickler(pickle.Unpickler):
    shared: Sequence[Any]

    def persistent_load(self, place: int) -> Any:
        return self.shared[place]


def _back_on_gpu(array: Array) -> Array:
    return array if gpu_obstacle() else to_device(array, "cuda")
