"""Telling LEF and DEF files from each other and from those of the contests, by their names."""

from collections.abc import Sequence

from gpuflow.errors import InputError
from gpuflow.formats.files import PathLike, suffix_of


def is_lef(path: PathLike) -> bool:
    """Technology files also end in `.tlef`, `.techlef` and the like."""
    return suffix_of(path).endswith("lef")


def is_def(path: PathLike) -> bool:
    return suffix_of(path) == ".def"


def is_lefdef(paths: Sequence[PathLike]) -> bool:
    return any(is_lef(path) or is_def(path) for path in paths)


def split_lefdef(paths: Sequence[PathLike]) -> tuple[list[PathLike], list[PathLike]]:
    """The DEF files and the LEF files. A file with another suffix is a DEF file only if no `.def` file is given."""
    defs = [path for path in paths if is_def(path)] or [path for path in paths if not is_lef(path)]
    if not defs:
        raise InputError(f"a design needs a DEF file beside its LEF files, but got {list(map(str, paths))}")
    return defs, [path for path in paths if path not in defs]
