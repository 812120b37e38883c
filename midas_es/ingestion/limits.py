"""Limits the size of inputs. Each limit is far above real use."""

from midas_es.common.errors import InputError
from midas_es.common.messages import Message

MAX_COLUMN_COUNT = 20_000  # a column per day for fifty years
MAX_LINE_BYTES = 2**20
MAX_TITLE_ROW_COUNT = 50
MAX_HISTORY_YEARS = 100
MAX_QUOTED_LENGTH = 40  # Characters of a cell or header in a message.
MAX_COLUMN_MAP_BYTES = 2**20
MAX_WORKBOOK_BYTES = 2**31  # decompressed
MAX_WORKBOOK_CELL_COUNT = 100_000_000
MAX_ARCHIVE_DEPTH = 2  # An archive of archives.
MAX_COMPRESSION_RATIO = 200  # billing records compress by a factor of 5 to 30
MAX_UNCHECKED_DECOMPRESSED_BYTES = 2**26


def check_column_count(column_count: int, source: str) -> None:
    """Raise `InputError` if `column_count` of `source` exceeds `MAX_COLUMN_COUNT`."""
    if column_count > MAX_COLUMN_COUNT:
        raise InputError(
            Message(
                "import.too-many-columns",
                "{source} has {column_count:,} columns; the limit is {limit:,}. Export a row per bill.",
                source=source,
                column_count=column_count,
                limit=MAX_COLUMN_COUNT,
            )
        )


def check_compression_ratio(decompressed_bytes: int, compressed_bytes: int, source: str) -> None:
    """Raise `InputError` if `decompressed_bytes` of `source` is implausible for `compressed_bytes`."""
    if decompressed_bytes > max(MAX_UNCHECKED_DECOMPRESSED_BYTES, MAX_COMPRESSION_RATIO * compressed_bytes):
        raise InputError(
            Message(
                "import.compression-ratio",
                "{source} unpacks to more than {limit} times its size, which is the limit. If it "
                "really holds records, unpack it or save it as CSV first.",
                source=source,
                limit=MAX_COMPRESSION_RATIO,
            )
        )
