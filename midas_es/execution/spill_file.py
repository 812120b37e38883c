"""An anonymous temporary file, which the system removes however the process ends."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from midas_es.common.errors import InputError
from midas_es.common.messages import Message

ByteRange = tuple[int, int]  # offset and size


@contextmanager
def _translate_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            Message(
                "execution.spill-failed",
                "Cannot keep a working copy of the records in {directory}: {reason}. "
                "Make room there, or set TMPDIR to a directory on a larger disk.",
                directory=tempfile.tempdir or "TMPDIR",
                reason=error.strerror or str(error),
            )
        ) from error


class SpillFile:
    """A thread-safe, append-only store of payloads. `close` or garbage collection removes it."""

    def __init__(self) -> None:
        with _translate_os_errors():
            self._file = tempfile.TemporaryFile(buffering=0, prefix="midas-es-")  # noqa: SIM115
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, self._file.close)

    def append_payload(self, payload: bytes) -> ByteRange:
        """Append `payload`, and return its byte range."""
        with self._lock, _translate_os_errors():
            start, remaining = self._file.seek(0, 2), memoryview(payload)
            while remaining:
                remaining = remaining[self._file.write(remaining) :]
        return start, len(payload)

    def read_ranges(self, byte_ranges: Iterable[ByteRange]) -> bytes:
        """Return the concatenated contents of `byte_ranges`."""
        payloads = []
        with self._lock, _translate_os_errors():
            for start, size in byte_ranges:
                self._file.seek(start)
                payloads.append(self._file.read(size))
        return b"".join(payloads)
