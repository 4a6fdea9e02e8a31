"""Reading and writing the arrays of a binary file."""

import os
from dataclasses import dataclass
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.device import Device, to_device
from gpuflow.errors import InputError
from gpuflow.formats.files import local_size
from gpuflow.kernels.runtime.arrays import Array, to_host

_CHUNK = 1 << 24
# macOS refuses a read of 2 GiB or more, where Linux returns less.
_MAX_READ_BYTES = 1 << 30


@dataclass(frozen=True)
class BinaryFile:
    """Random access to a file: by descriptor if it is local and plain, else in memory."""

    size: int
    source: int | bytearray

    @classmethod
    def of(cls, file: IO[bytes], head: bytes = b"") -> Self:
        """Access to an open file, of which `head` has been read already."""
        size = local_size(file)
        if size is not None and hasattr(os, "preadv"):
            return cls(size, file.fileno())
        content = bytearray(head)
        while chunk := file.read(_CHUNK):
            content += chunk
        return cls(len(content), content)

    def is_within(self, size: int) -> bool:
        return self.size <= size

    def seekable(self) -> Any:
        """The whole file, for pyarrow."""
        return open(self.source, "rb", closefd=False) if isinstance(self.source, int) else pa.BufferReader(self.source)

    def head(self, count: int) -> bytes:
        return os.pread(self.source, count, 0) if isinstance(self.source, int) else bytes(self.source[:count])

    def content(self) -> bytearray:
        if isinstance(self.source, bytearray):
            return self.source
        content = bytearray(self.size)
        self._fill(np.frombuffer(content, np.uint8), 0)
        return content

    def array(self, offset: int, count: int, dtype: Any, device: Device) -> Array:
        """`count` items from byte `offset` on, in native byte order. The caller has checked that they exist."""
        dtype = np.dtype(dtype)
        if device == "cuda" and dtype.isnative:
            from gpuflow.kernels.runtime.transfer import upload, upload_file

            def fill(chunk: Array, start: int) -> None:
                self._fill(chunk, offset + start)

            if isinstance(self.source, int):
                return upload_file(self.source, offset, count, dtype, fill)
            return upload(count, dtype, fill)
        host = np.empty(count, dtype)
        self._fill(host.view(np.uint8), offset)
        return to_device(host if dtype.isnative else host.astype(dtype.newbyteorder("=")), device)

    def _fill(self, chunk: Array, offset: int) -> None:
        if isinstance(self.source, bytearray):
            chunk[:] = np.frombuffer(self.source, np.uint8, len(chunk), offset)
            return
        while len(chunk):
            done = os.preadv(self.source, [chunk[:_MAX_READ_BYTES]], offset)
            if done == 0:
                raise InputError(f"the file was cut to {offset:,} bytes while it was read")
            chunk, offset = chunk[done:], offset + done


def check_size(size: int, allowed: tuple[int, ...], promise: str) -> None:
    """Refuse a file whose `size` is none of those that its header's `promise` allows."""
    if size not in allowed:
        fault = "truncated" if size < max(allowed) else "too long"
        expected = " or ".join(f"{bytes_:,}" for bytes_ in sorted(set(allowed)))
        raise InputError(f"the file is {fault}: {promise} take {expected} bytes, but it has {size:,}")


def write_array(file: IO[bytes], array: Array, dtype: Any) -> None:
    for start in range(0, len(array), _CHUNK):
        file.write(to_host(array[start : start + _CHUNK]).astype(dtype, copy=False).view(np.uint8).data)
