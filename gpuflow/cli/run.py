import os
import runpy
import sys
from typing import Annotated, Any

import typer

from gpuflow import pipelines
from gpuflow.cli.options import Files, OutOption, RunOptions
from gpuflow.cli.running import run_files
from gpuflow.engine.trace.stage import Runnable
from gpuflow.errors import InputError
from gpuflow.formats.designs.kinds import is_lefdef, split_lefdef


def run(
    name: Annotated[str, typer.Argument(help=f"{', '.join(pipelines.__all__)}, or your own as file.py:name.")],
    files: Files,
    *,
    out: OutOption = None,
    running: RunOptions,
) -> None:
    """Run a pipeline on each file, and print what it returns."""
    items: list[Any] = files
    if name == "route_design" and is_lefdef(files):
        defs, lefs = split_lefdef(files)
        items = [(path, *lefs) for path in defs]
    run_files(_load(name), items, running, out=out)


def _load(name: str) -> Runnable[..., Any]:
    if name in pipelines.__all__:
        found = getattr(pipelines, name)
    else:
        file, _, attribute = name.rpartition(":")
        if not file:
            raise InputError(
                f"there is no pipeline {name!r}; use one of {', '.join(pipelines.__all__)}, or file.py:name"
            )
        sys.path.insert(0, os.path.dirname(os.path.abspath(file)))  # As for a script, which may import its neighbors.
        try:
            found = runpy.run_path(file).get(attribute)
        except Exception as error:
            raise InputError(f"{file} does not load: {type(error).__name__}: {error}") from None
    if not isinstance(found, Runnable):
        raise InputError(f"{name} is not a function with @gf.pipeline or @gf.stage")
    return found
