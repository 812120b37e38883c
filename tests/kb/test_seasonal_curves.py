"""The step into a low season is no symptom, however its few visits compare with last year's."""

import numpy as np
import pandas as pd
import pytest

import midas_es

STEP_RULES = {"sudden_step", "step_outlasts_holiday"}


def make_holiday_home(seed, last_day):
    """Return daily readings of a home that is used in July and August, and on random weekends."""
    rng, days = np.random.default_rng(seed), pd.date_range("2021-01-04", last_day)
    is_visited_week = (rng.random(len(days)) < 0.15)[np.arange(len(days)) // 7]
    is_occupied = days.month.isin([7, 8]) | (is_visited_week & (days.day_of_week >= 5))
    kwh = (is_occupied * rng.uniform(5, 9, len(days))).round(2)
    return pd.DataFrame({"customer_id": f"H{seed}", "period_start": days, "period_end": days, "kwh": kwh})


@pytest.mark.parametrize("last_day", ["2025-11-15", "2025-12-31"])
def test_start_of_low_season_scores_no_step(last_day):
    results = midas_es.analyze(pd.concat(make_holiday_home(seed, last_day) for seed in range(30))).results
    assert not STEP_RULES.intersection(" ".join(results["rules"]).split())
