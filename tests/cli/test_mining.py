import json
import re
from pathlib import Path

import numpy as np
import pytest

from midas_es.ingestion.generic_tables import read_table
from tests.support.planted_region import HANDWRITTEN_RULES, make_planted_dataset

REGION_ARGUMENTS = "bills.csv", "--customers", "customers.csv", "--inspections", "inspections.csv"


def write_csv_tables(tables):
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)


@pytest.fixture
def tables(cli):
    write_csv_tables(tables := make_planted_dataset(400)[0])
    Path("kb").mkdir()
    Path("kb/own.rules").write_text(HANDWRITTEN_RULES)
    return tables


@pytest.fixture
def run_command(cli, tables):
    def run_on_region(command, *options, exit_code=0):
        result = cli(command, *REGION_ARGUMENTS, *options)
        assert result.exit_code == exit_code, result.stderr
        return " ".join((result.stdout + result.stderr).split())

    return run_on_region


def test_mine_overwrites_only_with_force_and_ignores_previous_file(run_command):
    assert "held-out inspections: AUC" in run_command("mine", "--method", "gri", "--out", "kb/mined.rules")
    original_text = (path := Path("kb/mined.rules")).read_text()
    path.write_text(edited := original_text + 'rule mine_own when zone = "port" then add 40 points\n')
    assert "--force" in run_command("mine", "--out", path, exit_code=1)
    assert "holds one mined file" in run_command("mine", "--out", "kb/second.rules", exit_code=1)
    assert path.read_text() == edited
    run_command("mine", "--method", "gri", "--out", path, "--force")
    assert path.read_text() == original_text
    assert Path("kb/own.rules").read_text() == HANDWRITTEN_RULES


def test_mine_respects_max_rules_and_explain_shows_fitted_points(run_command, tables):
    run_command("mine", "--max-rules", 2, "--out", "kb/mined.rules")
    assert len(re.findall("^rule ", Path("kb/mined.rules").read_text(), re.MULTILINE)) in (1, 2)
    matching_customers = tables["customers"].query("zone == 'rural' and meter_model == 'smart'")
    output = run_command("explain", matching_customers["customer_id"].iloc[0])
    assert "fitted; written +20" in output
    assert "Its meter model is smart" in output


def test_mine_writes_valid_empty_file_without_signal(cli, run_command, tables):
    write_csv_tables({"inspections": tables["inspections"].head(30)})
    assert "nothing to learn" in run_command("mine", "--out", "kb/mined.rules")
    assert all(line.startswith("#") for line in Path("kb/mined.rules").read_text().splitlines())
    assert cli("check").exit_code == 0
    assert "no mined part" in run_command("evaluate")


def test_evaluate_prints_and_writes_metrics(run_command):
    output = run_command("evaluate", "--method", "tree", "--folds", 2, "--visits", 33, "--out", "test.json")
    document = json.loads(Path("test.json").read_text())
    assert document["held_out"]
    assert [top["visits"] for top in document["tops"]] == [4, 20, 33]
    for expected_text in (
        "Held out",
        f"AUC {document['auc']['value']:.3f} (",
        f"TP {document['tp']}",
        "Gains",
        "Predicted",
    ):
        assert expected_text in output


def test_evaluate_against_lists_verdict_changes(run_command, tables):
    Path("before").mkdir()
    Path("before/own.rules").write_text(HANDWRITTEN_RULES.replace('= "rural"', '= "port"'))
    output = run_command("evaluate", "--against", "before", "--out", "test.json")
    changes = json.loads(Path("test.json").read_text())["against"]["changes"]
    zones = tables["customers"].set_index("customer_id")["zone"]
    expected = zones.map({"rural": "added", "port": "dropped"}).dropna().to_dict()
    assert {row["customer_id"]: row["change"] for row in changes} == expected
    assert f"Added {(zones == 'rural').sum()} suspects" in output


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        (("--split", "2030-01-01"), "from 2030-01-01 on"),
        (("--split", "2020-01-01", "--method", "gri"), "before 2020-01-01"),
        (("--where", "contracted_kw > 99"), "needs inspections"),
    ],
)
def test_evaluate_without_inspections_names_cause(run_command, options, expected_error):
    assert expected_error in run_command("evaluate", *options, exit_code=1)


def test_evaluate_rejects_invalid_split_date(run_command):
    assert "not a date" in run_command("evaluate", "--split", "soon", exit_code=2)


def test_mine_terms_learns_from_notes(cli, run_command, tables):
    inspections, rng = tables["inspections"], np.random.default_rng(0)
    indicative_words = inspections["result"].map({"fraud": "chanchullo", "clean": "correcto"})
    write_csv_tables(
        {
            "inspections": inspections.assign(
                note=indicative_words + rng.choice([" en portal", " en garaje"], len(inspections))
            )
        }
    )
    run_command("mine", "--method", "terms", "--out", "kb/words.rules")
    assert re.search(r'^terms tamper:.*"chanchullo"', Path("kb/words.rules").read_text(), re.MULTILINE)
    assert cli("check").exit_code == 0


def test_mine_peers_changes_peer_facts(cli, run_command, tables):
    bills, models = tables["bills"], tables["customers"].set_index("customer_id")["meter_model"]
    is_large = bills["customer_id"].map(models) == "smart"
    write_csv_tables({"bills": bills.assign(kwh=bills["kwh"] * np.where(is_large, 10, 1))})
    Path("kb/low.rules").write_text("rule big_peers when peer_daily_kwh > 40 then add 1 points\n")

    def count_large_peer_firings():
        run_command("analyze", "--out", "results.csv")
        return read_table("results.csv")["rules"].str.contains("big_peers").sum()

    assert count_large_peer_firings() < 40
    run_command("mine", "--method", "peers", "--out", "kb/peers.rules")
    assert "peers by meter_model\n" in Path("kb/peers.rules").read_text()
    assert count_large_peer_firings() == (models == "smart").sum()
