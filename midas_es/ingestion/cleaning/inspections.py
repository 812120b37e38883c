"""Cleans inspections and notes, from their own files and from the rows of bills or customers."""

import numpy as np
import pandas as pd

from midas_es.common.arrays import combine_masks
from midas_es.common.messages import PluralMessage
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.cleaning.date_outliers import DateRange
from midas_es.ingestion.import_log import ROW_ID_COLUMN, ImportLog
from midas_es.schema.tables import EMBEDDED_INSPECTION_COLUMN_NAMES, INSPECTION_COLUMNS, INSPECTION_RESULTS

IS_EMBEDDED_COLUMN = "#embedded"  # The inspection came from a row of bills or customers.


def extract_embedded_inspections(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `rows` without their inspection columns, and the distinct inspections in those columns."""
    names = [name for name in EMBEDDED_INSPECTION_COLUMN_NAMES if name in rows]
    content_names = [name for name in ("inspection_result", "note") if name in rows]
    inspection_rows = np.flatnonzero(
        combine_masks((rows[name].notna().to_numpy() for name in content_names), len(rows))
    )
    inspections = (
        rows[["customer_id", "customer", ROW_ID_COLUMN, *names]]
        .take(inspection_rows)
        .rename(columns=EMBEDDED_INSPECTION_COLUMN_NAMES)
    )
    if "note" in inspections and "period_end" in rows:
        # A note beside a bill, with no date or result, is the meter reader's.
        lacks_result = inspections["result"].isna() if "result" in inspections else True
        bill_dates = (
            rows["period_end"].take(inspection_rows).where(lacks_result & inspections["note"].notna())
        )
        inspections["date"] = inspections["date"].fillna(bill_dates) if "date" in inspections else bill_dates
    inspections = inspections.drop_duplicates(inspections.columns.drop(ROW_ID_COLUMN))
    return rows.drop(columns=names), inspections.assign(**{IS_EMBEDDED_COLUMN: True})


def clean_inspections(rows: pd.DataFrame, date_range: DateRange, import_log: ImportLog) -> pd.DataFrame:
    """Sort `rows`, and reject those that are empty, duplicate, superseded or outside `date_range`."""
    rows = rows.reset_index(drop=True)
    is_embedded = (
        rows.pop(IS_EMBEDDED_COLUMN).fillna(False).astype(bool)
        if IS_EMBEDDED_COLUMN in rows
        else pd.Series(False, rows.index)
    )
    import_log.mark_rows_used(rows[ROW_ID_COLUMN][is_embedded].to_numpy(), reasons.DUPLICATE)
    rows["date"] = rows["date"] if "date" in rows else np.full(len(rows), np.datetime64("NaT", "s"))
    result_dtype = pd.CategoricalDtype(sorted(INSPECTION_RESULTS))
    rows["result"] = (
        rows["result"].astype(result_dtype)
        if "result" in rows
        else pd.Series(index=rows.index, dtype=result_dtype)
    )
    standard_columns = ["customer", *(name for name in INSPECTION_COLUMNS if name in rows)]
    content_columns = standard_columns + sorted(
        rows.columns.drop([*standard_columns, "customer_id", ROW_ID_COLUMN])
    )
    if rows.empty:
        return rows[content_columns]
    rows = rows.sort_values(
        [*content_columns, ROW_ID_COLUMN] if rows["customer"].duplicated().any() else "customer"
    )
    has_note = rows["note"].notna() if "note" in rows else pd.Series(False, rows.index)
    is_pending = rows["result"] == "pending"
    rejection_masks = {
        reasons.NO_RESULT: rows["result"].isna() & ~has_note,
        reasons.DATE_OUTLIER: (rows["date"] < date_range[0]) | (rows["date"] > date_range[1]),
        reasons.DUPLICATE: rows.duplicated(standard_columns),
    }
    if is_pending.any():
        has_final_result = (
            (rows["result"].notna() & ~is_pending)
            .groupby([rows["customer"], rows["date"]], dropna=False)
            .transform("any")
        )
        rejection_masks[reasons.RESOLVED_PENDING] = is_pending & has_final_result
    is_rejected = pd.Series(False, rows.index)
    for reason, mask in rejection_masks.items():
        if mask.any():
            import_log.reject_rows(rows[mask & ~is_embedded.reindex(rows.index)], reason)
            is_rejected |= mask
    import_log.add_warning(
        PluralMessage(
            "import.inspection-date-outliers",
            "{count:,} visit was left out because of a stray date.",
            "{count:,} visits were left out because of a stray date.",
            count=(rejection_masks[reasons.DATE_OUTLIER] & is_embedded).sum(),
        )
    )
    return rows.loc[~is_rejected, content_columns].reset_index(drop=True)
