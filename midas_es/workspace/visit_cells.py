"""Parses the texts, dates and quantities in the cells of a visit list."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from midas_es.common.errors import InputError
from midas_es.common.messages import Message
from midas_es.ingestion.parsing.dates import DATE_ORDERS, parse_dates
from midas_es.ingestion.parsing.numbers import scale_by_power_of_ten
from midas_es.ingestion.parsing.value_format import AmbiguousFormatError, ValueFormat


def get_cell_texts(column: pd.Categorical) -> list[str | None]:
    """Return the text of each row of `column`, or None for a blank."""
    return [text if isinstance(text, str) else None for text in column.tolist()]


def parse_date_candidates(column: pd.Categorical) -> list[dict[str, datetime.date]]:
    """Return, for each row of `column`, its date in each order in which it is a whole date."""
    candidates = parse_dates(column)
    dates_by_code = [
        {
            order: date
            for order in DATE_ORDERS
            if isinstance(
                date := candidates.dates_by_order[order][code].astype("M8[D]").item(), datetime.date
            )
            and not candidates.is_month_only[code]
        }
        for code in range(len(column.categories))
    ]
    return [dates_by_code[code] if code >= 0 else {} for code in column.codes]


def parse_quantities(
    value_format: ValueFormat, cells: pa.Table, column_index: int, exponent: int
) -> list[float | None]:
    """Parse the column at `column_index` of `cells`. A blank is None, and an invalid or negative cell NaN."""
    try:
        values, is_invalid = value_format.parse_numbers(cells, column_index)
    except AmbiguousFormatError as error:
        raise InputError(
            error.problem,
            Message("record.number-hint", "Write it without a thousands mark, as in 1234 or 1234.5."),
        ) from error
    quantities = scale_by_power_of_ten(values, exponent).tolist()
    return [
        np.nan if is_error else None if np.isnan(quantity) else quantity
        for quantity, is_error in zip(quantities, is_invalid | (values < 0), strict=True)
    ]
