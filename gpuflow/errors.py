"""The exceptions that gpuflow raises, and its warning about input."""

import warnings
from contextvars import ContextVar

open_file: ContextVar[str | None] = ContextVar("open_file", default=None)
"""The file that is being read or written, for `warn_of_input` to name."""


class GpuflowError(Exception):
    """The base of every error of gpuflow's own."""


class InputError(GpuflowError, ValueError):
    """A file, an array or an option is not what it must be."""


class InputWarning(InputError, UserWarning):
    """A file or a table may mean something other than it was taken for. The filter "error" makes it a refusal."""


class WiringError(GpuflowError, TypeError):
    """Stages are called or connected in a way that cannot work."""


class VerificationError(GpuflowError):
    """A result does not have the property that defines it."""


def warn_of_input(message: str) -> None:
    name = open_file.get()
    warnings.warn(message if name is None else f"{name}: {message}", InputWarning, stacklevel=2)
