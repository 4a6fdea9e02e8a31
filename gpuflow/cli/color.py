from typing import Annotated

import typer

from gpuflow.cli.common import DeviceOption, Files, JsonOption, ResumeOption, SchedulerOption, run_files
from gpuflow.pipelines.color import color_file

app = typer.Typer()


@app.command()
def color(
    files: Files,
    effort: Annotated[int, typer.Option(min=0, max=2, help="More effort gives fewer colors.")] = 1,
    seed: Annotated[int, typer.Option(min=0, help="Varies how ties are broken.")] = 0,
    device: DeviceOption = None,
    as_json: JsonOption = False,
    scheduler: SchedulerOption = None,
    resume: ResumeOption = None,
) -> None:
    """Color graph files, verify the colors, and print a row for each file."""
    run_files(
        color_file, files, device=device, as_json=as_json, scheduler=scheduler, resume=resume, effort=effort, seed=seed
    )
