"""Reading text files: the header line by line, and the rest in blocks that are parsed in parallel."""

import codecs
import copy
import io
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import IO, NamedTuple, Self, TypeVar

import pyarrow as pa

from gpuflow.errors import InputError
from gpuflow.formats.files import local_size

S = TypeVar("S")
T = TypeVar("T")

# The total size of the blocks being parsed. pyarrow has a fixed cost for each block, so twice this is 10% faster on 8
# threads, but the blocks then take as much memory as a graph of 10 million entries.
IN_FLIGHT_BYTES = 1 << 22
PEEK_BYTES = 1 << 12
MAX_LINE_BYTES = 1 << 29
_MAX_QUOTED_BYTES = 1 << 20
# Each thread needs several times its block in memory, and on 16 cores 16 threads were no faster than 8.
_MAX_THREADS = 8
_LINE_END = re.compile(rb"\r\n|\r|\n")


def shown(text: str) -> str:
    """Quote text from a file, truncated for an error message."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...") if text else "nothing"


class Line(NamedTuple):
    number: int
    text: str
    """Stripped of surrounding whitespace."""
    end: int
    """Where the next line starts in the unread part of the file."""

    def fault(self, message: str) -> InputError:
        return InputError(f"line {self.number}: {message}")

    def unexpected(self, expected: str) -> InputError:
        return self.fault(f"expected {expected}, but found {shown(self.text)}")

    def read_count(self, token: str, name: str, limit: int = 2**63 - 1) -> int:
        """Parse `token`, from this header line, as the number of `name`."""
        if not re.fullmatch(r"\+?[0-9]{1,100}", token):
            raise self.fault(f"expected the number of {name}, but found {shown(token)}")
        if int(token) > limit:
            raise self.fault(f"{int(token):,} {name} are beyond the limit of {limit:,}")
        return int(token)

    def check_count(self, promised: int, found: int, name: str) -> None:
        if found != promised:
            raise self.fault(f"the header promises {promised:,} {name}, but the file has {found:,}")


class BlockError(Exception):
    """An error on a line of a block, counted from 0. `Text.map_blocks` converts that to the file's line number."""

    def __init__(self, line: int, message: str) -> None:
        self.line, self.message = line, message


