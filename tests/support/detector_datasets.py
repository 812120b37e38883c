"""Builders of small datasets: monthly bills at chosen rates, and irregular tables drawn from a seed."""

import random
from datetime import date, timedelta

import pandas as pd

SAMPLE_NOTES = ("seal broken", "nobody lives here", "dog at the gate", None)
TERMS_SOURCE = 'terms tamper: "seal broken"\nterms vacant: "nobody lives here"\n'


def make_monthly_bills(daily_kwh, customer_id="A", first_month="2021-01", **columns):
    """Return a bill for each calendar month, at the rates `daily_kwh`. None is a month without a bill."""
    months = pd.period_range(first_month, periods=len(daily_kwh), freq="M")
    bills = pd.DataFrame(
        {
            "customer_id": customer_id,
            "period_start": months.start_time,
            "period_end": months.end_time.normalize(),
            "kwh": pd.array(daily_kwh, float) * months.days_in_month.to_numpy(),
            **columns,
        }
    )
    return bills[bills["kwh"].notna()]


def _generate_irregular_bills(rng, customer_id):
    cycle_days, base_daily_kwh = rng.choice([30, 30, 61, 122]), rng.lognormvariate(2, 1)
    start = date(2020, 1, 1) + timedelta(rng.choice([0, 0, 400, 1100]) + rng.randrange(40))
    stop = date(2024, 1, 1) - timedelta(rng.choice([0, 0, 0, 300]))
    drop_date, remaining_share = start + timedelta(rng.randrange(300, 2500)), rng.choice([0, 0.3, 0.6])
    meters = ["a", "b"][: rng.choice([1, 1, 1, 2])]
    estimate_probability, correction_probability = rng.choice([0, 0.3]), rng.choice([0, 0.1])
    while (end := start + timedelta(cycle_days + rng.randint(-6, 6))) < stop:
        for meter in meters if rng.random() > 0.07 else ():
            daily_kwh = base_daily_kwh * rng.uniform(0.7, 1.3) * (remaining_share if end > drop_date else 1)
            kwh = round(
                daily_kwh * (end - start).days * (-0.4 if rng.random() < correction_probability else 1)
            )
            estimated = rng.random() < estimate_probability
            yield {
                "customer_id": customer_id,
                "meter_id": customer_id + meter,
                "period_start": pd.Timestamp(start),
                "period_end": pd.Timestamp(end),
                "kwh": kwh,
                "estimated": estimated,
                "kwh_read": None if estimated else kwh + rng.choice([0, 0, 9]),
                "kwh_peak": round(kwh * rng.uniform(0.1, 0.4)),
                "kvarh": rng.choice([None, abs(kwh) // 3, abs(kwh) // 2]),
                "meter_status": rng.choice([None, "S1", "S1", "S5"]),
            }
        start = end + timedelta(1)


def make_irregular_dataset(seed, customer_count=40):
    """Return input tables with irregular periods, gaps, estimates, corrections and second meters."""
    rng, customer_ids = random.Random(seed), [f"C{index:03}" for index in range(customer_count)]

    def draw_date():
        return pd.Timestamp("2021-01-01") + timedelta(rng.randrange(1090))

    customers = [
        {
            "customer_id": customer_id,
            "contracted_kw": rng.choice([None, 4.6, 15, 30]),
            "activity": rng.choice(["home", "home", "home", "bar"]),
            "transformer_id": rng.choice([None, "T1", "T2", "T3"]),
            "contract_end": rng.choice([None, None, draw_date()]),
        }
        for customer_id in customer_ids
    ]
    inspections = [
        {
            "customer_id": customer_id,
            "date": draw_date(),
            "result": rng.choice(
                ["clean", "fraud", "no_access"] + [None] * bool(note := rng.choice(SAMPLE_NOTES))
            ),
            "note": note,
        }
        for customer_id in rng.choices(customer_ids, k=customer_count * 2)
    ]
    return {
        "bills": pd.DataFrame(
            [bill for customer_id in customer_ids[1:] for bill in _generate_irregular_bills(rng, customer_id)]
        ),
        "customers": pd.DataFrame(customers),
        "inspections": pd.DataFrame(inspections),
    }


def assign_as_of_dates(tables, seed, count=6):
    """Return `tables` with an `as_of` column that gives each customer one of `count` days."""
    rng = random.Random(seed)
    days = rng.sample(sorted(tables["bills"]["period_end"].nlargest(len(tables["bills"]) // 2)), count)
    customers = tables["customers"]
    return tables | {"customers": customers.assign(as_of=rng.choices(days, k=len(customers)))}
