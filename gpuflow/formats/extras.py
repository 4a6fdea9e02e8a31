"""Using the optional libraries that read some formats."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpuflow.errors import GpuflowError, InputError


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"this format needs {module} ({error}): install gpuflow's extra {extra}") from None


@contextmanager
def refusals_of(library: str) -> Iterator[None]:
    """These libraries meet a bad file with whatever exception its bytes lead to."""
    try:
        yield
    except (GpuflowError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{library} fails on it: {type(error).__name__}{f': {error}' if str(error) else ''}") from None
