"""Starting the CUDA driver while CuPy is still being imported. Each takes some tenths of a second."""

import contextlib
import ctypes
import importlib.util
import sys
import threading


def start_driver(*, with_context: bool = False) -> None:
    """Initialize the driver on another thread, and perhaps the first GPU's context. CuPy reports any fault later.

    A context takes GPU memory, so it is only for a process that is sure to use that GPU.
    """
    if "cupy" not in sys.modules and importlib.util.find_spec("cupy"):
        threading.Thread(target=_initialize, args=(with_context,), name="gpuflow-driver").start()


def _initialize(with_context: bool) -> None:
    with contextlib.suppress(OSError):
        driver = ctypes.CDLL("libcuda.so.1")  # Its calls release the GIL.
        if driver.cuInit(0) == 0 and with_context:
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
