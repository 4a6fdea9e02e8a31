import os

import pytest

import gpuflow as gf
from gpuflow.formats.files import writing


def write(path, content=b"new"):
    with writing(path) as file:
        file.write(content)


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "target").write_bytes(b"old")
    (tmp_path / "link").symlink_to("target")
    write(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_bytes() == b"new"


def test_a_pipe_takes_the_bytes_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
    assert pipe.is_fifo()


@pytest.mark.parametrize(("name", "fault"), [("file/a", "file is not a folder"), (".", "it is a folder")])
def test_a_file_and_a_folder_are_not_mistaken(tmp_path, name, fault):
    (tmp_path / "file").touch()
    with pytest.raises(gf.InputError, match=fault):
        write(tmp_path / name)
