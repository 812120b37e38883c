"""A dataset whose losses follow a known rule: an old meter together with a small contract."""

import numpy as np
import pandas as pd

INSPECTION_DATE = pd.Timestamp("2024-01-10")
HANDWRITTEN_RULES = """\
rule rural "A belief that the inspections do not bear out"
  when zone = "rural"
  then add 20 points

rule three_phase "True, but undervalued"
  when phases = 3
  then add 1 points

rule never_seen
  when contracted_kw > 1000
  then add 30 points

rule noted
  when any(notes where tamper)
  then add 7 points

rule worth_a_visit
  when score >= 20
  then suspect

terms tamper: "seal broken"
"""


def make_planted_dataset(size=1200, seed=0, signal=True):
    """Return API arguments for `size` customers, and whether each matches the planted rule.

    Each has eight bills before the inspection and two after it. Without `signal`, the losses are random.
    """
    rng = np.random.default_rng(seed)
    customer_ids = np.array([f"{seed}C{index:04}" for index in range(size)])
    customers = pd.DataFrame(
        {
            "customer_id": customer_ids,
            "meter_model": rng.choice(["old", "smart", "hybrid"], size),
            "contracted_kw": rng.integers(2, 14, size),
            "zone": rng.choice(["rural", "town", "port"], size),
            "phases": rng.choice([1, 3], size),
        }
    )
    matches_rule = ((customers["meter_model"] == "old") & (customers["contracted_kw"] <= 6)).to_numpy()
    loss_probability = (
        np.where(matches_rule, 0.8, np.where(customers["phases"] == 3, 0.07, 0.02)) if signal else 0.15
    )
    labels = rng.random(size) < loss_probability
    months = pd.period_range("2023-05", periods=10, freq="M")
    bills = pd.DataFrame(
        {
            "customer_id": customer_ids.repeat(10),
            "period_start": np.tile(months.start_time, size),
            "period_end": np.tile(months.end_time.normalize(), size),
            "kwh": (rng.lognormal(5.5, 0.5, size).repeat(10) * rng.uniform(0.7, 1.3, size * 10)).round(),
            "meter_id": (np.arange(size) + 7_000_000 + 100_000 * labels).repeat(10),  # leaks the label
            "meter_status": rng.choice(["S1", "S5"], size * 10, p=[0.9, 0.1]),
        }
    )
    results = pd.DataFrame(
        {"customer_id": customer_ids, "date": INSPECTION_DATE, "result": np.where(labels, "fraud", "clean")}
    )
    return {"bills": bills, "customers": customers, "inspections": results}, pd.Series(
        matches_rule, customer_ids
    )


def get_bill_loss_mask(tables):
    """Return whether the customer of each bill in `tables` had a loss."""
    results = tables["inspections"].set_index("customer_id")["result"]
    return tables["bills"]["customer_id"].map(results) == "fraud"
