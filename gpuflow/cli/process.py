"""The `gpuflow` program: `main`, with settings that suit only a process of its own."""

import gc
import sys

import pyarrow as pa

# Python's default of 700 makes it search the objects of every import again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def start() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if sys.argv[1:2] != ["run"]:  # Only a user's own pipeline can have a DataFrame.
        _keep_pyarrow_from_loading_pandas()
    from gpuflow.cli.main import main

    try:
        main()
    finally:
        gc.freeze()  # The interpreter then ends without a last search.


def _keep_pyarrow_from_loading_pandas() -> None:
    """pyarrow looks for pandas once, at its first array, and that import takes 0.3 s. `to_pandas` still loads it."""
    sys.meta_path.insert(0, finder := _NoPandas())
    pa.array([])
    sys.meta_path.remove(finder)


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
