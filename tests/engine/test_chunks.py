"""Small items run in chunks, and get what single calls give them."""

import gzip
import logging
import time
from collections import Counter

import numpy as np
import pytest
from dask.local import SynchronousExecutor

import gpuflow as gf
from gpuflow.engine.batch import chunks, dispatch
from gpuflow.engine.trace.plan import PackedForm
from gpuflow.pipelines import survey
from tests.graphs import clique, entries_of, from_pairs, grid, random_graph, star

STAGES = (gf.read_graph, gf.simplify, gf.color, gf.match, gf.verify)


@pytest.fixture(autouse=True)
def calls(monkeypatch, caplog):
    """Makes the batch one chunk on this thread. Gives the length of each packed call, by stage."""
    monkeypatch.setattr(dispatch.Dispatcher, "_task_length", lambda self, threads, first: 1000)
    monkeypatch.setattr(chunks, "LONGEST_TASK_SECONDS", 1000)
    monkeypatch.setattr(chunks, "FIRST_PAUSED_ITEMS", 1000)
    monkeypatch.setattr(
        "gpuflow.engine.batch.threads.ContextAwareThreadPoolExecutor", lambda *_, **__: SynchronousExecutor()
    )
    made = {stage.__name__: [] for stage in STAGES}
    for stage in STAGES:

        def run(args, memo, stage=stage, packed=stage._packed, **options):
            results = packed.run(args, memo, **options)
            made[stage.__name__].append(sum(result is not None for result in results))
            return results

        monkeypatch.setattr(stage, "_packed", stage._packed._replace(run=run))
    yield made
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.WARNING]


@pytest.fixture
def graphs(device):
    named = from_pairs([(0, 1), (1, 2)], (3, 3), [0.5, 2], row_ids=["a", "b", "c"], col_ids=[9, 8, 7])
    drawn = [random_graph(20 + 9 * n, 40 * n + 30 * (n % 3) * n, n, skew=1 + n % 2) for n in range(24)]
    return [from_pairs([], (0, 0)), from_pairs([], (3, 3)), named, clique(40), star(70), grid(9, 11), *drawn]


def replace_run(monkeypatch, stage, error):
    def fail(*args, **options):
        raise error

    monkeypatch.setattr(stage, "_packed", stage._packed._replace(run=fail))


@gf.pipeline
def solve(graph, *, effort=1, seed=0):
    return gf.verify(graph, gf.color(graph, effort=effort, seed=seed)), gf.verify(graph, gf.match(graph))


@pytest.mark.parametrize("options", [{}, {"effort": 0, "seed": 7}])
@pytest.mark.parametrize("keep", [False, True])
def test_results_are_those_of_single_calls(graphs, calls, options, keep, device):
    results = solve.map(graphs, **options).compute(keep_on_device=keep)
    assert (calls["color"], calls["match"], calls["verify"]) == ([30], [30], [30, 30])
    for graph, (coloring, matching) in zip(graphs, results, strict=True):
        alone, pairs = solve(graph, **options)
        assert (coloring.count, matching.size) == (alone.count, pairs.size)
        assert coloring.to_arrow().equals(alone.to_arrow(), check_metadata=True)
        assert gf.verify(graph, matching).to_arrow().schema.equals(pairs.to_arrow().schema, check_metadata=True)
        assert {coloring.device, matching.device} == {device if keep else "cpu"}


def test_rectangular_graphs_are_matched_together_and_refused_a_coloring_alone(device, calls):
    graphs = [random_graph(5 + n, 30, n, cols=25 - n) for n in range(20)]
    sizes = [matching.size for matching in gf.match.map(graphs).compute()]
    assert (sizes, calls["match"]) == ([gf.match(graph).size for graph in graphs], [19])
    assert [each.item for each in gf.color.map(graphs).compute(on_error="record").failures] == [
        *range(10),
        *range(11, 20),
    ]


@pytest.mark.parametrize("flags", range(8))
def test_simplify_gives_each_graph_its_own_entries(graphs, calls, flags):
    options = {name: bool(flags >> n & 1) for n, name in enumerate(("symmetric", "drop_loops", "drop_zeros"))}
    for dtype in (np.float32, np.int64):
        graphs += [g._with(weights=g.indices.astype(dtype) % 3 - 1) for g in graphs[4:10]]
    for graph, simple in zip(graphs, gf.simplify.map(graphs, **options).compute(), strict=True):
        alone = gf.simplify(graph, **options).to("cpu")
        assert entries_of(simple) == entries_of(alone)
        assert simple.to_arrow().equals(alone.to_arrow(), check_metadata=True)
        assert simple._structure() == alone._with()._structure()
    assert sorted(calls["simplify"]) == [6, 6, 29]


