"""Real processes for tests, and ways to see from outside what their stages do."""

import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
LOOPBACK = ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]


@contextmanager
def python(*arguments, env=(), **options):
    """A Python process in a group of its own, all of which is killed at the end."""
    path = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
    env = {**os.environ, "PYTHONPATH": path, **dict(env)}
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, env=env, start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def started_by_hand(folder, device, *worker_options):
    """The client of a `dask scheduler` with two `dask worker`s, or two `dask cuda worker`s on the first GPU."""
    from distributed import Client

    contact = f"--scheduler-file={folder / 'scheduler.json'}"
    worker = ["-m", "dask", *(["cuda"] if device == "cuda" else []), "worker", contact, "--nthreads=2"]
    worker += [f"--local-directory={folder}", *LOOPBACK, *worker_options]
    env = {"GPUFLOW_DEVICE": "auto" if device == "cuda" else "cpu"}
    env["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    with (
        (folder / "log").open("w") as log,
        python("-m", "dask", "scheduler", contact, "--port=0", *LOOPBACK, stderr=log, cwd=folder),
        python(*worker, env=env, stderr=log, cwd=folder),
        python(*worker, env=env, stderr=log, cwd=folder),
        Client(scheduler_file=str(folder / "scheduler.json"), set_as_default=False, timeout=60) as client,
    ):
        client.wait_for_workers(2, timeout=60)
        yield client


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def mark(folder, item):
    """Leave a mark that a stage ran on `item`."""
    Path(folder, f"{item}.{uuid.uuid4().hex}.mark").touch()


def marks(folder):
    """The items that were marked, sorted, once for each time."""
    return sorted(int(path.name.split(".")[0]) for path in Path(folder).glob("*.mark"))


def take_marks(folder):
    found = marks(folder)
    for path in Path(folder).glob("*.mark"):
        path.unlink()
    return found


@contextmanager
def present(folder):
    """Count as running, in any process. Gives a function that counts all who do."""
    own = Path(folder, f"{uuid.uuid4().hex}.running")
    own.touch()
    try:
        yield lambda: len(list(Path(folder).glob("*.running")))
    finally:
        own.unlink()
