"""Tests of --events and --table through whole runs."""

import numpy as np
import pandas as pd
import pytest

import midas_es
from midas_es.common.errors import UsageError
from midas_es.miners.rules.features.wording import UNBOUND_VALUE
from midas_es.pipeline.options import list_input_paths
from midas_es.pipeline.training import load_training_data
from midas_es.workspace.inputs import resolve_inputs
from tests.support.partitioning import assert_analyses_equal, force_small_partitions

VISIT_DATE = pd.Timestamp("2025-10-15")
RULES = """
table payments
column method: text in payments
let cash_count = count(payments where method = "cash")
let lone_outage_count = count(events where not shared_outage)
rule cash when cash_count > 0 then add 1 point
rule lone when lone_outage_count > 0 then add 2 points
rule outage when any(events where event = "power_outage", last 6 months) then add 4 points
"""


@pytest.fixture(scope="module")
def region():
    return midas_es.simulate(200, 18, seed=2)


@pytest.fixture(scope="module")
def bills(region):
    return region.bills[
        ["customer_id", "period_start", "period_end", "kwh", "meter_id", "service", "transformer_id"]
    ]


@pytest.fixture(scope="module")
def kb_directory(tmp_path_factory):
    (directory := tmp_path_factory.mktemp("kb")).joinpath("own.rules").write_text(RULES)
    return directory


@pytest.fixture(scope="module")
def options(region, kb_directory):
    """Return events that are keyed by meter, and a table with rows in only one partition."""
    events = region.events.assign(meter_id="M0" + region.events["customer_id"].str[1:]).drop(
        columns="customer_id"
    )
    payments = pd.DataFrame({"customer_id": "C00007", "date": ["2025-03-01"] * 2, "method": "cash"})
    return {"kb": kb_directory, "events": events, "tables": {"payments": payments}}


@pytest.fixture(scope="module")
def analysis(bills, options):
    return midas_es.analyze(bills, **options)


@pytest.mark.parametrize("on_disk", [False, True])
def test_partitioning_and_row_order_do_not_change_results(bills, options, analysis, monkeypatch, on_disk):
    force_small_partitions(monkeypatch, on_disk)
    monkeypatch.setattr("midas_es.pipeline.data_loading.MAX_IN_MEMORY_ROW_COUNT", 1000 if on_disk else 10**6)
    firing_counts = analysis.analysis_result.firing_counts
    assert firing_counts["cash"] == 1 < firing_counts["lone"] < firing_counts["outage"]
    assert_analyses_equal(midas_es.analyze(bills, **options), analysis)
    shuffled = midas_es.analyze(
        bills, **options | {"events": options["events"].sample(frac=1, random_state=0)}
    )
    pd.testing.assert_frame_equal(shuffled.results, analysis.results)


def test_simulated_events_mark_onsets_and_have_innocent_counterparts(region):
    events = region.events.merge(region.truth, on="customer_id")
    faults = events[events["event"] == "meter_fault"]
    assert len(faults)
    assert (faults["date"] == faults["onset"]).all()
    assert set(events.loc[~events["loss"], "event"]) >= {
        "terminal_cover_opened",
        "power_outage",
        "work_order",
    }


def test_absent_table_is_unknown_and_undeclared_table_is_usable(bills, options, kb_directory):
    assert midas_es.facts(bills, ["cash_count"], kb=kb_directory)["cash_count"].isna().all()
    tables = {"calls": options["tables"]["payments"]}
    analysis = midas_es.analyze(
        bills, kb=kb_directory, tables=tables, where='any(calls where method = "cash")'
    )
    assert analysis.results["customer_id"].tolist() == ["C00007"]


@pytest.fixture(scope="module")
def mining_options(region, kb_directory):
    """Return visits that find a fraud exactly where a seal was ordered before them."""
    customer_ids = region.truth["customer_id"]
    is_fraud = np.arange(len(customer_ids)) % 3 == 0
    visits = pd.DataFrame({"customer_id": customer_ids, "date": VISIT_DATE})
    return {
        "kb": kb_directory,
        "inspections": visits.assign(result=np.where(is_fraud, "fraud", "clean")),
        "tables": {"jobs": visits.assign(date="2025-08-01", kind=np.where(is_fraud, "seal", "reading"))},
        "events": region.events,
    }


