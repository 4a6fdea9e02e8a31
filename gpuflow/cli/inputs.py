"""Expanding the globs among a command's files, and giving each file its folder under `--out`."""

import glob
import os
from collections import Counter
from collections.abc import Sequence

from gpuflow.errors import InputError
from gpuflow.formats.files import plain_name
from gpuflow.paths import local_path, matching_files, split_at_name


class Match(str):
    """A file, or a folder of Parquet parts, that a glob has matched."""

    folder: str
    """Its folder, from the glob's first wildcard on."""


def expand_globs(names: list[str]) -> list[str]:
    """As in a shell, a glob that matches nothing stays as it is, and so fails as a missing file."""
    return [file for name in names for file in _matches(name) or [name]]


def _matches(pattern: str) -> list[str]:
    local = local_path(pattern)
    # In a URL, `?` and `[` are more often part of a query, and asking the server would cost a request.
    if "*" not in pattern if local is None else not glob.has_magic(local) or os.path.exists(local):
        return []
    parts = _folders(pattern)
    fixed = next((at for at, part in enumerate(parts) if glob.has_magic(part)), len(parts))
    matches = [Match(file) for file in matching_files(pattern)]
    for match in matches:
        match.folder = "/".join(_folders(match)[fixed:])
    return list(matches)


def _folders(path: str) -> list[str]:
    """The folders that lead to a file. None is `..`, which could lead out of `--out`."""
    local = local_path(path)
    folder = split_at_name(path)[0] if local is None else os.path.dirname(os.path.abspath(local))
    return [part for part in folder.replace(os.sep, "/").split("/") if part not in ("", ".", "..")]


def output_folders(files: Sequence[str], out: str) -> list[str]:
    """The folder under `out` for each file's results, which are named after it.

    A glob's match keeps its folders from the first wildcard on, and another file gets none. If two files would then
    collide, all keep their folders below the one that they share.
    """
    folders = [file.folder if isinstance(file, Match) else "" for file in files]
    if _collision(files, folders):
        paths = [_folders(file) for file in files]
        shared = len(os.path.commonprefix(paths))  # noqa: RUF071 (These are lists of folders.)
        folders = ["/".join(path[shared:]) for path in paths]
    if name := _collision(files, folders):
        raise InputError(f"several inputs are called {name}, so their results in {out} would overwrite each other")
    return folders


def _collision(files: Sequence[str], folders: list[str]) -> str | None:
    counts = Counter(map(os.path.join, folders, map(plain_name, files)))
    return next((name for name, count in counts.items() if count > 1), None)
