"""Mistakes in wiring are found before any stage runs."""

import operator
from pathlib import Path

import numpy as np
import pytest

import gpuflow as gf
from tests.graphs import grid

ran = []


@gf.stage
def make_grid(side: int) -> gf.Graph:
    ran.append(side)
    return grid(side, side)


@pytest.fixture(params=["now", "lazy", "map"])
def refuses(request):
    """Asserts that a way to call a pipeline refuses its wiring with a message, and that nothing has run."""

    def check(wiring, message):
        wired = gf.pipeline(lambda side: wiring(make_grid(side)))
        call = {"now": wired, "lazy": wired.lazy, "map": lambda side: wired.map([side])}[request.param]
        ran.clear()
        with pytest.raises(gf.WiringError, match=message):
            call(3)
        assert not ran

    return check


@pytest.mark.parametrize(
    ("wiring", "message"),
    [
        (lambda g: gf.color(gf.color(g)), r"color\(graph=...\) needs Graph.*but color\(\) returns Coloring"),
        (lambda g: gf.color(g, seed="1"), r"color\(seed=...\) needs int, but got str '1'"),
        (lambda g: gf.color(g, sede=1), r"color\(\): .*'sede'.*takes \(graph, \*, effort"),
        (lambda g: gf.color(grahp=g), "'grahp'"),
        (lambda g: gf.write_graph(g), r"write_graph\(\): missing .*'path'"),
        (lambda g: gf.color(g, 0), "too many positional"),
        (lambda g: gf.color(g).colours, r"color\(\) returns Coloring, which has no field 'colours'"),
        (lambda g: gf.color(gf.color(g).permutation), r"color\(\).permutation returns Permutation"),
        (lambda g: gf.color(gf.color(g).to("cpu")), r"color\(\).to\(\) returns Coloring"),
        (lambda g: gf.color(gf.verify(g, gf.color(g))), r"verify\(\) returns Coloring"),
        (lambda g: gf.verify(gf.color(g), g), r"verify\(\) needs .*but got \(Coloring, Graph\)"),
        (lambda g: gf.color(gf.write_graph(g, "a.egr")), r"write_graph\(\) returns str"),
        (lambda g: gf.summarize(g, 7), r"summarize\(values=...\)"),
        (lambda g: gf.color.lazy(g), r"color.lazy\(\) is used in a pipeline"),
        (lambda g: gf.color.map([g]), r"color.map\(\) is used in a pipeline"),
        (lambda g: g.to(devise="cpu"), r"make_grid\(\).to\(\): .*'devise'"),
        (lambda g: (gf.color(g, seed=seed) for seed in range(3)), "is a generator, whose stages would not run"),
        (lambda g: gf.Graph.from_csr(g.indptr, g.indices), r"<lambda>\(\) tries a conversion"),
    ],
)
def test_miswired_call(refuses, wiring, message):
    refuses(wiring, message)


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda count: 1 if count else 2, "a truth test"),
        (lambda count: count > 3, "a comparison"),
        (lambda count: count == 3, "a comparison"),
        (lambda count: list(count), "iteration"),
        (lambda count: 1 + count, "arithmetic"),
        (lambda count: divmod(count, 2), "arithmetic"),
        (lambda count: {count}, "hashing.*"),
        (lambda count: {count: "colors"}, "hashing.*"),
        (lambda count: setattr(count, "name", 1), "an assignment"),
        (lambda count: operator.setitem(count, 0, 1), "an assignment"),
        (lambda count: f"{count}.parquet", "a conversion"),
        (lambda count: range(count), "a conversion"),
        (lambda count: np.asarray(count), "a conversion"),
    ],
)
def test_use_of_a_result_that_is_not_yet_computed(refuses, use, name):
    refuses(lambda graph: use(gf.color(graph).count), rf"tries {name} on the result of color\(\).count")


def test_direct_call_is_checked_too():
    with pytest.raises(gf.WiringError, match=r"color\(graph=...\) needs Graph.*got str 'road.gr'"):
        gf.color("road.gr")


def test_direct_call_on_a_delayed_points_to_lazy():
    with pytest.raises(gf.WiringError, match=r"got a dask Delayed, which only .lazy\(\) takes"):
        gf.color(make_grid.lazy(3))


def test_every_item_of_a_batch_is_checked_first():
    ran.clear()
    with pytest.raises(gf.WiringError, match="needs int, but got str"):
        make_grid.map([2, 3, "4"])
    assert not ran


def test_usual_stand_ins_are_accepted():
    @gf.stage
    def takes(count: int, share: float, path: Path, name: str, *, flag: bool = False, limit: int | None = None):
        return count, share

    assert takes(np.int64(1), 2, "a", Path("b"), flag=np.True_, limit=None) == (1, 2)


def test_variadic_parameters_are_checked_one_by_one():
    @gf.stage
    def takes(first: str, /, *rest: int, last: str = "", **others: float):
        return len(rest) + len(others)

    assert takes("a", 1, 2, first=0.5, last="z") == 3
    with pytest.raises(gf.WiringError, match="rest="):
        takes("a", 1, "2")
    with pytest.raises(gf.WiringError, match="others="):
        takes("a", weight="heavy")


def test_annotation_that_cannot_be_resolved_accepts_anything():
    @gf.stage
    def takes(thing: "NotImported", count: "int"):  # noqa: F821
        return thing

    assert takes("anything", 1) == "anything"
    with pytest.raises(gf.WiringError, match="count="):
        takes("anything", "1")


def test_placeholder_that_escapes_its_pipeline():
    kept = []
    gf.pipeline(lambda: kept.append(make_grid(2)))()
    with pytest.raises(gf.WiringError, match="another run"):
        gf.pipeline(lambda: gf.color(kept[0]))()
    with pytest.raises(gf.WiringError, match="outside the pipeline"):
        kept[0].nnz  # noqa: B018
    with pytest.raises(gf.WiringError, match="outside the pipeline"):
        gf.color(kept[0])
