"""A stand-in for CuPy that computes with NumPy and runs no kernel, for testing the host side without a GPU."""

import contextlib
import importlib
import os
import sys
import tempfile
from types import ModuleType, SimpleNamespace
from unittest import mock

import numpy as np

from gpuflow.data.device import gpu_obstacle


class GpuArray(np.ndarray):
    """Belongs to the GPU that was current when it was made. Views inherit that."""

    def __array_finalize__(self, source):
        self.gpu = getattr(source, "gpu", STATE.current)

    _c_contiguous = property(lambda self: self.flags.c_contiguous)
    data = property(lambda self: SimpleNamespace(device_id=self.gpu, ptr=self.__array_interface__["data"][0]))
    device = property(lambda self: SimpleNamespace(id=self.gpu))
    __cuda_array_interface__ = property(lambda self: self.__array_interface__)

    def __dlpack_device__(self):
        return 2, self.gpu

    def get(self):
        return np.array(self)


class Device:
    compute_capability = "90"

    def __init__(self, number=None):
        self.number, self.attributes = number, {"MultiProcessorCount": 4}

    def __enter__(self):
        self.previous, STATE.current = STATE.current, self.number

    def __exit__(self, *_):
        STATE.current = self.previous


STATE = SimpleNamespace(current=0, launched=set())


def on_gpu(value):
    """A copy of the arrays in `value` on the current stand-in GPU. Strides stay as they are."""
    if isinstance(value, np.ndarray):
        return (np.array(value, order="K") if value.flags.forc else np.asarray(value)).view(GpuArray)
    return value


def _module(code, **_):
    def get_function(name):
        def function(*_, **__):
            STATE.launched.add(name)

        function.kernel = SimpleNamespace(ptr=0)
        return function

    return SimpleNamespace(get_function=get_function, compile=lambda: None)


class _Pinned(bytearray):
    ptr = 0


def _numpy_attribute(name):
    found = getattr(np, "zeros" if name == "empty" else name)
    return found if isinstance(found, type) else lambda *args, blocking=None, **options: on_gpu(found(*args, **options))


@contextlib.contextmanager
def installed(gpus=1):
    """Make `import cupy` give the stand-in. gpuflow's modules that use CuPy are loaded anew, and dropped afterwards."""
    cupy = ModuleType("cupy")
    cupy.__version__ = "stand-in"
    cupy.__getattr__, cupy.ndarray, cupy.RawModule = _numpy_attribute, GpuArray, _module
    cupy.cuda = SimpleNamespace(
        Device=Device,
        runtime=SimpleNamespace(getDevice=lambda: STATE.current, getDeviceCount=lambda: gpus),
        driver=SimpleNamespace(occupancyMaxActiveBlocksPerMultiprocessor=lambda *_: 2),
        get_current_stream=lambda: SimpleNamespace(done=True, synchronize=lambda: None),
        alloc_pinned_memory=_Pinned,
    )
    STATE.current, STATE.launched = 0, set()

    def remove_users():
        ours = [name for name in sys.modules if name.startswith("gpuflow.") and hasattr(sys.modules[name], "cp")]
        for name in ours:
            vars(sys.modules[name.rpartition(".")[0]]).pop(name.rpartition(".")[2], None)
        return {name: sys.modules.pop(name) for name in [*ours, "cupy"] if name in sys.modules}

    real = remove_users()
    sys.modules["cupy"] = cupy
    gpu_obstacle.cache_clear()
    try:
        with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, CUPY_CACHE_DIR=cache):
            yield importlib.import_module("cupy")
    finally:
        remove_users()
        sys.modules.update(real)
        gpu_obstacle.cache_clear()
