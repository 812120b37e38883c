"""Builders of monthly customers that avoid the simulator, so that rules cannot overfit to it."""

import numpy as np
import pandas as pd

import midas_es

LAST_BILL_DATE = "2024-12-31"
SEASONAL_PROFILES = {  # January to December
    "home": [1.25, 1.2, 1.05, 0.9, 0.85, 0.9, 1.05, 1.05, 0.9, 0.85, 0.95, 1.2],
    "hotel": [0.1, 0.1, 0.15, 0.7, 1.2, 1.7, 2.2, 2.3, 1.6, 0.9, 0.15, 0.1],
    "shut hotel": [0, 0, 0, 0.6, 1.3, 1.9, 2.4, 2.5, 1.8, 0, 0, 0],
    "irrigation": [0.03, 0.03, 0.2, 0.7, 1.5, 2.4, 2.9, 2.6, 1.2, 0.3, 0.05, 0.03],
    "flat": [1] * 12,
}


def get_date_months_ago(count, day=15):
    """Return `day` of the month that is `count` from the end: 1 is the last month."""
    return (pd.Timestamp(LAST_BILL_DATE) - pd.DateOffset(months=count - 1)).replace(day=day)


def make_customer_bills(
    season="home", months=36, noise=0.1, daily_kwh=12, drop=0, drop_month_count=0, seed=0, **columns
):
    """Return the bills of one customer, the last `drop_month_count` reduced by the share `drop`."""
    ends = pd.date_range(end=LAST_BILL_DATE, periods=months, freq="ME")
    kwh = daily_kwh * ends.day.to_numpy() * np.take(SEASONAL_PROFILES[season], ends.month - 1)
    kwh = kwh * np.random.default_rng(seed).normal(1, noise, months).clip(0)
    kwh[months - drop_month_count :] *= 1 - drop
    return pd.DataFrame({"period_end": ends, "kwh": kwh.round(), **columns})


def add_meter_indexes(bills, first_index=5000):
    """Return `bills` with meter indexes that start at `first_index` and match `kwh`."""
    index = first_index + bills["kwh"].cumsum()
    return bills.assign(index_start=index - bills["kwh"], index_end=index, meter_id="A")


def analyze_customers(customers, visits=(), **options):
    """Analyze `customers`, a mapping of id to bills. Each of `visits` is (id, months ago, result, note)."""
    bills = pd.concat(customers, names=["customer_id"]).reset_index("customer_id").reset_index(drop=True)
    if visits:
        rows = [
            (customer_id, get_date_months_ago(months_ago), result, note)
            for customer_id, months_ago, result, note in visits
        ]
        options["inspections"] = pd.DataFrame(rows, columns=["customer_id", "date", "result", "note"])
    return midas_es.analyze(bills, **options).results.set_index("customer_id")


def make_normal_customers(count, months=36, noise=0.1, **columns):
    """Return the bills of `count` homes without losses, by id."""
    daily_rates = np.random.default_rng(0).uniform(4, 30, count)
    return {
        f"ordinary {index}": make_customer_bills("home", months, noise, daily_kwh, seed=index, **columns)
        for index, daily_kwh in enumerate(daily_rates)
    }


def update_last_bills(bills, bill_count, **columns):
    """Return a copy of `bills` with `columns` set on the last `bill_count` rows."""
    bills = bills.copy()
    for name, values in columns.items():
        bills.loc[bills.index[-bill_count:], name] = values
    return bills
