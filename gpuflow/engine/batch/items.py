"""Turning what `.map` was given into items."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gpuflow.engine.trace.plan import Plan, Ref, Step
from gpuflow.engine.trace.stage import Runnable
from gpuflow.engine.trace.template import Template, template_of
from gpuflow.engine.trace.tracer import trace
from gpuflow.errors import InputError, WiringError
from gpuflow.paths import matching_files


class Item(NamedTuple):
    position: int
    args: tuple[Any, ...]
    """Its own arguments, without the shared ones."""
    wiring: Plan | Template
    size: int
    """Of its values and of the local files that it names. Asking while workers run would take the GIL from them."""

    @property
    def plan(self) -> Plan:
        return self.wiring.plan_for(self.args) if isinstance(self.wiring, Template) else self.wiring


def entries_of(batch: Any, name: str) -> Iterable[Any]:
    """The entries of a collection, or the files that a glob matches."""
    from dask.base import is_dask_collection

    if isinstance(batch, str | os.PathLike):
        return _matches(os.fspath(batch))
    if is_dask_collection(batch):
        raise WiringError(f"{name}.map() got a dask collection; use {name}.map_partitions() or {name}.lazy()")
    if isinstance(batch, bytes) or not isinstance(batch, Iterable):
        raise WiringError(f"{name}.map() needs a collection of items or a glob, but got {type(batch).__name__}")
    return batch


def _matches(pattern: str) -> list[str]:
    paths = matching_files(pattern)
    if not paths:
        hint = f"; for the files of this folder use {os.path.join(pattern, '*')}" if os.path.isdir(pattern) else ""
        raise InputError(f"no file matches {pattern}{hint}")
    return paths


def plan_items(
    runnable: Runnable[..., Any], entries: Iterable[Any], shared: tuple[Any, ...], options: dict[str, Any]
) -> Iterator[Item]:
    """The items, with their wiring checked. The first of each combination of types is always traced."""
    from dask.sizeof import sizeof

    templates: dict[tuple[type, ...], Template | None] = {}
    for position, entry in enumerate(entries):
        own = tuple(entry) if isinstance(entry, tuple) else (entry,)
        kinds = tuple(map(type, own))
        size = sum([_file_size(arg) if isinstance(arg, str | os.PathLike) else sizeof(arg) for arg in own])
        if template := templates.get(kinds):
            yield Item(position, own, template, size)
            continue
        yield Item(position, own, traced(runnable, position, own + shared, options), size)
        if kinds not in templates:
            templates[kinds] = template_of(runnable, own, shared, options)


def traced(runnable: Runnable[..., Any], position: int, args: tuple[Any, ...], options: dict[str, Any]) -> Plan:
    try:
        return trace(runnable, args, options)
    except WiringError as error:
        error.add_note(f"while wiring item {position} of {runnable.__name__}.map()")
        raise
    except Exception:
        # The pipeline's own code fails on this item. Leaving the whole call to a worker makes it that item's failure.
        return Plan([Step(runnable.__name__, runnable, args, options, is_stage=True)], Ref(0), (0,))


def bytes_in_memory(item: Item) -> int:
    from dask.sizeof import sizeof

    return sum(map(sizeof, item.args))


def _file_size(path: Any) -> int:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return sys.getsizeof(path)
    return found.st_size if stat.S_ISREG(found.st_mode) else 0
