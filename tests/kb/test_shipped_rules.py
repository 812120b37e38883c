"""The shipped knowledge base: its examples, formatting, coverage and accuracy on simulated data."""

import numpy as np
import pandas as pd
import pytest

import midas_es
from midas_es.engine.language.formatter import format_source
from midas_es.miners.symbols import TABLE_NAMES
from midas_es.pipeline.rule_loading import read_shipped_rule_files
from tests.support.monthly_customers import (
    add_meter_indexes,
    analyze_customers,
    make_customer_bills,
    make_normal_customers,
    update_last_bills,
)

# The bills of these stories do not determine the kind: they look like a lost phase or a stopped meter.
AMBIGUOUS_KIND_STORIES = {"season_vanished", "gas_without_power"}
# Low use alone makes no home a suspect, and a supply that is seldom read may be left undecided.
UNDETECTED_STORIES = {"low_among_neighbours", "seldom_read_factory"}


@pytest.fixture(scope="module")
def check_result():
    return midas_es.check()


@pytest.fixture(scope="module")
def simulated_results():
    dataset = midas_es.simulate(20_000, seed=7)
    results = midas_es.analyze(dataset.bills, transformers=dataset.transformers).results
    results = results.merge(dataset.truth, on="customer_id", suffixes=("", "_planted"))
    return results.assign(story=results["story"].astype(str), suspect=results["verdict"] == "suspect")


def test_shipped_examples_pass_without_lint_warnings(check_result):
    assert not check_result.failed_examples
    assert not check_result.warnings


def test_shipped_files_are_formatted():
    assert [
        name
        for name, text in read_shipped_rule_files().items()
        if format_source(text, table_names=TABLE_NAMES) != text
    ] == []


def test_every_rule_has_reason_and_example_and_every_symptom_an_inspection(check_result):
    for rule in check_result.knowledge_base.rules.values():
        assert rule.because, rule.name
        assert any(example.should_fire for example in rule.examples), rule.name
        assert rule.inspect or rule.points <= 0, rule.name


def analyze_rare_cases():
    """Return the rules that fire on the cases that the simulator has no story for, by expected rule."""
    set_back = add_meter_indexes(make_customer_bills())
    set_back.loc[30:, ["index_start", "index_end"]] -= 2000
    customers = {
        "back_to_normal": make_customer_bills().pipe(
            lambda bills: bills.assign(kwh=bills["kwh"] * ([1] * 12 + [2] * 12 + [1] * 12))
        ),
        "season_unknown": make_customer_bills("hotel", 9, 0.02, activity="hotel"),
        "fault_suspected": make_customer_bills(),
        "index_set_back": set_back,
        "multiplier_lowered": update_last_bills(
            make_customer_bills(drop=0.5, drop_month_count=8, multiplier=2), 8, multiplier=1
        ),
        "new_trade": update_last_bills(
            make_customer_bills(drop=0.6, drop_month_count=8, activity="bakery"), 8, activity="office"
        ),
        "no_recent_bills": make_customer_bills(months=60)[:30],
        "bills_are_stale": make_customer_bills()[:-15],
        "both_meters_at_rest": (
            zero_bills := update_last_bills(
                make_customer_bills(drop=1, drop_month_count=12, meter_id="A"), 6, meter_id="B"
            )
        ),
        "use_to_verify": zero_bills,
        "claim_open": make_customer_bills(drop=0.7, drop_month_count=8),
        "claim_to_verify": make_customer_bills(drop=0.7, drop_month_count=8),
        "net_metered": (
            exporting := update_last_bills(make_customer_bills(), 5, kwh=[-50, -90, -80, -20, 60])
        ),
        "exports_to_verify": exporting,
        "net_zero_to_verify": make_customer_bills(drop=1, drop_month_count=8, net_metering=True),
        "reading_awaited": update_last_bills(
            make_customer_bills(drop=0.65, drop_month_count=12), 1, kwh=1500
        ),
        "not_recovered": make_customer_bills(drop=0.7, drop_month_count=14),
        "season_vanished": update_last_bills(
            make_customer_bills("hotel", 24, 0.03).eval("kwh = kwh + 900"),
            12,
            kwh=np.resize([990, 1070, 1033], 12),
        ),
        "settled_decline": make_customer_bills("flat", 24, 0.03).pipe(
            lambda bills: bills.assign(kwh=bills["kwh"] * np.interp(bills.index, [0, 11], [1, 0.6]))
        ),
        "loss_already_found": make_customer_bills(drop=0.7, drop_month_count=8),
        "settled_by_a_visit": make_customer_bills("flat", noise=0, activity="home"),
    }
    visits = [("fault_suspected", 2, None, "meter possibly stuck"), ("settled_by_a_visit", 2, "clean", None)]
    visits.append(("loss_already_found", 1, "fraud", None))
    visits.append(("not_recovered", 9, "fraud", None))
    visits += [(name, 2, None, "owner says the house is empty") for name in ("claim_open", "claim_to_verify")]
    unbilled = make_customer_bills(zone="cut short", contract_end=pd.NaT)[:-6]
    customers["zone_unbilled"] = unbilled
    zone_customers = {f"neighbour {index}": unbilled for index in range(10)}
    return analyze_customers(customers | zone_customers | make_normal_customers(40), visits)["rules"][
        list(customers)
    ]


