"""The trend windows and `season_match`."""

import pytest

from tests.support.detector_datasets import make_monthly_bills

WINDOW_FACTS = [
    f"{fact}_{window}_window" for fact in ("trend", "trend_slope") for window in ("first", "second")
]
SEASONAL_DAILY_KWH = [2, 2, 3, 5, 9, 14, 20, 19, 11, 6, 3, 2]
MISSING = float("nan")


@pytest.mark.parametrize(
    ("daily_kwh", "expected"),
    [
        ([*range(16, 4, -1), *[4] * 12], [-1, 0, -365.25 / 12, 0]),
        ([*[50] * 6, *[4] * 12, *range(4, 28, 2)], [0, 1, 0, 365.25 / 6]),
        ([*range(20, 6, -1)], [MISSING, -1, MISSING, -365.25 / 12]),
    ],
)
def test_trend_windows_are_fitted_separately(compute_facts, daily_kwh, expected):
    assert compute_facts(make_monthly_bills(daily_kwh), WINDOW_FACTS).loc["A"].tolist() == pytest.approx(
        expected, nan_ok=True
    )


@pytest.mark.parametrize(
    ("daily_kwh", "expected"),
    [
        (SEASONAL_DAILY_KWH + [rate / 2 for rate in SEASONAL_DAILY_KWH], 1),
        (SEASONAL_DAILY_KWH + [25 - rate for rate in SEASONAL_DAILY_KWH], -1),
        (SEASONAL_DAILY_KWH + [7] * 12, 0),
        ([7] * 12 + SEASONAL_DAILY_KWH, 0),
        (SEASONAL_DAILY_KWH + SEASONAL_DAILY_KWH[:6], 1),
        (SEASONAL_DAILY_KWH + SEASONAL_DAILY_KWH[:5], MISSING),
    ],
)
def test_season_match_correlates_same_months_of_two_years(compute_facts, daily_kwh, expected):
    actual = compute_facts(make_monthly_bills(daily_kwh), ["season_match"]).loc["A", "season_match"]
    assert actual == pytest.approx(expected, nan_ok=True)
