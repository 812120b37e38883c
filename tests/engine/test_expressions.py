"""Tests of typical conditions, each on one customer who satisfies it and several who do not."""

import pandas as pd
import pytest

import midas_es
from tests.support.detector_datasets import TERMS_SOURCE, make_monthly_bills

# Monthly values from January 2021. The drop is in July 2022.
STEADY_DAILY_KWH = [10] * 24
DROPPING_DAILY_KWH = [10] * 18 + [3] * 6
FALL_DEFINITIONS = """
let recent_use = mean(daily_kwh, last 6 months)
let former_use = mean(daily_kwh, last 12 months before last 6 months)
let fall = 1 - recent_use / former_use
"""


def make_customer_factory(daily_kwh=STEADY_DAILY_KWH, inspections=(), gas=None, neighbor_kwh=None, **columns):
    def make_records(name):
        customer_columns = {"service": "electricity", "transformer_id": name, **columns}
        bills = [make_monthly_bills(daily_kwh, name, **customer_columns)]
        bills += [make_monthly_bills(gas, name, **customer_columns | {"service": "gas"})] if gas else []
        bills += [
            make_monthly_bills(neighbor_kwh, f"{name} {index}", **customer_columns)
            for index in range(3 * bool(neighbor_kwh))
        ]
        return pd.concat(bills), [(name, *inspection) for inspection in inspections]

    return make_records


def make_meter_sequence_factory(index_gap, meter_ids):
    return make_customer_factory(
        [10] * 3,
        index_start=[0, 310, 590 + index_gap],
        index_end=[310, 590, 900 + index_gap],
        meter_id=meter_ids,
    )


def make_factories_with_values(column, *values):
    return [make_customer_factory(**{column: value}) for value in values]


