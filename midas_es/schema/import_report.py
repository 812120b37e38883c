"""The report on how the input files were read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from midas_es.common.messages import Message


@dataclass(frozen=True)
class SourceRowCounts:
    """The numbers of used and rejected rows of one input file.

    Attributes:
        table: The `report_name` of the file's `TableSchema`.
        source: The file's name.
        format_notes: Labels for the detected format, such as the separator and the date order.
        used_count: The number of rows used.
        rejected_counts: The number of rejected rows for each reason.
    """

    table: str
    source: str
    format_notes: tuple[Message, ...]
    used_count: int
    rejected_counts: Mapping[Message, int]

    @property
    def read_count(self) -> int:
        """The number of rows read, whether used or rejected."""
        return self.used_count + sum(self.rejected_counts.values())


@dataclass(frozen=True)
class ImportReport:
    """The outcome of reading all the input files of a region.

    Attributes:
        source_counts: The row counts of each file.
        warnings: The corrections and assumptions that were made.
        rejected_rows: The columns `source`, `line` and `reason` (in English), then the row's cells.
        notices: The anomalies that affect most of the region's bills.
        column_aliases: The standard name of each renamed column, by its header as a rule identifier.
    """

    source_counts: tuple[SourceRowCounts, ...] = ()
    warnings: tuple[Message, ...] = ()
    rejected_rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    notices: tuple[Message, ...] = ()
    column_aliases: Mapping[str, str] = field(default_factory=dict)
