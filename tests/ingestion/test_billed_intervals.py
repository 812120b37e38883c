"""Tests of a curve that is given beside the bills of the same period."""

import pandas as pd
import pytest

from tests.support.dataset_reader import read_dataset

BILLS = pd.DataFrame(
    {
        "customer_id": "A",
        "period_start": ["2024-01-16", "2024-02-16"],
        "period_end": ["2024-02-15", "2024-03-15"],
        "kwh": [700, 650],
        "meter_id": "M1",
    }
)


@pytest.mark.parametrize(
    ("dropped_columns", "meter_id", "last_day", "curve_day_count"),
    [
        ([], "M1", "2024-03-31", 16),
        (["period_start", "meter_id"], "M1", "2024-03-31", 16),
        ([], "M1", "2024-03-15", 0),
        ([], "M2", "2024-03-31", 60),
    ],
)
def test_bills_count_only_unbilled_intervals(dropped_columns, meter_id, last_day, curve_day_count):
    starts = pd.date_range("2024-02-01", f"{last_day} 23:00", freq="h")
    curve = pd.DataFrame({"customer_id": "A", "period_start": starts, "kwh": 1, "meter_id": meter_id})
    dataset = read_dataset([BILLS.drop(columns=dropped_columns), curve])
    assert dataset.bills["kwh"].sum() == 1350 + 24 * curve_day_count
    assert len(dataset.dated_tables["intervals"]) == len(starts)
