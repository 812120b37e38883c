import pandas as pd
import pytest

import midas_es
from midas_es.campaigns.exclusions import EXCLUSION_LABELS, ExclusionReason
from midas_es.pipeline import partition_store
from tests.support.monthly_bills import make_inspections, make_monthly_bills

RULES = """
rule named when customer_id contains "S" then add 20 points and suspect
rule sure when customer_id = "S-sure" then add 80 points
"""


def make_bills_with_drop(name, daily_kwh):
    return make_monthly_bills(name, [daily_kwh] * 24 + [0] * 12)


@pytest.fixture
def build_plan(kb):
    def run_campaign(bills, visits, rules="", **options):
        return midas_es.campaign(pd.concat(bills), visits, kb=kb(RULES + rules), **options).planned

    return run_campaign


def list_ids_by_priority(plan):
    return plan.visits.sort_values("priority")["customer_id"].tolist()


@pytest.fixture(scope="module")
def mixed_bills():
    suspects = [make_bills_with_drop(f"S{number:02}", number + 1) for number in range(60)]
    return [pd.concat([*suspects, *(make_monthly_bills(f"N{number}", [5] * 36) for number in range(40))])]


def test_campaign_ranks_suspects_by_expected_energy(build_plan):
    bills = [
        make_bills_with_drop("S-small", 10),
        make_bills_with_drop("S-sure", 10),
        make_bills_with_drop("S-large", 1000),
        make_bills_with_drop("S-middling", 20),
    ]
    plan = build_plan(bills, 3)
    assert list_ids_by_priority(plan) == ["S-large", "S-sure", "S-middling"]
    assert plan.exclusion_counts == {EXCLUSION_LABELS[ExclusionReason.OVER_CAPACITY]: 1}


def test_campaign_recovers_more_simulated_energy_than_score_order():
    region = midas_es.simulate(2000, seed=5)
    campaign = midas_es.campaign(region.bills, 20, random_share=0)
    suspects = campaign.analysis.suspects.merge(region.truth.query("loss"), "left", "customer_id")
    assert (suspects["unbilled_kwh"] / suspects["lost_kwh"] - 1).abs().median() < 0.15
    lost_kwh = suspects.set_index("customer_id")["lost_kwh"]
    assert lost_kwh[campaign.visits["customer_id"]].sum() > lost_kwh.head(20).sum()


def test_campaign_uses_fitted_probability_as_likelihood(build_plan):
    plan = build_plan([make_bills_with_drop("S", 10)], 1, "base_rate 20%")
    assert plan.visits[["likelihood", "expected_kwh"]].to_numpy().tolist() == [[0.5, 1825]]
    assert not any(warning.id == "campaign-plan.unfitted-points" for warning in plan.warnings)


def test_campaign_gives_no_likelihood_without_fitted_points(build_plan):
    plan = build_plan([make_bills_with_drop("S", 10)], 1)
    assert plan.visits[["likelihood", "expected_kwh"]].isna().all(axis=None)
    assert plan.warnings[0].id == "campaign-plan.unfitted-points"


def test_campaign_spreads_each_crews_stops_over_working_days(build_plan, mixed_bills):
    visits = build_plan(mixed_bills, 10, crews=2, per_day=2, date="2026-01-08").visits  # a Thursday
    assert visits["date"].dt.day.tolist() == [8, 8, 9, 9, 12] * 2
    assert build_plan(mixed_bills, 1, per_day=2, date="2026-01-10").visits["date"].dt.day.tolist() == [12]
    with pytest.raises(midas_es.InputError) as raised:
        build_plan(mixed_bills, 60, per_day=1, date="2026-09-01")
    assert raised.value.message.id == "campaign.schedule-too-long"


