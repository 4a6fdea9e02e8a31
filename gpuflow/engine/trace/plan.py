"""The steps that tracing records, and running them in order."""

import copy
import dataclasses
import functools
import operator
import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpuflow.data.value import Value


@dataclass(slots=True)
class Ref:
    """The result of the step with this index."""

    index: int


@dataclass(slots=True)
class Nested:
    """A container with a `Ref` somewhere inside. No other container needs searching when a plan runs."""

    structure: Any


Computed = dict[int, Any]
"""The results of steps, by index."""


class PackedForm(NamedTuple):
    """A way to make many calls of a stage at once. The stage must have no effect besides its result."""

    group: Callable[[tuple[Any, ...], dict[str, Any]], Hashable | None]
    """Takes a call's arguments and options. Calls of equal groups and options are made together, and None's alone.

    Nothing interrupts a packed call, so only quick work belongs in one.
    """
    run: Callable[..., list[Any]]
    """Takes a list of each call's arguments, a dict that lasts as long as their chunk, and the options.

    It returns the results of single calls. A call that gets None, or lies past the end of the list, is made alone.
    """


class Step(NamedTuple):
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    needs: tuple[int, ...] = ()
    """The steps that `args` and `kwargs` refer to."""
    is_stage: bool = False
    """Other steps read a field of a result, or call its method."""

    @property
    def packed(self) -> PackedForm | None:
        return self.function._packed if self.is_stage else None  # type: ignore[attr-defined]

    def run(self, results: Computed) -> Any:
        if not self.needs:
            return self.function(*self.args, **self.kwargs)
        kwargs = {name: fill(part, results) for name, part in self.kwargs.items()}
        return self.function(*[fill(part, results) for part in self.args], **kwargs)


class Plan(NamedTuple):
    """Steps, each after those that it needs."""

    steps: list[Step]
    output: Any
    """What the pipeline returned, with a `Ref` for each result."""
    output_needs: tuple[int, ...]

    def last_uses(self) -> tuple[tuple[int, ...], ...]:
        """For each step, the results that nothing needs after it."""
        return _last_uses(tuple([step.needs for step in self.steps]), self.output_needs)

    def run(self, item: str) -> Any:
        """Run every step on this thread, dropping each result after its last use. An error names `item`."""
        results: Computed = {}
        for index, (step, unneeded) in enumerate(zip(self.steps, self.last_uses(), strict=True)):
            results[index] = run_naming_failure(item, step, results)
            for used in unneeded:
                del results[used]
        return fill(self.output, results)


@functools.lru_cache(maxsize=64)
def _last_uses(needs: tuple[tuple[int, ...], ...], kept: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    last_use = {used: index for index, own in enumerate(needs) for used in (index, *own)}
    unneeded: list[list[int]] = [[] for _ in needs]
    for used in last_use.keys() - kept:
        unneeded[last_use[used]].append(used)
    return tuple(map(tuple, unneeded))


def fill(part: Any, results: Computed) -> Any:
    """An argument or an output, with each `Ref` replaced by its result."""
    if type(part) is Nested:
        return map_leaves(part.structure, lambda leaf: fill(leaf, results))
    return results[part.index] if type(part) is Ref else part


def map_leaves(structure: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` inside tuples, lists, dicts and users' dataclasses. What does not change is not copied."""
    kind: Any = type(structure)
    if kind is tuple or kind is list or (isinstance(structure, tuple) and hasattr(kind, "_make")):
        items = [map_leaves(part, change) for part in structure]
        return getattr(kind, "_make", kind)(items) if any(map(operator.is_not, items, structure)) else structure
    if isinstance(structure, dict):
        parts, assign = structure, kind.__setitem__
    elif _is_record(kind):
        parts = {each.name: getattr(structure, each.name, None) for each in dataclasses.fields(structure)}
        assign = object.__setattr__
    else:
        return change(structure)
    rebuilt = structure
    for key, part in parts.items():
        if (changed := map_leaves(part, change)) is not part:
            rebuilt = copy.copy(structure) if rebuilt is structure else rebuilt
            assign(rebuilt, key, changed)
    return rebuilt


def leaves_of(structure: Any) -> list[Any]:
    """What `map_leaves` would visit."""
    leaves: list[Any] = []

    def note(leaf: Any) -> Any:
        leaves.append(leaf)
        return leaf

    map_leaves(structure, note)
    return leaves


@functools.lru_cache(maxsize=1024)
def _is_record(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) and not issubclass(kind, Value | Ref)


def describe_item(args: tuple[Any, ...]) -> str:
    """A short name for the input of a run: its first argument."""
    if not args:
        return "its input"
    if isinstance(args[0], str | os.PathLike):
        return str(os.fspath(args[0]))
    return repr(args[0]) if isinstance(args[0], Value | int | float) else f"a {type(args[0]).__name__}"


def run_naming_failure(item: str, step: Step, results: Computed) -> Any:
    try:
        return step.run(results)
    except Exception as error:
        name_failure(error, step.name, item)
        raise


def name_failure(error: BaseException, stage: str, item: str, index: int | None = None) -> None:
    """Put stage and item before the message, keeping the type; or in a note, where there is more than a message."""
    context = f"{stage}() failed on {item if index is None else f'item {index} ({item})'}"
    if type(error).__str__ is BaseException.__str__ and [type(argument) for argument in error.args] == [str]:
        error.args = (f"{context}: {str(error).removeprefix(f'{item}: ')}",)
    else:
        error.add_note(context)
