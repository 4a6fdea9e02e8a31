"""A result as an Arrow file.

The file has one binary column, `part`. Row 0 is JSON that describes the result, and each other row holds one of its
tables, as an Arrow stream, the bytes of one of its arrays, or a sparse matrix as SciPy's `.npz`. The metadata has the
format version and a checksum.
"""

import hashlib
import importlib
import inspect
import io
import json
import pathlib
import sys
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.data.device import device_of, gpu_obstacle, to_device
from gpuflow.data.foreign_types import is_pandas_frame, is_polars_frame
from gpuflow.data.frames import as_table
from gpuflow.data.value import Value, on_host
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import is_cuda, to_host

_VERSION = "1"
_JSON_ATOMS = (type(None), bool, int, float, str)
_OPTIONS = pa.ipc.IpcWriteOptions()
_SCHEMA = pa.schema({"part": pa.large_binary()})


def encode_result(result: Any, facts: Any, written: list[str], downloaded: dict[int, Any]) -> pa.Buffer:
    """The file for `result`, with JSON `facts` about it and the files that were `written` for it.

    `downloaded` is as for `on_host`. Raises `InputError` for a type that cannot be stored.
    """
    parts: list[pa.Buffer] = []
    description = json.dumps({"facts": facts, "written": written, "result": _describe(result, parts, downloaded)})
    parts.insert(0, pa.py_buffer(description.encode()))
    schema = _SCHEMA.with_metadata({"gpuflow_result": _VERSION, "sha256": _checksum(parts)})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, schema, options=_OPTIONS) as writer:
        for part in parts:
            offsets = pa.py_buffer(np.array([0, part.size], np.int64))
            writer.write(pa.record_batch([pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, part])], schema))
    return sink.getvalue()


class StoredResult:
    """The content of a file of `encode_result`. Raises `InputError` if it is damaged or of another version."""

    def __init__(self, content: bytes) -> None:
        try:
            table = pa.ipc.open_file(pa.py_buffer(content)).read_all()
            table.validate(full=True)
            metadata = table.schema.metadata or {}
            usable = table.schema.equals(_SCHEMA) and metadata.get(b"gpuflow_result") == _VERSION.encode()
        except (pa.ArrowException, OSError, ValueError) as error:
            raise InputError(f"the stored result is damaged: {error}") from None
        if not usable or table["part"].null_count:
            raise InputError("the file is no stored result of this version")
        first, *self._parts = parts = [part.as_buffer() for part in table["part"]] or [pa.py_buffer(b"")]
        if _checksum(parts).encode() != metadata.get(b"sha256"):
            raise InputError("the stored result is damaged: its checksum differs")
        self._description = json.loads(first.to_pybytes())
        self.facts = self._description["facts"]
        self.written: list[str] = self._description.get("written", [])

    def result(self, keep_on_device: bool) -> Any:
        """The result, on the host unless it came from a GPU and is to stay there."""
        return self._rebuild(self._description["result"], keep_on_device and gpu_obstacle() is None)

    def _rebuild(self, node: Any, use_gpu: bool) -> Any:
        match node:
            case {"tuple": members}:
                return tuple(self._rebuild(member, use_gpu) for member in members)
            case {"list": members}:
                return [self._rebuild(member, use_gpu) for member in members]
            case {"dict": members}:
                return {name: self._rebuild(member, use_gpu) for name, member in members.items()}
            case {"path": path}:
                return pathlib.Path(path)
            case {"array": part, "dtype": dtype, "shape": shape, "device": device}:
                array = np.ndarray(shape, dtype, bytearray(self._parts[part]))
                return to_device(array, device if use_gpu else "cpu")
            case {"scalar": array}:
                return self._rebuild(array, use_gpu)[()]
            case {"table": part}:
                return pa.ipc.open_stream(self._parts[part]).read_all()
            case {"chunked": table}:
                return self._rebuild(table, use_gpu).column(0)
            case {"column": table}:
                return self._rebuild(table, use_gpu).column(0).combine_chunks()
            case {"pandas": table}:
                return self._rebuild(table, use_gpu).to_pandas()
            case {"polars": table}:
                return importlib.import_module("polars").DataFrame(self._rebuild(table, use_gpu))
            case {"record_batch": table}:
                whole = self._rebuild(table, use_gpu)
                return pa.record_batch([column.combine_chunks() for column in whole.columns], schema=whole.schema)
            case {"sparse": part, "format": layout}:
                from scipy.sparse import load_npz

                return load_npz(io.BytesIO(self._parts[part])).asformat(layout)
            case {"value": table, "type": name, "device": device}:
                kind = _value_type(name, node.get("module", "gpuflow"))
                return kind.from_arrow(self._rebuild(table, use_gpu), device=device if use_gpu else "cpu")
        return node


