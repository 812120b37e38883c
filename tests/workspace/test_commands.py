import shutil
from pathlib import Path

import pandas as pd
import pytest

import midas_es
from midas_es import InputError
from midas_es.api import campaign as campaign_api
from midas_es.reports.comparison_view import describe_drop
from midas_es.workspace.database import read_history
from midas_es.workspace.runs import read_latest_rule_files
from tests.support.detector_datasets import make_monthly_bills
from tests.support.sample_district import DISTRICT_RULES
from tests.support.workspace import HISTORY_PATH, read_stored_rows, record_lines, store_visits

VISIT_RULES = """
rule visited
  when any(inspections where result != "pending")
  then conclude drop_explained
"""
FALLEN_USE, STEADY_USE = [10] * 17 + [3] * 7, [10] * 24
DAILY_KWH_BY_ID = {
    "A": FALLEN_USE,
    "B": FALLEN_USE,
    "C": FALLEN_USE,
    "late": [10] * 20 + [3] * 4,
    "recovered": [10] * 17 + [5] * 6 + [20],
    "steady": STEADY_USE,
}
EARLIER_DATE = "2022-12-01"  # a month before the default day


def write_bills(daily_kwh_by_id):
    tables = [
        make_monthly_bills(daily_kwh, customer_id) for customer_id, daily_kwh in daily_kwh_by_id.items()
    ]
    pd.concat(tables).to_csv("region.csv", index=False)


def get_changes(analysis):
    changes = analysis.comparison.changes.set_index("customer_id")
    return changes["drop_cause"].astype("str").fillna(changes["change"].astype("str")).to_dict()


@pytest.fixture(autouse=True)
def region(workspace_directory):
    Path("kb").mkdir()
    Path("kb/own.rules").write_text(DISTRICT_RULES + VISIT_RULES, "utf-8")
    write_bills(DAILY_KWH_BY_ID)


def test_commands_with_bills_ignore_the_workspace():
    Path("midas.toml").write_text("not TOML")
    assert "change" not in midas_es.analyze("region.csv").results
    assert not midas_es.campaign("region.csv", 2).is_stored
    assert not HISTORY_PATH.exists()


def test_analyze_compares_with_last_run_on_an_earlier_day(cli):
    assert set(get_changes(midas_es.analyze(as_of=EARLIER_DATE)).values()) == {"new"}
    record_lines("A,,,2022-11-20,fraud,,", "steady,,,2022-12-05,clean,,")  # the first comes in late
    write_bills({name: daily_kwh for name, daily_kwh in DAILY_KWH_BY_ID.items() if name != "B"})
    analysis = midas_es.analyze()
    assert get_changes(analysis) == {
        "A": "loss_found",
        "B": "absent",
        "C": "persisting",
        "late": "new",
        "recovered": "lower_score",
    }
    dropped_rows = analysis.comparison.select_changes("dropped").to_dict("records")
    assert [describe_drop(row).id for row in dropped_rows] == [
        "drop.loss-found",
        "drop.absent",
        "drop.ceased-rules",
    ]
    output = cli("analyze", "--out", "results.csv", "--out", "results.xlsx", "--out", "results.html").stdout
    assert "1 new, 1 persisting, 3 dropped" in output
    changes = pd.read_csv("results.csv", index_col="customer_id")["change"].dropna().to_dict()
    assert changes == {"A": "dropped", "C": "persisting", "late": "new", "recovered": "dropped"}


def test_filtered_run_neither_drops_others_nor_becomes_their_baseline():
    midas_es.analyze(as_of="2022-11-30")
    assert get_changes(midas_es.analyze(as_of=EARLIER_DATE, where='customer_id = "A"')) == {"A": "persisting"}
    assert get_changes(midas_es.analyze())["B"] == "persisting"


def test_analyze_stores_rule_text_and_reports_its_change():
    midas_es.analyze(as_of=EARLIER_DATE)
    Path("kb/own.rules").write_text(text := DISTRICT_RULES.replace("score >= 20", "score >= 30"), "utf-8")
    analysis = midas_es.analyze()
    assert (analysis.comparison.have_rules_changed, get_changes(analysis)["A"]) == (True, "undecided")
    with read_history(HISTORY_PATH) as connection:
        assert list(read_latest_rule_files(connection).values()) == [text]


def test_analyze_against_lists_whom_an_edit_adds_and_drops(cli):
    shutil.copytree("kb", "before")
    Path("kb/own.rules").write_text(
        DISTRICT_RULES.replace("fall >= 40%", "fall between 10% and 60%"), "utf-8"
    )
    assert get_changes(midas_es.analyze("region.csv", against="before")) == {
        **dict.fromkeys("ABC", "lower_score"),
        "late": "persisting",
        "recovered": "new",
    }
    assert "No longer firing: lasting_drop" in cli("analyze", "region.csv", "--against", "before").stdout
    assert not HISTORY_PATH.exists()


