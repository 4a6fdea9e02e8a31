"""What a batch returns."""

from __future__ import annotations

import functools
import os
import traceback
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import to_column
from gpuflow.data.frames import as_table, is_frame
from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import is_array

R = TypeVar("R")


@dataclass(frozen=True, repr=False)
class Failure:
    """Why an item has no result."""

    item: int
    """Its position in the batch."""
    stage: str
    error: Exception
    traceback: str

    def __repr__(self) -> str:
        return f"Failure(item={self.item}, stage={self.stage!r}, error={self.error!r})"


def failure_of(position: int, stage: str, error: Exception, *, to_raise: bool = False) -> Failure:
    """A record of `error`. Its frames would keep arrays alive, so it loses them, or if `to_raise` their variables."""
    text = "".join(traceback.format_exception(error))
    chain: list[BaseException] = [error]
    for link in chain:
        traceback.clear_frames(link.__traceback__)
        link.with_traceback(link.__traceback__ if to_raise else None)
        chain += [each for each in (link.__cause__, link.__context__) if each is not None and each not in chain]
    return Failure(position, stage, error, text)


class Timing(NamedTuple):
    """One call of a stage. The items of a packed call share a timing, whose `seconds` are those of each."""

    stage: str
    worker: str
    device: str
    seconds: float
    start: float
    stream: int


class Outcome(NamedTuple):
    position: int
    result: Any = None
    failure: Failure | None = None
    timings: Sequence[Timing] = ()
    resumed: bool = False
    out_of_memory: bool = False
    written: Sequence[tuple[str, str | None]] = ()
    """The arguments for `Outputs.claim` of each file that gpuflow's writers have left: the file and the work."""
    opaque: str | None = None
    """What kept the item out of the `resume` folder."""


class Results(list[R]):
    """The result of each item, in input order. That of a failed item is None."""

    failures: list[Failure]
    """The items that failed, in input order."""
    resumed: list[int]
    """The positions of the items that were read from the `resume` folder instead of computed."""
    _is_frame = False

    def __init__(self, outcomes: list[Outcome]) -> None:
        outcomes = sorted(outcomes, key=lambda outcome: outcome.position)
        super().__init__(outcome.result for outcome in outcomes)
        self.failures = [outcome.failure for outcome in outcomes if outcome.failure]
        self.resumed = [outcome.position for outcome in outcomes if outcome.resumed]
        self._timings = [outcome.timings for outcome in outcomes]

    @functools.cached_property
    def timings(self) -> pa.Table:
        """A row for each stage that ran: `item`, `stage`, `worker`, `device` and `seconds`.

        For a timeline there are also `start`, in seconds since the first stage began, and `stream`, which numbers a
        worker's CUDA streams, or its threads.
        """
        timings = [(item, timing) for item, own in enumerate(self._timings) for timing in own]
        began = min((timing.start for _, timing in timings), default=0)
        lanes: dict[str, dict[int, int]] = {}
        earlier: Counter[Timing] = Counter()
        rows = []
        for item, timing in timings:
            known = lanes.setdefault(timing.worker, {})
            lane = known.setdefault(timing.stream, len(known))
            start = timing.start - began + earlier[timing] * timing.seconds
            earlier[timing] += 1
            rows.append(timing._asdict() | {"item": item, "start": start, "stream": lane})
        types = {"item": "int64", "stage": "string", "worker": "string", "device": "string"}
        types |= {"seconds": "double", "start": "double", "stream": "int64"}
        return pa.Table.from_pylist(rows, pa.schema(list(types.items())))

    def to_arrow(self) -> pa.Table:
        """All results in one table, without the failed items.

        Tables and DataFrames are joined as they are. Any other result is marked with its position, in the column
        `item`: one of gpuflow's types gives the rows of its `to_arrow()`, a dict one row, and anything else the column
        `result`.
        """
        try:
            tables = [_as_table(position, result) for position, result in enumerate(self) if result is not None]
            return pa.concat_tables(tables, promote_options="permissive") if tables else pa.table({})
        except (pa.ArrowException, OverflowError) as error:
            raise InputError(f"these results do not make one table: {error}") from None

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"Results({len(self):,} items, {len(self.failures):,} failed, {len(self.resumed):,} resumed)"


def _as_table(position: int, result: Any) -> pa.Table:
    if is_frame(result):
        return as_table(result)
    if isinstance(result, Value):
        table = result.to_arrow().replace_schema_metadata()
    elif is_array(result) and result.ndim:
        table = pa.table({"result": to_column(result)})
    else:
        row = result if isinstance(result, Mapping) else {"result": result}
        table = pa.table({name: [os.fspath(x) if isinstance(x, os.PathLike) else x] for name, x in row.items()})
    return table if "item" in table.column_names else table.add_column(0, "item", [np.full(len(table), position)])