def test_every_rule_fires_on_synthetic_data(check_result, simulated_results):
    rare_rules = analyze_rare_cases()
    assert [name for name, rules in rare_rules.items() if name not in rules.split()] == []
    fired = set(" ".join([*simulated_results["rules"], *rare_rules]).split())
    # These need a region of their own, which test_billing_practices.py and test_other_supplies.py build.
    # test_event_rules.py and test_curve_rules.py cover the rules that need events or intervals.
    rules = check_result.knowledge_base.rules
    other_rules = {
        name for name, rule in rules.items() if rule.location.path.endswith(("events.rules", "curves.rules"))
    }
    assert rules.keys() - other_rules - fired == {
        "purchases_stopped",
        "region_moved",
        "holder_fraud_elsewhere",
        "holder_not_the_user",
        "written_verdict_stands",  # these two need a mined file
        "innocent_cause_stands",
    }


def test_planted_losses_are_suspects(simulated_results):
    recall = (
        simulated_results[simulated_results["loss"]]
        .groupby("story")["suspect"]
        .mean()
        .drop(list(UNDETECTED_STORIES))
    )
    assert recall[recall < 0.7].to_dict() == {}
    assert recall.mean() > 0.95


def test_planted_losses_get_correct_kind(simulated_results):
    true_positives = simulated_results[simulated_results["loss"] & simulated_results["suspect"]]
    is_correct = true_positives["kind"].astype(str) == true_positives["kind_planted"].astype(str)
    accuracy = is_correct.groupby(true_positives["story"]).mean().drop(list(AMBIGUOUS_KIND_STORIES))
    assert accuracy[accuracy < 0.5].to_dict() == {}
    assert accuracy.mean() > 0.9


def test_customers_without_loss_are_not_suspects(simulated_results):
    false_positive_rates = simulated_results[~simulated_results["loss"]].groupby("story")["suspect"].mean()
    false_positive_rates.pop("pending_case")  # its drop is real and unexplained; a campaign leaves it out
    assert false_positive_rates["ordinary"] < 0.01
    assert false_positive_rates[false_positive_rates > 0.04].to_dict() == {}


def test_decline_in_estimates_only_is_not_steady_decline():
    declining_bills = make_customer_bills("flat", noise=0.05, estimated=False)
    declining_bills.loc[26:, ["kwh", "estimated"]] = [(round(250 - 20 * month), True) for month in range(10)]
    rules = analyze_customers({"A": declining_bills} | make_normal_customers(40, estimated=False))["rules"][
        "A"
    ].split()
    assert "run_of_estimates" in rules
    assert "steady_decline" not in rules


def test_rule_firing_on_most_customers_produces_notice(kb):
    rules = kb("rule loose when kwh > 0 then add 20 points")
    bills = pd.concat(make_normal_customers(50), names=["customer_id"]).reset_index(0)
    [notice] = midas_es.analyze(bills, rules=rules).analysis_result.metadata.notices
    assert "`loose` fired on 100%" in str(notice)
