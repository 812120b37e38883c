"""Tests that invalid input is reported with an exit code, and changes no file."""

import shlex

import pytest

from midas_es.reports.export import tables

pytestmark = pytest.mark.usefixtures("district")
INPUT_FILES = {
    "no_energy.csv": b"customer_id,period_end\n1,2024-01-31\n",
    "empty.csv": b"",
    "broken.rules": b"rule a when kwh > then suspect",
    "unknown.rules": b"rule a when floors > 1 then suspect",
    "binary.rules": bytes(range(256)) * 4,
    "words.rules": b'terms tamper: ""\nrule a when any(notes where tampre) then suspect',
    "out.csv": b"last week's results",
}
EXPECTED_INPUT_ERRORS = {
    "analyze absent.csv": "absent.csv",
    "analyze no_energy.csv": "kwh",
    "analyze empty.csv": "empty.csv",
    "analyze region.csv --inspections absent.csv": "absent.csv",
    "analyze region.csv --rules broken.rules": "broken.rules:1:",
    "analyze region.csv --rules unknown.rules": "column floors: number in bills",
    "analyze region.csv --rules binary.rules": "binary.rules",
    "analyze region.csv --rules words.rules": "Did you mean `tamper`?",
    "analyze region.csv --rules region.csv": "region.csv:1:",
    "analyze region.csv --kb absent": "no file or folder absent",
    "analyze region.csv --kb hollow": "holds no .rules file",
    "analyze region.csv --where ''": "--where",
    "analyze region.csv --where 'kwh >'": "--where:1:",
    "analyze region.csv --where 'kwh > 1 let a = 2'": "one condition",
    "analyze region.csv --where 'fal > 1'": "Did you mean `fall`?",
    "analyze region.csv --where 'score > 1'": "cannot select customers",
    "analyze region.csv --out region.csv": "is an input",
    "analyze region.csv --out absent/r.csv": "does not exist",
    "facts region.csv --rules broken.rules": "broken.rules:1:",
    "notes region.csv": "note",
    "notes visits.csv --rules broken.rules": "broken.rules:1:",
    "notes visits.csv --out visits.csv": "is an input",
    "explain region.csv 7": "no customer 7",
    "explain region.csv 007 --where 'fall < 1%'": "--where selects",
    "explain region.csv 007 --why-not lasting_dorp": "Did you mean `lasting_drop`?",
    "check absent.rules": "absent.rules",
    "check absent": "absent",
    "check hollow": "hollow",
    "check broken.rules": "broken.rules:1:",
    "fmt region.csv": "region.csv:1:",
    "fmt binary.rules": "binary.rules",
    "init region.csv": "Cannot create",
}


def read_directory_contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def initial_files(tmp_path, district):
    (tmp_path / "hollow").mkdir()
    for name, content in INPUT_FILES.items():
        (tmp_path / name).write_bytes(content)
    return read_directory_contents(tmp_path)


@pytest.mark.parametrize("command", EXPECTED_INPUT_ERRORS)
def test_input_error_names_cause_and_changes_no_file(cli, tmp_path, initial_files, command):
    needs_output = command.startswith(("analyze", "facts", "notes")) and "--out" not in command
    result = cli(*shlex.split(command), *["--out", "out.csv"] * needs_output)
    assert (result.exit_code, result.stdout) == (1, "")
    assert EXPECTED_INPUT_ERRORS[command] in result.stderr
    assert result.stderr.replace("\n", "").isprintable()
    assert read_directory_contents(tmp_path) == initial_files


def test_full_disk_keeps_previous_output(cli, tmp_path, initial_files, monkeypatch):
    def write_partially(frame, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setitem(tables.TABLE_WRITERS, ".csv", write_partially)
    result = cli("analyze", "region.csv", "--out", "out.csv")
    assert (result.exit_code, read_directory_contents(tmp_path)) == (1, initial_files)
    assert "No space left" in result.stderr


EXPECTED_USAGE_ERRORS = {
    "analyze": "BILLS",
    "chekc": "chekc",
    "facts --out f.csv": "BILLS",
    "analyze region.csv --top -1": "--top",
    "analyze region.csv --as-of 31/01/2024": "year-month-day",
    "analyze region.csv --out r.doc": "End its name in",
    "campaign region.csv --visits 5 --price 2 --out v.csv": "--cost",
    "attributes region.csv --target kwh --out a.pdf": ".json, .html",
    "attributes region.csv --target kwh --seed -1": "--seed",
}


@pytest.mark.parametrize("command", EXPECTED_USAGE_ERRORS)
def test_usage_error_exits_with_2(cli, initial_files, command):
    result = cli(*command.split())
    assert result.exit_code == 2
    assert EXPECTED_USAGE_ERRORS[command] in result.stderr
