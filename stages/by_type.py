"""Stages that dispatch on the type of a result: `verify` and `plot`."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from gpuflow.data.value import Value
from gpuflow.engine.batch.results import Results
from gpuflow.engine.trace.signature import Signature
from gpuflow.engine.trace.stage import Stage
from gpuflow.errors import WiringError

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

_signature_of = functools.lru_cache(256)(Signature)


class StageByType(Stage[P, R]):
    """A stage whose work is done by functions that are registered for a type.

    They are stored on the type. So attribute lookup finds those of the nearest base class, and a type that is pickled
    by value, such as one from a notebook, takes its functions to a cluster's workers.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        super().__init__(function)
        self._attribute = f"_{self.__name__}_functions"
        self._type_names: set[str] = set()

    def register(self, result_type: type) -> Callable[[F], F]:
        """A decorator that makes a function serve `result_type`, and those of its subclasses that register none."""
        if not (isinstance(result_type, type) and issubclass(result_type, Value | Results)):
            raise WiringError(f"{self.__name__}.register() needs a subclass of Value, but got {result_type!r}")

        def add(function: F) -> F:
            setattr(result_type, self._attribute, (function, *vars(result_type).get(self._attribute, ())))
            self._type_names.add(result_type.__name__)
            return function

        return add

    def _functions_for(self, result_type: Any) -> list[tuple[Signature, Callable[..., Any]]]:
        """The functions of the nearest class in the MRO that has any, the latest first."""
        return [(_signature_of(each, self.__name__), each) for each in getattr(result_type, self._attribute, ())]

    def _known_types(self) -> str:
        return ", ".join(sorted(self._type_names))

    def __repr__(self) -> str:
        return f"<stage {self.__name__}>"


def import_registrations() -> None:
    """Import every module of `proofs` and `drawings`, which registers its functions."""
    for package in ("gpuflow.stages.proofs", "gpuflow.stages.drawings"):
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
            importlib.import_module(f"{package}.{module.name}")
