import functools
import gzip
import http.server
import io
import os
import tarfile
import threading
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import fsspec
import numpy as np
import pytest

import gpuflow as gf
from gpuflow.formats.files import plain_name, writing
from gpuflow.paths import locate


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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


def ring(size):
    return gf.Graph.from_edges(np.arange(size), (np.arange(size) + 1) % size, device="cpu")


def sizes_matching(pattern):
    return [graph.nnz for graph in gf.read_graph.map(pattern).compute()]


def archive(name, members):
    """A zip or tar file of `members`, in which None stands for a folder."""
    for member, text in members.items():
        path = Path("members", member)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.mkdir(exist_ok=True) if text is None else path.write_bytes(text)
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w") as file:
            for member in members:
                file.write(f"members/{member}", member)
    else:
        with tarfile.open(name, "w:gz" if name.endswith("gz") else "w") as file:
            for member in members:
                file.add(f"members/{member}", member, recursive=False)
    return name


@pytest.mark.parametrize("name", ["run.mtx::2.mtx", "local:run.mtx", "file:run.mtx", "a::b/run.mtx", "s3:/run.mtx.gz"])
@pytest.mark.parametrize("spelled", [str, Path, lambda name: f"file://{os.getcwd()}/{name}"])
def test_colons_are_part_of_a_local_name(name, spelled):
    gf.write_graph(ring(3), "run.mtx")
    gf.write_graph(ring(5), spelled(name))
    assert os.path.isfile(name)
    assert (gf.read_graph("run.mtx").nnz, gf.read_graph(spelled(name)).nnz) == (3, 5)
    assert sizes_matching(spelled(name)) == [5]
    assert locate(spelled(name))[1] == os.path.abspath(name)


@pytest.mark.parametrize("name", ["memory://run.mtx::2.mtx", "g.mtx.tar.gz"])
def test_archives_that_are_only_read(name):
    with pytest.raises(gf.InputError, match="only read"):
        write(name)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("data.v2/Road.GR.gz", "Road.GR"),
        ("what?.csv", "what?.csv"),
        ("s3://bucket/a#1.csv", "a#1.csv"),
        ("https://host/g.mtx.gz?token=a/b.c#top", "g.mtx"),
        ("https://host/get.php?file=data/g.mtx.gz&v=1.2", "g.mtx"),
        ("simplecache::https://host/g.csv?from=all.zip", "g.csv"),
        ("zip://in/a.txt::s3://bucket/all.zip", "a.txt"),
        ("simplecache::tar://a.txt.gz::all.tar", "a.txt"),
    ],
)
def test_the_name_in_a_path(path, name):
    assert plain_name(path) == name


@pytest.mark.parametrize("name", ["all.zip", "all.tar", "all.tar.gz"])
def test_members_of_an_archive_go_by_their_own_suffixes(name):
    members = {"in/a.txt": b"0 1\n", "in/b.txt.gz": gzip.compress(b"0 1\n1 2\n"), "in/._a.txt": b"\0"}
    url = f"{name[4:7]}://in/{{}}::{archive(name, members)}"
    assert gf.read_graph(url.format("b.txt.gz")).nnz == 2
    assert sizes_matching(url.format("*.txt*")) == [1, 2]
    assert sizes_matching(url.format("a.txt").replace("all", "a*")) == [1]
    with pytest.raises(gf.InputError, match="no such file"):
        gf.read_graph(url.format("c.txt"))


@pytest.mark.parametrize("name", ["roads.zip", "roads.v2.zip", "roads.tar.gz", "roads.tgz"])
def test_a_packed_folder_with_one_file_is_read(name):
    members = {"in": None, "__MACOSX/in/._g.txt": b"\0", "in/README.md": b"Roads", "in/g.txt": b"0 1\n1 2\n"}
    assert gf.read_graph(archive(name, members)).nnz == 2


@pytest.mark.parametrize(("name", "edges"), [("all.zip", 1), ("b.tar.gz", 2)])
def test_an_archive_of_several_files_says_which_is_read(name, edges):
    with pytest.warns(gf.InputWarning, match=f"{name}: the archive has 2 files.*://.*::"):
        assert gf.read_graph(archive(name, {"a.txt": b"0 1\n", "b.txt": b"0 1\n1 2\n"})).nnz == edges


