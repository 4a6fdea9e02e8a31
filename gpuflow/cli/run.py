import inspect
import runpy
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuflow import pipelines
from gpuflow.cli.common import DeviceOption, Files, JsonOption, ResumeOption, SchedulerOption, run_files
from gpuflow.engine.stage import Runnable
from gpuflow.errors import InputError
from gpuflow.stages.file_names import plain_name

app = typer.Typer()


@app.command()
def run(
    name: Annotated[str, typer.Argument(help=f"{', '.join(pipelines.__all__)}, or your own as file.py:name.")],
    files: Files,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the pipeline's files and summary.parquet go.")
    ] = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
    scheduler: SchedulerOption = None,
    resume: ResumeOption = None,
) -> None:
    """Run a pipeline on each file, and print what it returns."""
    pipeline = _load(name)
    options = {"out": out} if out and "out" in inspect.signature(pipeline).parameters else {}
    repeated = [file for file, count in Counter(map(plain_name, files)).items() if count > 1]
    if options and repeated:
        raise InputError(
            f"several inputs are called {repeated[0]}, so their results in {out} would overwrite each other"
        )
    summary = out and out / "summary.parquet"
    run_files(
        pipeline, files, device=device, as_json=as_json, scheduler=scheduler, resume=resume, summary=summary, **options
    )


def _load(name: str) -> Runnable[..., Any]:
    if name in pipelines.__all__:
        found = getattr(pipelines, name)
    else:
        file, _, attribute = name.rpartition(":")
        if not file:
            raise InputError(
                f"there is no pipeline {name!r}; use one of {', '.join(pipelines.__all__)}, or file.py:name"
            )
        try:
            found = runpy.run_path(file).get(attribute)
        except Exception as error:
            raise InputError(f"{file} does not load: {type(error).__name__}: {error}") from None
    if not isinstance(found, Runnable):
        raise InputError(f"{name} is not a function with @gf.pipeline or @gf.stage")
    return found