def test_training_features_ignore_events_from_visit_day_on(bills, mining_options):
    visits = mining_options["inspections"]
    frauds = visits.loc[visits["result"] == "fraud", ["customer_id", "date"]].assign(event="bypass")

    def count_bypass_days(day_offset):
        events = frauds.assign(date=VISIT_DATE + pd.Timedelta(days=day_offset))
        data = load_training_data(bills, mining_options | {"events": events}, include_features=True)
        [candidate] = [item for item in data.candidates if item.name == "bypass_days"]
        assert (
            str(candidate.wording.get_clause())
            == f"the number of days with any bypass alarm is {UNBOUND_VALUE}"
        )
        return data.training_set.features["bypass_days"].sum()

    assert (count_bypass_days(-1), count_bypass_days(0)) == (len(frauds), 0)


def test_mined_file_declares_own_table_and_loads_without_data(bills, mining_options, kb_directory, tmp_path):
    path, options = tmp_path / "mined.rules", mining_options | {"events": None}
    midas_es.mine(bills[["customer_id", "period_end", "kwh", "service"]], path, max_rules=1, **options)
    assert "table jobs\ncolumn kind: text in jobs\n" in path.read_text("utf-8")
    assert not midas_es.check(kb=kb_directory, rules=path).failed_examples


@pytest.mark.parametrize("name", ["gas", "services", "transformers", "notes", "intervals", "days", "a b", ""])
def test_reserved_table_name_is_refused(bills, kb_directory, name):
    with pytest.raises(UsageError) as raised:
        midas_es.analyze(bills, kb=kb_directory, tables={name: "unread.csv"})
    assert raised.value.message.id == "options.invalid-table-name"


def test_workspace_supplies_events_and_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "midas.toml").write_text(
        '[inputs]\nbills = "b.csv"\nevents = ["e.csv"]\ntables = { orders = "o.csv", calls = "c.csv" }'
    )
    paths = list_input_paths(*resolve_inputs(None, {"tables": {"calls": "newer.csv"}}))
    assert sorted(map(str, paths)) == ["b.csv", "e.csv", "newer.csv", "o.csv"]


def test_explain_shows_earlier_events_with_edited_codes(cli, bills, tmp_path):
    bills.to_parquet(tmp_path / "bills.parquet")
    (tmp_path / "kb").mkdir()
    (tmp_path / "kb/own.rules").write_text(RULES)
    (tmp_path / "kb/event_codes.toml").write_text('[texts]\nbypass = ["<i>7"]')
    (tmp_path / "events.csv").write_text(
        "customer_id,date,event\nC00007,2025-02-13,<i>7\nC00007,2025-09-01,tamper"
    )
    (tmp_path / "payments.csv").write_text("customer_id,date,method\nC00007,2025-02-13,cash")
    arguments = ["explain", "bills.parquet", "C00007", "--events", "events.csv", "--as-of", "2025-09-01"]
    text = cli(*arguments, "--table", "payments=payments.csv").stdout
    assert "Bypass alarm: 2025-02-13 (<i>7)" in text
    assert "cash" in text
    assert "tamper alarm" not in text
    assert cli(*arguments, "--out", "page.html").exit_code == 0
    assert "<b>Bypass alarm</b> 2025-02-13 (&lt;i&gt;7)" in (tmp_path / "page.html").read_text("utf-8")
    assert "orders=orders.csv" in cli(*arguments, "--table", "payments.csv").stderr


def test_holder_id_declared_as_number_works_with_shipped_rules(bills, tmp_path):
    (path := tmp_path / "own.rules").write_text(
        "column holder_id: number in customers\nlet next_id = holder_id + 1"
    )
    customers = pd.DataFrame({"customer_id": ["C00001", "C00002"], "holder_id": ["17", "0"]})
    facts = midas_es.facts(bills[:100], ["next_id", "holder_is_placeholder"], customers=customers, rules=path)
    assert facts[["next_id", "holder_is_placeholder"]][:2].to_numpy().tolist() == [[18, False], [1, True]]
