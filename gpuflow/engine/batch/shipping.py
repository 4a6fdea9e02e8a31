"""The items of a task, and their outcomes, on their way between the client and a worker.

One that cannot be pickled or unpickled must spoil no other, so each has a pickle of its own. That costs more than a
small item's work. So those that are sure to arrive, being made of plain types, travel together.
"""

import dataclasses
import pathlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.data.value import Value
from gpuflow.engine.batch.items import Item
from gpuflow.engine.batch.job import Job
from gpuflow.engine.batch.results import Outcome, failure_of
from gpuflow.engine.serialized import Serialized
from gpuflow.engine.trace.plan import Plan, Step
from gpuflow.errors import GpuflowError, InputError

_ATOMS = frozenset((type(None), bool, int, float, str, bytes, type(pathlib.Path())))
_MOST_MEMBERS = 64
_MOST_ROWS = 16
# So many small tables travel as one, and arrive as its slices. With more, pickling a slice would copy much beside it.
_TABLES_PER_BATCH = 32


def _is_plain(part: Any, depth: int = 3) -> bool:
    kind = type(part)
    if kind in _ATOMS:
        return True
    if kind in (tuple, list, dict):
        members = part.items() if kind is dict else part
        return depth > 0 and len(part) <= _MOST_MEMBERS and all(_is_plain(each, depth - 1) for each in members)
    if kind is np.ndarray:
        return not part.dtype.hasobject
    return kind.__module__.startswith("gpuflow.") and isinstance(part, Value) and part.device == "cpu"


class ShippedItems:
    """Not a container, so that dask does not search it for futures."""

    def __init__(self, job: Job, items: list[Item], shared: dict[int, int]) -> None:
        """`shared` has the place in `job.common` of each of its objects, by `id`."""
        self.count = len(items)
        entries = [
            (item.position, item.args, item.wiring)
            if id(item.wiring) in shared and _is_plain(item.args)
            else (item.position, *_alone(job, item, shared))
            for item in items
        ]
        self._entries = Serialized.of(entries, shared)

    def plans(self, job: Job) -> Iterator[tuple[int, Plan]]:
        for position, first, second in self._entries.open(job.common):
            try:
                is_alone = type(first) is bytes
                plan = Serialized(first, second).open(job.common) if is_alone else second.plan_for(first)
            except Exception as error:
                plan = _failing_plan(job, error)
            yield position, plan


def _alone(job: Job, item: Item, shared: dict[int, int]) -> tuple[bytes, Any]:
    try:
        serialized = Serialized.of(item.plan, shared)
    except Exception as error:
        serialized = Serialized.of(_failing_plan(job, InputError(f"the item cannot be sent to a worker: {error}")))
    return serialized.pickled, serialized.buffers


def _failing_plan(job: Job, error: Exception) -> Plan:
    """Stands in for a plan that cannot travel, so that its item fails like any other."""
    return Plan([Step(job.name, _raise, (error,), {})], None, ())


def _raise(error: Exception) -> None:
    raise error


class ShippedOutcomes:
    def __init__(self, job: Job, outcomes: list[Outcome]) -> None:
        plain: list[tuple[Any, ...]] = []
        of_tables: list[tuple[Any, ...]] = []
        tables: list[pa.Table] = []
        self._others: list[Outcome] = []
        schema = None
        for outcome in outcomes:
            if _is_small_table(outcome.result, schema):
                schema = outcome.result.schema if schema is None else schema
                tables.append(outcome.result)
                of_tables.append((outcome.position, len(outcome.result), *outcome[2:]))
            elif not outcome.failure and _is_plain(outcome.result):
                plain.append(tuple(outcome))
            else:
                self._others.append(_with_own_pickle(job, outcome))
        self._together = Serialized.of((plain, of_tables, _as_stream(tables) if tables else None))

    def open(self, job: Job) -> list[Outcome]:
        plain, of_tables, stream = self._together.open()
        outcomes = [*map(Outcome._make, plain), *(_opened(job, outcome) for outcome in self._others)]
        for number, batch in enumerate(pa.ipc.open_stream(stream) if of_tables else ()):
            joined, start = pa.Table.from_batches([batch]), 0
            for position, rows, *rest in of_tables[number * _TABLES_PER_BATCH : (number + 1) * _TABLES_PER_BATCH]:
                outcomes.append(Outcome._make((position, joined.slice(start, rows), *rest)))
                start += rows
        return outcomes


def _is_small_table(result: Any, schema: pa.Schema | None) -> bool:
    """Whether it can join an Arrow stream, which has `schema` or else none yet."""
    if type(result) is not pa.Table or not (0 < len(result) <= _MOST_ROWS and result.num_columns):
        return False
    if schema is not None:
        return bool(result.schema.equals(schema, check_metadata=True))
    flat = (pa.types.is_primitive, pa.types.is_string, pa.types.is_large_string)
    return all(any(test(kind) for test in flat) for kind in result.schema.types)


def _as_stream(tables: list[pa.Table]) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, tables[0].schema) as writer:
        for first in range(0, len(tables), _TABLES_PER_BATCH):
            joined = pa.concat_tables(tables[first : first + _TABLES_PER_BATCH])
            writer.write_batch(
                pa.record_batch([each.combine_chunks() for each in joined.columns], schema=joined.schema)
            )
    return sink.getvalue()


def _with_own_pickle(job: Job, outcome: Outcome) -> Outcome:
    if failure := outcome.failure:
        try:
            Serialized.of(failure.error).open()
        except Exception:
            error = GpuflowError(f"{type(failure.error).__name__}: {failure.error}")
            failure = dataclasses.replace(failure, error=error)
    try:
        return outcome._replace(result=Serialized.of((outcome.result, failure)), failure=None)
    except Exception as cause:
        return _with_own_pickle(job, _undeliverable(job, outcome, cause))


def _opened(job: Job, outcome: Outcome) -> Outcome:
    try:
        result, failure = outcome.result.open()
    except Exception as error:
        return _undeliverable(job, outcome, error)
    if failure and job.stops_at_failure:
        failure.error.add_note(f"On the worker:\n{failure.traceback}")
    return outcome._replace(result=result, failure=failure)


def _undeliverable(job: Job, outcome: Outcome, cause: Exception) -> Outcome:
    error = GpuflowError(f"the result cannot be sent from the worker: {cause}")
    return outcome._replace(result=None, failure=failure_of(outcome.position, job.name, error))
