"""Opening files and URLs for every format."""

import functools
import glob
import io
import lzma
import os
import stat
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeAlias

from gpuflow.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def compression_of(path: PathLike) -> str | None:
    return _compression_by_suffix(os.path.splitext(path)[1])


@functools.lru_cache
def _compression_by_suffix(suffix: str) -> str | None:
    from fsspec.utils import infer_compression

    compression: str | None = infer_compression(f"name{suffix}")
    return compression


def suffix_of(path: PathLike) -> str:
    """The suffix that names the format, in lower case: `.gr` for `Road.GR.gz`."""
    stem, suffix = os.path.splitext(os.fspath(path).lower())
    return os.path.splitext(stem)[1] if compression_of(path) else suffix


def locate(path: PathLike) -> tuple[Any, str]:
    """The file system of `path`, and the path within it. Unlike `fsspec.open`, it takes `*` and `[` literally."""
    from fsspec.core import url_to_fs

    try:
        system, inner = url_to_fs(os.fspath(path))
    except (ImportError, ValueError) as error:  # An unknown protocol, or one whose package is missing.
        raise InputError(str(error)) from None
    return system, inner


@contextmanager
def reading(path: PathLike) -> Iterator[IO[bytes]]:
    """The decompressed bytes of `path`. A fault that is found while it is open becomes an error that names it."""
    try:
        with ExitStack() as stack:
            try:
                file = stack.enter_context(_open_for_reading(os.fspath(path)))
            except IndexError:  # fsspec takes the first member of a zip archive.
                raise InputError("the archive is empty") from None
            except (RuntimeError, ValueError) as error:  # Such as an archive that is encrypted, or damaged.
                raise InputError(str(error)) from None
            yield file
    except (InputError, OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        reason = "no such file" if isinstance(error, FileNotFoundError) else getattr(error, "strerror", None) or error
        raise InputError(f"{os.fspath(path)}: {reason}") from None


def _open_for_reading(path: str) -> Any:
    compression = compression_of(path)
    if compression or ":" in path:
        return _opened(*locate(path), "rb", compression)
    return open(os.path.expanduser(path), "rb")  # Through fsspec, this takes as long as reading a small graph.


def local_size(file: IO[bytes]) -> int | None:
    """The size of an open file that is local and plain. None for any other, such as a compressed one or a pipe."""
    raw = getattr(getattr(file, "f", file), "raw", None)  # fsspec keeps a local file in `f`.
    found = os.fstat(raw.fileno()) if isinstance(raw, io.FileIO) else None
    return found.st_size if found and stat.S_ISREG(found.st_mode) else None


@contextmanager
def writing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file, compressed by its suffix, that appears at `path` whole or not at all. Missing folders are made.

    A link is written through. A pipe or a device cannot be replaced, so it takes the bytes as they come.
    """
    from fsspec.implementations.local import LocalFileSystem

    try:
        system, inner = locate(path)
        is_local = isinstance(system, LocalFileSystem)
        if system.isdir(inner):
            raise IsADirectoryError("it is a folder")
        if is_local and os.path.exists(inner) and not os.path.isfile(inner):
            with _opened(system, inner, "wb", compression_of(path)) as file:
                yield file
            return
        inner = Path(os.path.realpath(inner)).as_posix() if is_local else inner
        folder = inner.rpartition("/")[0]
        partial = f"{folder}/.{uuid.uuid4().hex}.partial"
        if system.isfile(folder):
            raise NotADirectoryError(f"{folder} is not a folder")
        system.makedirs(folder or "/", exist_ok=True)
        try:
            with _opened(system, partial, "wb", compression_of(path)) as file:
                yield file
            # Only the local `mv` takes wildcards literally.
            (system.mv if is_local or not glob.has_magic(inner) else system.cp_file)(partial, inner)
        finally:
            with suppress(OSError):
                system.rm_file(partial)
    except (InputError, OSError) as error:
        raise InputError(f"cannot write {os.fspath(path)}: {getattr(error, 'strerror', None) or error}") from None


def _opened(system: Any, inner: str, mode: str, compression: str | None) -> Any:
    """Unlike `system.open`, this closes the file beneath a compressed one too, which is when a remote one is stored."""
    from fsspec.core import OpenFile

    return OpenFile(system, inner, mode, compression)
