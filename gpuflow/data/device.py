"""Choosing a device, and moving arrays to it."""

import atexit
import functools
import importlib.util
import os
import shutil
import sys
import tempfile
import warnings
from contextlib import suppress
from typing import Literal

import numpy as np

from gpuflow.errors import GpuflowError, InputError
from gpuflow.kernels.runtime.arrays import Array, is_cuda, to_host
from gpuflow.kernels.runtime.driver import start_driver

Device = Literal["cpu", "cuda"]

_INSTALL = "install gpuflow's extra cuda13, or cuda12 for an NVIDIA driver older than 580"
_TURING = (7, 5)


@functools.cache
def gpu_obstacle() -> str | None:
    """Why this process cannot use a GPU, or None if it can."""
    start_driver()
    _give_cupy_a_cache_folder()
    try:
        import cupy

        cupy.cuda.runtime.getDeviceCount()
        major, minor = divmod(int(cupy.cuda.Device().compute_capability), 10)
    except ImportError as error:
        reason = "is not installed" if error.name == "cupy" else f"does not load ({error})"
        return f"CuPy {reason}: {_INSTALL}"
    except OSError as error:
        return f"CuPy does not load ({error}): CUPY_CACHE_DIR must name a folder that can be written"
    except RuntimeError as error:
        return f"CuPy finds no usable GPU ({error}): check the NVIDIA driver, and {_INSTALL}"
    if (major, minor) < _TURING:
        return f"The GPU has compute capability {major}.{minor}, but gpuflow needs 7.5 (Turing) or later"
    return None


def _give_cupy_a_cache_folder() -> None:
    """`import cupy` fails without a home folder that it can write to. A temporary one then serves this process."""
    if "CUPY_CACHE_DIR" in os.environ or "cupy" in sys.modules or not importlib.util.find_spec("cupy"):
        return
    default = os.path.expanduser("~/.cupy/kernel_cache")
    with suppress(OSError):
        os.makedirs(default, exist_ok=True)
    if not os.access(default, os.W_OK):
        with suppress(OSError):
            os.environ["CUPY_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="gpuflow-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)


@functools.cache
def _automatic_device() -> Device:
    obstacle = gpu_obstacle()
    if obstacle is None:
        return "cuda"
    hidden_on_purpose = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if shutil.which("nvidia-smi") and not hidden_on_purpose:
        message = f"gpuflow runs on the CPU although there is an NVIDIA driver. {obstacle}."
        warnings.warn(f"{message} GPUFLOW_DEVICE=cpu silences this.", stacklevel=2)
    return "cpu"


def resolve_device(device: str | None = None) -> Device:
    """The device that `"auto"`, `"cpu"` or `"cuda"` resolves to. None takes `GPUFLOW_DEVICE`, else `"auto"`."""
    match device or os.environ.get("GPUFLOW_DEVICE") or "auto":
        case "auto":
            return _automatic_device()
        case "cpu":
            return "cpu"
        case "cuda":
            if obstacle := gpu_obstacle():
                raise GpuflowError(f"device 'cuda' is not available. {obstacle}")
            return "cuda"
        case other:
            raise InputError(f"{'device' if device else 'GPUFLOW_DEVICE'} is {other!r}; use 'auto', 'cpu' or 'cuda'")


def device_of(array: Array) -> Device:
    return "cuda" if is_cuda(array) else "cpu"


def to_device(array: Array, device: Device) -> Array:
    """`array` on `device`; itself if it is there already."""
    if device == "cpu":
        return to_host(array)
    if is_cuda(array):
        return array
    from gpuflow.kernels.runtime.transfer import upload

    host = np.ascontiguousarray(array, array.dtype.newbyteorder("=")).reshape(-1)
    source = host.view(np.uint8)
    flat = upload(len(host), host.dtype, lambda chunk, start: np.copyto(chunk, source[start : start + len(chunk)]))
    return flat.reshape(array.shape)