def test_campaign_sends_billing_errors_to_desk_and_fills_their_visits(build_plan):
    bills = [make_bills_with_drop("S-billing", 90), make_bills_with_drop("S-other", 10)]
    rule = 'rule short when customer_id = "S-billing" then conclude possible_billing_error'
    plan = build_plan(bills, 1, rule)
    assert (list_ids_by_priority(plan), plan.desk_checks["customer_id"].tolist()) == (
        ["S-other"],
        ["S-billing"],
    )
    assert plan.exclusion_counts == {EXCLUSION_LABELS[ExclusionReason.DESK_CHECK]: 1}
    plan = build_plan(bills, 1, rule, desk_check=False)
    assert (list_ids_by_priority(plan), len(plan.desk_checks)) == (["S-billing"], 0)
    plan = build_plan(bills, 1, rule, inspections=make_inspections(("S-billing", "2025-12-20", "fault")))
    assert plan.desk_checks.empty


def test_campaign_visits_suspect_with_unknown_energy(build_plan):
    bills = [
        make_bills_with_drop("S-low", 10),
        make_bills_with_drop("S-high", 30),
        make_monthly_bills("S-unknown", [10] * 36),
    ]
    assert list_ids_by_priority(build_plan(bills, 3)) == ["S-high", "S-unknown", "S-low"]
    unknown = [make_monthly_bills("S-a", [10] * 36), make_monthly_bills("S-sure", [10] * 36)]
    assert list_ids_by_priority(build_plan(unknown, 3, price=0.1, cost=50)) == ["S-sure", "S-a"]


def test_campaign_excludes_unprofitable_visits(build_plan):
    plan = build_plan(
        [make_bills_with_drop("S-a", 10), make_bills_with_drop("S-b", 9)],
        5,
        "base_rate 20%",
        price=0.1,
        cost=180,
    )
    assert list_ids_by_priority(plan) == ["S-a"]
    assert plan.exclusion_counts == {EXCLUSION_LABELS[ExclusionReason.UNPROFITABLE]: 1}


@pytest.mark.parametrize(
    ("past_visits", "is_visited"),
    [
        ([("2025-10-01", "clean")], False),
        ([("2025-01-01", "clean")], True),
        ([("2025-12-20", "no_access")], False),
        ([("2025-11-20", "no_access")], True),
        ([("2025-12-01", "pending")], False),
        ([("2025-11-01", "pending"), ("2025-11-20", "no_access")], True),
        ([("2024-01-01", "clean"), ("2025-12-01", "pending")], False),
        ([(None, "clean")], True),
        ([("2026-01-01", "pending")], False),
        ([("2026-02-01", "fraud")], False),
    ],
)
def test_campaign_excludes_recent_and_future_visits(build_plan, past_visits, is_visited):
    inspections = make_inspections(*(("S", *visit) for visit in past_visits))
    plan = build_plan([make_bills_with_drop("S", 10)], 1, inspections=inspections, as_of="2026-01-01")
    assert len(plan.visits) == is_visited
    assert sum(plan.exclusion_counts.values()) == (not is_visited)


@pytest.mark.parametrize(
    ("past_visits", "options", "is_visited", "is_expired"),
    [
        ([("2025-10-04", "pending")], {}, False, False),
        ([("2025-10-03", "pending")], {}, True, True),
        ([("2025-10-04", "pending")], {"date": "2026-01-02"}, True, True),
        ([("2025-10-03", "pending")], {"pending_days": 91}, False, False),
        ([("2023-03-01", "pending"), ("2025-12-01", "pending")], {}, False, False),
        ([("2023-03-01", "pending"), ("2023-04-01", "clean")], {}, True, False),
        ([("2025-08-01", "clean"), ("2025-09-01", "pending")], {}, False, True),
        ([(None, "pending")], {}, True, True),
        ([(None, "pending"), ("2025-12-01", "pending")], {}, False, False),
        ([(None, "pending"), ("2024-01-01", "clean")], {}, True, False),
    ],
)
def test_campaign_reports_expired_pending_visit(build_plan, past_visits, options, is_visited, is_expired):
    plan = build_plan(
        [make_bills_with_drop("S", 10)],
        1,
        inspections=make_inspections(*(("S", *visit) for visit in past_visits)),
        **options,
    )
    assert len(plan.visits) == is_visited
    assert plan.expired_pending == ("S",) * is_expired


