import sys

import pytest

from gpuflow.cli.main import main


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `gpuflow` in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gpuflow", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
