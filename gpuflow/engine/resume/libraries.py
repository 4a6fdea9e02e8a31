"""Telling libraries, which count by name and version, from the user's own code, which is followed."""

import functools
import importlib.util
import os
import sys
import types
from pathlib import Path
from typing import Any

_INSTALL_FOLDERS = ("site-packages", "dist-packages")


def is_library(module_name: str | None) -> bool:
    package = (module_name or "").partition(".")[0]
    if package == "gpuflow":
        return True
    place = _place_of(package)
    if package in sys.stdlib_module_names and (place is None or place.startswith(os.path.dirname(os.__file__))):
        return True
    return place is not None and _is_released(package, place)


def _place_of(package: str) -> str | None:
    """The file or folder of a top-level module, which is not imported for this."""
    if package in ("", "__main__", "__mp_main__"):
        return None
    if module := sys.modules.get(package):
        return vars(module).get("__file__") or next(iter(vars(module).get("__path__") or ()), None)
    if (spec := importlib.util.find_spec(package)) is None:
        return None
    return spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None)


@functools.cache
def _is_released(package: str, place: str) -> bool:
    folder = next((each for each in Path(place).parents if each.name in _INSTALL_FOLDERS), None)
    return folder is not None and package not in _installed_from_source(folder)


@functools.cache
def _installed_from_source(folder: Path) -> set[str]:
    """The packages that were installed from a local folder or a repository. Their code changes under one version."""
    names = set()
    for origin in folder.glob("*.dist-info/direct_url.json"):
        record, installer = origin.with_name("RECORD"), origin.with_name("INSTALLER")
        is_conda = installer.exists() and "conda" in installer.read_text()  # It builds every package from a folder.
        if record.exists() and not is_conda and b'"archive_info"' not in origin.read_bytes():
            names |= {line.partition("/")[0].partition(".")[0] for line in record.read_text("utf-8").splitlines()}
    return names


def version_of(module_name: str) -> str:
    """The version of a library that is loaded."""
    package = module_name.partition(".")[0]
    version = getattr(sys.modules.get(package), "__dict__", {}).get("__version__")
    return str(version or installed_version(package))


@functools.cache
def installed_version(package: str) -> str | None:
    """The version in the installer's records, which is the same whether or not the library is loaded."""
    from importlib import metadata

    if package in sys.stdlib_module_names:
        return None
    try:
        return metadata.version(package)
    except (metadata.PackageNotFoundError, ValueError):
        return str([metadata.version(name) for name in metadata.packages_distributions().get(package, ())])


def library_name(subject: Any) -> list[str] | None:
    """The module, name and version of a callable that a library defines once, such as `random.random`."""
    home = getattr(subject, "__module__", None)
    is_bound = isinstance(subject, types.BuiltinMethodType | types.MethodType)
    if is_bound and not isinstance(subject.__self__, types.ModuleType | None):
        home = type(subject.__self__).__module__
    if not isinstance(home, str) or home not in sys.modules or not is_library(home):
        return None
    members = list(vars(sys.modules[home]).items())
    if isinstance(subject, types.FunctionType) and "." in subject.__qualname__:  # A method.
        cls, _, method = subject.__qualname__.partition(".")
        members = [(subject.__qualname__, getattr(dict(members).get(cls), "__dict__", {}).get(method))]
    return next(([home, name, version_of(home)] for name, member in members if member is subject), None)


def module_holding(subject: Any, name: str) -> types.ModuleType | None:
    """The first loaded module in which `name` is `subject`. That is the one that defines it."""
    modules = [each for each in list(sys.modules.values()) if isinstance(each, types.ModuleType)]
    return next((each for each in modules if object.__getattribute__(each, "__dict__").get(name) is subject), None)
