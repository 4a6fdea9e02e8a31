"""Digests of arguments and of functions that are the same from one process to the next.

An object counts by what pickle would save of it. A function counts with its code, defaults, attributes and closure,
and with the globals and modules that it names, followed through all of the user's code. Anything else is `Opaque`.

The digest of a plain function is part of the stored format, so a part that most functions lack is left out if empty.
"""

import copyreg
import dataclasses
import dis
import functools
import hashlib
import importlib
import importlib.util
import inspect
import io
import os
import re
import struct
import sys
import types
import weakref
from collections.abc import Iterable, Iterator, Mapping, MappingView
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gpuflow.data.value import Value
from gpuflow.engine.resume.libraries import installed_version, is_library, library_name, module_holding, version_of
from gpuflow.engine.resume.opaque import Opaque
from gpuflow.engine.trace.stage import Runnable
from gpuflow.kernels.runtime.arrays import is_array, to_host

_ATOMS = frozenset((type(None), bool, int, float, complex, str, type(...), type(NotImplemented)))
# Classes of libraries whose state decides no result. The weak mappings are caches.
_INERT = re.compile(
    r"lock|Condition|Barrier|tqdm|Console|Weak\w+Dictionary|\w*(Lock|Semaphore|PoolExecutor|Logger(Adapter)?)"
)
_DYNAMIC_LOOKUPS = (globals, eval, exec, __import__, importlib.import_module)
_LONGEST_PATH, _MOST_PATHS_IN_ARRAY = 4096, 64


class Origin(IntEnum):
    """Where a text was found. The higher, the more readily it is taken for a path."""

    LITERAL = 0
    """A constant in code, a key or a name."""
    VARIABLE = 1
    """A default, a global or a closure."""
    ARGUMENT = 2
    SOURCE = 3
    """The data of a stage: its first argument, or what a reader opens."""


class Fingerprint(NamedTuple):
    digest: bytes
    texts: dict[str, Origin]
    """Every text and path inside, since any may name a file."""


def fingerprint(subject: Any, known: Mapping[int, bytes]) -> Fingerprint:
    """A digest that changes when `subject` does. `known` has the digests of some objects, by id. Raises `Opaque`."""
    walk = _Walk(known)
    try:
        return Fingerprint(walk.digest(subject, Origin.ARGUMENT), walk.texts)
    except RecursionError:
        raise Opaque(f"a {type(subject).__name__} that is nested too deeply") from None


class _Named(NamedTuple):
    """A variable. Its name is only for messages."""

    name: str
    value: Any


class _Word(NamedTuple):
    """A text that is a key or a name."""

    text: str


class _Walk:
    def __init__(self, known: Mapping[int, bytes]) -> None:
        self.texts: dict[str, Origin] = {}
        self._known = known
        # Holding each object keeps its id from being used again.
        self._seen: dict[int, tuple[bytes, Any]] = {}

    def digest(self, subject: Any, origin: Origin) -> bytes:
        kind = type(subject)
        if kind in _ATOMS:
            if kind is str and len(subject) < _LONGEST_PATH and self.texts.get(subject, -1) < origin:
                self.texts[subject] = origin
            return (hex(subject) if kind is int else repr(subject)).encode()
        if kind is _Word:
            return self.digest(subject.text, Origin.LITERAL)
        if kind is _Named:
            try:
                return self.digest(subject.value, origin)
            except Opaque as error:
                raise (error if len(error.args) > 1 else Opaque(error.args[0], subject.name)) from None
        key = id(subject)
        if key in self._known:
            return self._known[key]
        if key not in self._seen:
            self._seen[key] = b"cycle", subject
            self._seen[key] = self._combine(subject, origin), subject
        return self._seen[key][0]

    def _combine(self, subject: Any, origin: Origin) -> bytes:
        kind = type(subject).__qualname__.encode()
        if isinstance(subject, bytes | bytearray | memoryview):
            return digest_of_bytes(subject, kind)
        if isinstance(subject, str):  # Such as NumPy's, whose pickle hides the text.
            self.digest(str.__str__(subject), origin)
        elif _is_short_column_of_text(subject):
            for text in subject.tolist():
                self.digest(text, Origin.LITERAL)
        elif isinstance(subject, types.CodeType):
            origin = Origin.LITERAL
        elif isinstance(subject, types.FunctionType | type):
            origin = min(origin, Origin.VARIABLE)
        digests = [self.digest(part, origin) for part in _parts_of(subject)]
        return digest_of_parts(kind, sorted(digests) if isinstance(subject, set | frozenset) else digests)


def _is_short_column_of_text(subject: Any) -> bool:
    """Such as a row, or a few rows, of a table of files."""
    if isinstance(subject, pa.Array):
        return len(subject) <= _MOST_PATHS_IN_ARRAY and subject.type in (pa.string(), pa.large_string())
    is_text = type(subject) is np.ndarray and subject.dtype.kind == "U" and subject.ndim == 1
    return is_text and len(subject) <= _MOST_PATHS_IN_ARRAY


