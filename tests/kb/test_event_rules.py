"""Tests of the shipped rules about meter events."""

import pandas as pd
import pytest

import midas_es
from midas_es.engine.knowledge_base import build_knowledge_base
from midas_es.miners.symbols import TABLE_NAMES
from midas_es.pipeline.rule_loading import read_shipped_rule_files
from tests.support.hourly_curves import make_curve, make_rows, scale_curve
from tests.support.monthly_customers import (
    analyze_customers,
    make_customer_bills,
    make_normal_customers,
    update_last_bills,
)

SOURCE = read_shipped_rule_files()["events.rules"]
RULE_NAMES = build_knowledge_base({"a.rules": SOURCE}, table_names=TABLE_NAMES).rules.keys()
ONSET = "2024-05-02"
FALL, STEADY = make_customer_bills(drop=0.6, drop_month_count=8), make_customer_bills()
STOPPED = make_customer_bills(drop=1, drop_month_count=8)
COVER, OUTAGE, DISCONNECT = ((ONSET, name) for name in ("cover_opened", "power_outage", "disconnect"))
MONTH_ENDS = [str(date.date()) for date in pd.date_range("2023-06-01", "2024-11-30", freq="ME")]
# By customer: the bills, the events, and the rules of events.rules that fire.
CASES = {
    "cover": (FALL, [COVER, OUTAGE, (ONSET, "magnetic_field")], {"fall_after_cover_event"}),
    "cover without fall": (STEADY, [COVER, (ONSET, "bypass")], set()),
    "cover long before": (FALL, [("2023-03-01", "cover_opened")], set()),
    "cover in vacancy": (FALL, [COVER], set()),
    "work order event": (FALL, [COVER, ("2024-04-30", "work_order")], {"cover_opened_for_work"}),
    "work order row": (FALL, [COVER], {"cover_opened_for_work"}),
    "pending visit": (FALL, [("2024-05-16", "cover_opened")], {"cover_opened_for_work"}),
    "new meter": (
        update_last_bills(FALL.assign(meter_id="A"), 8, meter_id="B"),
        [COVER],
        {"cover_opened_for_work"},
    ),
    "loose switch": (FALL, [(date, "cover_opened") for date in MONTH_ENDS], {"cover_switch_chatters"}),
    "magnet": (FALL, [(ONSET, "magnetic_field")], {"fall_after_tamper_event"}),
    "frequent alarms": (STEADY, [(date, "bypass") for date in MONTH_ENDS], {"repeated_tamper_events"}),
    "lone outage": (FALL, [("2024-05-09", "power_outage")], {"fall_after_lone_outage_event"}),
    "shared outage": (FALL, [OUTAGE], set()),
    "own transformer": (FALL.assign(transformer_id="T2"), [OUTAGE], set()),
    "fault": (FALL, [(ONSET, "meter_fault")], {"fall_after_fault_event"}),
    "reverse flow": (FALL, [(ONSET, "reverse_flow")], {"fall_after_reverse_flow_event"}),
    "use while cut off": (STEADY, [DISCONNECT], {"use_after_disconnect_event"}),
    "reconnected": (STEADY, [DISCONNECT, (ONSET, "reconnect")], set()),
    "limiter": (STEADY, [(ONSET, "prime:2:4")], set()),
    "later order": (STEADY, [DISCONNECT, ("2024-05-20", "work_order")], {"reconnection_not_logged"}),
    "cut off": (STOPPED, [DISCONNECT], {"disconnected_supply"}),
    "outlet voltage": (
        STOPPED,
        [DISCONNECT, ("2024-07-01", "prime:4:9")],
        {"disconnected_supply", "voltage_after_disconnect_event"},
    ),
}


@pytest.fixture(scope="module")
def results():
    customers = make_normal_customers(30) | {name: case[0] for name, case in CASES.items()}
    customers = {
        name: bills if "transformer_id" in bills else bills.assign(transformer_id="T1")
        for name, bills in customers.items()
    }
    events = [(name, *event) for name, case in CASES.items() for event in case[1]]
    return analyze_customers(
        customers,
        [("cover in vacancy", 6, None, "vivienda deshabitada"), ("pending visit", 8, "pending", None)],
        events=pd.DataFrame(events, columns=["customer_id", "date", "event"]),
        tables={"orders": pd.DataFrame({"customer_id": ["work order row"], "date": ["2024-05-03"]})},
    )


