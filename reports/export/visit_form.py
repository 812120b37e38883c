"""Writes a list of visits or desk checks as a workbook to fill in."""

import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from midas_es.common.files import open_atomic
from midas_es.common.messages import Message
from midas_es.ingestion.parsing.visit_dates import MAX_EARLY_DAYS, MAX_LATE_DAYS
from midas_es.reports.export.xlsx import EntryColumn, write_workbook
from midas_es.schema.tables import INSPECTION_RESULTS

_NOTE_WIDTH = 40
_MIN_WIDTH = 14


def _build_validation(prompt: Message, **criteria: Any) -> dict[str, Any]:
    """Return XlsxWriter's options for `criteria`. A violation only warns, because `record` reads synonyms."""
    return {"input_message": str(prompt), "error_message": str(prompt), "error_type": "warning", **criteria}


def _build_entry_columns(form: pd.DataFrame) -> dict[str, EntryColumn]:
    result_prompt = Message(
        "visit-form.result-prompt",
        "fraud: tampering or an illegal connection. fault: a faulty meter or bill. ntl: a loss of unknown "
        "cause. clean: all in order. no_access: the meter could not be checked.",
    )
    date_prompt = Message("visit-form.date-prompt", "The real day, near the planned one, as in 2025-10-28.")
    reading_prompt = Message("visit-form.reading-prompt", "The number that the meter shows.")
    energy_prompt = Message("visit-form.energy-prompt", "After a loss, the kWh that are billed back.")
    quantity_criteria = {"validate": "decimal", "criteria": ">=", "value": 0}
    date_validation = _build_validation(
        date_prompt,
        validate="date",
        criteria="between",
        minimum=form["date"].min() - datetime.timedelta(MAX_EARLY_DAYS),
        maximum=form["date"].max() + datetime.timedelta(MAX_LATE_DAYS),
    )
    result_validation = _build_validation(result_prompt, validate="list", source=list(INSPECTION_RESULTS))
    return {
        "date": EntryColumn(_MIN_WIDTH, "yyyy-mm-dd", date_validation),
        "result": EntryColumn(_MIN_WIDTH, "@", result_validation),
        "note": EntryColumn(_NOTE_WIDTH, "@"),  # so that a note that starts with a dash is no formula
        "reading_found": EntryColumn(
            _MIN_WIDTH, "General", _build_validation(reading_prompt, **quantity_criteria)
        ),
        "recovered_kwh": EntryColumn(
            _MIN_WIDTH, "General", _build_validation(energy_prompt, **quantity_criteria)
        ),
    }


def write_visit_form(path: Path, sheet_name: str, form: pd.DataFrame) -> None:
    """Write `form` atomically to the sheet `sheet_name` of `path`, with a drop-down list of results."""
    with open_atomic(path) as temporary_path:
        write_workbook(temporary_path, {sheet_name: form}, _build_entry_columns(form) if len(form) else {})
