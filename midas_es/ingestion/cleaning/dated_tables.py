"""Cleans events and the user's own dated tables."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from midas_es.common.dates import SECONDS_PER_HOUR
from midas_es.common.text import normalize_text
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.cleaning.billing_periods import to_day_numbers
from midas_es.ingestion.cleaning.customers import add_customer_index
from midas_es.ingestion.cleaning.date_outliers import DateRange, count_dates_per_day
from midas_es.ingestion.cleaning.statistics import CleaningStatistics
from midas_es.ingestion.import_log import ROW_ID_COLUMN, SECOND_OF_DAY_COLUMN, ImportLog

_SORT_COLUMNS = ["customer", "date", SECOND_OF_DAY_COLUMN]


def _clean_dated_rows(rows: pd.DataFrame, date_range: DateRange, import_log: ImportLog) -> pd.DataFrame:
    """Sort `rows` by customer, time and content. Reject the duplicates, and those outside `date_range`."""
    content_columns = _SORT_COLUMNS + sorted(
        rows.columns.drop([*_SORT_COLUMNS, "customer_id", ROW_ID_COLUMN])
    )
    rows = rows.sort_values([*content_columns, ROW_ID_COLUMN])
    is_outlier = (rows["date"] < date_range[0]) | (rows["date"] > date_range[1])
    is_duplicate = rows.duplicated(content_columns) & ~is_outlier
    import_log.reject_rows(rows[is_outlier], reasons.DATE_OUTLIER)
    import_log.reject_rows(rows[is_duplicate], reasons.DUPLICATE)
    return rows.loc[~is_outlier & ~is_duplicate, content_columns].reset_index(drop=True)


def _mark_shared_outages(
    events: pd.DataFrame,
    transformer_ids: pd.Series[str],
    statistics: CleaningStatistics,
    region_statistics: CleaningStatistics,
) -> pd.Series[bool]:
    """Return the column `shared_outage` of `events`, and count their outages in `statistics`.

    `transformer_ids` has an item per customer. The result is missing for other events, and without one.
    """
    outages = events[events["event"] == "power_outage"]
    outages = outages.assign(transformer=transformer_ids.array.take(outages["customer"].to_numpy()))
    outages = outages[outages["transformer"].notna()]
    days = to_day_numbers(outages["date"]).tolist()
    keys = list(zip(map(normalize_text, outages["transformer"]), days, strict=True))
    statistics.outage_counts = Counter(key for key, _ in set(zip(keys, outages["customer"], strict=True)))
    is_shared = [region_statistics.outage_counts[key] > 1 for key in keys]
    return pd.Series(is_shared, outages.index, "boolean").reindex(events.index)


def clean_dated_tables(
    tables: Mapping[str, pd.DataFrame],
    customers: pd.DataFrame,
    import_log: ImportLog,
    statistics: CleaningStatistics,
    region_statistics: CleaningStatistics,
) -> dict[str, pd.DataFrame]:
    """Return `tables` as `Dataset.dated_tables` specifies, for the cleaned `customers`.

    Their dates and outages are counted in `statistics`, and `region_statistics` decides on them.
    """
    for rows in tables.values():
        statistics.dated_row_counts_by_day += count_dates_per_day(rows["date"].to_numpy())
    cleaned_tables = {}
    for name, rows in sorted(tables.items()):
        rows = add_customer_index(rows, pd.Index(customers["customer_id"]))
        rows = _clean_dated_rows(rows, region_statistics.dated_row_range, import_log)
        seconds = rows.pop(SECOND_OF_DAY_COLUMN)
        if name == "events":
            # A file without times gives midnight for every event.
            rows["hour"] = (seconds // SECONDS_PER_HOUR).where(seconds > 0)
        if name == "events" and "transformer_id" in customers:
            transformer_ids = customers["transformer_id"]
            rows["shared_outage"] = _mark_shared_outages(rows, transformer_ids, statistics, region_statistics)
        cleaned_tables[name] = rows
    return cleaned_tables
