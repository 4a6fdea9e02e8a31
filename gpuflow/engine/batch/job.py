"""What is the same for all items of one `compute`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gpuflow.engine.batch.concurrency import ThreadLimit
from gpuflow.engine.batch.outputs import Outputs

if TYPE_CHECKING:
    from gpuflow.engine.resume.store import Store


@dataclass
class Job:
    name: str
    common: list[Any]
    """Objects that many plans hold. They are sent, and fingerprinted, once for each worker."""
    stops_at_failure: bool
    keep_on_device: bool
    resume: str | None
    cancelled: bool = field(init=False, default=False)
    packs: bool = field(init=False, default=True)
    """False once a packed call has failed in this process, for a reason other than its input or its memory."""
    seconds_alone: float | None = field(init=False, default=None)
    """What an item of the latest chunk spent outside packed calls."""
    store: Store | None = field(init=False, default=None)
    outputs: Outputs = field(init=False, default_factory=Outputs)
    thread_limit: ThreadLimit = field(init=False, default_factory=ThreadLimit)

    def open(self) -> Job:
        """Make the job ready to run in this process."""
        if self.resume is not None:
            from gpuflow.engine.resume.store import Store

            self.store = Store(self.resume, self.common)
        return self

    def __reduce__(self) -> Any:
        # The store knows objects by their ids, so a copy of an open job, such as dask spills, opens anew.
        settings = (self.name, self.common, self.stops_at_failure, self.keep_on_device, self.resume)
        return (Job.open, (Job(*settings),)) if self.store else (Job, settings)
