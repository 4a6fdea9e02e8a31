"""dask knows the size of gpuflow's types, and how to send them."""

import subprocess

import numpy as np
import pytest
from dask.sizeof import sizeof

import gpuflow as gf
from tests.engine.clusters import python
from tests.graphs import grid


@pytest.fixture
def values(device):
    graph = grid(150, 150)
    return graph, gf.color(graph), gf.color(graph).permutation, gf.match(graph), gf.pack([graph, graph])


def test_sizeof_counts_the_arrays(values):
    for value in values:
        arrays = sum(part.nbytes for part in vars(value).values() if hasattr(part, "dtype"))
        assert 90_000 <= arrays <= sizeof(value) < arrays + 1000


def test_values_are_serialized_with_their_arrays_as_frames(values, device):
    from distributed.protocol import deserialize, serialize

    for value in values:
        header, frames = serialize(value, serializers=["dask"], on_error="raise")
        assert len(frames[0]) < 2000
        back = deserialize(header, [bytes(frame) for frame in frames])
        assert (type(back), back.device, back.to_arrow()) == (type(value), device, value.to_arrow())


def test_host_arrays_are_not_copied():
    from distributed.protocol import serialize

    graph = grid(150, 150).to("cpu")
    assert any(np.shares_memory(np.frombuffer(frame, np.uint8), graph.indices) for frame in serialize(graph)[1])


@pytest.mark.parametrize("imports", ["gpuflow, distributed", "distributed, gpuflow"])
def test_hooks_are_registered_whichever_is_imported_first(imports):
    code = f"import {imports}; print(distributed.protocol.dask_deserialize.dispatch(gpuflow.Graph).__module__)"
    with python("-c", code, stdout=subprocess.PIPE) as process:
        assert process.stdout.read().strip() == "gpuflow.engine.hooks"


def test_plain_dask_calls_carry_values(client):
    graph = grid(5, 5).to("cpu")
    coloring = client.submit(gf.color, client.scatter(graph)).result()
    assert coloring.colors.tolist() == gf.color.lazy(graph).compute().colors.tolist()
