"""Checking calls against a function's annotations, for values and for results that are not yet computed."""

import abc
import functools
import inspect
import numbers
import os
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuflow.errors import WiringError

# What else Python programs commonly pass for these annotations.
_STAND_INS: dict[type, tuple[type, ...]] = {
    bool: (bool, np.bool_),
    int: (numbers.Integral,),
    float: (numbers.Real,),
    complex: (numbers.Complex,),
    str: (str, os.PathLike),
}


class Promise(NamedTuple):
    """What is known of a result that is not yet computed."""

    annotation: Any
    origin: str
    """What will make it, such as `match()`."""


class Promised:
    """The base of placeholders, which are checked by what they promise."""

    _promise: Promise

    def _check_in_use(self) -> None:
        """Raises `WiringError` unless the pipeline that made this placeholder is being traced."""


class Signature:
    """A function's parameters and types. An annotation that cannot be checked at run time accepts anything."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self.name = name
        self._function = function
        self._signature = inspect.signature(function)
        # Binding takes longer than a kernel launch, so it is done once for each way of writing the call.
        self._forms: dict[tuple[Any, ...], list[str]] = {}
        self._accepted: dict[tuple[Any, ...], bool] = {}

    @functools.cached_property
    def _hints(self) -> dict[str, Any]:
        # Late, so that annotations may name what the module defines further down.
        return hints_of(self._function)

    @functools.cached_property
    def _classes(self) -> dict[str, tuple[type, ...]]:
        return {name: _accepted_classes(self._hints.get(name, Any)) for name in self._signature.parameters}

    def check(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """The annotation of the result of this call. Raises `WiringError` if the call does not fit."""
        result = self._hints.get("return", Any)
        generic = isinstance(result, typing.TypeVar)
        for name, value in self.bind(args, kwargs):
            if type(value) in self._classes[name]:
                fits = True
            elif isinstance(value, Promised):
                value._check_in_use()
                fits = _may_be(value._promise.annotation, self._classes[name])
            elif _is_delayed(value):  # It answers to every attribute, and so would pass for any protocol.
                fits = issubclass(type(value), self._classes[name])
            else:
                fits = isinstance(value, self._classes[name]) or value is self._signature.parameters[name].default
            if not fits:
                raise WiringError(f"{self.name}({name}=...) needs {name_of(self._hints[name])}, but {_describe(value)}")
            if generic and self._hints.get(name) is result:
                result = annotation_of(value)
        return result

    def accepts_types(self, annotations: Sequence[Any]) -> bool:
        """Whether values of these types may be the positional arguments."""
        if (key := tuple(annotations)) not in self._accepted:
            try:
                self._accepted[key] = all(_may_be(each, self._classes[name]) for name, each in self.bind(key, {}))
            except WiringError:
                self._accepted[key] = False
        return self._accepted[key]

    def positional_types(self) -> str:
        parameters = self._signature.parameters.values()
        return ", ".join(name_of(self._hints.get(p.name, Any)) for p in parameters if p.kind != p.KEYWORD_ONLY)

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        """Each argument with the name of its parameter. Raises `WiringError` if one is missing or unknown."""
        form = (len(args), *kwargs)
        if form not in self._forms:
            self._forms[form] = self._parameters_for(len(args), list(kwargs))
        return zip(self._forms[form], (*args, *kwargs.values()), strict=True)

    def _parameters_for(self, positional: int, keywords: list[str]) -> list[str]:
        parameters = self._signature.parameters
        args, kwargs = range(positional), {name: positional + index for index, name in enumerate(keywords)}
        try:
            self._signature.bind_partial(*args, **kwargs)  # Names a misspelled argument before the missing one.
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            plain = [parameter.replace(annotation=parameter.empty) for parameter in parameters.values()]
            raise WiringError(f"{self.name}(): {error}; it takes {inspect.Signature(plain)}") from None
        names = [""] * (positional + len(keywords))
        for name, taken in bound.arguments.items():
            for index in [taken] if isinstance(taken, int) else taken.values() if isinstance(taken, dict) else taken:
                names[index] = name
        return names


def hints_of(owner: Any) -> dict[str, Any]:
    """The annotations of a function or a class, less those that name something which was not imported."""
    owner = inspect.unwrap(owner)
    scope = getattr(owner, "__globals__", None) or vars(inspect.getmodule(owner) or typing)
    hints: dict[str, Any] = {}
    for name, annotation in inspect.get_annotations(owner).items():
        try:
            hints |= typing.get_type_hints(types.SimpleNamespace(__annotations__={name: annotation}), scope)
        except (NameError, AttributeError, TypeError):
            continue
    return hints


def annotation_of(value: Any) -> Any:
    return value._promise.annotation if isinstance(value, Promised) else type(value)


def name_of(annotation: Any) -> str:
    return " or ".join("None" if cls is type(None) else cls.__name__ for cls in classes_of(annotation))


def classes_of(annotation: Any) -> tuple[type, ...]:
    """The classes that an annotation allows, without their parameters. `object` stands for anything."""
    if type(annotation) in (type, abc.ABCMeta) and annotation.__module__ != "typing":
        return (annotation,)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return tuple(dict.fromkeys(cls for argument in arguments for cls in classes_of(argument)))
    if origin is typing.Literal:
        return tuple(dict.fromkeys(map(type, arguments)))
    if isinstance(annotation, typing.TypeVar):
        return classes_of(annotation.__bound__ or Any)
    cls = origin or annotation
    if cls is Any or not isinstance(cls, type) or cls.__module__ == "typing":
        return (object,)
    try:
        issubclass(object, cls)
    except TypeError:  # A TypedDict, or a protocol that cannot be checked.
        return (object,)
    return (cls,)


def _accepted_classes(annotation: Any) -> tuple[type, ...]:
    classes = classes_of(annotation)
    path_like = (str,) if any(issubclass(cls, os.PathLike) for cls in classes) else ()
    return (*(each for cls in classes for each in _STAND_INS.get(cls, (cls,))), *path_like)


def _may_be(annotation: Any, wanted: tuple[type, ...]) -> bool:
    """False only where no value of `annotation` can be one of `wanted`. The call itself checks again."""
    if annotation in wanted:
        return True
    return any(issubclass(made, cls) or issubclass(cls, made) for made in classes_of(annotation) for cls in wanted)


def _is_delayed(value: Any) -> bool:
    return type(value).__module__ == "dask.delayed"


def _describe(value: Any) -> str:
    if _is_delayed(value):
        return "got a dask Delayed, which only .lazy() takes"
    if isinstance(value, Promised):
        return f"{value._promise.origin} returns {name_of(value._promise.annotation)}"
    shown = f" {value!r}" if isinstance(value, str | numbers.Number | os.PathLike) else ""
    return f"got {name_of(type(value))}{shown}"
