"""Builders of monthly bills from 2023 to 2025, and of inspections."""

import pandas as pd

MONTH_END_DATES = pd.date_range("2023-01-31", "2025-12-31", freq="ME")
SUSPECT_ALL_RULE = 'rule all when customer_id != "" then suspect\n'


def make_monthly_bills(customer_id, daily_kwh, **columns):
    """Return monthly bills from January 2023, one for each rate of `daily_kwh`."""
    ends = MONTH_END_DATES[: len(daily_kwh)]
    starts = ends.to_period("M").start_time
    bills = {
        "customer_id": customer_id,
        "period_start": starts,
        "period_end": ends,
        "kwh": ends.day * daily_kwh,
    }
    return pd.DataFrame(bills | columns)


def make_inspections(*rows):
    """Return an inspections table from `rows` of (customer id, date, result)."""
    return pd.DataFrame(rows, columns=["customer_id", "date", "result"])
