"""Converts a plain or compressed file to chunks of UTF-8 that end at line boundaries."""

import codecs
from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from typing import IO, cast
lazy import lzma

import numpy as np
import pyarrow as pa

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion import limits
from midas_es.ingestion.formats.decoding import detect_code_page, detect_wide_encoding, is_utf8
from midas_es.ingestion.formats.input_file import InputFile
from midas_es.ingestion.limits import check_compression_ratio

CHUNK_BYTES = 2**22
_QUOTE_SEARCH_BYTES = 2**16
_CODECS_BY_MAGIC_BYTES = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"BZh1": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}

StreamOpener = Callable[[], IO[bytes]]


def open_decompressed_stream(file: InputFile, magic_bytes: bytes) -> IO[bytes]:
    """Open `file` for reading, with the decompressor that its first bytes `magic_bytes` indicate."""
    if magic_bytes.startswith(b"\xfd7zXZ"):
        return cast(IO[bytes], lzma.open(file.load_seekable()))
    for signature, codec in _CODECS_BY_MAGIC_BYTES.items():
        if magic_bytes.startswith(signature):
            return cast(IO[bytes], pa.input_stream(file.load_seekable(), compression=codec))
    return file.open_stream()


def iter_utf8_chunks(
    opener: StreamOpener, file_size: int, source: str, encoding: str | None, format_notes: list[Message]
) -> Iterator[bytes]:
    """Yield the stream of `opener` as UTF-8 chunks of whole lines.

    `file_size` is the size of `source` on disk. `encoding` is detected if None, and is appended to
    `format_notes` unless it is UTF-8.
    """
    chunks = read_chunks(opener, file_size, source)
    first_chunk = next(chunks, b"")
    chunks = chain([first_chunk], chunks)
    if encoding := encoding or detect_wide_encoding(first_chunk):
        format_notes.append(_describe_encoding(encoding))
        chunks = (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
    for content in _align_chunks_to_lines(chunks, source):
        content = content.removeprefix(codecs.BOM_UTF8)
        if not content.isascii() and not is_utf8(content):
            encoding = encoding or detect_code_page(content)
            format_notes += {_describe_encoding(encoding.replace("cp1252", "Windows-1252"))} - {*format_notes}
            content = _convert_to_utf8(content, encoding)
        yield content


def _describe_encoding(encoding: str) -> Message:
    return Message("format.encoding", "{encoding}", encoding=encoding)


def _convert_to_utf8(content: bytes, encoding: str) -> bytes:
    """Transcode `content`, except lines of valid UTF-8, since a file may be several exports concatenated."""
    if content.decode(errors="ignore").isascii():
        return _decode_chunk(content, encoding).encode()
    lines = content.splitlines(keepends=True)
    return b"".join(line if is_utf8(line) else line.decode(encoding, "replace").encode() for line in lines)


def _decode_chunk(content: bytes, encoding: str) -> str:
    """Decode `content`, with the faster Latin-1 for Windows-1252 if no byte is from 0x80 to 0x9F."""
    is_latin1 = encoding == "cp1252" and np.frombuffer(content, np.int8).min() >= 0xA0 - 256
    return content.decode("latin-1" if is_latin1 else encoding, "replace")


def read_chunks(opener: StreamOpener, file_size: int, source: str) -> Iterator[bytes]:
    """Yield the stream of `opener`, within the decompression limit for the `file_size` of `source`."""
    total_bytes = 0
    try:
        with opener() as stream:
            while chunk := stream.read(CHUNK_BYTES):
                total_bytes += len(chunk)
                check_compression_ratio(total_bytes, file_size, source)
                yield chunk
    except InputError:
        raise
    except Exception as error:  # Each decompressor has its own exception types.
        raise create_unreadable_file_error(source, error) from error


def create_unreadable_file_error(source: str, error: BaseException) -> InputError:
    """Return the error for a `source` whose reading failed with `error`."""
    return InputError(
        Message(
            "import.unreadable-file",
            "Cannot read {source}: {cause}. It may be damaged, cut short or locked: export it again.",
            source=source,
            cause=str(error),
        )
    )


def _align_chunks_to_lines(chunks: Iterator[bytes], source: str) -> Iterator[bytes]:
    remainder = b""
    for chunk, next_chunk in pairwise(chain(chunks, [None])):
        assert chunk is not None
        if b"\n" not in chunk and not (next_chunk or b"").startswith(b"\n"):
            chunk = chunk.replace(b"\r", b"\n")
        end = chunk.rfind(b"\n") + 1
        if len(remainder) + (chunk.find(b"\n") if end else len(chunk)) > limits.MAX_LINE_BYTES:
            raise InputError(
                Message(
                    "import.line-too-long",
                    "{source} has a line past the limit of {limit:,} bytes. Is it a table?",
                    source=source,
                    limit=limits.MAX_LINE_BYTES,
                )
            )
        if next_chunk is None:
            yield remainder + chunk
        elif end:
            content, remainder = b"".join((remainder, memoryview(chunk)[:end])), chunk[end:]
            if b'"' in content and content.count(b'"') % 2:
                # The chunk may end inside a multi-line cell, which then moves to the next chunk.
                line_start = _find_unpaired_quote_line(content)
                content, remainder = content[:line_start], content[line_start:] + remainder
            yield content
        else:
            remainder += chunk


def _find_unpaired_quote_line(content: bytes) -> int:
    """Return the offset of the last line with an unpaired quote near the end of `content`, or its length."""
    offset = len(content)
    for line in reversed(content[-_QUOTE_SEARCH_BYTES:].splitlines(keepends=True)[1:]):
        offset -= len(line)
        if line.count(b'"') % 2:
            return offset
    return len(content)
