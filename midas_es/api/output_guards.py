"""Keeps outputs from replacing the crews' results."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion.generic_tables import read_table


def reject_completed_visit_files(output_paths: Iterable[Path], *, allow_exports: bool = False) -> None:
    """Raise `InputError` if one of `output_paths` is a filled-in visit list: it may be the only copy.

    With `allow_exports`, an earlier export of the history does not count as one.
    """
    for path in output_paths:
        existing_rows = pd.DataFrame()
        if path.suffix.lower() in (".csv", ".xlsx") and path.is_file():
            with suppress(InputError):
                existing_rows = read_table(path, text_columns=("result", "note"))
        if not {"customer_id", "result", "note"} <= set(existing_rows):
            continue
        entries = existing_rows.filter(["note", "reading_found", "recovered_kwh"])
        is_completed = (existing_rows["result"].fillna("pending") != "pending") | entries.notna().any(axis=1)
        if is_completed.any() and not (allow_exports and "recorded_at" in existing_rows):
            raise InputError(
                Message(
                    "campaign.completed-visit-file",
                    "{path} is a list of visits that has been filled in. Keep it for `midas-es record` "
                    "or --inspections, and choose another name for the output.",
                    path=path,
                )
            )