def digest_of_bytes(content: bytes | bytearray | memoryview, kind: bytes = b"bytes") -> bytes:
    total = hashlib.sha256(kind + b":")
    total.update(content)
    return total.digest()


def digest_of_parts(kind: bytes, digests: Iterable[bytes]) -> bytes:
    """That of an object of the class named `kind`, from those of its parts."""
    return digest_of_bytes(b"".join([b"%d:%b" % (len(digest), digest) for digest in digests]), kind)


def _parts_of(subject: Any) -> Iterable[Any]:
    if type(subject) in (tuple, list) or isinstance(subject, set | frozenset):
        return subject  # type: ignore[no-any-return]
    if type(subject) in (dict, types.MappingProxyType):
        return [each for key, part in list(subject.items()) for each in (_Word(key) if type(key) is str else key, part)]
    if isinstance(subject, os.PathLike):
        return [os.fspath(subject), *_own_class(subject)]
    if is_array(subject) and not isinstance(subject, np.ma.MaskedArray) and not subject.dtype.hasobject:
        content = np.ravel(np.asarray(to_host(subject))).view(np.uint8).data
        has_more = getattr(subject, "__dict__", None) and not isinstance(subject, np.memmap)  # Such as a unit.
        return [str(subject.dtype), subject.shape, content, *([vars(subject)] if has_more else [])]
    if isinstance(subject, Value):
        return [*(getattr(subject, field.name) for field in dataclasses.fields(subject)), *_own_class(subject)]
    if isinstance(subject, types.CodeType):
        return [subject.co_code, subject.co_consts, subject.co_names, subject.co_varnames, subject.co_exceptiontable]
    if isinstance(subject, types.FunctionType):
        return _parts_of_function(subject)
    if isinstance(subject, types.ModuleType):
        name = subject.__name__
        return map(_Word, (name, version_of(name))) if is_library(name) else _sources(subject)
    if isinstance(subject, type):
        return _parts_of_class(subject)
    if isinstance(subject, Runnable):
        return [subject._function, *(part for name, part in sorted(vars(subject).items()) if name[0] != "_")]
    if _is_inert(subject):
        return []
    if type(subject).__name__ == "LazyFrame":  # polars pickles a query as bytes, which hide its files.
        raise Opaque("a LazyFrame")
    if callable(subject) and (names := library_name(subject)):
        return map(_Word, names)
    return _parts_of_wrapper(subject) or _pickled_parts(subject)


def _own_class(subject: Any) -> list[type]:
    return [] if is_library(type(subject).__module__) else [type(subject)]


def _is_inert(subject: Any) -> bool:
    """Whether it is a lock, a logger, a pool of threads, a progress bar or a file that is only written to."""
    if isinstance(subject, io.IOBase):
        is_console = any(subject is each for each in (sys.stdout, sys.stderr))
        return is_console or bool(re.fullmatch("[wax]b?", str(getattr(subject, "mode", ""))))
    return any(_INERT.fullmatch(base.__name__) and is_library(base.__module__) for base in type(subject).__mro__)


def _parts_of_wrapper(subject: Any) -> list[Any]:
    """For what pickle refuses, or saves without the function that it holds or with a cache."""
    if isinstance(subject, struct.Struct):
        return [_Word(subject.format)]
    if isinstance(subject, MappingView) and is_library(type(subject).__module__):
        return [list(subject)]  # type: ignore[call-overload]
    if isinstance(subject, types.MethodType):
        return [subject.__func__, subject.__self__]
    if isinstance(subject, property):
        return [subject.fget, subject.fset]
    if isinstance(subject, functools.cached_property):
        return [subject.func]
    if isinstance(subject, staticmethod | classmethod | functools._lru_cache_wrapper):
        return [subject.__wrapped__]
    if isinstance(subject, weakref.ref):
        return [subject()]
    if type(subject).__module__.startswith("numba.") and hasattr(subject, "__wrapped__"):
        return [subject.__wrapped__, getattr(subject, "targetoptions", None)]
    return []


def _pickled_parts(subject: Any) -> list[Any]:
    try:
        reduce = copyreg.dispatch_table.get(type(subject))
        parts = reduce(subject) if reduce else subject.__reduce_ex__(4)
    except Exception:
        raise Opaque(f"a {type(subject).__name__}") from None
    if not isinstance(parts, str):
        return [list(part) if isinstance(part, Iterator) else part for part in parts]
    # Pickle saves only the name. That tells what it is if a module defines it, in C or as a constant of a library.
    module = module_holding(subject, parts)
    if module is None or not (is_library(module.__name__) or _is_compiled(module)):
        raise Opaque(f"a {type(subject).__name__}")
    return [_Word(parts), module]


