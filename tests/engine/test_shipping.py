import pickle

import numpy as np
import pyarrow as pa

import gpuflow as gf
from gpuflow.engine.batch.job import Job
from gpuflow.engine.batch.results import Outcome
from gpuflow.engine.batch.shipping import ShippedOutcomes


def test_results_of_every_kind_arrive_as_they_left():
    rows = [pa.table({"name": ["ü" * n] * (1 + n % 3), "n": [n or None] * (1 + n % 3)}) for n in range(1, 80)]
    others = [
        rows[0].replace_schema_metadata({"unit": "m"}),
        pa.concat_tables(rows[:3]),
        pa.concat_tables(rows),
        rows[0].slice(0, 0),
        pa.table({"list": [[1, 2]]}),
    ]
    plain = [None, {"a": (1, 2.5)}, {1, 2}]
    job = Job("work", [], False, False, None)
    results = [*rows[:40], *others, *rows[40:], *plain, gf.Permutation(np.array([1, 0])).to("cpu")]
    shipped = ShippedOutcomes(job, [Outcome(position, result) for position, result in enumerate(results)])
    arrived = gf.Results(pickle.loads(pickle.dumps(shipped)).open(job))
    assert arrived[:-1] == results[:-1]
    assert (arrived[40].schema.metadata, arrived[41].schema.metadata) == ({b"unit": b"m"}, None)
    assert arrived[-1].order.tolist() == [1, 0]
