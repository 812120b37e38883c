"""Accounts for every input row, so that rows read = rows used + rows rejected."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from midas_es.common.arrays import IntArray
from midas_es.common.messages import Message, PluralMessage
from midas_es.ingestion.rejection_reasons import get_export_text
from midas_es.schema.import_report import ImportReport, SourceRowCounts

# The reader's working columns start with #, which no rule name does.
ROW_ID_COLUMN = "#row"  # source index * SOURCE_ID_STRIDE + line number
# Only for readings more frequent than daily. See cleaning/intervals.py.
SECOND_OF_DAY_COLUMN = "#second"  # The time as labelled. Slot number n is labelled as hour n.
IS_SLOT_COLUMN = "#slot"
IS_END_LABEL_COLUMN = "#end_label"  # Whether the label is the end of its interval, if the file says so.
DURATION_COLUMN = "#duration"  # In seconds, if the file or the map says so.
IS_POWER_COLUMN = "#power"  # The energy columns hold mean kW.
REVISION_COLUMN = "#revision"
BILL_TYPE_COLUMN = "#bill_type"
_REASON_COLUMN = "#reason"
SOURCE_ID_STRIDE = 2**40


@dataclass(frozen=True)
class InferredId:
    """The assumption that a file without an id column holds one customer.

    Attributes:
        header: The file's header, for the error if the assumption fails.
        candidate_columns: The columns that may hold ids under an unknown header.
    """

    header: tuple[str, ...]
    candidate_columns: tuple[str, ...]


@dataclass
class SourceEntry:
    """The name, detected format and row count of one input file."""

    table: str
    name: str
    format_notes: list[Message]
    read_count: int = 0
    is_wide: bool = False  # Each line has a column per period.
    inferred_id: InferredId | None = None


@dataclass
class ImportLog:
    """The rejected rows, warnings and notices of one run. Each partition has a log that is merged into it."""

    entries: list[SourceEntry] = field(default_factory=list)
    notices: list[Message] = field(default_factory=list)  # About the whole region.
    skipped_files: list[str] = field(default_factory=list)
    column_aliases: dict[str, str] = field(default_factory=dict)  # See `ImportReport`.
    _rejected_tables: list[pa.Table] = field(default_factory=list)
    _used_rows: list[tuple[IntArray, Message | None]] = field(default_factory=list)
    _warnings: list[Message] = field(default_factory=list)
    _reasons_by_text: dict[str, Message] = field(default_factory=dict)

    def register_source(self, entry: SourceEntry) -> int:
        """Add `entry`, and return the offset that converts its line numbers to row ids."""
        self.entries.append(entry)
        return (len(self.entries) - 1) * SOURCE_ID_STRIDE

    def merge_log(self, other: ImportLog) -> None:
        """Add the rejected rows, used rows and warnings of `other`."""
        self._rejected_tables += other._rejected_tables
        self._used_rows += other._used_rows
        self._warnings += other._warnings
        self._reasons_by_text |= other._reasons_by_text

    def add_format_notes(self, row_ids: IntArray, *notes: Message, is_wide: bool = False) -> None:
        """Add `notes` and `is_wide` to the sources of the sorted `row_ids`."""
        if not len(row_ids):
            return
        first_source, last_source = row_ids[[0, -1]] // SOURCE_ID_STRIDE
        for entry in self.entries[first_source : last_source + 1]:
            entry.format_notes += [note for note in notes if note not in entry.format_notes]
            entry.is_wide = is_wide

    def get_row_location(self, row_id: int) -> tuple[str, int]:
        """Return the source name and line number of `row_id`."""
        source_index, line = divmod(int(row_id), SOURCE_ID_STRIDE)
        return self.entries[source_index].name, line

    def reject_rows(self, rows: pd.DataFrame, reason: Message) -> None:
        """Record `rows` as rejected for `reason`."""
        if len(rows):
            cells = {
                name: _format_rejected_column(rows[name])
                for name in rows.columns
                if name[0] != "#" and name != "customer"
            }
            reason_text = get_export_text(reason)
            self._reasons_by_text[reason_text] = reason
            metadata = {
                ROW_ID_COLUMN: rows[ROW_ID_COLUMN].to_numpy(),
                _REASON_COLUMN: pa.repeat(reason_text, len(rows)),
            }
            self._rejected_tables.append(pa.table(metadata | cells))

    def mark_rows_used(self, row_ids: IntArray, reason: Message | None = None) -> None:
        """Count `row_ids` as used even if they were partly rejected for `reason` (None: for any reason)."""
        self._used_rows.append((row_ids, reason))

    def add_warning(self, warning: Message) -> None:
        """Record `warning`, unless its parameter `count` is 0."""
        if warning.parameters.get("count", 1):
            self._warnings.append(warning)

    def build_report(self) -> ImportReport:
        """Build the report of everything recorded so far."""
        rejected_rows = pd.DataFrame()
        reason_counts: list[Counter[Message]] = [Counter() for _ in self.entries]
        warnings = _merge_warnings(self._warnings)
        if skipped_files := list(dict.fromkeys(self.skipped_files)):
            warnings.append(
                PluralMessage(
                    "import.skipped-files",
                    "{count:,} file was skipped because it holds no table of records: {names}.",
                    "{count:,} files were skipped because they hold no table of records: {names}.",
                    count=len(skipped_files),
                    names=skipped_files,
                )
            )
        if self._rejected_tables:
            rejected_rows = (
                _concat_rejected_tables(self._rejected_tables)
                .drop_duplicates(ROW_ID_COLUMN)
                .sort_values(ROW_ID_COLUMN)
            )
            rejected_rows = self._drop_used_rows(rejected_rows, warnings)
            sources, lines = np.divmod(rejected_rows.pop(ROW_ID_COLUMN).to_numpy(), SOURCE_ID_STRIDE)
            reason = rejected_rows.pop(_REASON_COLUMN)
            for (source, row_reason), count in sorted(Counter(zip(sources, reason, strict=True)).items()):
                reason_counts[source][self._reasons_by_text[row_reason]] = count
            names = np.array([entry.name for entry in self.entries])[sources]
            locations = pd.DataFrame({"source": names, "line": lines, "reason": reason})
            cells = rejected_rows.rename(columns={name: f"{name}_cell" for name in locations.columns})
            rejected_rows = locations.join(cells).reset_index(drop=True)
        source_counts = [
            SourceRowCounts(
                entry.table,
                entry.name,
                tuple(entry.format_notes),
                entry.read_count - rejected_counts.total(),
                dict(rejected_counts),
            )
            for entry, rejected_counts in zip(self.entries, reason_counts, strict=True)
        ]
        return ImportReport(
            tuple(source_counts), tuple(warnings), rejected_rows, tuple(self.notices), self.column_aliases
        )

    def _drop_used_rows(self, rejected_rows: pd.DataFrame, warnings: list[Message]) -> pd.DataFrame:
        """Return `rejected_rows` without those marked as used, and report partly used ones in `warnings`."""
        for reason in sorted({reason for _, reason in self._used_rows}, key=bool):
            row_ids = np.concatenate([ids for ids, used_reason in self._used_rows if used_reason == reason])
            is_used = rejected_rows[ROW_ID_COLUMN].isin(row_ids)
            if reason is not None:
                is_used &= rejected_rows[_REASON_COLUMN] == get_export_text(reason)
            elif is_used.any():
                warnings.append(
                    PluralMessage(
                        "import.rows-partly-used",
                        "{count:,} row had some months set aside and others used.",
                        "{count:,} rows had some months set aside and others used.",
                        count=is_used.sum(),
                    )
                )
            rejected_rows = rejected_rows[~is_used]
        return rejected_rows


def _merge_warnings(warnings: list[Message]) -> list[Message]:
    """Merge the `warnings` that differ only in `count`, in an order that is independent of partitioning."""
    merged: dict[str, Message] = {}
    for warning in warnings:
        key = repr((warning.id, [item for item in warning.parameters.items() if item[0] != "count"]))
        if key not in merged:
            merged[key] = warning
        elif "count" in warning.parameters:
            total = merged[key].parameters["count"] + warning.parameters["count"]
            # A plural message chooses its form when it is constructed.
            templates = (
                [warning.template, warning.plural]
                if isinstance(warning, PluralMessage)
                else [warning.template]
            )
            merged[key] = type(warning)(warning.id, *templates, **warning.parameters | {"count": total})
    return [merged[key] for key in sorted(merged)]


def _concat_rejected_tables(tables: list[pa.Table]) -> pd.DataFrame:
    """Concatenate `tables`, keeping the non-empty columns in an order independent of that of `tables`."""
    sorted_tables = sorted(tables, key=lambda table: table[ROW_ID_COLUMN].to_numpy().min())
    names = dict.fromkeys(name for table in sorted_tables for name in table.column_names)
    combined = pa.concat_tables(tables, promote_options="default")
    rejected_rows: pd.DataFrame = combined.select(
        [name for name in names if combined[name].null_count < len(combined)]
    ).to_pandas()
    return rejected_rows


def _format_rejected_column(column: pd.Series[str]) -> pa.Array:
    if not column.count():
        return pa.nulls(len(column))
    values = pa.array(column, from_pandas=True)
    return (values.cast(pa.date32()) if column.dtype.kind == "M" else values).cast(pa.string())
