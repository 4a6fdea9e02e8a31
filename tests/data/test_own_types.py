"""A user's subclass of `Value` works wherever gpuflow's own types do."""

import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import gpuflow as gf
from tests.graphs import clique

SCRIPT = """
import os, sys
from dataclasses import dataclass
import numpy as np, pyarrow as pa
import gpuflow as gf

@dataclass(frozen=True, eq=False, repr=False)
class Coloring(gf.Value):  # It shares its name with one of gpuflow's types.
    counts: np.ndarray
    def summary(self): return {"total": int(self.counts.sum())}
    def to_arrow(self): return pa.table({"count": self.to("cpu").counts})
    @classmethod
    def from_arrow(cls, table, *, device=None): return cls(table["count"].to_numpy()).to(device)

@gf.verify.register(Coloring)
def check(size: int, result: Coloring):
    if size == 3:
        raise gf.VerificationError(f"refused in {os.getpid()}")

@gf.plot.register(Coloring)
def draw(result, figure):
    figure.subplots().plot(result.counts)

@gf.stage
def count(size: int) -> Coloring:
    return Coloring(np.arange(size)).to(None)

@gf.pipeline
def work(size):
    result = gf.verify(size, count(size))
    gf.plot(result, f"{size}.png")
    return result

with gf.cluster(n_workers=1):
    results = work.map([3, 4]).compute(on_error="record", resume="done")
assert str(os.getpid()) not in str(results.failures[0].error)
assert str(results.resumed) == sys.argv[1]
assert [type(failure.error) for failure in results.failures] == [gf.VerificationError]
assert type(results[1]) is Coloring and gf.summarize(results[1]).to_pylist() == [{"total": 6}]
"""


@pytest.mark.large
def test_a_type_of_a_script_runs_on_a_cluster_and_resumes_in_another_process(device, tmp_path):
    for resumed in ("[]", "[1]"):
        done = subprocess.run([sys.executable, "-c", SCRIPT, resumed], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert (tmp_path / "4.png").stat().st_size


def test_a_subclass_inherits_the_verifier_until_it_has_its_own(device):
    class Strict(gf.Coloring):
        pass

    graph = clique(3)
    with pytest.raises(gf.VerificationError, match="are neighbors"):
        gf.verify(graph, Strict([0, 0, 1], 2))

    @gf.verify.register(Strict)
    def refuse(graph: gf.Graph, limit: int, coloring: Strict):
        raise gf.VerificationError(f"over {limit}")

    with pytest.raises(gf.VerificationError, match="over 2"):
        gf.verify(graph, 2, Strict([0, 1, 2], 3))
    with pytest.raises(gf.WiringError, match=r"needs \(Graph, int, Strict\), but got \(Graph, Strict\)"):
        gf.verify(graph, Strict([0, 1, 2], 3))
    assert gf.verify(graph, gf.Coloring([0, 1, 2], 3)).count == 3


def test_the_latest_registration_wins(tmp_path):
    class Order(gf.Permutation):
        pass

    calls = []
    for name in ("old", "new"):
        gf.verify.register(Order)(lambda order, name=name: calls.append(name))
        gf.plot.register(Order)(lambda order, figure, name=name: calls.append(name))
    gf.plot(gf.verify(Order([1, 0])), tmp_path / "a.png")
    assert calls == ["new", "new"]


def test_a_packed_graph_is_drawn_as_a_graph(device, tmp_path):
    assert gf.plot(gf.pack([clique(3), clique(2)]), tmp_path / "a.png").stat().st_size


def test_register_needs_a_type():
    with pytest.raises(gf.WiringError, match="needs a subclass of Value"):
        gf.verify.register(lambda graph, result: None)


def test_arrays_and_nested_values_move_together(device):
    @dataclass(frozen=True, eq=False, repr=False)
    class Labeled(gf.Value):
        label: str
        order: gf.Permutation | None = None
        sizes: np.ndarray | None = None
        to_arrow = from_arrow = None

        def summary(self):
            return {"label": self.label}

    moved = Labeled("a", gf.Permutation([1, 0]), np.arange(3)).to(device)
    assert (moved.device, moved.order.device, moved.sizes.tolist()) == (device, device, [0, 1, 2])
    assert repr(Labeled("no arrays")) == "Labeled(label='no arrays', device='cpu')"
