"""The state of a file, folder, glob or URL: JSON that changes when it does, or None if there is no such thing."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable
from typing import Any

from gpuflow.engine.resume.opaque import Opaque
from gpuflow.paths import local_path, locate, matching_files, split_at_name

EXISTS = "exists"
"""The state of an output that other items may write to as well, such as a log or a folder of results."""

# The fields in which file systems tell a version. HTTP's Last-Modified is none: it counts whole seconds.
_VERSION_FIELD = re.compile("etag|mtime|created|modified|lastmodified|last_modified|updated|generation|sha|md5", re.I)


def file_state(path: str) -> Any:
    """The state of a local file. That of a folder is `EXISTS`, and a pipe or a device has none."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    if stat.S_ISREG(found.st_mode):
        # Unlike the time of modification, that of the last change cannot be set back.
        return [found.st_size, found.st_mtime_ns, found.st_ctime_ns]
    return EXISTS if stat.S_ISDIR(found.st_mode) else None


def files_in(folder: str, store: str) -> list[str]:
    """The files below a local folder, or those that a glob matches, but for caches and the resume folder `store`."""
    if not os.path.isdir(folder):
        return matching_files(folder)
    files, visited = [], {os.path.realpath(store)}
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if name != "__pycache__" and not name.startswith("."))
        files += [os.path.join(parent, name) for name in sorted(names)]
    return files


def folder_state(folder: str, store: str) -> str | None:
    files = files_in(folder, store)
    return _digest((file, file_state(file)) for file in files) if files or file_state(folder) else None


def _digest(states: Iterable[Any]) -> str:
    return hashlib.sha256(ascii(list(states)).encode()).hexdigest()


def url_state(url: str) -> Any:
    """Raises `Opaque` if the file system cannot be asked."""
    if (after := split_at_name(url)[2]).startswith("::"):  # A member changes only with its archive.
        local = local_path(after[2:])
        return url_state(after[2:]) if local is None else file_state(local)
    try:
        system, inner = locate(url)
        system.invalidate_cache()
        is_glob = "*" in inner and not url.startswith("http")
        infos = [{"type": "directory"} if is_glob else system.info(inner)]
        if infos[0]["type"] == "directory":
            infos = [info for _, info in sorted((system.glob if is_glob else system.find)(inner, detail=True).items())]
        return _digest((info["name"], info["size"], _version(system, info)) for info in infos if info["type"] == "file")
    except FileNotFoundError:
        return None
    except Exception as error:
        raise Opaque(f"a {url.partition('://')[0]}:// URL ({error})") from None


def _version(system: Any, info: dict[str, Any]) -> Any:
    if fields := sorted((name, str(value)) for name, value in info.items() if _VERSION_FIELD.fullmatch(name) and value):
        return fields
    total = hashlib.sha256()
    with system.open(info["name"], "rb", block_size=0) as file:
        while block := file.read(1 << 20):
            total.update(block)
    return total.hexdigest()


class SharedState:
    """The state of a folder or URL that many items may name, and that is too slow to find for each of them.

    If it changes during the batch it is an output, and no longer looked into.
    """

    def __init__(self, find: Any) -> None:
        self._find = find
        self.first = find()
        self._has_changed = False
        self._next_look = 0.0

    def has_changed(self) -> bool:
        """Looks again, but for no more than a twentieth of the time."""
        if not self._has_changed and (began := time.monotonic()) >= self._next_look:
            self._has_changed = self._find() != self.first or self._has_changed
            self._next_look = began + 20 * (time.monotonic() - began)
        return self._has_changed
