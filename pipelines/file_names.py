"""Naming the files that belong with an input file, and keeping outputs from overwriting inputs."""

import os
from collections.abc import Iterable
from pathlib import PurePosixPath

from gpuflow.errors import InputError
from gpuflow.formats.files import plain_name as plain_name
from gpuflow.formats.files import suffix_of
from gpuflow.paths import PathLike, local_path, locate, split_at_name


def output_for(path: PathLike, folder: PathLike, ending: str) -> str:
    """Where in `folder` a result for `path` goes. The input's suffix is kept: inputs may differ only in that."""
    return os.path.join(folder, plain_name(path) + ending)


def companion_of(path: PathLike, suffixes: tuple[str, ...]) -> str:
    """The file beside `path` that has one of `suffixes` after its own suffix or in its place, compressed or not."""
    text, name = os.fspath(path), plain_name(path)
    folder, full_name, rest = split_at_name(path)
    compression = full_name[len(name) :]
    names = [base + suffix for base in (name, PurePosixPath(name).stem) for suffix in suffixes]
    for candidate in (folder + each + ending + rest for each in names for ending in (compression, "")):
        system, inner = locate(candidate)
        if system.isfile(inner):
            return candidate
    system, inner = locate(path)
    if not system.exists(inner):
        raise InputError(f"{text}: no such file")
    raise InputError(f"{text}: there is no {' or '.join(dict.fromkeys(names))} beside it")


def coordinates_of(path: PathLike) -> PathLike:
    """The file with the coordinates of a graph's vertices."""
    from gpuflow.formats.meshes import FORMATS

    return path if suffix_of(path)[1:] in (*FORMATS, "ply") else companion_of(path, (".xyz", ".xy", ".co"))


def files_of_design(path: PathLike) -> list[PathLike]:
    """`path`, and for one half of an ISPD 2024 design the other half beside it."""
    other = {".cap": ".net", ".net": ".cap"}.get(suffix_of(path))
    return [path, companion_of(path, (other,))] if other else [path]


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike] = ()) -> None:
    """Refuse outputs that would replace one of `inputs`, or each other. None stands for one that is not wanted."""
    taken = {_identity(path): f"it would replace the input {os.fspath(path)}" for path in inputs}
    for path in outputs:
        if path is not None:
            if (identity := _identity(path)) in taken:
                raise InputError(f"cannot write {os.fspath(path)}: {taken[identity]}")
            taken[identity] = "another output goes there too"


def is_same_file(one: PathLike, other: PathLike) -> bool:
    return _identity(one) == _identity(other)


def _identity(path: PathLike) -> object:
    """A key that is equal for all names of one file: its inode if it exists, else its resolved path."""
    local = local_path(path)
    if local is None:
        return os.fspath(path)
    real = os.path.realpath(local)
    try:
        found = os.stat(real)
    except OSError:
        return real
    return found.st_dev, found.st_ino
