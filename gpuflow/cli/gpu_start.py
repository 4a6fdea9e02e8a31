"""Getting the GPU ready, in a command that is the first to load CuPy."""

import importlib
import os
import sys
from collections.abc import Sequence
from typing import Any

from gpuflow.cli.process import hidden
from gpuflow.data.device import gpu_obstacle
from gpuflow.kernels.runtime.driver import start_driver

# CuPy compiles a pair of CUB kernels for each kind of reduction, in over 4 s. Its plain ones compile in 0.1 s, but run
# on one multiprocessor, so they are only for inputs that are this small in all.
_SMALL_BYTES = 4 << 20


def start_gpu(items: Sequence[Any], *, runs_users_code: bool) -> None:
    if "cupy" in sys.modules:
        return
    start_driver(with_context=True)
    if runs_users_code:
        return
    if _are_small(items):
        do_without_cub()
    if gpu_obstacle() is None:
        # CuPy imports this at its first arithmetic with a scalar, and with it SciPy if it can, which takes 0.15 s.
        with hidden("scipy"):
            importlib.import_module("cupyx.scipy.special")


def do_without_cub() -> None:
    """This must come before CuPy is imported. The user's own setting stays."""
    os.environ.setdefault("CUPY_ACCELERATORS", "")


def _are_small(items: Sequence[Any]) -> bool:
    """Whether each item starts with a local file, and these are small."""
    size = 0
    for item in items:
        path = item[0] if isinstance(item, tuple) else item
        if not os.path.isfile(path) or (size := size + os.path.getsize(path)) > _SMALL_BYTES:
            return False
    return True
