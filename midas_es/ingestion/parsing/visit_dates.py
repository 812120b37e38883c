"""Parses the dates of inspections. In a campaign's list, the planned dates resolve the date order."""

import numpy as np
import pandas as pd

from midas_es.common.arrays import DateArray, FloatArray
from midas_es.common.dates import ONE_DAY
from midas_es.common.messages import Message, PluralMessage
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.import_log import SOURCE_ID_STRIDE
from midas_es.ingestion.parsing.column_parser import ColumnParser
from midas_es.ingestion.parsing.dates import DATE_ORDERS, parse_dates

MAX_EARLY_DAYS, MAX_LATE_DAYS = 31, 180  # of a visit, from its planned date
EARLY_DAY_COST = 4  # in late days: crews are late more often than early
MAX_SWAPPED_COST = 31  # of a date whose day and month a spreadsheet swapped
_IMPLAUSIBLE_COST = 10**6  # above the cost of any date near the planned one
_EXPECTED_DATES = Message("import.expected-dates", "dates")


def _compute_delay_costs(dates: DateArray, planned_dates: DateArray) -> FloatArray:
    """Return how unlikely each of `dates` is for a visit that was planned for its item of `planned_dates`."""
    delay_days = (dates - planned_dates) / ONE_DAY
    is_plausible = (delay_days >= -MAX_EARLY_DAYS) & (delay_days <= MAX_LATE_DAYS)
    costs = np.maximum(delay_days, -delay_days * EARLY_DAY_COST)
    return np.asarray(np.where(is_plausible, costs, _IMPLAUSIBLE_COST))


def _correct_swapped_dates(parser: ColumnParser, dates: DateArray, planned_dates: DateArray) -> DateArray:
    """Swap day and month in the implausible `dates` that this brings near their `planned_dates`.

    A spreadsheet in another locale stores a typed 08/10/2025 as 10 August.
    """
    texts = pd.Series(dates).dt.strftime("%Y-%d-%m")
    swapped_dates = pd.to_datetime(texts, format="%Y-%m-%d", errors="coerce").to_numpy("M8[s]")
    is_implausible = _compute_delay_costs(dates, planned_dates) == _IMPLAUSIBLE_COST
    is_swapped = is_implausible & (_compute_delay_costs(swapped_dates, planned_dates) <= MAX_SWAPPED_COST)
    parser.import_log.add_warning(
        PluralMessage(
            "import.swapped-visit-dates",
            "{count:,} visit's date was far from its `planned_date`, so day and month were swapped.",
            "{count:,} visits' dates were far from their `planned_date`, so day and month were swapped.",
            count=is_swapped.sum(),
        )
    )
    return np.where(is_swapped, swapped_dates, dates)


def _parse_by_planned_dates(parser: ColumnParser, date_index: int, planned_index: int) -> DateArray | None:
    """Parse each file's dates in the order nearest to the planned ones. Return None if two orders tie."""
    candidates = parse_dates(parser.batch.get_text_column(date_index))
    planned_candidates = parse_dates(parser.batch.get_text_column(planned_index))
    dates_by_order = np.stack([candidates.get_row_dates(order) for order in DATE_ORDERS])
    planned_by_order = np.stack([planned_candidates.get_row_dates(order) for order in DATE_ORDERS])
    row_costs = pd.DataFrame(_compute_delay_costs(dates_by_order, planned_by_order).T)
    file_costs = row_costs.groupby(parser.batch.row_ids // SOURCE_ID_STRIDE).transform("sum").to_numpy().T
    best_cells = file_costs.argmin(0), np.arange(len(row_costs))
    dates = dates_by_order[best_cells]
    is_different = dates_by_order.view(np.int64) != dates.view(np.int64)  # as integers, NaT equals NaT
    is_tied = file_costs == file_costs[best_cells]
    if (is_different & is_tied).any():
        return None
    is_invalid_by_order = np.stack([candidates.mark_invalid_rows(order) for order in DATE_ORDERS])
    is_invalid = is_invalid_by_order[best_cells]
    parser.handle_invalid_cells("date", date_index, is_invalid, _EXPECTED_DATES, reasons.INVALID_DATE)
    return _correct_swapped_dates(parser, dates, planned_by_order[best_cells])


def parse_visit_dates(parser: ColumnParser) -> DateArray:
    """Parse the `date` column of `parser`, with the evidence of its `planned_date` column if it has one."""
    date_index = parser.layout.get_column_index("date")
    for column_index, name in parser.layout.extra_columns.items():
        if name == "planned_date" and (
            (dates := _parse_by_planned_dates(parser, date_index, column_index)) is not None
        ):
            return dates
    return parser.parse_timestamp_column("date", date_index, reasons.INVALID_DATE).dates