def test_event_rules_fire_only_on_expected_supplies(results):
    actual = {name: RULE_NAMES & set(results["rules"][name].split()) for name in CASES}
    assert actual == {name: case[2] for name, case in CASES.items()}
    assert set().union(*actual.values()) == RULE_NAMES


def test_event_alone_makes_no_suspect(results):
    names = ["cover without fall", "frequent alarms", "reconnected", "limiter", "later order", "cut off"]
    assert results["verdict"][names].tolist() == ["clear"] * len(names)
    assert results["verdict"][["cover", "use while cut off"]].tolist() == ["suspect"] * 2
    assert results["verdict"]["outlet voltage"] == "undecided"


def test_use_after_disconnect_event_counts_intervals_in_month_of_disconnection():
    curve = make_curve(60)
    zero_curve = scale_curve(curve, 0, slice(40, None))
    curves = {"in_use": curve, "zero": zero_curve}
    for name, gap_value in {"zero_filled_gap": 0, "missing_rows": float("nan")}.items():
        curves[name] = zero_curve.copy()
        curves[name][33:42] = gap_value
        curves[name][42, 0] = curve[33:40].sum()  # Energy from before the disconnection, reported late.
    events = pd.DataFrame({"customer_id": list(curves), "date": "2024-02-10", "event": "disconnect"})
    actual = get_fired_event_rules(make_rows(curves), events)
    expected = {name: {"disconnected_supply"} for name in curves} | {"in_use": {"use_after_disconnect_event"}}
    assert actual == expected


def get_fired_event_rules(rows, events):
    """Return the rules of events.rules that fire on `rows` and `events`, by customer."""
    results = midas_es.analyze(rows, events=events).results.set_index("customer_id")
    return {name: RULE_NAMES & set(rules.split()) for name, rules in results["rules"].items()}


@pytest.mark.parametrize("layout", ["hourly", "daily", "index"])
def test_use_after_disconnect_event_ignores_late_energy_across_month_end(layout):
    curve = make_curve(121)
    curves = {"in_use": curve}
    for gap_end in 33, 45, 65:
        for name, gap_value in {"zero_filled_gap": 0, "missing_rows": float("nan")}.items():
            late_curve = scale_curve(curve, 0, slice(27, None))
            late_curve[19:gap_end] = gap_value
            late_curve[gap_end, 0] = curve[19:27].sum()
            curves[f"{name}_{gap_end}"] = late_curve
    curves["resumed_use"] = curves["missing_rows_33"].copy()
    curves["resumed_use"][70::2] = curve[70::2]
    rows = make_rows(curves)
    if layout != "hourly":
        dates = rows["period_start"].dt.normalize().rename("date")
        rows = rows.groupby(["customer_id", dates])["kwh"].sum().reset_index()
    if layout == "index":
        rows = rows.assign(index_end=rows.groupby("customer_id")["kwh"].cumsum()).drop(columns="kwh")
    events = pd.DataFrame({"customer_id": list(curves), "date": "2024-01-28", "event": "disconnect"})
    expected = {name: {"disconnected_supply"} for name in curves}
    expected |= {name: {"use_after_disconnect_event"} for name in ("in_use", "resumed_use")}
    assert get_fired_event_rules(rows, events) == expected


def test_disconnect_event_on_orders_same_day_events_by_hour():
    # By customer: the times of the reconnections, the time of the disconnection, and the expected rules.
    cases = {
        "in_use": (["09:00"], "18:00", {"use_after_disconnect_event"}),
        "zero": (["09:00"], "18:00", {"disconnected_supply"}),
        "reconnected": (["18:00"], "09:00", set()),
        "reconnected_twice": (["09:00", "20:00"], "18:00", set()),
        "same_time": (["09:00"], "09:00", set()),
        "missing_hour": (["00:00"], "00:00", set()),
    }
    curve = make_curve(60)
    curves = dict.fromkeys(cases, curve) | {"zero": scale_curve(curve, 0, slice(41, None))}
    event_rows = [(name, f"2024-02-10 {case[1]}", "disconnect") for name, case in cases.items()]
    event_rows += [
        (name, f"2024-02-10 {time}", "reconnect") for name, case in cases.items() for time in case[0]
    ]
    events = pd.DataFrame(event_rows, columns=["customer_id", "date", "event"])
    assert get_fired_event_rules(make_rows(curves), events) == {name: case[2] for name, case in cases.items()}
