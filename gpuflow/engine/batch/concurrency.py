"""Letting as many tasks run at once as gain from it.

Threads gain only while they leave the GIL free. Work that is bound by the interpreter loses by them, for every kernel
launch or NumPy call then hands the GIL over: on an H100's host, four threads took two to three times as long as one.
So a batch starts on one thread, samples how often the GIL is held, and runs as many as keep it mostly free.
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# The share of the time that all threads together may hold the GIL.
_MOST_GIL_SHARE = 0.7
# On an H200's host, a sample every 4 ms slowed a busy thread by up to a tenth. So the pause between samples grows for
# as long as the decisions stay the same.
_FIRST_PAUSE, _SHORT_PAUSE, _LONGEST_PAUSE = 0.002, 0.008, 0.064
_LEAST_SAMPLES = 10
# A decision follows the end of a task, which has then shown all its phases. It waits no longer than this for one.
_LONGEST_WINDOW = 0.25
_MOST_GROWTH = 8


class ThreadLimit:
    """A semaphore for the tasks of one batch in one process, whose count follows the samples."""

    def __init__(self) -> None:
        self.threads = 1
        self._condition = threading.Condition()
        self._running = self._entered = 0
        self._sampling = self._task_ended = False
        self._pause = _FIRST_PAUSE
        self._gil_seconds = self._thread_seconds = 0.0

    @contextmanager
    def admitted(self, *, at_once: bool = False) -> Iterator[None]:
        """Wait for a task's turn, unless it runs `at_once`."""
        with self._condition:
            self._entered += 1
            if self._entered > 1 and not (self._sampling or at_once):
                self._sampling = True
                threading.Thread(target=self._sample, name="gpuflow-sampler", daemon=True).start()
            self._condition.wait_for(lambda: at_once or self._running < self.threads)
            self._running += 1
        try:
            yield
        finally:
            with self._condition:
                self._entered -= 1
                self._running -= 1
                self._task_ended = True
                self._condition.notify()

    def _sample(self) -> None:
        samples, window = 0, 0.0
        while True:
            running = self._running
            held, seconds = _is_gil_held_after(self._pause)
            self._gil_seconds += held * seconds
            self._thread_seconds += max(running, 1) * seconds
            samples, window = samples + 1, window + seconds
            with self._condition:
                if not self._entered:
                    self._sampling = False
                    return
                if samples >= _LEAST_SAMPLES and (self._task_ended or window > _LONGEST_WINDOW):
                    self._decide()
                    samples, window = 0, 0.0
                elif samples >= 2 * _LEAST_SAMPLES:
                    self._pause = max(self._pause, _SHORT_PAUSE)

    def _decide(self) -> None:
        affordable = _MOST_GIL_SHARE * self._thread_seconds / max(self._gil_seconds, 1e-9)
        before, self.threads = self.threads, max(int(min(affordable, _MOST_GROWTH * self._entered)), 1)
        is_steady = min(before, self._entered) == min(self.threads, self._entered)
        # Earlier samples fade, so that the count follows a batch whose items change.
        self._gil_seconds, self._thread_seconds = self._gil_seconds / 2, self._thread_seconds / 2
        self._pause, self._task_ended = min(4 * self._pause, _LONGEST_PAUSE) if is_steady else _SHORT_PAUSE, False
        self._condition.notify_all()


def _is_gil_held_after(pause: float) -> tuple[bool, float]:
    """Sleep, and tell whether waking up had to wait for the GIL; and how long it all took."""
    waits, start = _waits(), time.perf_counter()
    time.sleep(pause)
    waits, seconds = _waits() - waits, time.perf_counter() - start
    return waits > 1 or seconds > pause + sys.getswitchinterval(), seconds


def _waits() -> int:
    """How often this thread has blocked. Only Linux counts that; elsewhere only long holds of the GIL are seen."""
    if sys.platform != "linux":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
