import pyarrow as pa

from gpuflow import (
    Graph,
    color_columns,
    dulmage_mendelsohn,
    pipeline,
    read_graph,
    simplify,
    stage,
    summarize,
    verify,
    write_parquet,
)
from gpuflow.formats.files import PathLike
from gpuflow.pipelines.file_names import output_for


@stage
def count_zeros(matrix: Graph) -> pa.Table:
    """A row with the number of positions that are stored, but whose value is zero."""
    values = None if matrix.weights is None else simplify(matrix).weights
    return summarize({"stored_zeros": 0 if values is None else int((values == 0).sum())})


@pipeline
def analyze_matrix(
    path: PathLike, *, drop_zeros: bool = False, out: PathLike | None = None, device: str | None = None
) -> pa.Table:
    """A row with a matrix's structural rank, Dulmage-Mendelsohn blocks and Jacobian colors. `out` gets the details.

    Stored zeros count as entries, unless `drop_zeros`. Either way the row says how many the file has.

    Complexity: that of `read_graph`, `dulmage_mendelsohn` and `color_columns`.

    >>> import tempfile
    >>> import gpuflow as gf
    >>> from gpuflow.pipelines import analyze_matrix
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     row = analyze_matrix(gf.write_graph(gf.Graph.from_edges([0, 0, 1], [0, 1, 1]), f"{folder}/upper.mtx"))
    >>> row.select(["rank", "blocks", "column_colors"]).to_pylist()
    [{'rank': 2, 'blocks': 2, 'column_colors': 2}]
    """
    matrix = read_graph(path, device=device)
    zeros = count_zeros(matrix)
    if drop_zeros:
        matrix = simplify(matrix, drop_zeros=True)
    blocks = verify(matrix, dulmage_mendelsohn(matrix))
    coloring = verify(matrix, color_columns(matrix))
    if out is not None:
        write_parquet(blocks, output_for(path, out, ".blocks.parquet"))
        write_parquet(coloring, output_for(path, out, ".colors.parquet"))
    return summarize(path, matrix, blocks, coloring, zeros)
