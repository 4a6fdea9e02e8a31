"""Telling local paths from URLs, and finding the files that they name."""

import glob
import os
import re
from contextvars import ContextVar
from typing import Any, Protocol, TypeAlias

from gpuflow.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

# fsspec chains file systems with `::`, as in `simplecache::s3://bucket/key` and `zip://member::archive.zip`.
_URL = re.compile(r"(?P<wrappers>(?:\w+(?:://)?::(?=[\w+.-]+:[:/]))*)(?P<protocol>[A-Za-z][\w+.-]+)://")
_LOCAL_PROTOCOLS = ("file://", "local://")
_WEB_PROTOCOLS = ("http", "https")
# fsspec knows `.tar.gz`, but not `.tgz`.
_SHORT_TAR = re.compile(r"\btar://.*::.*\.t([gbx])z2?$", re.IGNORECASE)
_TAR_COMPRESSIONS = {"g": "gzip", "b": "bz2", "x": "xz"}
_SCRIPT_SUFFIXES = ("", ".php", ".cgi", ".pl", ".py", ".asp", ".aspx", ".ashx", ".jsp", ".do")


class FileObserver(Protocol):
    def before_use(self, path: str, writes: bool) -> None:
        """May raise an `InputError` to refuse the use."""


file_observer: ContextVar[FileObserver | None] = ContextVar("file_observer", default=None)
"""The item of a batch that is running. It learns of every file that a reader or writer is about to open."""


def announce(path: str, *, writes: bool) -> None:
    if observer := file_observer.get():
        observer.before_use(path, writes)


def is_url(path: PathLike) -> bool:
    """Whether `path` starts with a protocol. Any other name is local, whatever colons it has."""
    return _URL.match(os.fspath(path)) is not None


def local_path(path: PathLike) -> str | None:
    """The name that the operating system has for a local path or a `file://` URL. None for any other URL."""
    text = os.fspath(path)
    if text.startswith(_LOCAL_PROTOCOLS):
        text = re.sub(r"^localhost(?=/)", "", text.partition("://")[2])
    elif "://" in text and is_url(text):
        return None
    return os.path.expanduser(text)


def locate(path: PathLike) -> tuple[Any, str]:
    """The file system of `path`, and the path within it. Unlike `fsspec.open`, it takes `*` and `[` literally."""
    import tarfile
    import zipfile

    from fsspec.core import url_to_fs

    local = local_path(path)
    short = None if local is not None else _SHORT_TAR.search(os.fspath(path))
    options = {"tar": {"compression": _TAR_COMPRESSIONS[short[1].lower()]}} if short else {}
    try:
        # fsspec would take a local name apart at its colons.
        system, inner = url_to_fs(os.fspath(path) if local is None else "file://", **options)
    except (ImportError, ValueError, tarfile.TarError, zipfile.BadZipFile) as error:  # Of the protocol, or an archive.
        if "range requests" in str(error):
            raise InputError("the server answers no Range requests; put 'simplecache::' before its URL") from None
        raise InputError(str(error)) from None
    return system, inner if local is None else system._strip_protocol(os.path.join(os.getcwd(), local))


def split_at_name(path: PathLike) -> tuple[str, str, str]:
    """What comes before a file's own name, that name, and what follows it: a URL's query, or the file's archive."""
    text = os.fspath(path).rstrip("/")  # The name of a folder of Parquet parts may end with one.
    url = None if "://" not in text or text.startswith(_LOCAL_PROTOCOLS) else _URL.match(text)
    head = text[: url.end()] + text[url.end() :].partition("::")[0] if url else text
    start = max(head.rfind("/"), head.rfind(os.sep)) + 1
    if url and url["protocol"] in _WEB_PROTOCOLS:
        address = re.split("[?#]", head)[0]
        start = address.rfind("/") + 1
        # A script serves the file that its query names, as in `get.php?file=roads.mtx.gz`.
        served = re.search(r"(?<=[=/?])[^=/?&#]+\.[A-Za-z]\w*(?=$|[&#])", head[len(address) :])
        if served and os.path.splitext(address[start:])[1].lower() in _SCRIPT_SUFFIXES:
            start, address = len(address) + served.start(), head[: len(address) + served.end()]
        head = address
    return text[:start], head[start:], text[len(head) :]


def matching_files(pattern: str) -> list[str]:
    """The files that a glob matches, sorted. As in a shell, a wildcard skips names that start with a dot.

    A file or a folder that exists under the very name is taken literally, such as `run[1]`. A glob that ends with `/`
    matches folders instead.
    """
    local = local_path(pattern)
    if local is None:
        return sorted(_matching_urls(pattern))
    literal = local
    while glob.has_magic(literal) and not os.path.exists(literal):
        literal = os.path.dirname(literal)
    found = glob.glob(glob.escape(literal) + local[len(literal) :], recursive=True)
    wants_folders = local.endswith("/") and literal != local
    files = sorted({path.rstrip("/") for path in found if os.path.isdir(path) == wants_folders})
    return [f"file://{os.path.abspath(path)}" for path in files] if is_url(pattern) else files


def _matching_urls(pattern: str) -> list[str]:
    protocol = _URL.match(pattern)
    assert protocol
    member, chained, archive = pattern[protocol.end() :].partition("::")
    url = protocol[0] + member
    is_web = protocol["protocol"] in _WEB_PROTOCOLS
    found = []
    for container in matching_files(archive) if glob.has_magic(archive) else [archive]:
        ending = chained + container
        try:
            system, inner = locate(url + ending)
            paths = _listed(system, inner, is_web, url.endswith("/") and _wildcard(url, is_web) is not None)
        except FileNotFoundError:
            continue
        # File systems list their paths without host, user or archive, so only what the wildcards matched is used.
        folder, inner_folder = (_folder_before_wildcard(each, is_web) for each in (url, inner))
        found += [url + ending if path == inner else folder + path[len(inner_folder) :] + ending for path in paths]
    return found


def _listed(system: Any, pattern: str, is_web: bool, wants_folders: bool) -> list[str]:
    start = len(_folder_before_wildcard(pattern, is_web))
    if (not _wildcard(pattern, is_web) or "[" in pattern) and system.isfile(pattern):
        return [pattern]
    found = system.glob(pattern, detail=True)
    if not found and "[" in pattern:
        found = system.glob(pattern.replace("[", "[[]"), detail=True)
    wants_hidden = "/." in f"/{pattern[start:]}"
    files = (path for path, info in found.items() if (info["type"] == "directory") == wants_folders)
    return [path for path in files if wants_hidden or "/." not in f"/{path[start:]}"]


def _wildcard(pattern: str, is_web: bool) -> re.Match[str] | None:
    return re.search(r"[*[]" if is_web else r"[*[?]", pattern)


def _folder_before_wildcard(pattern: str, is_web: bool) -> str:
    wildcard = _wildcard(pattern, is_web)
    return pattern[: pattern.rfind("/", 0, wildcard.start() if wildcard else None) + 1]