def _describe(part: Any, parts: list[pa.Buffer], downloaded: dict[int, Any] | None = None) -> Any:
    """JSON for `part`, whose tables and arrays are added to `parts`."""
    kind = type(part)
    if kind in _JSON_ATOMS:
        return part
    if kind in (tuple, list):
        return {kind.__name__: [_describe(member, parts, downloaded) for member in part]}
    if kind is dict and all(type(name) is str for name in part):
        return {"dict": {name: _describe(member, parts, downloaded) for name, member in part.items()}}
    if isinstance(part, pathlib.Path):
        return {"path": str(part)}
    if isinstance(part, Value):
        names = {"type": kind.__qualname__, "module": _home_of(kind)}
        return {"value": _describe(on_host(part, downloaded).to_arrow(), parts), **names, "device": part.device}
    if isinstance(part, np.generic):
        return {"scalar": _describe(np.asarray(part), parts)}
    if (kind is np.ndarray or is_cuda(part)) and part.dtype.kind in "biufcmMSU":
        parts.append(pa.py_buffer(np.ravel(to_host(part)).view(np.uint8)))
        return {"array": len(parts) - 1, "dtype": part.dtype.str, "shape": part.shape, "device": device_of(part)}
    if isinstance(part, pa.Array | pa.ChunkedArray):
        return {"column" if isinstance(part, pa.Array) else "chunked": _describe(pa.table({"values": part}), parts)}
    if isinstance(part, pa.Table):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, part.schema, options=_OPTIONS) as writer:
            writer.write_table(part)
        parts.append(sink.getvalue())
        return {"table": len(parts) - 1}
    if isinstance(part, pa.RecordBatch):
        return {"record_batch": _describe(as_table(part), parts)}
    # A subclass from another library would come back as a plain frame.
    library = kind.__module__.partition(".")[0]
    if library in ("pandas", "polars") and (is_pandas_frame(part) or is_polars_frame(part)):
        return {library: _describe(as_table(part), parts)}
    if library == "scipy" and (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(part):
        file = io.BytesIO()
        sparse.save_npz(file, part.tocoo() if part.format in ("dok", "lil") else part, compressed=False)
        parts.append(pa.py_buffer(file.getbuffer()))
        return {"sparse": len(parts) - 1, "format": part.format}
    detail = " with keys that are not text" if kind is dict else f" of {part.dtype}" if kind is np.ndarray else ""
    raise InputError(
        f"cannot store a result of type {kind.__name__}{detail}; use gpuflow's types, tables, arrays, paths, "
        "SciPy's sparse matrices, JSON values or tuples of them"
    )


def _checksum(parts: list[pa.Buffer]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(b"%d:" % part.size)
        total.update(part)
    return total.hexdigest()


def _home_of(kind: type) -> str:
    """The module of a type. gpuflow's own types may move between its modules."""
    return "gpuflow" if kind.__module__.startswith("gpuflow.") else kind.__module__


def _value_type(name: str, module: str) -> type[Value]:
    """One of the types that are loaded already: a file never causes an import."""
    kinds = Value.__subclasses__()
    for kind in kinds:
        kinds += kind.__subclasses__()
    # Unpickling a known class leaves an empty namesake until the next garbage collection. It has no `from_arrow`.
    kinds = [kind for kind in kinds if not inspect.isabstract(kind)]
    named = [kind for kind in reversed(kinds) if kind.__qualname__ == name]  # A notebook's latest definition first.
    if not named:
        raise InputError(f"the stored result has the unknown type {name}")
    return max(named, key=lambda kind: _home_of(kind) == module)
