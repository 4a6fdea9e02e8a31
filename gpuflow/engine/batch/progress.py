"""The progress bar of a batch."""

import sys
import threading
import time
from typing import Any

_REFRESH_SECONDS = 0.25


class ProgressBar:
    """Drawn on stderr, or in a notebook's cell. Unless `wanted` says, it shows only where somebody is watching."""

    def __init__(self, name: str, total: int | None, wanted: bool | None) -> None:
        self._name = name
        self._total = total
        self._done = self._failed = 0
        self._began = time.monotonic()
        self._bar: Any = None
        self._cell: Any = None
        watched = threading.current_thread() is threading.main_thread() and (_in_notebook() or _on_terminal())
        # A batch that ends before the first refresh shows nothing, and never loads rich.
        self._due = self._began if wanted else self._began + _REFRESH_SECONDS if wanted is None and watched else None

    def advance(self, done: int, failed: int) -> None:
        self._done += done
        self._failed += failed
        if self._due is not None and time.monotonic() >= self._due:
            self._draw()
            self._due = time.monotonic() + _REFRESH_SECONDS

    def _draw(self) -> None:
        if self._bar is None:
            self._start()
        note = f"{self._failed:,} failed" if self._failed else ""
        self._bar.update(self._bar.task_ids[0], completed=self._done, note=note)
        if self._cell:
            self._cell.update(self._bar.make_tasks_table(self._bar.tasks))
        else:
            self._bar.refresh()

    def _start(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            progress.TextColumn("{task.fields[note]}", style="red"),
            console=Console(stderr=True),
            auto_refresh=False,
            redirect_stdout=False,
        )
        self._bar.add_task(self._name, total=self._total, note="")
        if _in_notebook():  # rich's own live display would need ipywidgets.
            self._cell = sys.modules["IPython.display"].display("", display_id=True)
        else:
            self._bar.start()

    def close(self) -> None:
        if self._bar is not None:
            self._draw()
            if not self._cell:
                self._bar.stop()


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _in_notebook() -> bool:
    return "IPython.display" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
