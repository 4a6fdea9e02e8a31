"""Keeping finished items in a folder, and telling whether they still hold.

A file is named after the fingerprint of its item's plan: the stages with their code and arguments. Inside, it lists the
state of the files that the item read and wrote, and it counts only while they are all still so.
"""

import os
import stat
import uuid
from contextlib import suppress
from functools import partial
from typing import Any

from fsspec.core import url_to_fs

from gpuflow.engine.resume.fingerprint import fingerprint
from gpuflow.engine.resume.stored import StoredResult, write_result
from gpuflow.engine.trace.plan import Nested, Plan, Ref, leaves_of
from gpuflow.errors import InputError

_ANY_STATE = "exists"
# The digests of a plan's own classes are part of the stored format: they must not follow gpuflow's layout or version.
_PLAN_CLASSES = {
    id(Ref): bytes.fromhex("7073f077d24fbdfe33571c64f672590a0d6e6dd90f7da8279be9ffeccc8cd826"),
    id(Nested): bytes.fromhex("e77b5717255f6b1c45b05e6cd7e8aca57b2ec526719ba95c6bacd4d1273d53a6"),
}


class Store:
    def __init__(self, folder: str, common: list[Any]) -> None:
        try:
            self._system, self._folder = url_to_fs(folder)
            self._system.makedirs(self._folder, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot use {folder} as the resume folder: {error.strerror or error}") from None
        self._digests = _PLAN_CLASSES | {id(part): fingerprint(part, _PLAN_CLASSES) for part in common}
        # A long shared list of words is searched once, not for each item.
        self._paths = {id(part): [path for path in _paths_in(part) if os.path.lexists(path)] for part in common}

    def entry_of(self, plan: Plan) -> "Entry":
        named: dict[str, bool] = {}
        for step in plan.steps:
            leading = True
            for place, part in enumerate((*step.args, *step.kwargs.values())):
                paths = self._paths[id(part)] if id(part) in self._paths and not _is_path(part) else _paths_in(part)
                leading = leading and bool(paths) and place < len(step.args)
                for path in paths:
                    named.setdefault(path, leading)
        return Entry(self._system, f"{self._folder}/{self._key_of(plan)}.arrow", named)

    def _key_of(self, plan: Plan) -> str:
        # Each part is digested by itself, so the key does not depend on which parts the batch has in common.
        digest = partial(fingerprint, known=self._digests)
        steps = [
            (digest(step.function), [*map(digest, step.args)], sorted((k, digest(v)) for k, v in step.kwargs.items()))
            for step in plan.steps
        ]
        return digest((steps, digest(plan.output))).hex()[:40]


class Entry:
    """The place of one item in the store.

    `named` has every text in the arguments that might be a path, and whether it is a source. Stages take their data
    first, so a source is a path that leads the arguments of the first stage to get it.
    """

    def __init__(self, system: Any, path: str, named: dict[str, bool]) -> None:
        self._system = system
        self._path = path
        self._named = named
        self._before = {path: _state_of(path, source) for path, source in named.items()}
        self._returned: set[str] = set()

    def load(self, keep_on_device: bool) -> tuple[Any] | None:
        """The stored result, in a tuple, unless it is missing, damaged or out of date."""
        try:
            with self._system.open(self._path, "rb") as file:
                stored = StoredResult(file.read())
            for path, expected in stored.facts.items():
                found = self._before[path] if path in self._before else _state_of(path, False)
                if found != expected and not (expected == _ANY_STATE and found is not None):
                    return None
            return (stored.result(keep_on_device),)
        except (InputError, OSError):
            return None

    def note_result(self, result: Any) -> None:
        """Writers return their paths."""
        self._returned.update(_paths_in(result))

    def save(self, result: Any) -> None:
        states = {path: state for path in self._returned if (state := _state_of(path, False)) is not None}
        for path, source in self._named.items():
            before, now = self._before[path], _state_of(path, source)
            if now == before or (source and before is not None):
                states[path] = before  # A source that changed during the run will thus be read again.
            elif path in self._returned or now is None:
                states[path] = now
            else:
                states[path] = _ANY_STATE  # Written to but not returned, like a log that other items share.
        unfinished = f"{self._path}.{uuid.uuid4().hex}.partial"
        try:
            with self._system.open(unfinished, "wb") as file:
                write_result(file, result, states)
            self._system.mv(unfinished, self._path)
        except BaseException:
            with suppress(OSError):
                self._system.rm_file(unfinished)
            raise


def _is_path(part: Any) -> bool:
    return isinstance(part, str | os.PathLike)


def _paths_in(part: Any) -> list[str]:
    return [os.fsdecode(leaf) for leaf in leaves_of(part) if _is_path(leaf)]


def _state_of(path: str, source: bool) -> Any:
    """JSON that changes when the file does, or None if there is no such file.

    Folders and URLs are looked into only as sources: others are mostly where results go, and change all the time.
    """
    try:
        if "://" in path:
            return _remote_state(path) if source else None
        path = os.path.expanduser(path)
        found = os.stat(path)
    except (OSError, ValueError, ImportError):
        return None
    if stat.S_ISREG(found.st_mode):
        # Unlike the time of modification, that of the last change cannot be set back.
        return [found.st_size, found.st_mtime_ns, found.st_ctime_ns]
    if stat.S_ISDIR(found.st_mode) and source:
        files = sorted(os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
        return fingerprint([(file, _state_of(file, False)) for file in files], {}).hex()
    return None


def _remote_state(url: str) -> str:
    system, inner = url_to_fs(url)
    return str(system.ukey(inner))
