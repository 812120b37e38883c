"""Measures how the time of `among others` grows with the number of customers, at a constant density.

    python -m benchmarks.among_others [CUSTOMER_COUNT]...

One customer in fifty has the same placeholder coordinates and holder, and as many have 0, 0 and no holder.
The growth is linear if the microseconds per customer stay level. Run it on an idle machine.
"""

import sys
from functools import partial
from time import perf_counter

import numpy as np
import pandas as pd

from midas_es.common.messages import Message
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.miners.symbols import TABLE_NAMES
from midas_es.pipeline.context import select_all_customers
from midas_es.pipeline.run import prepare_run
from midas_es.pipeline.scoring import compute_fact_table
from midas_es.pipeline.training import InspectionSelector

DEFAULT_CUSTOMER_COUNTS = (125_000, 250_000, 500_000, 1_000_000)
CUSTOMERS_PER_SQUARE_KM = 2_000  # about 63 within 100 m
KM_PER_DEGREE = 111.2
PLACEHOLDER_SHARE = 0.02
INSPECTED_SHARE = 0.05
INSPECTION_DAY_COUNT = 365
PAST_FRAUD = 'any(inspections where result = "fraud")'
# By name: the aggregate, and whether its subjects are the past inspections, as in mining.
CASES = {
    "count within 100 m": (f"count({PAST_FRAUD} among others within 100 m)", False),
    "median within 100 m": ("median(kwh among others within 100 m)", False),
    "any with same holder": (f"any({PAST_FRAUD} among others with same holder_id)", False),
    "count within 100 m, per visit": (f"count(yes among others within 100 m where {PAST_FRAUD})", True),
}


def make_region(customer_count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return one bill for each of `customer_count` customers, and their inspections."""
    rng = np.random.default_rng(0)
    side_degrees = np.sqrt(customer_count / CUSTOMERS_PER_SQUARE_KM) / KM_PER_DEGREE
    bills = pd.DataFrame(
        {
            "customer_id": "C" + pd.RangeIndex(customer_count).astype("str"),
            "period_start": pd.Timestamp("2024-12-01"),
            "period_end": pd.Timestamp("2024-12-31"),
            "kwh": rng.lognormal(5, 1, customer_count).round(),
            "latitude": 4 + rng.uniform(0, side_degrees, customer_count),
            "longitude": -74 + rng.uniform(0, side_degrees, customer_count),
            "holder_id": "H" + pd.Index(rng.integers(customer_count, size=customer_count)).astype("str"),
        }
    )
    site_columns, placeholder_count = (
        ["latitude", "longitude", "holder_id"],
        customer_count * PLACEHOLDER_SHARE,
    )
    bills.loc[bills.index < 2 * placeholder_count, site_columns] = 0.0, 0.0, ""
    bills.loc[bills.index < placeholder_count, site_columns] = 4.001, -73.999, "H0"
    inspections = bills[["customer_id"]].sample(frac=INSPECTED_SHARE, random_state=rng)
    day_offsets = pd.to_timedelta(rng.integers(INSPECTION_DAY_COUNT, size=len(inspections)), "D")
    inspections["date"] = pd.Timestamp("2024-01-01") + day_offsets
    inspections["result"] = rng.choice(["fraud", "clean"], len(inspections), p=[0.2, 0.8])
    return bills, inspections


def measure_cases(customer_count: int) -> dict[str, float]:
    """Return the seconds that each of `CASES` takes on `customer_count` customers, after reading them."""
    bills, inspections = make_region(customer_count)
    store, seconds_by_case = None, {}
    for name, (source, is_per_visit) in CASES.items():
        knowledge_base = build_knowledge_base({"a.rules": f"let value = {source}"}, table_names=TABLE_NAMES)
        rules = knowledge_base, Message("benchmark.rules-origin", "the benchmark")
        selector = InspectionSelector(has_explicit_as_of=False) if is_per_visit else select_all_customers
        run = prepare_run(bills, {"inspections": inspections}, rules, store, selector=None)
        store, start = run.store, perf_counter()
        context = run.build_context(selector)
        if not is_per_visit:
            list(store.map_partitions(partial(compute_fact_table, context, ["value"])))
        seconds_by_case[name] = perf_counter() - start
    return seconds_by_case


def print_growth(customer_counts: list[int]) -> None:
    """Print the time of each case for each of `customer_counts`."""
    print(f"{'Case':32}{'Customers':>12}{'Seconds':>10}{'µs each':>10}")
    for customer_count in customer_counts:
        for name, seconds in measure_cases(customer_count).items():
            microseconds = seconds / customer_count * 1e6
            print(f"{name:32}{customer_count:12,}{seconds:10.2f}{microseconds:10.1f}", flush=True)


if __name__ == "__main__":
    print_growth([int(argument) for argument in sys.argv[1:] or DEFAULT_CUSTOMER_COUNTS])
