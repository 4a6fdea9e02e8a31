"""Learning which files a user's stage opens by itself, from the audit events of Python's `open` and `os.open`."""

import functools
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from gpuflow.engine.resume.file_states import EXISTS, file_state

# What imports, compilers and libraries open for themselves: code, caches, hidden files, the system's, and what
# `tempfile` has named, such as fsspec's copy of a download.
_INCIDENTAL = re.compile(
    r"\.(pyc?|nb[ic]|cuh?|cubin)$|(^|/)(\.[^./]|(site|dist)-packages/|__pycache__/)|^/(dev|proc|sys|etc)/"
    r"|(^|/)tmp[a-z0-9_]{8}([./]|$)"
)

_opened: ContextVar[dict[str, Any] | None] = ContextVar("opened", default=None)


@contextmanager
def noting_opened(states: dict[str, Any]) -> Iterator[None]:
    """Give `states` each file that this thread opens: its state if it is only read, `EXISTS` if it is written anew.

    A file that is added to, such as a log, gets None.
    """
    _install_hook()
    token = _opened.set(states)
    try:
        yield
    finally:
        _opened.reset(token)


@functools.cache
def _install_hook() -> None:
    """A hook cannot be removed, so only a process that resumes a user's stage gets it."""
    sys.addaudithook(_note)


def _note(event: str, args: tuple[Any, ...]) -> None:
    if event != "open" or (states := _opened.get()) is None or not isinstance(args[0], str | bytes | os.PathLike):
        return
    path, flags = os.fsdecode(args[0]), args[2]
    if _INCIDENTAL.search(path):
        return
    if flags & (os.O_WRONLY | os.O_RDWR):
        states[path] = EXISTS if flags & os.O_TRUNC else None
    elif path not in states:
        states[path] = file_state(path)
