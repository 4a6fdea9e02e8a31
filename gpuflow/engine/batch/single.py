"""Running one item on the calling thread, which spares a command with one file from loading dask."""

import sys
from typing import Any

from gpuflow.data.device import Device
from gpuflow.engine.batch.item_run import Clock, ItemRun
from gpuflow.engine.batch.items import traced
from gpuflow.engine.batch.job import Job
from gpuflow.engine.batch.results import Results
from gpuflow.engine.trace.stage import Runnable


def run_single(runnable: Runnable[..., Any], entry: Any, options: dict[str, Any], device: Device) -> Results[Any]:
    """What `runnable.map([entry], **options).compute(on_error="record")` returns."""
    plan = traced(runnable, 0, entry if isinstance(entry, tuple) else (entry,), options)
    stream = sys.modules["cupy"].cuda.get_current_stream() if device == "cuda" else None
    job = Job(runnable.__name__, [], stops_at_failure=False, keep_on_device=False, resume=None)
    run = ItemRun(job, Clock("local", stream), 0, plan)
    run.advance(may_pause=False)
    if not run.outcome:
        run.deliver({})
    assert run.outcome
    return Results([run.outcome])
