"""Keeping two items of a batch from writing the same file."""

import os
from collections.abc import Hashable
from typing import Any

from gpuflow.engine.trace.plan import Plan, Ref
from gpuflow.errors import InputError
from gpuflow.paths import is_url, local_path

_PLAIN = (type(None), bool, int, float, str, os.PathLike, Ref)
_LONGEST_OPTION = 16


class Outputs:
    """The item that has written each file. A worker refuses a second writer, and the client checks across workers."""

    def __init__(self) -> None:
        self._writers: dict[str, tuple[int, Hashable]] = {}

    def claim(self, file: str, position: int, work: Hashable) -> None:
        """`file` comes from `resolved`, and `work` from `work_of`."""
        first, first_work = self._writers.setdefault(file, (position, work))
        if first != position and (work is None or work != first_work):
            one, other = sorted((first, position))
            raise InputError(
                f"items {one} and {other} both write {file}, which can hold the result of only one; "
                "give each its own output"
            )

    def release(self, file: str) -> None:
        self._writers.pop(file, None)


def resolved(path: str) -> str:
    """One name for all spellings of a path."""
    local = local_path(path)
    return path if local is None else os.path.realpath(local)


def is_kept(file: str) -> bool:
    """False for a temporary file that is gone again, and for a pipe or a device."""
    return is_url(file) or os.path.isfile(file)


def work_of(plan: Plan) -> str | None:
    """A key that is equal for an item that a batch lists twice, which loses nothing. None if it holds values."""
    parts = [part for step in plan.steps for part in (step.name, *step.args, *step.kwargs.values())]
    return repr(parts) if all(map(_is_plain, parts)) else None


def _is_plain(part: Any) -> bool:
    if type(part) in (tuple, list):  # Such as `columns`.
        return len(part) <= _LONGEST_OPTION and all(map(_is_plain, part))
    return isinstance(part, _PLAIN)
