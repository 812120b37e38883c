import pandas as pd
import pytest

from tests.support.sample_district import DISTRICT_RULES

pytestmark = pytest.mark.usefixtures("district")
UNFORMATTED_SOURCE = "# ¿Vacío?\nrule  a when kwh>1   # why\n then suspect"
FORMATTED_SOURCE = "# ¿Vacío?\nrule a\n  when kwh > 1  # why\n  then suspect\n"


def test_init_writes_valid_rules_and_keeps_existing_files(cli, tmp_path):
    assert cli("init", "start").exit_code == 0
    assert "no errors" in cli("check", "start/kb").stdout
    removed, *others = sorted((tmp_path / "start").rglob("*.*"))
    removed.unlink()
    for path in others:
        path.write_text("mine")
    assert "Wrote 1 file" in cli("init", "start").stdout
    assert removed.exists()
    assert {path.read_text() for path in others} == {"mine"}


def test_check_counts_examples_and_fails_on_failed_example(cli, kb):
    result = cli("check")
    assert result.stdout.startswith("warning[missing-conclusion]: No rule concludes `low_use_explained`")
    assert (result.exit_code, result.stdout.partition("\n\n")[2]) == (
        0,
        "5 rules from kb/: no errors, 1 warning, 1 of 1 example passed.\n",
    )
    kb(DISTRICT_RULES.replace("40%", "60%"), "kb/own.rules")
    result = cli("check")
    assert result.exit_code == 1
    assert "kb/own.rules:10:3: error[example-not-fired]: `lasting_drop` should fire" in result.stdout


def test_check_with_bills_lists_firings_and_missing_columns(cli):
    rows = [line.split() for line in cli("check", "region.csv").stdout.splitlines()]
    assert ["lasting_drop", "2", "50.0%"] in rows
    assert ["overloaded", "0", "0.0%", "contracted_kw,", "max_kw"] in rows
    assert ["premises_empty", "0", "0.0%", "note"] in rows


def test_check_treats_single_file_as_addition_or_replacement(cli, kb):
    assert "6 rules" in cli("check", kb("rule more when fall > 90% then suspect")).stdout
    assert "5 rules" in cli("check", kb(DISTRICT_RULES)).stdout
    assert "5 rules" in cli("check", "kb/own.rules").stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_rule_files_are_read_in_notepad_encodings(cli, tmp_path, encoding):
    (tmp_path / "kb/own.rules").unlink()
    (tmp_path / "kb/Own.rules.txt").write_text(DISTRICT_RULES, encoding, newline="\r\n")
    (tmp_path / "n.csv").write_text("note\nestá vacío\n", "utf-8")
    assert "5 rules from kb/" in cli("check").stdout
    assert "vacant" in cli("notes", "n.csv").stdout


def test_editor_backups_are_ignored(cli, kb, tmp_path):
    (tmp_path / "kb/.history").mkdir()
    for backup_name in ".history/own.rules", "._own.rules", "own.rules~", "own.rules.txt":
        kb(DISTRICT_RULES, f"kb/{backup_name}")
    assert "5 rules" in cli("check").stdout


def test_fmt_writes_only_without_check(cli, kb):
    path = kb(UNFORMATTED_SOURCE, "kb/new.rules")
    assert (cli("fmt", "--check").exit_code, path.read_text("utf-8")) == (1, UNFORMATTED_SOURCE)
    assert (cli("fmt").exit_code, path.read_text("utf-8")) == (0, FORMATTED_SOURCE)
    assert cli("fmt", "--check").stdout == "2 files already in order.\n"


def test_fmt_writes_nothing_on_syntax_error(cli, kb):
    path, _ = kb(UNFORMATTED_SOURCE, "kb/a.rules"), kb("rule b when", "kb/b.rules")
    assert (cli("fmt").exit_code, path.read_text("utf-8")) == (1, UNFORMATTED_SOURCE)


def test_fmt_preserves_minus_signs(cli, kb):
    path = kb(text := "let a = 2 * -kwh - -(kwh + 1)\n")
    assert (cli("fmt", path).exit_code, path.read_text()) == (0, text)


def test_facts_lists_descriptions_or_writes_values(cli):
    output = cli("facts").stdout
    assert max(map(len, output.splitlines())) <= 80
    assert all(name in output for name in ("step_drop_read", "contracted_kw", "former_use", "vacant"))
    cli("facts", "region.csv", "--out", "facts.csv")
    fact_values = pd.read_csv("facts.csv", index_col="customer_id").loc["007"]
    assert fact_values[["fall", "drop_date", "valid_readings"]].tolist() == [0.7, "2022-07-01", 24]


def test_notes_preserves_row_order_and_handles_negation(cli):
    cli("notes", "visits.csv", "--out", "read.csv")
    classified_notes = pd.read_csv("read.csv", dtype=str, keep_default_na=False)
    assert classified_notes.pop("categories").tolist() == ["vacant", ""]
    assert classified_notes.equals(pd.read_csv("visits.csv", dtype=str))