def _parts_of_function(function: types.FunctionType) -> list[Any]:
    parts: list[Any] = [function.__code__, function.__defaults__, function.__kwdefaults__]
    # Unlike `__module__`, which decorators overwrite, this tells where the code is.
    home = function.__globals__.get("__name__", "")
    if not is_library(home):
        return parts + _scope_of(function) + _attributes(function)
    # Its texts are no paths of the user's, so they are hidden in bytes.
    parts = [function.__code__.co_code, f"{home} {function.__code__.co_qualname} {version_of(home)}".encode()]
    if library_name(function):
        return parts
    # A decorator or a factory of the library has made it, perhaps from the user's functions and values.
    return [*parts, function.__defaults__, function.__kwdefaults__, *_closure(function), *_attributes(function)]


def _attributes(function: types.FunctionType) -> list[Any]:
    return [dict(sorted(vars(function).items()))] if vars(function) else []


def _closure(function: types.FunctionType) -> list[_Named]:
    variables = []
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # Not yet assigned.
            variables.append(_Named(name, cell.cell_contents))
    return variables


def _scope_of(function: types.FunctionType) -> list[Any]:
    """What a user's function reaches by name: globals, its closure, imports, and members of the user's modules."""
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    names = list(dict.fromkeys(name for code in codes for name in code.co_names))
    steps = [step for code in codes for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    scope = function.__globals__
    used = [_Named(name, scope[name]) for name in names if name in loaded and name in scope] + _closure(function)
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            used += _imported("." * level.argval + step.argval, members.argval or (), scope.get("__package__"))
    for _, value in used:  # Grows, to follow `package.module.helper`.
        if isinstance(value, types.ModuleType) and not is_library(value.__name__):
            found = (_Named(f"{value.__name__}.{name}", vars(value)[name]) for name in names if name in vars(value))
            used += [member for member in found if not any(member.value is other.value for other in used)]
    for lookup in _DYNAMIC_LOOKUPS:
        name = lookup.__name__
        if name in (names if name == "import_module" else loaded) and scope.get(name, lookup) is lookup:
            raise Opaque(f"what {name}() finds", function.__qualname__)
    if {"environ", "getenv"}.intersection(names):
        literals = (each for code in codes for each in code.co_consts)
        texts = [each for each in (*literals, *(value for _, value in used)) if type(each) is str and each.isascii()]
        used += [_Named(text, (text, os.environ[text])) for text in texts if text in os.environ]
    return used


def _imported(name: str, members: Iterable[str], package: str | None) -> list[_Named]:
    """What an import statement in a function's body stands for. Only the user's own modules are loaded for this."""
    top = name.partition(".")[0] or package
    if top and is_library(top):
        return [_Named(name, version) for version in [installed_version(top.partition(".")[0])] if version]
    try:
        name = importlib.util.resolve_name(name, package)
        return [_Named(name, __import__(name)), _Named(name, __import__(name, fromlist=[*members, "__name__"]))]
    except ImportError:
        return []


def _sources(module: types.ModuleType) -> list[Any]:
    """A module of the user's may be passed on, or searched by `getattr`. So all its code counts, and what that uses."""
    if not _file_of(module):
        return [{name: _Named(name, part) for name, part in sorted(vars(module).items()) if not name.startswith("__")}]
    modules = [module]
    for each in modules:
        for member in list(vars(each).values()):
            home = inspect.getmodule(member) if inspect.isroutine(member) or isinstance(member, type) else member
            if not isinstance(home, types.ModuleType) or home in modules or is_library(home.__name__):
                continue
            # A package's attributes are whichever of its modules happen to be loaded.
            if _file_of(home) and not (home is member and home.__name__.startswith(f"{each.__name__}.")):
                modules.append(home)
    return [_digest_of_file(each) for each in modules]


def _file_of(module: types.ModuleType) -> str | None:
    file = vars(module).get("__file__")
    return file if file and os.path.isfile(file) else None


def _is_compiled(module: types.ModuleType) -> bool:
    return not (_file_of(module) or ".py").endswith(".py")


def _digest_of_file(module: types.ModuleType) -> bytes:
    content = Path(str(module.__file__)).read_bytes()
    with suppress(SyntaxError, ValueError):  # Without comments, if it is source code.
        return fingerprint(compile(content, "", "exec", dont_inherit=True), {}).digest
    return hashlib.sha256(content).digest()


def _parts_of_class(cls: type) -> list[Any]:
    if is_library(cls.__module__):
        return [*map(_Word, (cls.__module__, cls.__qualname__, version_of(cls.__module__)))]
    # cloudpickle, which takes a script's classes to workers, changes the order of members and the qualified name, and
    # leaves out the slots and the cache of an abstract class.
    members = {
        name: _Named(f"{cls.__name__}.{name}", member)
        for name, member in sorted(vars(cls).items())
        if (callable(member) or not name.startswith(("__", "_abc_"))) and not inspect.ismemberdescriptor(member)
    }
    return [_Word(cls.__name__), cls.__bases__, members]
