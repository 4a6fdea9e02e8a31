"""Importing a module when it is first used."""

import importlib
from typing import Any


class _LateModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # doctest and pickle probe every global of a module.
            raise AttributeError(attribute)
        return getattr(importlib.import_module(self._name), attribute)


def late_import(name: str) -> Any:
    """A stand-in for the module `name`. Unlike `importlib.util.LazyLoader` in Python 3.11, it is thread-safe."""
    return _LateModule(name)