def test_a_sum_widens_only_the_weights_of_its_own_graph(device):
    graphs = [from_pairs([(0, 1)] * 2, weights=np.int8([n, n])) for n in (1, 2, 100, 3)]
    assert [g.weights.dtype.name for g in gf.simplify.map(graphs).compute()] == ["int8", "int8", "int64", "int8"]


def test_files_of_any_format_and_size_and_a_bad_one(graphs, calls, tmp_path, device, monkeypatch):
    monkeypatch.setattr("gpuflow.stages.packed_forms._UPLOAD_BYTES", 9000)
    monkeypatch.setattr("gpuflow.stages.packed_forms._MOST_SIZE_ON_GPU", 10_000)
    suffixes = ["egr", "mtx", "gr", "mtx.gz", "parquet", "csv"]
    paths = [gf.write_graph(g, tmp_path / f"{n}.{suffixes[n % 6]}") for n, g in enumerate(graphs[3:])]
    paths.insert(5, gf.write_graph(random_graph(30_000, 90_000), tmp_path / "large.mtx"))
    paths.insert(9, tmp_path / "bad.mtx.gz")
    paths[9].write_bytes(gzip.compress(b"%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 3\n"))
    results = survey.map(paths).compute(on_error="record")
    assert calls["color"] == [27]
    assert calls["read_graph"] == ([28] if device == "cuda" else [])
    (failure,) = results.failures
    assert (failure.item, failure.stage) == (9, "read_graph")
    assert "bad.mtx.gz: line 3" in str(failure.error)
    assert results[:9] + results[10:] == [survey(path) for path in paths[:9] + paths[10:]]


def test_a_users_stage_runs_once_between_packed_calls(graphs, calls):
    seen = Counter()

    @gf.stage
    def noted(graph):
        seen[graph.shape] += 1
        if graph.shape == (40, 40):
            raise ValueError("not this one")
        return gf.transpose(graph)

    @gf.pipeline
    def work(graph):
        return gf.color(noted(gf.simplify(graph))).count

    results = work.map(graphs).compute(on_error="record")
    assert seen == Counter(graph.shape for graph in graphs)
    assert (calls["simplify"], calls["color"]) == ([29], [29])
    assert [(failure.item, failure.stage) for failure in results.failures] == [(3, "noted")]
    assert results.timings.filter(np.equal(results.timings["item"], 7))["stage"].to_pylist() == [
        "simplify",
        "noted",
        "color",
    ]


def wrong_results(graph):
    colors, matching = gf.color(graph).to("cpu"), gf.match(graph).to("cpu")
    rows, cols = matching.row_to_col.copy(), matching.col_to_row.copy()
    cols[rows[0]] = rows[0] = -1
    beyond = matching.row_to_col + np.int32([len(rows)] + [0] * (len(rows) - 1))
    yield gf.Coloring(np.zeros_like(colors.colors), 1)
    yield gf.Coloring(colors.colors, colors.count + 1)
    yield gf.Coloring._assemble(**colors.__getstate__() | {"count": colors.count - 1})
    yield gf.Matching(rows, cols)
    yield gf.Matching(np.arange(len(rows)), np.arange(len(rows)))
    yield gf.Matching._assemble(**matching.__getstate__() | {"size": 1})
    yield gf.Matching._assemble(**matching.__getstate__() | {"row_to_col": beyond})


def test_a_wrong_result_fails_its_proof_alone(device):
    graph = grid(4, 4)
    for wrong in wrong_results(graph):
        items = [(graph, (gf.color if isinstance(wrong, gf.Coloring) else gf.match)(graph))] * 6
        items[2] = graph, wrong.to(device)
        (failure,) = gf.verify.map(items).compute(on_error="record").failures
        assert (failure.item, type(failure.error)) == (2, gf.VerificationError)


def test_higher_efforts_and_bad_options_go_item_by_item(graphs, calls):
    counts = [each.count for each in gf.color.map(graphs[:6], effort=2).compute()]
    assert (counts, calls["color"]) == ([0, 1, 2, 40, 2, 2], [])
    assert len(gf.color.map(graphs, seed=-1).compute(on_error="record").failures) == len(graphs)


def test_a_pack_that_runs_out_of_memory_goes_item_by_item(graphs, monkeypatch):
    replace_run(monkeypatch, gf.color, MemoryError())
    assert [each.count for each in gf.color.map(graphs).compute()] == [gf.color(graph).count for graph in graphs]