@pytest.mark.parametrize("date", [None, "2023-01-09"])
def test_campaign_replaces_plan_of_same_date_until_it_has_a_result(date):
    first_ids = midas_es.campaign(None, 2, date=date).visits["customer_id"].tolist()
    second = midas_es.campaign(None, 3, date=date)
    assert second.replaced_count == 2
    assert set(first_ids) < {*second.visits["customer_id"]} == {*midas_es.export()["customer_id"]}
    record_lines(f"{first_ids[0]},,,,no_access,,")
    third = midas_es.campaign(None, 3, date=second.planned.date)
    assert (third.replaced_count, len(third.visits)) == (0, 1)
    assert read_stored_rows("customer_id", "rules") == [
        (name, "lasting_drop") for name in ("A", "B", "C", "late")
    ]


def test_campaign_dry_run_stores_nothing(cli):
    assert cli("campaign", "--visits", 2, "--cost", 1, "--out", "list.csv", "--dry-run").exit_code == 0
    assert (len(pd.read_csv("list.csv")), HISTORY_PATH.exists()) == (2, False)


def test_campaign_stores_nothing_if_its_list_cannot_be_written():
    with pytest.raises(InputError) as raised:
        midas_es.campaign(None, 2, out="region.csv")
    assert raised.value.message.id == "files.output-is-input"
    assert midas_es.export().empty


def test_campaign_is_planned_again_after_a_concurrent_one(monkeypatch):
    plan_campaign = campaign_api.plan_campaign

    def plan_during_other_campaign(*arguments):
        monkeypatch.setattr(campaign_api, "plan_campaign", plan_campaign)
        store_visits(["A", "B"], pd.Timestamp("2023-01-02").date())
        return plan_campaign(*arguments)

    monkeypatch.setattr(campaign_api, "plan_campaign", plan_during_other_campaign)
    assert set(midas_es.campaign(None, 4).visits["customer_id"]) == {"C", "late"}


def test_recorded_visits_feed_other_commands(cli):
    record_lines("A,,,2022-12-05,fraud,,", "steady,,,2022-12-05,clean,,")
    Path("extra.csv").write_text("customer_id,date,result\nB,2022-12-06,fault\n")
    assert midas_es.evaluate(inspections="extra.csv").metrics.inspections == 3
    assert "2022-12-05  fraud" in cli("explain", "A").stdout
    assert "2 rows of inspections" in cli("mine", "--out", "mined.rules").stdout
    assert cli("facts", "--out", "facts.csv").exit_code == cli("evaluate").exit_code == 0


def test_case_file_has_price_recorded_figures_planned_visit_and_past_verdicts(cli):
    for date in "2022-03-01", "2022-11-01", EARLIER_DATE:
        midas_es.analyze(as_of=date)
    record_lines("C,2022-12-05,fraud,1500,4321", header="customer_id,date,result,recovered_kwh,reading_found")
    midas_es.campaign(None, 3, date="2023-01-09", plan_out="plan.html")
    detail = midas_es.explain(None, "A").customer_detail
    assert [(str(verdict.date), verdict.suspect_score is not None) for verdict in detail.past_verdicts] == [
        ("2022-03-01", False),
        ("2022-11-01", True),
        (EARLIER_DATE, True),
    ]
    assert [(str(visit.date), visit.result) for visit in detail.visits] == [("2023-01-09", "pending")]
    page = Path("plan.html").read_text("utf-8")
    assert "2022-11-01 to 2022-12-01: suspect in 2 analyses" in page
    assert f"{detail.loss_estimate.kwh * 0.2:,.0f} EUR" in page
    output = cli("explain", "C", "--bills").stdout
    assert "fraud, reading 4,321, 1,500 kWh recovered" in output
    assert "2022-12-01 2022-12-31   31     93" in output


def test_campaign_reads_history_for_case_files_while_its_changes_exceed_the_cache(monkeypatch):
    store_campaign = campaign_api.store_campaign

    def store_with_large_checksum(connection, date, _, visits):
        return store_campaign(connection, date, "x" * 5_000_000, visits)

    monkeypatch.setattr(campaign_api, "store_campaign", store_with_large_checksum)
    monkeypatch.setattr("midas_es.workspace.database.LOCK_TIMEOUT_SECONDS", 0.1)
    assert midas_es.campaign(None, 2, out="sheets.html").is_stored


def test_output_cannot_replace_input_of_workspace(cli):
    result = cli("analyze", "--rejects", "region.csv")
    assert (result.exit_code, "is an input" in result.stderr) == (1, True)
