"""The `gpuflow` program: `main`, with settings that suit only a process of its own."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

# Python's default of 700 makes it search the objects of every import again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def start() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if sys.argv[1:2] != ["run"]:  # Only a user's own pipeline can have a DataFrame.
        # pyarrow looks for pandas once, at its first array, and that import takes 0.3 s. `to_pandas` still loads it.
        with hidden("pandas"):
            pa.array([])
    from gpuflow.cli.main import main

    try:
        main()
    finally:
        gc.freeze()  # The interpreter then ends without a last search.


@contextmanager
def hidden(package: str) -> Iterator[None]:
    """Within the block, a package that is not loaded yet seems not to be installed."""
    sys.meta_path.insert(0, finder := _Refusal(package))
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


@dataclass
class _Refusal:
    package: str

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == self.package:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
