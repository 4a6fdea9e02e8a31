"""The options of `route` for LEF and DEF files, from their text on the command line."""

from typing import Annotated, Any

import typer


def _option(metavar: str | None, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning, rich_help_panel="LEF and DEF", show_default=False)


Layers = Annotated[str | None, _option("LOW:HIGH", "The layers for signals. By default all but the first.")]
ClockLayers = Annotated[str | None, _option("LOW:HIGH", "The layers for nets with USE CLOCK.")]
Adjustment = Annotated[
    list[str] | None, _option("SHARE", "Tracks to withhold, as in 0.3, met1=0.6 or met2:met4=0.4. May be repeated.")
]
Region = Annotated[
    list[str] | None, _option("X0,Y0,X1,Y1,LAYER,SHARE", "Withhold more in a box, in microns. May be repeated.")
]
ViaCost = Annotated[int, _option("GCELLS", "The length of wire that a via is worth. The default is 1.")]
ViaDemand = Annotated[bool, _option(None, "A via that passes through a layer takes a track there.", "--via-demand")]


def parse_range(text: str | None, option: str) -> tuple[str, ...] | None:
    if text is not None and (text.count(":") != 1 or not all(text.split(":"))):
        raise typer.BadParameter(f"{text!r} is not LOW:HIGH, as in met1:met5", param_hint=option)
    return None if text is None else tuple(text.split(":"))


def parse_adjustments(texts: list[str] | None) -> float | dict[Any, float]:
    entries = (entry.rpartition("=") for text in texts or () for entry in text.split(","))
    shares = {_layers(layers or "*", "--adjustment"): _number(share, "--adjustment") for layers, _, share in entries}
    return shares or 0.0


def parse_region(text: str) -> tuple[Any, ...]:
    if text.count(",") != 5:
        raise typer.BadParameter(f"{text!r} is not X0,Y0,X1,Y1,LAYER,SHARE", param_hint="--region")
    *box, layers, share = text.split(",")
    return *(_number(each, "--region") for each in box), _layers(layers, "--region"), _number(share, "--region")


def _layers(text: str, option: str) -> str | tuple[str, ...] | None:
    return parse_range(text.strip(), option) if ":" in text else text.strip()


def _number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a number", param_hint=option) from None
