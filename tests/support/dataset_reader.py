"""Reads a whole region into memory, without the rules that the commands load first."""

from midas_es.ingestion.context import IngestionContext
from midas_es.ingestion.mapping.config import load_column_map
from midas_es.ingestion.reader import build_dataset_from_batches, read_batches


def read_dataset(bills, customers=None, inspections=(), *, columns=None, column_types=None):
    """Read `bills`, `customers` and `inspections` with the map at `columns` and declared `column_types`."""
    context = IngestionContext(load_column_map(columns), column_types or {})
    return build_dataset_from_batches(read_batches(bills, customers, inspections, context), context)
