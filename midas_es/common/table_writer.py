"""The streaming CSV and Parquet writer, for the exports and for the simulator."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
lazy from pyarrow.parquet import ParquetWriter

STREAMING_SUFFIXES = (".csv", ".parquet")
_CSV_BATCH_ROW_COUNT = 16_384


@contextmanager
def open_table_writer(
    output_path: Path,
    suffix: str,
    schema: pa.Schema,
    *,
    quote_text: bool = True,
    parquet_options: Mapping[str, Any] | None = None,
) -> Iterator[pyarrow.csv.CSVWriter | ParquetWriter]:
    """Yield a writer whose `write_table` appends an Arrow table with `schema` to `output_path`.

    Args:
        output_path: The file to create.
        suffix: The format, one of `STREAMING_SUFFIXES`.
        schema: The schema of every table that is written.
        quote_text: Whether CSV headers and strings are quoted. If not, none may contain a delimiter.
        parquet_options: Keyword arguments for `ParquetWriter`.
    """
    with output_path.open("wb") as file:
        if suffix == ".parquet":
            writer = ParquetWriter(file, schema, **(parquet_options or {}))
        else:
            quoting = "needed" if quote_text else "none"
            options = pyarrow.csv.WriteOptions(
                batch_size=_CSV_BATCH_ROW_COUNT, quoting_style=quoting, quoting_header=quoting
            )
            writer = pyarrow.csv.CSVWriter(file, schema, write_options=options)
        with writer:
            yield writer
