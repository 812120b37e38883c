"""Computes DEC and FEC, the hours and number of interruptions per consumer unit and year."""

import pandas as pd

from midas_es.common.errors import InputError
from midas_es.common.messages import Message, PluralMessage
from midas_es.continuity.config import LimitConfig
from midas_es.continuity.consumer_sets import parse_non_negative_column, parse_set_ids
from midas_es.ingestion.generic_tables import find_column
from midas_es.ingestion.parsing.dates import parse_utc_timestamps

INDICATOR_NAMES = ("DEC", "FEC")

# With this many records, a complete year has some in its first and last weeks.
_MIN_YEAR_CHECK_RECORD_COUNT = 100
_MIN_FULL_YEAR_SPAN = pd.Timedelta(days=330)


def compute_indicators(
    records: pd.DataFrame, id_column: str, consumer_counts: pd.Series, config: LimitConfig
) -> tuple[pd.DataFrame, list[Message]]:
    """Return each set's mean DEC and FEC over the latest years, and notes on the excluded `records`.

    `id_column` names each record's set, and `consumer_counts` has the number of consumer units by set. A
    year in which a set has no record is missing, not zero: a false zero would tighten the limits of all its
    neighbors.
    """
    rows = _parse_interruptions(records, id_column)
    is_unknown = ~rows["set"].isin(consumer_counts.index)
    is_invalid = (rows.isna().any(axis=1) | (rows["hours"] < 0)) & ~is_unknown
    is_duplicate = _find_duplicate_records(records) & ~is_unknown & ~is_invalid
    rejections = [
        PluralMessage(
            "indicators.unknown-sets",
            "{count:,} interruption record was left out because its set is not in the table.",
            "{count:,} interruption records were left out because their sets are not in the table.",
            count=is_unknown.sum(),
        ),
        PluralMessage(
            "indicators.invalid-records",
            "{count:,} interruption record was left out because it has a missing value or ends "
            "before it starts.",
            "{count:,} interruption records were left out because they have a missing value or "
            "end before they start.",
            count=is_invalid.sum(),
        ),
        PluralMessage(
            "indicators.duplicate-records",
            "{count:,} interruption record was left out because it repeats another.",
            "{count:,} interruption records were left out because they repeat another.",
            count=is_duplicate.sum(),
        ),
    ]
    notes: list[Message] = [note for note in rejections if note.parameters["count"]]
    rows = rows[~(is_unknown | is_invalid | is_duplicate)]
    if "start" in rows:
        for year, start_times in rows["start"].groupby(rows["year"]):
            if (
                len(start_times) >= _MIN_YEAR_CHECK_RECORD_COUNT
                and start_times.max() - start_times.min() < _MIN_FULL_YEAR_SPAN
            ):
                notes.append(
                    Message(
                        "indicators.partial-year",
                        "The records cover only part of {year:.0f}, which is left out.",
                        year=year,
                    )
                )
                rows = rows[rows["year"] != year]
    if rows.empty:
        raise InputError(
            Message("indicators.no-usable-records", "No interruption record can be used."),
            *notes,
            Message("indicators.whole-years-hint", "Give whole years of them."),
        )

    rows = rows[rows["year"] > rows["year"].max() - config.years]
    is_counted = (rows["hours"] > 0) & ((rows["hours"] * 60).round(6) >= config.min_minutes)
    if not is_counted.all():
        notes.append(
            PluralMessage(
                "indicators.short-interruptions",
                "{count:,} interruption under {minutes:g} minutes was not counted.",
                "{count:,} interruptions under {minutes:g} minutes were not counted.",
                count=(~is_counted).sum(),
                minutes=config.min_minutes,
            )
        )
    affected_counts = rows["affected"] * is_counted
    yearly_totals = (
        pd.DataFrame({"DEC": affected_counts * rows["hours"], "FEC": affected_counts})
        .groupby([rows["set"], rows["year"]])
        .sum()
    )
    means = yearly_totals.groupby(level="set").mean().reindex(consumer_counts.index)
    return means.div(consumer_counts.where(consumer_counts > 0), axis=0), notes


def _parse_interruptions(records: pd.DataFrame, id_column: str) -> pd.DataFrame:
    """Return the set, hours, affected consumer units, year and, if given, start of each of `records`."""
    set_header = find_column(records, id_column, "set_id")
    if set_header is None:
        raise InputError(
            Message(
                "indicators.no-id-column",
                "The interruption records have no column `{name}`. Add it, to name each record's set.",
                name=id_column,
            )
        )
    start_header, end_header = find_column(records, "start", "date"), find_column(records, "end")
    rows = pd.DataFrame({"set": parse_set_ids(records, set_header), "affected": 1.0, "year": 0.0})
    if start_header:
        rows["start"] = parse_utc_timestamps(records[start_header])
        rows["year"] = rows["start"].dt.year
    elif year_header := find_column(records, "year"):
        rows["year"] = parse_non_negative_column(records, year_header)
    if affected_header := find_column(records, "affected"):
        rows["affected"] = parse_non_negative_column(records, affected_header)

    if hours_header := find_column(records, "hours", "duration_hours"):
        rows["hours"] = parse_non_negative_column(records, hours_header)
    elif minutes_header := find_column(records, "minutes", "duration_minutes"):
        rows["hours"] = parse_non_negative_column(records, minutes_header) / 60
    elif start_header and end_header:
        rows["hours"] = (parse_utc_timestamps(records[end_header]) - rows["start"]).dt.total_seconds() / 3600
    else:
        raise InputError(
            Message(
                "indicators.no-duration",
                "The interruption records have no duration. Add `hours`, `minutes`, or `start` and `end`.",
            )
        )
    return rows


def _find_duplicate_records(records: pd.DataFrame) -> pd.Series:
    """Mark the repeated `records`. Without a customer and a start, equal rows may be different events."""
    has_record_key = find_column(records, "customer_id") and find_column(records, "start")
    return records.duplicated() & bool(has_record_key)
