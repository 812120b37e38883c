"""The encoding of the simulator's CSV and Parquet files."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pyarrow as pa

from midas_es.common.table_writer import open_table_writer

_HIGH_CARDINALITY_COLUMNS = ("kwh", "kwh_read", "index_start", "index_end")
_SORT_COLUMNS = ("customer_id", "period_end")


def open_simulation_writer(output_path: Path, suffix: str, schema: pa.Schema) -> AbstractContextManager[Any]:
    """Open a writer of tables with `schema` to `output_path`, in the format of `suffix`."""
    parquet_options = {
        "compression": "zstd",
        "store_schema": False,  # so that strings are read back as strings, not as one huge dictionary
        "use_dictionary": [name for name in schema.names if name not in _HIGH_CARDINALITY_COLUMNS],
        "column_encoding": dict.fromkeys(_HIGH_CARDINALITY_COLUMNS, "BYTE_STREAM_SPLIT"),
        "write_statistics": [name for name in schema.names if name in _SORT_COLUMNS],
    }
    # No simulated string needs quoting.
    return open_table_writer(output_path, suffix, schema, quote_text=False, parquet_options=parquet_options)
