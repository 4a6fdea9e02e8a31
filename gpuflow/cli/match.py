from typing import Annotated

import typer

from gpuflow.cli.common import DeviceOption, Files, JsonOption, ResumeOption, SchedulerOption, run_files
from gpuflow.pipelines.match import match_file

app = typer.Typer()


@app.command()
def match(
    files: Files,
    rows: Annotated[
        int | None, typer.Option(min=0, help="Match the first ROWS vertices with the others, as in ECL-MM's files.")
    ] = None,
    drop_zeros: Annotated[bool, typer.Option("--drop-zeros", help="Do not count stored zeros as entries.")] = False,
    device: DeviceOption = None,
    as_json: JsonOption = False,
    scheduler: SchedulerOption = None,
    resume: ResumeOption = None,
) -> None:
    """Match the rows of graph files with their columns, prove it maximum, and print a row for each file."""
    run_files(
        match_file,
        files,
        device=device,
        as_json=as_json,
        scheduler=scheduler,
        resume=resume,
        rows=rows,
        drop_zeros=drop_zeros,
    )