def test_compressed_files_hold_their_own_name():
    assert gf.write_graph(ring(3), Path("g.mtx.gz")).read_bytes()[10:16] == b"g.mtx\0"
    with zipfile.ZipFile(gf.write_graph(ring(5000), "g.mtx.zip")) as file:
        [member] = file.infolist()
    assert member.filename == "g.mtx"
    assert member.compress_size < 0.7 * member.file_size


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions(mode):
    write("g", b"old")
    os.chmod("g", mode)
    os.utime("g", (0, 0))
    with writing("g") as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == mode
    assert (os.stat("g").st_mode & 0o777, os.path.getsize("g")) == (mode, 0)
    assert os.path.getmtime("g") > 0


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The URL of the test's folder as `python -m http.server` serves it, which is without Range requests."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            return self.send_error(403) if "private" in self.path else super().send_head()

        def copyfile(self, source, target):
            target.write(source.read(40 if "cut" in self.path else -1))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as running:
        running.handle_error = lambda *_: None  # Readers may hang up early.
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.mark.parametrize(("name", "size"), [("g.egr", 1_500_000), ("g.mtx.gz", 3), ("g.txt.zip", 3), ("g.pq", 3)])
def test_a_server_without_range_requests(server, name, size):
    gf.write_graph(ring(size), name)
    assert gf.read_graph(f"{server}/{name}?download=1").nnz == size
    assert sizes_matching(f"{server}/{name}?download=1") == sizes_matching(f"{server}/g.*") == [size]


def test_a_member_of_a_large_archive_on_such_a_server_needs_a_cache(server):
    archive("all.zip", {"a.txt": b"0 1\n", "padding": bytes(6 << 20)})
    with pytest.raises(gf.InputError, match="simplecache::"):
        gf.read_graph(f"zip://a.txt::{server}/all.zip")
    assert gf.read_graph(f"zip://a.txt::simplecache::{server}/all.zip").nnz == 1


@pytest.mark.parametrize(("name", "fault"), [("no.txt", "no such file"), ("private.txt", "403"), ("cut.txt", "failed")])
def test_a_failed_download_is_explained(server, name, fault):
    write("cut.txt", b"0 1\n" * 100)
    with pytest.raises(gf.InputError, match=f"{name}: .*{fault}"):
        gf.read_graph(f"{server}/{name}")


class HostedFileSystem(fsspec.AbstractFileSystem):
    """Like fsspec's FTP, SFTP and HDFS, it takes the host from the URL and lists paths without it."""

    protocol = "hosted"
    _strip_protocol = staticmethod(lambda url: urlsplit(url).path)
    _get_kwargs_from_urls = staticmethod(lambda url: {"host": urlsplit(url).netloc})

    def ls(self, path, detail=True, **options):
        on_host = self.storage_options["host"] == "me@store:21" and path.rstrip("/") == "/graphs"
        return [{"name": "/graphs/a.txt", "size": 4, "type": "file"}] if on_host else []

    def _open(self, path, mode="rb", **options):
        self.info(path)
        return io.BytesIO(b"0 1\n")


def test_a_glob_keeps_its_host():
    fsspec.register_implementation("hosted", HostedFileSystem, clobber=True)
    assert sizes_matching("hosted://me@store:21/graphs/*.txt") == [1]


@pytest.mark.parametrize("root", [".", "file://{}", "memory://{}"])
def test_brackets_in_a_glob(tmp_path, root):
    root = root.format(tmp_path)
    for size, name in enumerate(["run[1]/g1.txt", "run[1]/g2.txt", "run[1]/g[2].txt", "run2/g1.txt"], 3):
        gf.write_graph(ring(size), f"{root}/{name}")
    assert sizes_matching(f"{root}/run[1]/*.txt") == [3, 4, 5]
    assert sizes_matching(f"{root}/run[1]/g[2].txt") == [5]
    assert sizes_matching(f"{root}/run[23]/*.txt") == [6]


def test_a_file_beyond_memory_is_named(monkeypatch):
    gf.write_graph(ring(3), "g.egr.gz")
    monkeypatch.setattr("gpuflow.formats.graphs.binary._CHUNK", 1 << 60)
    with pytest.raises(gf.InputError, match=r"g\.egr\.gz: .*memory") as caught:
        gf.read_graph("g.egr.gz")
    assert isinstance(caught.value, MemoryError)


def test_no_single_read_is_beyond_the_limit(monkeypatch):
    def limited(descriptor, buffers, offset, preadv=os.preadv):
        assert len(buffers[0]) <= 100
        return preadv(descriptor, buffers, offset)

    monkeypatch.setattr("gpuflow.formats.graphs.binary._MAX_READ_BYTES", 100)
    monkeypatch.setattr("os.preadv", limited)
    assert gf.read_graph(gf.write_graph(ring(99), "g.egr"), device="cpu").indices.tolist() == [*range(1, 99), 0]


@pytest.mark.parametrize(("suffix", "mode"), [("tgz", "gz"), ("TGZ", "gz"), ("tbz2", "bz2"), ("txz", "xz")])
def test_members_of_a_tar_archive_with_a_short_suffix(tmp_path, suffix, mode):
    (tmp_path / "a.txt").write_text("0 1\n")
    with tarfile.open(tmp_path / f"all.{suffix}", f"w:{mode}") as archive:
        archive.add(tmp_path / "a.txt", "in/a.txt")
    assert [graph.nnz for graph in gf.read_graph.map(f"tar://in/*::{tmp_path}/all.{suffix}").compute()] == [1]
