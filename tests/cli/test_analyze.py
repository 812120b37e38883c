import json
import os
import subprocess
import sys

import pandas as pd
import pytest

import midas_es
from tests.support.sample_district import (
    DISTRICT_RULES,
    make_district_bills,
    make_district_inspections,
    write_district,
)

pytestmark = pytest.mark.usefixtures("district")
CONTROL_AND_MARKUP_TEXT = "[bold]=1+{x}\x1b[2J\u202e:smile:<b>\x07"


def run_analyze(cli, *options):
    result = cli("analyze", "region.csv", "--out", "results.csv", *options)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv("results.csv", dtype={"customer_id": str}).set_index("customer_id")


def start_program(*arguments, **environment):
    command = [sys.executable, "-m", "midas_es", *arguments]
    return subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def test_analyze_writes_rank_verdict_and_reason(cli):
    results = run_analyze(cli, "--inspections", "visits.csv")
    assert results["verdict"].to_dict() == {
        "007": "suspect",
        "new": "undecided",
        "empty": "clear",
        "steady": "clear",
    }
    assert results["rank"].tolist() == [1, 2, 3, 4]
    assert results.loc["007", ["score", "rules"]].tolist() == [25, "lasting_drop worth_a_visit"]
    assert results.loc["007", "reason"] == "Daily use fell 70%, from 10 to 3 kWh."
    assert results["reason"].notna().all()


def test_analyze_summary_fits_80_columns_and_names_rules(cli):
    output = cli("analyze", "region.csv").stdout
    assert max(map(len, output.splitlines())) <= 80
    assert "\x1b" not in output
    for text in "5 rules from kb/", "4 customers", "007: SUSPECT", "0 set aside", "before 2023-01-01":
        assert text in output


def test_analyze_reloads_edited_rules(cli, kb):
    assert run_analyze(cli).loc["007", "verdict"] == "suspect"
    kb(DISTRICT_RULES.replace("40%", "80%"), "kb/own.rules")
    assert run_analyze(cli).loc["007", "verdict"] == "clear"


def test_analyze_applies_as_of_where_and_rules(cli, kb):
    assert run_analyze(cli, "--as-of", "2022-07-01").loc["007", "verdict"] == "clear"
    assert set(run_analyze(cli, "--where", "fall > 50%").index) == {"007", "empty"}
    extra_rules_path = kb("rule more when valid_readings < 3 then suspect")
    assert run_analyze(cli, "--rules", extra_rules_path).loc["new", "verdict"] == "suspect"


@pytest.mark.parametrize("options", [("--where", "kwh < 0"), ("--as-of", "1999-01-01")])
def test_analyze_succeeds_on_empty_selection(cli, options):
    assert "suspect" not in set(run_analyze(cli, *options)["verdict"])


def test_analyze_writes_same_rows_in_each_format(cli, tmp_path):
    expected = run_analyze(cli, "--out", "r.parquet", "--out", "r.jsonl")["reason"].to_dict()
    lines = map(json.loads, (tmp_path / "r.jsonl").read_text().splitlines())
    assert {row["customer_id"]: row["reason"] for row in lines} == expected
    assert pd.read_parquet("r.parquet").set_index("customer_id")["reason"].to_dict() == expected


def test_analyze_api_matches_files_and_does_not_mutate_frames(cli):
    frames = make_district_bills(), make_district_inspections()
    analysis = midas_es.analyze(frames[0], inspections=frames[1])
    pd.testing.assert_frame_equal(
        analysis.results, midas_es.analyze("region.csv", inspections="visits.csv").results
    )
    assert frames[0].equals(make_district_bills())
    assert frames[1].equals(make_district_inspections())
    assert str(analysis.explain("007")) == str(midas_es.explain(frames[0], "007", inspections=frames[1]))
    with pytest.raises(TypeError, match="asof"):
        midas_es.analyze(frames[0], asof="2022-01-01")


def test_terminal_output_sanitizes_user_text(cli, kb, tmp_path):
    write_district(tmp_path, suspect_id=CONTROL_AND_MARKUP_TEXT, note=CONTROL_AND_MARKUP_TEXT)
    text = CONTROL_AND_MARKUP_TEXT.replace("{x}", "")
    kb(
        f'rule r "{text}" when fall > 0 then add 1 point because "{text}" inspect "{text}"',
        "kb/[red].rules",
    )
    result = cli("analyze", "region.csv", "--inspections", "visits.csv", "--out", "r.csv")
    assert result.stdout.count("[bold]=1+{x}") >= 3
    assert "kb/[red].rules:1" in result.stdout
    kb(f'let unused = "{text}"', "kb/more.rules")
    outputs = [
        result.stdout,
        cli("facts").stdout,
        cli("check").stdout,
        cli("explain", "region.csv", CONTROL_AND_MARKUP_TEXT + "?").stderr,
    ]
    for text in outputs:
        assert ":smile:<b>" in text
        assert not set(text) & set("\x1b\x07\u202e")


def test_analyze_supports_non_unicode_terminal(cli, tmp_path):
    write_district(tmp_path, suspect_id="Łódź-東")
    output, error_output = start_program("analyze", "region.csv", PYTHONIOENCODING="cp1252").communicate()
    assert not error_output
    assert b"####" in output
    assert b"never evidence" in output


def test_analyze_writes_results_when_stdout_is_closed(cli, tmp_path):
    with start_program("analyze", "region.csv", "--out", "r.csv") as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert len(pd.read_csv(tmp_path / "r.csv")) == 4
