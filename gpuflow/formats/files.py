"""Opening files and URLs for every format."""

import glob
import io
import lzma
import os
import re
import shutil
import stat
import uuid
import zipfile
import zlib
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, NamedTuple

from gpuflow.errors import InputError, InputWarning, open_file
from gpuflow.formats.compression import check_packable, packed, split_compression, unpacked
from gpuflow.paths import PathLike as PathLike
from gpuflow.paths import announce, local_path, split_at_name
from gpuflow.paths import locate as locate

_SILENT_SERVER_SECONDS = 300


class TooLargeError(InputError, MemoryError):
    """A file does not fit in memory. A batch tries such an item again, alone."""


class Source(NamedTuple):
    file: IO[bytes]
    suffixes: tuple[str, str]
    """That of the path, and that of the file inside if the path is an archive."""

    def suffix(self, known: Container[str]) -> str:
        """The suffix that names the format."""
        return self.suffixes[0] if self.suffixes[0] in known else self.suffixes[1]


def plain_name(path: PathLike) -> str:
    """The name of a file without its folder and its compression: `road.gr` for `data/road.gr.gz`."""
    return split_compression(split_at_name(path)[1])[0]


def is_parquet_folder(path: PathLike) -> bool:
    """Whether `path` is a folder. A URL of a web server, or with another suffix, is none: that spares a request."""
    if (local := local_path(path)) is not None:
        return os.path.isdir(local)
    if suffix_of(path) not in ("", ".parquet", ".pq") or re.search("https?://", os.fspath(path)):
        return False
    with reading_named(os.fspath(path)):
        system, inner = locate(path)
        return bool(system.isdir(inner))


def suffix_of(path: PathLike) -> str:
    """The suffix that names the format, in lower case: `.gr` for `Road.GR.gz`."""
    return _suffix(plain_name(path))


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


@contextmanager
def reading(path: PathLike) -> Iterator[IO[bytes]]:
    """The decompressed bytes of `path`. A fault that is found while it is open becomes an error that names it."""
    with reading_source(path) as source:
        yield source.file


@contextmanager
def reading_source(path: PathLike) -> Iterator[Source]:
    """Like `reading`, for a reader that chooses the format by the suffix."""
    path = os.fspath(path)
    name, local = split_at_name(path)[1], local_path(path)
    stem, compression = split_compression(name)
    announce(path, writes=False)
    with reading_named(path), ExitStack() as stack:
        # Through fsspec, opening a local file takes as long as reading a small graph.
        opened = _open_url(path, compression in ("zip", "tar")) if local is None else open(local, "rb")  # noqa: SIM115
        file, content_name = stack.enter_context(opened), stem
        if compression:
            file, content_name = stack.enter_context(unpacked(file, name))
        yield Source(file, (_suffix(stem), _suffix(content_name)))


