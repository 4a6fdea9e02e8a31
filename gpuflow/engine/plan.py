"""The steps that tracing records, and running them in order."""

import copy
import dataclasses
import functools
import operator
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from gpuflow.data.value import Value


@dataclass(frozen=True)
class Ref:
    """The result of the step with this index."""

    index: int


@dataclass(frozen=True)
class Step:
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    needs: tuple[int, ...]
    """The steps that `args` and `kwargs` refer to."""

    def run(self, results: dict[int, Any], item: str) -> Any:
        """The result of this step, given those that it needs. A failure names the step and `item`."""
        args, kwargs = fill((self.args, self.kwargs), results) if self.needs else (self.args, self.kwargs)
        try:
            return self.function(*args, **kwargs)
        except Exception as error:
            add_context(error, f"{self.name}() failed on {item}")
            raise


@dataclass
class Plan:
    """Steps, each after those that it needs."""

    steps: list[Step] = field(default_factory=list)
    output: Any = None
    """What the pipeline returned, with a `Ref` for each result."""
    output_needs: tuple[int, ...] = ()

    def run(self, item: str) -> Any:
        """Run every step on this thread, dropping each result after its last use."""
        last_use = {index: index for index in range(len(self.steps))}
        last_use |= {needed: index for index, step in enumerate(self.steps) for needed in step.needs}
        last_use |= dict.fromkeys(self.output_needs, len(self.steps))
        results: dict[int, Any] = {}
        for index, step in enumerate(self.steps):
            results[index] = step.run(results, item)
            for used in (*step.needs, index):
                if last_use[used] == index:
                    del results[used]
        return fill(self.output, results)


def fill(structure: Any, results: dict[int, Any]) -> Any:
    """`structure` with each `Ref` replaced by its result."""
    return map_leaves(structure, lambda leaf: results[leaf.index] if isinstance(leaf, Ref) else leaf)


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


def add_context(error: BaseException, context: str) -> None:
    """Put `context` before the message, keeping the type; or in a note, where the arguments are not just a message."""
    if type(error).__str__ is BaseException.__str__ and [type(argument) for argument in error.args] == [str]:
        error.args = (f"{context}: {error}",)
    else:
        error.add_note(context)
