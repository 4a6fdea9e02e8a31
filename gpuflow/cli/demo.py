import tempfile
from pathlib import Path

import numpy as np
import typer

from gpuflow import Graph, write_graph
from gpuflow.cli.common import DeviceOption
from gpuflow.cli.output import print_table
from gpuflow.pipelines.color import color_file

app = typer.Typer()


@app.command()
def demo(device: DeviceOption = None) -> None:
    """Generate a small batch of graphs, color them through dask, and verify the results."""
    graphs = _sample_graphs()
    with tempfile.TemporaryDirectory() as folder:
        paths = [write_graph(graph, Path(folder, name)) for name, graph in graphs.items()]
        table = color_file.map(paths, device=device).compute().to_arrow()
    print_table(table.set_column(0, "file", [list(graphs)]))
    print(f"Colored and verified {len(table)} graphs on {table['device'][0]}.")


def _sample_graphs(side: int = 200) -> dict[str, Graph]:
    cells = np.arange(side * side).reshape(side, side)
    right, down, diagonal = (cells[:, :-1], cells[:, 1:]), (cells[:-1], cells[1:]), (cells[:-1, :-1], cells[1:, 1:])
    uniform = np.random.default_rng(0).random((2, 8 * cells.size))
    edges = {
        "grid.egr": [right, down],
        "triangles.egr": [right, down, diagonal],
        "random.gr": [tuple(uniform * cells.size)],
        "skewed.gr": [tuple(uniform**4 * cells.size)],
    }
    ends = {name: np.hstack([np.reshape(part, (2, -1)) for part in parts]).astype(int) for name, parts in edges.items()}
    return {name: Graph.from_edges(sources, targets, device="cpu") for name, (sources, targets) in ends.items()}
