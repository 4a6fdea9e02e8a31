"""The options that commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuflow.cli.inputs import expand_globs
from gpuflow.paths import is_url

Files = Annotated[
    list[str], typer.Argument(help="Paths, URLs or quoted globs.", show_default=False, callback=expand_globs)
]
DeviceOption = Annotated[str | None, typer.Option(help="auto, cpu or cuda. The default is GPUFLOW_DEVICE, else auto.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print a JSON object for each row.")]
OutOption = Annotated[
    str | None, typer.Option("--out", "-o", metavar="DIR", help="Where each file's results and summary.parquet go.")
]


@dataclass(frozen=True)
class RunOptions:
    """Where a command's work runs, and how its rows are printed."""

    device: DeviceOption = None
    scheduler: Annotated[
        str | None,
        typer.Option(help="threads (the default), cluster for a process per GPU, or a dask scheduler's address."),
    ] = None
    resume: Annotated[
        str | None, typer.Option(metavar="DIR", help="Keep finished files' rows here, and skip them in a later run.")
    ] = None
    as_json: JsonOption = False


def _read_option(meaning: str) -> Any:
    return typer.Option(help=meaning, rich_help_panel="Reading graphs")


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_graph`."""

    format: Annotated[str | None, _read_option("The input's format. By default its content or suffix tells.")] = None
    weight_dtype: Annotated[str | None, _read_option("The type of the weights, such as float32 or '>u4'.")] = None
    relabel: Annotated[bool | None, _read_option("Number an edge list's vertices densely.")] = None
    columns: Annotated[str | None, _read_option("SOURCE,TARGET or SOURCE,TARGET,WEIGHT: names or positions.")] = None
    header: Annotated[bool | None, _read_option("The first row holds column names.")] = None
    delimiter: Annotated[str | None, _read_option("What separates the fields.")] = None
    comments: Annotated[str | None, _read_option("The characters that start a comment.")] = None
    decimal: Annotated[str, _read_option("The decimal sign of weights.")] = "."
    bipartite: Annotated[bool | None, _read_option("Sources and targets are two sides with their own ids.")] = None

    def keywords(self) -> dict[str, Any]:
        names = listed(self.columns)
        columns = None if names is None else [int(name) if name.isdecimal() else name for name in names]
        return dataclasses.asdict(self) | {"columns": columns}


def listed(names: str | None) -> list[str] | None:
    return None if names is None else [name.strip() for name in names.split(",")]


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` for typer, with an option for each field of its `RunOptions` and `ReadOptions` parameters."""
    parameters = inspect.signature(command).parameters
    groups = {
        name: each.annotation for name, each in parameters.items() if each.annotation in (RunOptions, ReadOptions)
    }
    spread = [each for name, each in parameters.items() if name not in groups]
    for group in groups.values():
        spread += [each.replace(kind=each.KEYWORD_ONLY) for each in inspect.signature(group).parameters.values()]

    @functools.wraps(command)
    def with_groups(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in dataclasses.fields(group)})
        command(**given)

    with_groups.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    with_groups.__annotations__ = {each.name: each.annotation for each in spread}
    return with_groups


def as_target(name: str | None) -> Path | str | None:
    """A local name as a `Path`, which `run_files` makes absolute for workers that were started in another folder."""
    return name if name is None or is_url(name) else Path(name)