class Text:
    """A UTF-8 file that is read once, from start to end. `head` is what has been read from it already."""

    def __init__(self, file: IO[bytes], head: bytes = b"") -> None:
        self._file = file
        self._unread = (head + file.read(PEEK_BYTES)).removeprefix(codecs.BOM_UTF8)
        self.lines_read = 0
        self.size = local_size(file)
        if b"\0" in self._unread[:64]:
            raise InputError("expected UTF-8 text, but found zero bytes, as in a binary file or in UTF-16")

    def is_within(self, size: int) -> bool:
        """Whether the text has at most `size` bytes. A compressed one is read that far to tell."""
        if self.size is None:
            self._unread += self._file.read(size + 1)
        return (len(self._unread) if self.size is None else self.size) <= size

    def peek(self, comments: str = "") -> Iterator[Line]:
        """Yield the next lines without consuming them. Skips blank ones, and those starting with any of `comments`."""
        start, number = 0, self.lines_read
        while True:
            end = _LINE_END.search(self._unread, start)
            if (end is None or end.end() == len(self._unread)) and (more := self._read(PEEK_BYTES)):
                self._unread += more
                continue
            stop = end.end() if end else len(self._unread)
            if stop == start:
                return
            number += 1
            text = self._unread[start:stop].decode(errors="replace").strip(" \f\v\r\n")
            if text.strip() and text.lstrip()[0] not in comments:
                yield Line(number, text, stop)
            start = stop

    def skip_through(self, line: Line) -> None:
        """Consume everything up to the end of `line`, which came from the latest `peek`."""
        self._unread, self.lines_read = self._unread[line.end :], line.number

    def take(self, expected: str, comments: str = "") -> Line:
        """Read the next line that `peek` gives. The error for a file without one says what was `expected`."""
        line = next(self.peek(comments), None)
        if line is None:
            raise InputError(f"expected {expected}, but the file is empty or has only comments")
        self.skip_through(line)
        return line

    def unread_range(self) -> tuple[int, int, int] | None:
        """The descriptor of a plain local file, and where its unread part starts and ends. None for any other file."""
        if self.size is None or not hasattr(os, "preadv"):
            return None
        return self._file.fileno(), self._file.tell() - len(self._unread), self.size

    def resume_at(self, start: int) -> None:
        """Go on at this byte of the `unread_range`. The caller has added the lines before it to `lines_read`."""
        self._file.seek(start)
        self._unread = b""

    def excerpt(self, lines: bytes) -> Self:
        """A text of only these `lines`, which are numbered as if they came next."""
        part = copy.copy(self)
        part._file, part._unread, part.size = io.BytesIO(lines), b"", None
        return part

    def map_blocks(
        self, work: Callable[[bytes], tuple[T, int]], *, quoted: bool = False, scale: int = 1
    ) -> Iterator[T]:
        """Read the rest in blocks of whole lines, and yield in order the result of `work` for each.

        `work` also returns the block's number of lines. If `quoted`, no block ends within quotes. `scale` multiplies
        the size of the blocks.
        """
        in_place = self.size is not None and hasattr(os, "pread") and not quoted
        threads = min(pa.cpu_count(), _MAX_THREADS)
        size = scale * max(IN_FLIGHT_BYTES // threads, 1)
        loaders = self._pread_loaders(size) if in_place else self._sequential_loaders(size, quoted)

        def load_and_work(load: Callable[[], bytes]) -> tuple[T, int]:
            block = load()
            return work(block if block.endswith(b"\n") else block + b"\n")

        try:
            for result, lines in _map_with_prefetch(load_and_work, loaders, threads):
                self.lines_read += lines
                yield result
        except BlockError as fault:
            raise InputError(f"line {self.lines_read + fault.line + 1}: {fault.message}") from None

    def _read(self, least: int) -> bytes:
        """Read more of the file. The size grows with the unread text, so that a long line takes linear time."""
        _check_line_length(len(self._unread))
        return self._file.read(max(least, len(self._unread) // 2))

    def _pread_loaders(self, size: int) -> Iterator[Callable[[], bytes]]:
        """Find only the block boundaries here. Each thread reads its own block, with `pread`."""
        descriptor, start = self._file.fileno(), self._file.tell() - len(self._unread)
        self._unread = b""
        while self.size and start < self.size:
            end, reach = start + size, PEEK_BYTES
            while len(probe := os.pread(descriptor, reach, end)) == reach and not _last_line_end(probe, reach):
                _check_line_length(reach)
                reach *= 2
            end += _last_line_end(probe, reach) if len(probe) == reach else len(probe)
            yield partial(os.pread, descriptor, end - start, start)
            start = end

    def _sequential_loaders(self, size: int, quoted: bool) -> Iterator[Callable[[], bytes]]:
        while more := self._read(size):
            end = _last_line_end(more, len(more))
            if not end:
                self._unread += more
                continue
            block, self._unread = self._unread + memoryview(more)[:end], more[end:]
            if quoted and b'"' in block:
                end = _outside_quotes(block)
                block, self._unread = block[:end], block[end:] + self._unread
            if block:
                yield partial(bytes, block)
        block, self._unread = self._unread, b""
        if block:
            yield partial(bytes, block)


def _check_line_length(length: int) -> None:
    if length > MAX_LINE_BYTES:
        raise InputError(f"a line, or the header, is beyond the limit of {MAX_LINE_BYTES:,} bytes")


def _last_line_end(text: bytes, stop: int) -> int:
    """Where the last whole line before `stop` ends, or 0. A carriage return at the very end may be half a CRLF."""
    return text.rfind(b"\n", 0, stop) + 1 or text.rfind(b"\r", 0, max(stop - 1, 0)) + 1


def _outside_quotes(text: bytes) -> int:
    """The last line end that is outside quotes: an even number of them come before it."""
    cut, quotes = len(text), text.count(b'"')
    while quotes % 2:
        earlier = _last_line_end(text, text.rfind(b'"', 0, cut))
        cut, quotes = earlier, quotes - text.count(b'"', earlier, cut)
    # A quote that stays open for this long is taken as a literal one, as in 5".
    return len(text) if cut == 0 and len(text) > _MAX_QUOTED_BYTES else cut


def _map_with_prefetch(work: Callable[[S], T], blocks: Iterator[S], threads: int) -> Iterator[T]:
    """Like `Executor.map`, but it prefetches only enough blocks to keep the threads busy."""
    first = list(islice(blocks, 2))
    alone = threads <= 1 or len(first) < 2
    blocks = chain(iter(first), blocks)
    del first
    if alone:
        yield from map(work, blocks)
        return
    with ThreadPoolExecutor(threads, "gpuflow-text") as pool:
        running: deque[Future[T]] = deque()
        for block in blocks:
            running.append(pool.submit(work, block))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