TAMPERING_INSPECTION = ("2022-03-01", None, "Seal broken")
# For each condition, the first customer satisfies it and the others do not.
CUSTOMERS_BY_CONDITION = {
    "fall >= 40% and former_use > 2": [
        make_customer_factory(DROPPING_DAILY_KWH),
        make_customer_factory(),
        make_customer_factory(DROPPING_DAILY_KWH[-6:]),
        make_customer_factory([0] * 24),
    ],
    "in_a_row(bills where estimated) >= 3": make_factories_with_values(
        "estimated", [True, True, True, False] * 6, [True, True, False] * 8
    ),
    "any(bills where index_start != previous index_end and meter_id = previous meter_id)": [
        make_meter_sequence_factory(50, "m"),
        make_meter_sequence_factory(0, "m"),
        make_meter_sequence_factory(50, ["m", "m", "n"]),
    ],
    'any(inspections where result = "clean", since drop_date)': [
        make_customer_factory(DROPPING_DAILY_KWH, [("2022-09-01", "clean", None)]),
        make_customer_factory(
            DROPPING_DAILY_KWH, [("2022-05-01", "clean", None), ("2022-09-01", "no_access", None)]
        ),
        make_customer_factory(STEADY_DAILY_KWH, [("2022-09-01", "clean", None)]),
    ],
    'not any(inspections where result = "clean", since latest(notes where tamper))': [
        make_customer_factory(inspections=[("2022-01-01", "clean", None), TAMPERING_INSPECTION]),
        make_customer_factory(inspections=[TAMPERING_INSPECTION, ("2022-04-01", "clean", None)]),
        make_customer_factory(),
    ],
    "drop_date within 2 months of latest(bills where meter_id changed)": [
        make_customer_factory(DROPPING_DAILY_KWH, meter_id=["m"] * 18 + ["n"] * 6),
        make_customer_factory(DROPPING_DAILY_KWH, meter_id=["m"] * 6 + ["n"] * 18),
        make_customer_factory(DROPPING_DAILY_KWH, meter_id="m"),
    ],
    "fall > 40% and median(fall among same transformer_id) < 10%": [
        make_customer_factory(DROPPING_DAILY_KWH, neighbor_kwh=STEADY_DAILY_KWH),
        make_customer_factory(DROPPING_DAILY_KWH, neighbor_kwh=DROPPING_DAILY_KWH),
        make_customer_factory(DROPPING_DAILY_KWH, transformer_id=None),
    ],
    "share(fall > 40% among same transformer_id) = 25% and any(fall > 0 among same transformer_id)": [
        make_customer_factory(DROPPING_DAILY_KWH, neighbor_kwh=STEADY_DAILY_KWH),
        make_customer_factory(DROPPING_DAILY_KWH, neighbor_kwh=DROPPING_DAILY_KWH),
    ],
    "sum(kwh of gas bills, last 12 months) > 0 and recent_use = 0": [
        make_customer_factory([10] * 12 + [0] * 12, gas=STEADY_DAILY_KWH),
        make_customer_factory([10] * 12 + [0] * 12, gas=[10] * 6),
        make_customer_factory([0] * 24),
    ],
    'share(bills where meter_status = "S5") = 50%': make_factories_with_values(
        "meter_status", ["S5", "S1"] * 12, "S1", "S5"
    ),
    'meter_status = "S5"': make_factories_with_values("meter_status", ["S1", "S5"] * 12, ["S5", "S1"] * 12),
    "distinct(meter_id) = 2": make_factories_with_values("meter_id", ["m"] * 12 + ["n"] * 12, "m"),
    "months since latest(notes where tamper) between 9 and 11": [
        make_customer_factory(inspections=[TAMPERING_INSPECTION]),
        make_customer_factory(inspections=[TAMPERING_INSPECTION, ("2022-12-01", None, "seal broken")]),
    ],
    "any(notes where vacant, last 12 months)": [
        make_customer_factory(STEADY_DAILY_KWH[:6], [("2022-01-01", None, "nobody lives here")]),
        make_customer_factory(STEADY_DAILY_KWH[:6], [("2021-12-31", None, "nobody lives here")]),
    ],
    "count(bills where kwh = 0 and not estimated, last 3 bills) = 3": [
        make_customer_factory([9, 0, 0, 0], estimated=False),
        make_customer_factory([0, 0, 0, 9]),
        make_customer_factory([9, 0, 0, 0], estimated=True),
    ],
    "count(notes) = 0 and not any(notes) and mean(recovered_kwh of notes) is missing": [
        make_customer_factory(),
        make_customer_factory(inspections=[TAMPERING_INSPECTION]),
    ],
    "contracted_kw otherwise 4.6 < 5": make_factories_with_values("contracted_kw", None, 15),
    "contracted_kw is not missing": make_factories_with_values("contracted_kw", 15, None),
    "not contracted_kw > 10": make_factories_with_values("contracted_kw", 5, 15, None),
    "kwh > 0 unless contracted_kw > 10": make_factories_with_values("contracted_kw", None, 15),
    'activity in ["bar", "panaderia"]': make_factories_with_values("activity", "PANADERÍA", "home", None),
    'activity not in ["bar"]': make_factories_with_values("activity", "home", "Bar", None),
    'activity contains ["irrig", "riego"]': make_factories_with_values(
        "activity", "Drip irrigation", "Labriego", None
    ),
    "weight > 3 and order = 1": [
        make_customer_factory(weight=4, order=1),
        make_customer_factory(weight=2, order=1),
    ],
}


@pytest.mark.parametrize("condition", CUSTOMERS_BY_CONDITION)
def test_condition_selects_only_matching_customer(kb, condition):
    bills, inspections = zip(
        *(make_records(f"C{index}") for index, make_records in enumerate(CUSTOMERS_BY_CONDITION[condition])),
        strict=True,
    )
    rows = [
        ("C0", "2019-01-01", "no_access", None),
        *(inspection for customer_inspections in inspections for inspection in customer_inspections),
    ]
    results = midas_es.analyze(
        pd.concat(bills),
        inspections=pd.DataFrame(rows, columns=["customer_id", "date", "result", "note"]),
        kb=kb(f"{TERMS_SOURCE}{FALL_DEFINITIONS}rule it when {condition} then suspect"),
        as_of="2023-01-01",
    ).suspects
    assert [customer_id for customer_id in results["customer_id"] if " " not in customer_id] == ["C0"]
