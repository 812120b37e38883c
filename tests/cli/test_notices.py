"""Every command that reads bills shows the same notices."""

import json
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest

import midas_es
from midas_es.common.messages import render_messages
from midas_es.engine.inference.session import run_inference
from midas_es.pipeline import partition_store, run, sampling, scoring
from tests.support.monthly_bills import make_inspections, make_monthly_bills
from tests.support.partitioning import force_small_partitions, make_dirty_dataset

RULES = """
rule too_common when mean(daily_kwh) > 20 then add 20 points and suspect
rule rare when mean(daily_kwh) > 115 then add 20 points
rule weak when mean(daily_kwh) > 0 then add 19 points
weight deleted_rule = 3
"""
CUSTOMER_IDS = [f"C{index:03}" for index in range(120)]
ARGUMENTS_BY_COMMAND = {
    "analyze": ["--out", "out.html", "--out", "out.xlsx"],
    "explain": ["C007", "--out", "out.html"],
    "campaign": ["--visits", 3, "--out", "out.html"],
    "evaluate": ["--out", "out.json"],
    "mine": ["--method", "terms", "--out", "out.rules"],
    "facts": ["--out", "out.csv"],
    "check": [],
}


@pytest.fixture(scope="module")
def bills():
    return pd.concat(make_monthly_bills(name, [level] * 12) for level, name in enumerate(CUSTOMER_IDS, 1))


@pytest.fixture(params=[2000, 90], ids=["everybody", "sample"])
def sample_size(request, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_SIZE", request.param)
    return request.param


@pytest.mark.parametrize("command", ARGUMENTS_BY_COMMAND)
def test_command_shows_each_notice_once(cli, kb, bills, sample_size, command):
    bills.to_csv("bills.csv", index=False)
    results = zip(CUSTOMER_IDS, ["fraud", "clean"] * 20, strict=False)
    inspections = make_inspections(*((name, "2023-06-15", result) for name, result in results))
    inspections.assign(note="seen").to_csv("visits.csv", index=False)
    expected = render_messages(midas_es.analyze(bills, kb=kb(RULES)).analysis_result.metadata.notices)
    assert [notice.split("`")[1] for notice in expected] == ["deleted_rule", "too_common"]
    assert ("of a sample of" in expected[1]) == (sample_size < len(CUSTOMER_IDS))

    result = cli(
        command, "bills.csv", *ARGUMENTS_BY_COMMAND[command], "--kb", kb(RULES), "--inspections", "visits.csv"
    )
    assert result.exit_code == 0, result.stderr
    output = " ".join(result.stdout.split())
    assert [output.count(f"Note {notice}") for notice in expected] == [1, 1]
    if "out.html" in ARGUMENTS_BY_COMMAND[command]:
        assert Path("out.html").read_text("utf-8").count(expected[1]) == 1
    if "out.xlsx" in ARGUMENTS_BY_COMMAND[command]:
        with ZipFile("out.xlsx") as workbook:
            assert sum(workbook.read(name).count(expected[1].encode()) for name in workbook.namelist()) == 1
    if "out.json" in ARGUMENTS_BY_COMMAND[command]:
        assert json.loads(Path("out.json").read_text("utf-8"))["notices"] == list(expected)


@pytest.mark.usefixtures("sample_size")
def test_where_does_not_change_notices(kb, bills):
    selected = midas_es.analyze(bills, kb=kb(RULES), where="mean(daily_kwh) > 115")
    assert len(selected.results) == 5
    assert (
        selected.analysis_result.metadata.notices
        == midas_es.analyze(bills, kb=kb(RULES)).analysis_result.metadata.notices
    )


def test_check_writes_rejected_rows(cli, kb, bills):
    pd.concat([bills, bills.head(1)]).to_csv("bills.csv", index=False)
    cli("check", "bills.csv", "--kb", kb(RULES), "--rejects", "rejects.csv")
    assert pd.read_csv("rejects.csv")["reason"].tolist() == ["duplicate"]


@pytest.fixture
def score_tables(monkeypatch):
    """Return a list that collects the scores of each bulk inference."""
    tables = []

    def record_call(evaluator, backend):
        inference = run_inference(evaluator, backend)
        customer_ids = evaluator.source.customer_ids.array
        tables.append(pd.DataFrame({"customer_id": customer_ids, "score": inference.score}))
        return inference

    for module in run, scoring:
        monkeypatch.setattr(module, "run_inference", record_call)
    return tables


def test_small_region_is_scored_once(kb, bills, score_tables):
    midas_es.analyze(bills, kb=kb(RULES))
    assert sum(map(len, score_tables)) == len(CUSTOMER_IDS)


def test_explain_scores_only_sample_of_large_region(kb, bills, score_tables, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_SIZE", 20)
    monkeypatch.setattr(partition_store, "MAX_CUSTOMERS_PER_PARTITION", 30)
    midas_es.explain(bills, "C007", kb=kb(RULES))
    [table] = score_tables
    assert 10 <= len(table) <= 30


@pytest.mark.parametrize("on_disk", [False, True])
def test_sampled_customer_is_scored_on_all_records(kb, score_tables, monkeypatch, tmp_path, on_disk):
    region_bills, options = make_dirty_dataset()
    region_bills.to_parquet(path := tmp_path / "bills.parquet")
    options["kb"] = kb("""
        terms tamper: "precinto roto"
        rule noted when count(notes where tamper) > 0 then add 1 points
        rule caught when count(inspections where loss) > 0 then add 2 points
        rule low when mean(peer_rank) < 50% then add 4 points
        rule erratic when variability > 0 then add 8 points
    """)
    monkeypatch.setattr(sampling, "SAMPLE_SIZE", 100)
    expected = midas_es.analyze(path, **options).results.set_index("customer_id")["score"]
    expected = expected[score_tables[0]["customer_id"]]
    assert expected.nunique() > 8
    force_small_partitions(monkeypatch, on_disk)
    midas_es.facts(path, ["zone"], **options)
    assert score_tables[-1].set_index("customer_id")["score"].to_dict() == expected.to_dict()