@contextmanager
def reading_named(path: str) -> Iterator[None]:
    """Make the errors and warnings of a reader name `path`."""
    naming = open_file.set(path)
    try:
        yield
    except InputWarning:
        raise
    except MemoryError as error:
        if type(error).__module__.startswith("cupy"):  # Callers may catch that class.
            error.add_note(f"while reading {path}")
            raise
        detail = f": {error}" if str(error) else ""
        raise TooLargeError(f"{path}: what it holds or promises does not fit in memory{detail}") from None
    except (InputError, OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        reason = "no such file" if isinstance(error, FileNotFoundError) else getattr(error, "strerror", None) or error
        raise InputError(f"{path}: {reason}") from None
    finally:
        open_file.reset(naming)


@contextmanager
def _open_url(url: str, must_seek: bool) -> Iterator[IO[bytes]]:
    import tempfile

    with ExitStack() as stack:
        try:
            system, inner = locate(url)
            is_web = "http" in system.protocol
            file = stack.enter_context(_download(system, inner) if is_web else system.open(inner, "rb"))
        except KeyError:  # How fsspec misses a member of an archive.
            raise FileNotFoundError from None
        except (RuntimeError, ValueError) as error:  # An archive that is encrypted, or damaged.
            raise InputError(str(error)) from None
        if is_web and must_seek:
            shutil.copyfileobj(file, copy := stack.enter_context(tempfile.TemporaryFile()))
            copy.seek(0)
            file = copy
        yield file


@contextmanager
def _download(system: Any, url: str) -> Iterator[IO[bytes]]:
    """A file on a web server as one stream, since many servers answer no Range requests."""
    import aiohttp

    # aiohttp's default limits the whole download to 5 minutes.
    timeout = aiohttp.ClientTimeout(sock_connect=_SILENT_SERVER_SECONDS, sock_read=_SILENT_SERVER_SECONDS)
    system = type(system)(**system.storage_options | {"client_kwargs": {"timeout": timeout} | system.client_kwargs})
    try:
        with system.open(url, "rb", block_size=0) as stream:
            yield io.BufferedReader(stream)  # The stream's own reads may be short.
    except FileNotFoundError as error:  # fsspec's word for any failure of its first request.
        if isinstance(error.__cause__, aiohttp.ClientError) and getattr(error.__cause__, "status", None) != 404:
            raise InputError(f"the download failed: {error.__cause__}") from None
        raise
    except aiohttp.ClientError as error:
        raise InputError(f"the download failed: {error}") from None


def local_size(file: IO[bytes]) -> int | None:
    """The size of an open file that is local and plain. None for any other, such as a compressed one or a pipe."""
    raw = getattr(file, "raw", None)
    found = os.fstat(raw.fileno()) if isinstance(raw, io.FileIO) else None
    return found.st_size if found and stat.S_ISREG(found.st_mode) else None


@contextmanager
def writing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file, compressed by its suffix, that appears at `path` whole or not at all. Missing folders are made.

    A link is written through. A pipe or a device cannot be replaced, so it takes the bytes as they come.
    """
    path = os.fspath(path)
    name, local = split_at_name(path)[1], local_path(path)
    announce(path, writes=True)
    naming = open_file.set(path)
    try:
        check_packable(name)
        with _replacing_url(path) if local is None else _replacing(local) as file, packed(file, name) as stream:
            yield stream
    except InputWarning:
        raise
    except (InputError, OSError) as error:
        raise InputError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from None
    finally:
        open_file.reset(naming)


@contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    if os.path.isdir(path):
        raise IsADirectoryError("it is a folder")
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as file:
            yield file
        return
    path = os.path.realpath(path)
    folder = os.path.dirname(path)
    if os.path.isfile(folder):
        raise NotADirectoryError(f"{folder} is not a folder")
    os.makedirs(folder, exist_ok=True)
    partial = os.path.join(folder, _partial_name())
    try:
        with open(partial, "xb") as file:
            _copy_permissions(path, partial)  # First, so that private content is never open to others.
            yield file
        os.replace(partial, path)
    finally:
        with suppress(OSError):
            os.remove(partial)


def _copy_permissions(old: str, new: str) -> None:
    """Give `new` the owner, group, mode and access lists of `old`, if that exists, as far as this user may."""
    try:
        found = os.stat(old)
    except FileNotFoundError:
        return
    for owner in ((-1, found.st_gid), (found.st_uid, -1)) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(new, *owner)
    with suppress(OSError):  # Some file systems have no modes.
        shutil.copystat(old, new)
        os.utime(new)


@contextmanager
def _replacing_url(url: str) -> Iterator[IO[bytes]]:
    if "::" in split_at_name(url)[2]:
        raise InputError("in a URL, '::' leads from a member to its archive, and archives are only read")
    system, inner = locate(url)
    if "http" in system.protocol:
        raise InputError("web servers are only read")
    if system.isdir(inner):
        raise IsADirectoryError("it is a folder")
    folder = inner.rpartition("/")[0]
    if system.isfile(folder):
        raise NotADirectoryError(f"{folder} is not a folder")
    system.makedirs(folder or "/", exist_ok=True)
    partial = f"{folder}/{_partial_name()}"
    try:
        with system.open(partial, "wb") as file:
            yield file
        (system.cp_file if glob.has_magic(inner) else system.mv)(partial, inner)  # `mv` expands wildcards.
    finally:
        with suppress(OSError):
            system.rm_file(partial)


def _partial_name() -> str:
    return f".{uuid.uuid4().hex}.partial"
