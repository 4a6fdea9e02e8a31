"""Assembling a CUDA source, and reading its kernels' signatures. Neither needs CuPy or a GPU."""

import importlib
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuflow.kernels.runtime.structs import C_TYPES, DType, declarations

ROOT = Path(__file__).parent.parent
OPTIONS = ("--std=c++17",)

Macros = tuple[tuple[str, Any], ...]

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)
_ALIAS = re.compile(r"^(?:#define|using) (\w+) (?:= )?([^;\n]*)", re.MULTILINE)


class Parameter(NamedTuple):
    name: str
    dtype: DType
    """For a pointer, that of its items."""
    is_pointer: bool


class Source:
    """The file at `path`, with its macros defined and each of our headers pasted in once.

    Paths are relative to the kernels' folder. Including a Python module pastes the C for the structs that it declares.
    Headers are pasted because CuPy keys its cache on the text alone, and would miss a change in an included file.
    """

    def __init__(self, path: str, macros: Macros = ()) -> None:
        self.path = path
        self._pasted: set[str] = set()
        self._dtypes = {name: dtype for dtype, name in C_TYPES.items()}
        values = ((name, C_TYPES[value] if isinstance(value, np.dtype) else int(value)) for name, value in macros)
        body, lines = self._paste(path), {name: f"#define {name} {value}\n" for name, value in values}
        # A macro that has its default is left out, so that launches with and without it share one compilation.
        self.text = "".join(line for name, line in lines.items() if f"#ifndef {name}\n{line}#endif" not in body) + body

    def _paste(self, path: str) -> str:
        if path in self._pasted:
            return ""
        self._pasted.add(path)
        if not path.endswith(".py"):
            return _INCLUDE.sub(lambda include: self._paste(include[1]), (ROOT / path).read_text(encoding="utf-8"))
        module = importlib.import_module("gpuflow.kernels." + path.removesuffix(".py").replace("/", "."))
        structs = {name: value for name, value in vars(module).items() if isinstance(value, np.dtype)}
        self._dtypes |= structs
        return declarations(structs)

    def parameters(self, kernel: str) -> list[Parameter]:
        """The parameters of a kernel, with macros and `using` aliases resolved."""
        text = re.sub(r"\\\n|//.*", "", self.text)
        # The first definition counts: a launcher's macros come before the defaults under #ifndef.
        aliases = dict(reversed(_ALIAS.findall(text)))

        def expand(code: str) -> str:
            return re.sub(r"\w+", lambda word: expand(aliases[word[0]]) if word[0] in aliases else word[0], code)

        found = re.search(rf"__global__ void[^{{;]*?\b{kernel}\(([^)]*)\)", text)
        if not found:
            raise TypeError(f"{self.path} has no kernel {kernel}")
        parameters = []
        for declaration in expand(found[1]).split(","):
            *words, name = (word for word in re.findall(r"\w+", declaration) if word not in ("const", "__restrict__"))
            if (c_type := " ".join(words)) not in self._dtypes:
                raise TypeError(f"{self.path}: {name} of {kernel} has the type {c_type}; declare it with struct()")
            parameters.append(Parameter(name, self._dtypes[c_type], "*" in declaration))
        return parameters
