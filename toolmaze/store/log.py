"""Append-only JSON Lines files in which every line carries a checksum.

A line is `{"crc":"…","key":"…","tag":"…","data":…}`. Key and tag can be read without parsing the data.
"""

import codecs
import lzma
import os
import re
import shutil
import tempfile
import threading
import time
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from toolmaze.errors import Unfinished, UserError

PACKED_SUFFIX = ".xz"
SYNC_SECONDS = 5
_HEAD = re.compile(rb'\{"crc":"([0-9a-f]{8})",("key":"([^"]*)","tag":"([^"]*)","data":)')


class Entry(NamedTuple):
    key: str
    tag: str
    data: bytes
    offset: int
    end: int


def encode(key: str, tag: str, data: bytes) -> bytes:
    body = b'"key":"%b","tag":"%b","data":%b}' % (key.encode(), tag.encode(), data)
    return b'{"crc":"%08x",%b\n' % (zlib.crc32(body), body)


def _decode(line: bytes, offset: int) -> Entry | None:
    text = line.removeprefix(codecs.BOM_UTF8).rstrip()
    head = _HEAD.match(text)
    if not head or zlib.crc32(text[head.start(2) :]) != int(head[1], 16):
        return None
    return Entry(head[3].decode(), head[4].decode(), text[head.end() : -1], offset, offset + len(line))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failed write into a resumable stop."""
    try:
        yield
    except OSError as error:
        mend = "What was saved is safe. Make room, then run the same command to resume."
        raise Unfinished(f"Cannot write {path}: {error.strerror}. {mend}") from None


class Log:
    """Reads a log, or its packed form, while a writer may be adding to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.packed_path = path.with_name(path.name + PACKED_SUFFIX)
        self._unpacked: IO[bytes] | None = None
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[Entry]:
        """The sound lines. Only the last line may be torn; damage anywhere else is an error."""
        offset = number = 0
        damaged: int | None = None
        with self._open() as file:
            while line := self._line_at(file, offset):
                number += 1
                entry = _decode(line, offset)
                offset += len(line)
                if damaged and line.strip():
                    mend = "Restore the file from a copy, or delete that line and resume the run."
                    raise UserError(f"{self.path}, line {damaged} is damaged. {mend}")
                if entry:
                    yield entry
                elif line.strip():
                    damaged = number
                if not line.endswith(b"\n"):
                    return  # a writer may be in the middle of this line

    def at(self, offset: int) -> Entry:
        with self._open() as file:
            entry = _decode(self._line_at(file, offset), offset)
        if entry is None:
            raise UserError(f"{self.path} changed while it was being read. Load the run again.")
        return entry

    def _line_at(self, file: IO[bytes], offset: int) -> bytes:
        with self._lock:  # all readers of a packed log share one file position
            file.seek(offset)
            return file.readline()

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        try:
            if self.packed_path.exists():
                yield self._unpack()
            else:
                with (self.path if self.path.exists() else Path(os.devnull)).open("rb") as file:
                    yield file
        except OSError as error:
            raise UserError(f"Cannot read {self.path}: {error.strerror}.") from None

    def _unpack(self) -> IO[bytes]:
        # xz cannot seek, so a packed log is read through a nameless temporary file.
        with self._lock:
            if self._unpacked is None:
                file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, file.close)
                try:
                    with lzma.open(self.packed_path) as packed:
                        shutil.copyfileobj(packed, file)
                except (lzma.LZMAError, EOFError):
                    raise UserError(f"{self.packed_path} is damaged. Restore it from a copy.") from None
                self._unpacked = file
            return self._unpacked


class Appender:
    """Adds whole lines to a log. `end` is where its last sound line ends: a torn one after it is cut off."""

    def __init__(self, path: Path, end: int) -> None:
        self._path = path
        self._end = end
        self._synced = time.monotonic()
        with writing(path):
            self._file = path.open("a+b", buffering=0)
            self._file.truncate(end)
            self._file.seek(max(end - 1, 0))
            if self._file.read(1) not in (b"", b"\n"):
                self._write(b"\n")

    def append(self, key: str, tag: str, data: bytes) -> int:
        """Hands the line to the operating system, so that it outlives this process. Returns its offset."""
        offset = self._end
        with writing(self._path):
            self._write(encode(key, tag, data))
            if time.monotonic() - self._synced > SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        return offset

    def _write(self, line: bytes) -> None:
        if self._file.seek(0, os.SEEK_END) != self._end:
            self._file.truncate(self._end)  # an earlier write failed half-way
        written = 0
        while written < len(line):
            written += self._file.write(line[written:])
        self._end += written

    def close(self) -> None:
        with suppress(OSError), self._file:
            os.fsync(self._file.fileno())
