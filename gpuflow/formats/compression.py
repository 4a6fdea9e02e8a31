"""Compressed files, and archives that hold one file."""

import functools
import os
import re
import time
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from gpuflow.errors import InputError, warn_of_input

_TAR = re.compile(r"\.(tar(\.(gz|bz2|xz))?|tgz|tbz2?|txz)$", re.IGNORECASE)
# What archivers and authors put beside the data.
_NOT_DATA = re.compile(r"(^|/)(__MACOSX/.*|(\.|readme|licen[cs]e)[^/]*)$", re.IGNORECASE)
# Only a shortcut: asking fsspec about these would import it, which is a tenth of the time of a short command.
_PLAIN = {"", ".cap", ".col", ".csv", ".egr", ".gr", ".graph", ".mtx", ".net", ".parquet", ".routes", ".txt"}


def split_compression(name: str) -> tuple[str, str | None]:
    """A file's name without the suffix of its compression, and fsspec's name for that compression, or "tar"."""
    if tar := _TAR.search(name):
        return name[: tar.start()], "tar"
    stem, suffix = os.path.splitext(name)
    compression = None if suffix in _PLAIN else _compression_by_suffix(suffix)
    return stem if compression else name, compression


@functools.lru_cache
def _compression_by_suffix(suffix: str) -> str | None:
    from fsspec.utils import infer_compression

    compression: str | None = infer_compression(f"name{suffix}")
    return compression


@contextmanager
def unpacked(file: IO[bytes], name: str) -> Iterator[tuple[IO[bytes], str]]:
    """The content of the compressed `file` that is called `name`, and the content's own name."""
    from fsspec.compression import compr

    with ExitStack() as stack:
        stem, compression = split_compression(name)
        if compression in ("zip", "tar"):
            file, member = stack.enter_context((_zip_member if compression == "zip" else _tar_member)(file, stem))
            stem, compression = split_compression(member)
            if compression in ("zip", "tar"):
                raise InputError(f"the archive holds another archive, {member}; unpack it first")
        yield stack.enter_context(compr[compression](file, mode="r")) if compression else file, stem


@contextmanager
def _zip_member(file: IO[bytes], stem: str) -> Iterator[tuple[IO[bytes], str]]:
    with zipfile.ZipFile(file) as archive:
        name = _choose_member([each.filename for each in archive.infolist() if not each.is_dir()], stem, "zip")
        try:
            member = archive.open(name)
        except RuntimeError as error:  # It is encrypted, or compressed by a method that Python lacks.
            raise InputError(str(error)) from None
        with member:
            yield member, name


@contextmanager
def _tar_member(file: IO[bytes], stem: str) -> Iterator[tuple[IO[bytes], str]]:
    import tarfile

    try:
        with tarfile.open(fileobj=file) as archive:
            name = _choose_member([each.name for each in archive if each.isfile()], stem, "tar")
            member = archive.extractfile(name)
            assert member
            yield member, name
    except tarfile.TarError as error:
        raise InputError(f"the tar archive is damaged: {str(error).splitlines()[0].rstrip(':')}") from None


def _choose_member(names: list[str], stem: str, protocol: str) -> str:
    """The only file of an archive; else the one that is named after it, or the first."""
    names = [name for name in names if not _NOT_DATA.search(name)] or names
    if not names:
        raise InputError("the archive is empty")
    # SuiteSparse packs NAME/NAME.mtx with right-hand sides, coordinates and notes, all called NAME/NAME_*.
    for name in (name for name in names if re.search(r"(^|/)([^/]+)/\2\.mtx$", name)):
        if all(other == name or other.startswith(name.removesuffix(".mtx") + "_") for other in names):
            return name
    namesakes = (name for name in names if re.search(rf"(^|/)(out\.)?{re.escape(stem)}(\.[^/]*)?$", name))
    chosen = next(namesakes, names[0])
    if len(names) > 1:
        warn_of_input(
            f"the archive has {len(names):,} files, and {chosen} is read; "
            f"a path such as '{protocol}://{chosen}::ARCHIVE' names the one that you mean"
        )
    return chosen


def check_packable(name: str) -> None:
    """Refuse a name whose suffix promises a compression that cannot be written."""
    compression = split_compression(name)[1]
    if compression == "tar":
        raise InputError("tar archives are only read; use .gz, .bz2, .xz or .zip")
    if compression is None and name.lower().endswith((".zst", ".lz4")):
        raise InputError("fsspec needs a package for this compression; use .gz, .bz2, .xz or .zip")


@contextmanager
def packed(file: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    """A file whose bytes reach `file` with the compression that `name` asks for, if any."""
    stem, compression = split_compression(name)
    if compression is None:
        yield file
    elif compression == "zip":
        entry = zipfile.ZipInfo(stem, time.localtime()[:6])
        entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
        # The size is not known ahead, and without ZIP64 a member ends at 2 GiB.
        with zipfile.ZipFile(file, "w") as archive, archive.open(entry, "w", force_zip64=True) as member:
            yield member
    else:
        from fsspec.compression import compr

        # gzip records a name, which would otherwise be that of the temporary file.
        with compr[compression](file, mode="w", **({"filename": name} if compression == "gzip" else {})) as stream:
            yield stream
