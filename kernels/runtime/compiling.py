"""What compiling for the CPU and for the GPU share: a lock between processes, and a notice for the user."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import locket

NOTICE = "gpuflow: compiling kernels, which later runs reuse (gpuflow doctor --compile does that ahead of time)"


def _print_notice() -> None:
    if sys.stderr and sys.stderr.isatty():
        print(NOTICE, file=sys.stderr)


before_first_compilation: list[Callable[[], object]] = [_print_notice]
"""Each is called once, and removed, when a kernel is missing from its cache."""


def report_cache_miss() -> None:
    with suppress(IndexError):  # Other threads pop too.
        while True:
            before_first_compilation.pop()()


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Wait until no other thread or process holds `file`. The one that comes second then finds the kernel cached.

    Where the file cannot be locked, as in a read-only folder, each compiles for itself.
    """
    with ExitStack() as stack:
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locket.lock_file(file))
        yield
