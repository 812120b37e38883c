import numpy as np
import pandas as pd
import pytest

from midas_es.common.dates import shift_months, shift_period_ends


@pytest.mark.parametrize(
    ("date", "month_count", "expected_boundary", "expected_end"),
    [
        ("2023-03-31", -1, "2023-03-01", "2023-02-28"),
        ("2024-03-31", -1, "2024-03-01", "2024-02-29"),
        ("2024-03-29", -1, "2024-02-29", "2024-02-29"),
        ("2024-02-29", -12, "2023-03-01", "2023-02-28"),
        ("2023-02-28", 12, "2024-02-28", "2024-02-29"),
        ("2024-04-30", -1, "2024-03-30", "2024-03-31"),
        ("1969-12-15", 1, "1970-01-15", "1970-01-15"),
    ],
)
def test_month_shifts_handle_month_ends_and_leap_days(date, month_count, expected_boundary, expected_end):
    dates = np.array([date], "M8[D]")
    assert shift_months(dates.astype(float), month_count).astype("M8[D]") == np.datetime64(expected_boundary)
    assert shift_period_ends(dates.astype("M8[s]"), month_count) == np.datetime64(expected_end)


@pytest.mark.parametrize("month_count", [-13, -1, 0, 2])
def test_shift_period_ends_matches_pandas_offsets(month_count):
    dates = pd.date_range("2022-01-01", "2025-12-31", unit="s")
    shifted = dates + pd.DateOffset(months=month_count)
    expected = np.where(dates.is_month_end, shifted + pd.offsets.MonthEnd(0), shifted)
    assert (shift_period_ends(dates.to_numpy(), month_count) == expected).all()


def test_shift_period_ends_keeps_missing_dates():
    shifted = shift_period_ends(np.array(["NaT", "2024-01-31"], "M8[s]"), np.array([1, 1]))
    assert shifted.dtype == "M8[s]"
    assert shifted.astype(str).tolist() == ["NaT", "2024-02-29T00:00:00"]
