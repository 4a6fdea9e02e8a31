import ast
import inspect
import json
import os
import runpy
import sys
from contextlib import suppress
from typing import Annotated, Any

import typer

from gpuflow import pipelines
from gpuflow.cli.options import Files, OutOption, RunOptions, as_target
from gpuflow.cli.running import run_files
from gpuflow.engine.trace.signature import classes_of, hints_of
from gpuflow.engine.trace.stage import Runnable
from gpuflow.errors import InputError
from gpuflow.formats.designs.kinds import is_lefdef, split_lefdef


def run(
    name: Annotated[str, typer.Argument(help=f"{', '.join(pipelines.__all__)}, or your own as file.py:name.")],
    files: Files,
    *,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="An option of the pipeline. May be repeated."),
    ] = None,
    out: OutOption = None,
    running: RunOptions,
) -> None:
    """Run a pipeline on each file, and print what it returns."""
    items: list[Any] = files
    if name == "route_design" and is_lefdef(files):
        defs, lefs = split_lefdef(files)
        items = [(path, *lefs) for path in defs]
    runnable = _load(name)
    run_files(runnable, items, running, out=out, **dict(_option(runnable, setting) for setting in settings or ()))


def _option(runnable: Runnable[..., Any], setting: str) -> tuple[str, Any]:
    """The value is read as JSON or a Python literal, unless it is neither or the parameter takes only text."""
    name, equals, text = setting.partition("=")
    name = name.strip().replace("-", "_")
    if not equals or not name.isidentifier():
        raise typer.BadParameter(f"--set takes NAME=VALUE, not {setting!r}")
    if name in ("out", "device"):
        raise typer.BadParameter(f"use --{name}, not --set {name}")
    parameter = inspect.signature(runnable).parameters.get(name)
    default = None if parameter is None or parameter.default is parameter.empty else parameter.default
    kinds = classes_of(hints_of(runnable).get(name, str if isinstance(default, str) else Any))
    if all(issubclass(kind, str | os.PathLike | None) for kind in kinds):
        if text == "None" and type(None) in kinds:
            return name, None
        return name, text if str in kinds else as_target(text)
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            return name, parse(text)
    return name, text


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
