import pytest
import typer

from gpuflow.cli.main import app

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"doctor"}))
def test_every_command_that_computes_has_the_same_options(name):
    flags = {flag for parameter in COMMANDS[name].params for flag in parameter.opts}
    assert flags >= {"--device", "--scheduler", "--resume", "--json"}
    assert ("--out" in flags) != (name in ("convert", "reorder"))  # These take their output as an argument.
