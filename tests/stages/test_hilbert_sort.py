import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuflow as gf

dd = pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")  # pandas, of how dask reads Parquet


def trips(count=3000):
    """Clustered places with repeats, nulls and NaN."""
    random = np.random.default_rng(0)
    lon, lat = (random.normal(size=(2, count)) ** 3).round(1)
    lat[random.random(count) < 0.05] = np.nan
    return pa.table(
        {
            "id": np.arange(count),
            "lon": pa.array(lon, mask=random.random(count) < 0.05),
            "lat": lat,
            "floor": random.integers(-3, 9, count, np.int8),
            "code": [f"{row:05}" for row in range(count)],
        }
    )


@pytest.mark.parametrize("options", [{}, {"bits": 5}, {"bits": 32, "bounds": [-1, -1, 1, 1], "out_of_range": "clip"}])
@pytest.mark.parametrize("columns", [["lon", "lat"], ("lat", "floor")])
def test_complete_rows_come_in_hilbert_order_and_the_others_last(device, columns, options):
    table = trips()
    points = np.column_stack([table[name].to_numpy() for name in columns])
    complete = ~np.isnan(points).any(axis=1)
    expected = [
        *np.flatnonzero(complete)[gf.hilbert_order(points[complete], **options).order],
        *np.flatnonzero(~complete),
    ]
    result = gf.hilbert_sort(pa.concat_tables([table[:99], table[99:]]), columns, device=device, **options)
    assert result.schema == table.schema
    assert result["code"].to_pylist() == [f"{row:05}" for row in expected]


@pytest.mark.parametrize("values", [[], [None, None], [np.nan, None], [1.0]])
def test_tables_with_few_points(device, values):
    table = pa.table({"id": range(len(values)), "x": values, "y": values})
    assert gf.hilbert_sort(table, ["x", "y"], device=device)["id"].to_pylist() == list(range(len(values)))


@pytest.mark.parametrize(
    "column",
    [
        pa.array([datetime.datetime(2020, 1, day) for day in (2, 1, 2, 1)]),
        pa.array([datetime.date(2020, 1, day) for day in (2, 1, 2, 1)]),
        pa.array([Decimal(text) for text in ("1.5", "0.5", "1.5", "0.5")]),
        pa.array([7, 5, 7, 5]).dictionary_encode(),
        pa.array(np.array([7, 5, 7, 5], np.float16)),
    ],
    ids=lambda column: str(column.type),
)
def test_column_types(column):
    table = pa.table({"id": range(4), "x": column, "y": [0.0, 1.0, 1.0, 0.0]})
    assert gf.hilbert_sort(table, ["x", "y"])["id"].to_pylist() == [3, 1, 2, 0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["x"], "a curve needs 2 or 3"),
        (["x", "z"], "no column 'z'; its columns are"),
        (["x", "x"], "'x' comes twice"),
        (["x", "name"], "'name' must hold numbers"),
        (["x", "y"], "row 2 has inf in column 'y'"),
    ],
)
def test_bad_input_is_explained(columns, message):
    table = pa.table({"x": [None, 1, 2], "y": [0, 1, np.inf], "name": ["a", "b", "c"]})
    for form in (table, table.to_pandas(), dd.from_pandas(table.to_pandas(), npartitions=1)):
        with pytest.raises(gf.InputError, match=message):
            len(gf.hilbert_sort(form, columns))


@pytest.mark.large
@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (["lon", "lat"], {}),
        (["lon", "lat", "floor"], {"bits": 2}),
        (["floor", "id"], {}),
        (["lon", "lat"], {"bounds": [-1, -1, 1, 1], "out_of_range": "clip"}),
    ],
)
def test_a_parquet_data_set_sorts_as_it_would_in_memory(device, tmp_path, columns, options):
    table = trips().sort_by("lon")  # So no partition has the bounds of the whole, and one has only nulls.
    for number, (start, end) in enumerate([(0, 900), (900, 900), (900, 2000), (2000, 2950), (2950, 3000)]):
        pq.write_table(table[start:end], tmp_path / f"part.{number}.parquet")
    result = gf.hilbert_sort(dd.read_parquet(tmp_path), columns, device=device, **options)
    assert list(result.columns) == table.column_names
    result.to_parquet(tmp_path / "sorted", write_index=False)
    parts = [pq.read_table(path) for path in sorted((tmp_path / "sorted").iterdir())]
    assert max(map(len, parts)) < 2000
    expected = gf.hilbert_sort(table, columns, **options)["code"].to_pylist()
    assert [code for part in parts for code in part["code"].to_pylist()] == expected
    assert result.head(5, npartitions=-1)["code"].tolist() == expected[:5]


@pytest.mark.parametrize("values", [[], [None] * 4, [1] * 4, [3, None, 2**60, 1]])
def test_dataframes_with_few_points_keep_their_index_and_types(values):
    import pandas as pd

    column = pd.array(values, "Int64")
    frame = pd.DataFrame({"x": column, "y": column}, index=np.arange(len(values)) * 10)
    result = gf.hilbert_sort(dd.from_pandas(frame, npartitions=2), ["x", "y"])
    pd.testing.assert_frame_equal(result.compute(), gf.hilbert_sort(frame, ["x", "y"]))


def test_dask_carries_lists_and_bytes_unchanged(tmp_path):
    table = pa.table({"x": [1, 0], "y": [0, 0], "stops": [[1], [2, 3]], "shape": [b"\xff", b"a"]})
    pq.write_table(table, tmp_path / "part.parquet")
    result = gf.hilbert_sort(dd.read_parquet(tmp_path), ["x", "y"]).compute()
    assert [stops.tolist() for stops in result["stops"]] == [[2, 3], [1]]
    assert result["shape"].tolist() == [b"a", b"\xff"]


def test_a_frame_that_dask_has_yet_to_sort_on_a_cluster():
    frame, bounds = trips(400).to_pandas(), [-99, -99, 99, 99]
    expected = gf.hilbert_sort(frame.set_index("code"), ["lon", "lat"], bounds=bounds)
    with gf.cluster(device="cpu", n_workers=1):
        indexed = dd.from_pandas(frame[::-1].reset_index(drop=True), npartitions=3).set_index("code")
        result = gf.hilbert_sort(indexed, ["lon", "lat"], bounds=bounds).compute()
    assert result.index.tolist() == expected.index.tolist()
