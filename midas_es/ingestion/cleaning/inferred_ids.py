"""Verifies that a file whose name stands in for its id column holds one customer."""

import pandas as pd

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion.cleaning.channels import IS_SUPPLEMENTARY_COLUMN
from midas_es.ingestion.cleaning.duplicates import mark_cancelled_bills, mark_repeated_dst_hour
from midas_es.ingestion.import_log import ROW_ID_COLUMN, SECOND_OF_DAY_COLUMN, SOURCE_ID_STRIDE, ImportLog
from midas_es.ingestion.mapping.config import format_column_map_hint
from midas_es.ingestion.mapping.headers import format_header_list


def check_inferred_ids(rows: pd.DataFrame, has_registers: bool, import_log: ImportLog) -> None:
    """Raise `InputError` if the `rows` of such a file repeat a time, or may have ids in another column.

    `has_registers` says whether `register` comes from a header, since labels such as P1 may also be ids.
    """
    inferred_ids = {
        index: entry.inferred_id for index, entry in enumerate(import_log.entries) if entry.inferred_id
    }
    if not inferred_ids:
        return
    rows = rows[(rows[ROW_ID_COLUMN] // SOURCE_ID_STRIDE).isin(inferred_ids) & rows["period_end"].notna()]
    rows = rows[~mark_cancelled_bills(rows)]
    keys = list(
        rows.columns.intersection(
            ["customer", "period_end", SECOND_OF_DAY_COLUMN, "service", IS_SUPPLEMENTARY_COLUMN]
        )
    )
    keys += ["register"] * has_registers
    repeated_rows = rows[rows.duplicated(keys, keep=False)].drop_duplicates(rows.columns.drop(ROW_ID_COLUMN))
    suspect_rows = [
        repeated_rows[repeated_rows.duplicated(keys) & ~mark_repeated_dst_hour(repeated_rows, keys)]
    ]
    # Two customers' bills need not share a date, whereas their intervals do.
    bills = rows[rows["days"].isna()] if "days" in rows else rows
    for name in bills.columns.intersection(
        [name for value in inferred_ids.values() for name in value.candidate_columns]
    ):
        suspect_rows.append(bills[bills.groupby("customer")[name].transform("nunique") > 1])
    if len(row_ids := pd.concat(suspect_rows)[ROW_ID_COLUMN]):
        source_index = int(row_ids.min()) // SOURCE_ID_STRIDE
        raise InputError(
            Message(
                "import.several-customers-without-id",
                "{source} has no column that reads as `customer_id`, and its rows seem to be of several "
                "customers. Its columns are: {headers}.",
                source=import_log.entries[source_index].name,
                headers=format_header_list(inferred_ids[source_index].header),
            ),
            format_column_map_hint(
                "bills",
                'customer_id = "..."  # the header of that column',
                "# or, if each file is one customer:",
                "# [file_name]",
                '# customer_id = "{}"',
            ),
        )