def test_campaign_reports_expired_visits_without_changing_sample(build_plan, mixed_bills, monkeypatch):
    bills, ids = (
        [*mixed_bills, make_monthly_bills("gone", [5] * 6)],
        ["S07", "gone", *(f"N{index}" for index in range(40))],
    )
    expected = build_plan(bills, 120, random_share=0.5).visits
    monkeypatch.setattr(partition_store, "MAX_CUSTOMERS_PER_PARTITION", 30)
    inspections = make_inspections(*((customer_id, "2024-01-01", "pending") for customer_id in ids))
    plan = build_plan(bills, 120, random_share=0.5, inspections=inspections)
    assert plan.expired_pending == ("S07", *sorted(ids[1:]))
    pd.testing.assert_frame_equal(plan.visits, expected)


def test_campaign_never_treats_unknown_energy_as_unprofitable(build_plan):
    plan = build_plan(
        [make_bills_with_drop("S-small", 1), make_monthly_bills("S-unknown", [10] * 36)],
        2,
        price=0.1,
        cost=50,
    )
    assert list_ids_by_priority(plan) == ["S-unknown"]


def test_campaign_counts_unvisited_undecided_customers(build_plan):
    bills = [
        make_bills_with_drop("S", 10),
        *(make_monthly_bills(name, [5] * 36) for name in ("U1", "U2", "N")),
    ]
    assert build_plan(bills, 3, 'rule fine when customer_id = "N" then clear').undecided_count == 2


@pytest.mark.parametrize(
    ("visit_count", "suspect_count", "random_count"), [(19, 19, 0), (20, 19, 1), (59, 57, 2), (900, 60, 3)]
)
def test_campaign_samples_and_marks_one_visit_in_twenty(
    build_plan, mixed_bills, visit_count, suspect_count, random_count
):
    rows = build_plan(mixed_bills, visit_count).visits
    assert (
        rows["customer_id"].str[0].tolist() == rows["chosen_as"].map({"suspect": "S", "random": "N"}).tolist()
    )
    assert (len(rows), (rows["chosen_as"] == "random").sum()) == (suspect_count + random_count, random_count)


def test_campaign_sample_depends_on_seed_and_not_on_partitions(build_plan, mixed_bills, monkeypatch):
    expected = build_plan(mixed_bills, 40, crews=3, random_share=0.25).visits
    assert set(build_plan(mixed_bills, 40, random_share=0.25, seed=1).visits["customer_id"]) != set(
        expected["customer_id"]
    )
    monkeypatch.setattr(partition_store, "MAX_CUSTOMERS_PER_PARTITION", 30)
    pd.testing.assert_frame_equal(build_plan(mixed_bills, 40, crews=3, random_share=0.25).visits, expected)


def test_campaign_never_samples_former_or_recently_visited_customers(build_plan):
    other_bills = [make_monthly_bills(name, [5] * 36) for name in ("here", "called on")]
    other_bills += [
        make_monthly_bills("gone", [5] * 6),
        make_monthly_bills("ended", [5] * 35, contract_end=pd.Timestamp("2025-11-30")),
    ]
    bills = [*other_bills, *(make_bills_with_drop(f"S{number}", 5) for number in range(4))]
    inspections = make_inspections(("called on", "2025-12-01", "clean"))
    rows = build_plan(bills, 8, random_share=0.5, inspections=inspections).visits
    assert rows["customer_id"][rows["chosen_as"] == "random"].tolist() == ["here"]


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"visits": 0}, "whole number"),
        ({"visits": 2.5}, "whole number"),
        ({"crews": -1}, "--crews"),
        ({"pending_days": 0}, "--pending-days"),
        ({"per_day": 0}, "--per-day"),
        ({"price": 0.2}, "both --price"),
        ({"price": float("nan"), "cost": 1}, "above 0"),
        ({"random_share": 5}, "as in 0.05"),
        ({"date": "1/2/2026"}, "--date 1/2/2026 is not a date"),
        ({"date": "2062-01-01"}, "Check the year"),
    ],
)
def test_campaign_rejects_invalid_option_with_instruction(build_plan, options, expected_text):
    with pytest.raises(midas_es.InputError, match=expected_text):
        build_plan([make_bills_with_drop("S", 10)], **{"visits": 1} | options)
