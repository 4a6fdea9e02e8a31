"""Digests of arguments and of functions that are the same from one process to the next."""

import dataclasses
import dis
import functools
import hashlib
import inspect
import itertools
import os
import sys
import sysconfig
import types
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import is_array, to_host

_ATOMS = (type(None), bool, int, float, complex, str, type(...), type(NotImplemented))
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
_ADDING_METHODS = ("append", "extend", "add")


def fingerprint(subject: Any, known: Mapping[int, bytes]) -> bytes:
    """A digest that changes when `subject` does. `known` has the digests of some objects, by id.

    A function counts with its code, defaults and closure, and with the globals that it names, followed through all of
    the user's code. Libraries count by name and version.
    """
    return _Walk(known).digest(subject, in_code=False)


class _Walk:
    def __init__(self, known: Mapping[int, bytes]) -> None:
        self._known = known
        # Holding each object keeps its id from being used again.
        self._seen: dict[int, tuple[bytes, Any]] = {}

    def digest(self, subject: Any, in_code: bool) -> bytes:
        if type(subject) in _ATOMS:
            return (hex(subject) if type(subject) is int else repr(subject)).encode()
        key = id(subject)
        if key in self._known:
            return self._known[key]
        if key not in self._seen:
            self._seen[key] = b"cycle", subject
            self._seen[key] = self._combine(subject, in_code), subject
        return self._seen[key][0]

    def _combine(self, subject: Any, in_code: bool) -> bytes:
        total = hashlib.sha256(f"{type(subject).__qualname__}:".encode())
        if isinstance(subject, bytes | bytearray | memoryview):
            total.update(subject)
            return total.digest()
        in_code = in_code or isinstance(subject, types.FunctionType | type)
        digests = (self.digest(part, in_code) for part in _parts_of(subject, in_code))
        for digest in sorted(digests) if isinstance(subject, set | frozenset) else digests:
            total.update(b"%d:%b" % (len(digest), digest))
        return total.digest()


def _parts_of(subject: Any, in_code: bool) -> Any:
    if type(subject) in (tuple, list) or isinstance(subject, set | frozenset):
        return subject
    if type(subject) in (dict, types.MappingProxyType):
        return itertools.chain.from_iterable(list(subject.items()))
    if isinstance(subject, os.PathLike):
        return [os.fspath(subject)]
    if is_array(subject) and not isinstance(subject, np.ma.MaskedArray) and not subject.dtype.hasobject:
        return [str(subject.dtype), subject.shape, np.ravel(to_host(subject)).view(np.uint8).data]
    if isinstance(subject, Value):
        return [getattr(subject, field.name) for field in dataclasses.fields(subject)]
    if isinstance(subject, types.CodeType):
        return [subject.co_code, subject.co_consts, subject.co_names, subject.co_varnames, subject.co_exceptiontable]
    if isinstance(subject, types.FunctionType):
        return _parts_of_function(subject)
    if isinstance(subject, types.MethodType):
        return [subject.__func__, subject.__self__]
    if isinstance(subject, types.ModuleType):
        return [subject.__name__, _version_of(subject.__name__)]
    if isinstance(subject, type):
        return _parts_of_class(subject)
    if isinstance(subject, property | functools.cached_property):
        return [subject.fget if isinstance(subject, property) else subject.func]
    if callable(wrapped := inspect.getattr_static(subject, "__wrapped__", None)):  # A stage, or numba's or a cache.
        return [wrapped]
    if isinstance(subject, staticmethod | classmethod):
        return [subject.__func__]
    return _pickled_parts(subject, in_code)


def _pickled_parts(subject: Any, in_code: bool) -> list[Any]:
    try:
        parts = subject.__reduce_ex__(4)
    except Exception as error:
        if in_code:  # A lock, an open file or the like, which a function uses but which does not decide its result.
            return []
        raise InputError(
            f"cannot tell whether an argument of type {type(subject).__name__} has changed: {error}"
        ) from None
    return [parts] if isinstance(parts, str) else [list(part) if isinstance(part, Iterator) else part for part in parts]


def _parts_of_function(function: types.FunctionType) -> list[Any]:
    parts: list[Any] = [function.__code__, function.__defaults__, function.__kwdefaults__]
    if _is_library(function.__module__):
        parts += [function.__module__, function.__qualname__, _version_of(function.__module__)]
        # A library's decorator may wrap the user's function.
        return [*parts, getattr(function, "__wrapped__", None)]
    names, logs = _names_in(function.__code__)
    scope = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            scope[name] = cell.cell_contents
        except ValueError:  # Not yet assigned.
            continue
    used = [value for name, value in scope.items() if not (name in logs and isinstance(value, list | set | deque))]
    for value in used:  # Grows, to follow `package.module.helper`.
        if isinstance(value, types.ModuleType) and not _is_library(value.__name__):
            members = (vars(value)[name] for name in names if name in vars(value))
            used += [member for member in members if not any(member is other for other in used)]
    return parts + used


def _names_in(code: types.CodeType) -> tuple[list[str], set[str]]:
    """The names that `code` uses, and the variables among them that it only ever adds to, such as a log of calls."""
    codes = [code]
    names: list[str] = []
    added_to: set[str] = set()
    read: set[str] = set()
    for each in codes:
        codes += [constant for constant in each.co_consts if isinstance(constant, types.CodeType)]
        names += each.co_names
        for first, second in itertools.pairwise(dis.get_instructions(each)):
            if first.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                adds = second.opname in ("LOAD_ATTR", "LOAD_METHOD") and second.argval in _ADDING_METHODS
                (added_to if adds else read).add(first.argval)
    return list(dict.fromkeys(names)), added_to - read


def _parts_of_class(cls: type) -> list[Any]:
    if _is_library(cls.__module__):
        return [cls.__module__, cls.__qualname__, _version_of(cls.__module__)]
    members = {name: member for name, member in vars(cls).items() if callable(member) or not name.startswith("__")}
    return [cls.__qualname__, cls.__bases__, members]


def _is_library(module_name: str | None) -> bool:
    package = (module_name or "").partition(".")[0]
    if package == "gpuflow" or package in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package != "__main__" and (file.startswith(_LIBRARY_FOLDERS) or "-packages" + os.sep in file)


def _version_of(module_name: str) -> str:
    return str(getattr(sys.modules.get(module_name.partition(".")[0]), "__version__", None))
