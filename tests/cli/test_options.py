import pytest
import typer

from gpuflow.cli.main import app

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"doctor"}))
def test_every_command_that_computes_has_the_same_options(name):
    flags = {flag for parameter in COMMANDS[name].params for flag in parameter.opts}
    assert flags >= {"--device", "--scheduler", "--resume", "--json"}
    assert ("--out" in flags) != (name in ("convert", "reorder"))  # These take their output as an argument.


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [("route a --effort 5", "--effort"), ("route a --bogus", "--bogus"), ("color", "Missing"), ("paint", "paint")],
)
def test_a_wrong_option_gets_one_line(command, arguments, fault):
    status, out, err = command(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert fault in err


def test_no_arguments_give_the_help(command):
    status, out, _ = command()
    assert (status, out) == command("--help")[:2]
    assert "doctor" in out