def test_an_unexpected_fault_ends_packing_with_one_warning(graphs, monkeypatch, caplog):
    replace_run(monkeypatch, gf.color, KeyError("odd"))
    assert [coloring.count for coloring, _ in solve.map(graphs).compute()] == [gf.color(g).count for g in graphs]
    assert caplog.messages == ["solve.map() goes on without packing: KeyError('odd')"]
    caplog.clear()


def test_a_pack_that_ruins_the_context_fails_its_items(graphs, monkeypatch):
    replace_run(monkeypatch, gf.color, RuntimeError("illegal address"))
    monkeypatch.setattr(chunks, "has_sticky_error", lambda: True)
    failures = gf.color.map(graphs).compute(on_error="record").failures
    assert len(failures) == len(graphs)
    assert "ruined the CUDA context" in str(failures[0].error)


def test_resume_packs_only_what_is_missing(graphs, calls, tmp_path):
    first = gf.color.map(graphs[:20]).compute(resume=tmp_path)
    again = gf.color.map(graphs).compute(resume=tmp_path)
    assert (calls["color"], again.resumed) == ([20, 10], list(range(20)))
    assert [each.colors.tolist() for each in again[:20]] == [each.colors.tolist() for each in first]


def test_paused_items_hold_bounded_memory(graphs, calls, monkeypatch):
    monkeypatch.setattr(chunks, "MOST_HELD_BYTES", 9_500_000)

    @gf.pipeline
    def work(graph):
        ballast = gf.stage(lambda: {"values": np.zeros(10**6, np.uint8)})()
        return gf.stage(lambda coloring, ballast: coloring.count)(gf.color(graph), ballast)

    assert work.map(graphs).compute() == [gf.color(graph).count for graph in graphs]
    assert calls["color"] == [10, 10, 10]


def test_slow_items_hand_back_the_rest_but_none_that_has_begun(graphs, monkeypatch):
    monkeypatch.setattr(chunks, "LONGEST_TASK_SECONDS", 0.005)
    seen = []

    @gf.stage
    def slow(graph, number):
        seen.append(number)
        time.sleep(0.002)
        return graph

    @gf.pipeline
    def work(graph, number):
        return gf.color(slow(gf.simplify(graph), number)).count

    numbered = list(zip(graphs[3:], range(27), strict=True))
    assert work.map(numbered).compute() == [gf.color(graph).count for graph in graphs[3:]]
    assert sorted(seen) == list(range(27))


@pytest.mark.parametrize(("longest", "packs"), [(0, [8, 8, 8, 6]), (1000, [8, 22])], ids=["slow", "quick"])
def test_a_few_items_go_ahead_so_that_slow_ones_report_early(graphs, calls, monkeypatch, longest, packs):
    monkeypatch.setattr(chunks, "FIRST_PAUSED_ITEMS", 8)
    monkeypatch.setattr(chunks._Chunk, "_is_handing_back", lambda self: False)
    monkeypatch.setattr(chunks, "LONGEST_TASK_SECONDS", longest)
    gf.pipeline(lambda graph: gf.summarize(gf.color(graph))).map(graphs).compute()
    assert calls["color"] == packs


def test_resume_takes_the_file_of_a_packed_read_for_a_source(graphs, tmp_path, monkeypatch):
    def read_and_replace(calls, memo):
        read = [gf.read_graph(path) for (path,) in calls]
        gf.write_graph(clique(3), paths[2])
        return read

    monkeypatch.setattr(gf.read_graph, "_packed", PackedForm(lambda args, options: "file", read_and_replace))
    paths = [gf.write_graph(graph, tmp_path / f"{n}.egr") for n, graph in enumerate(graphs[3:9])]
    batch = gf.pipeline(lambda path: (gf.stage(lambda label, path: label)("file", path), gf.read_graph(path))).map(
        paths
    )
    batch.compute(resume=tmp_path / "done")
    assert batch.compute(resume=tmp_path / "done").resumed == [0, 1, 3, 4, 5]


def test_timings_share_out_a_packed_call(graphs, device):
    timings = gf.color.map(graphs).compute().timings.to_pydict()
    assert (timings["item"], set(timings["device"])) == (list(range(30)), {device})
    assert np.diff(timings["start"]) == pytest.approx(timings["seconds"][1:])


def test_an_interrupt_ends_the_chunk(graphs):
    seen = []

    @gf.stage
    def interrupted(coloring):
        seen.append(coloring)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gf.pipeline(lambda graph: interrupted(gf.color(graph))).map(graphs).compute()
    assert len(seen) == 1
