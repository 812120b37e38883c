import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from midas_es.miners.attributes import forest
from midas_es.miners.attributes.config import SEARCH_PRESETS
from tests.support.planted_attributes import FAST_SEARCH_CONFIG, make_planted_table

LIMITS_ARGUMENTS = ("limits", "sets.csv", "--target", "DEC", "--id", "set")


@pytest.fixture(autouse=True)
def sets_table(cli, monkeypatch):
    monkeypatch.setattr(forest, "WORKER_COUNT", 1)
    monkeypatch.setitem(
        SEARCH_PRESETS,
        "quick",
        replace(FAST_SEARCH_CONFIG, forward_step_count=0, trial_count=1, sweep_attribute_counts=(1,)),
    )
    table = make_planted_table(120, noise=0).assign(set=[f"{number:03}" for number in range(120)])
    table.to_csv("sets.csv", index=False)
    return table


def test_attributes_writes_json_and_escaped_html_for_each_target(cli, sets_table):
    sets_table.rename(columns={"bowl": "<b>bowl"}).assign(
        FEC=sets_table["bowl"] ** 2 + sets_table["step"]
    ).to_csv("two.csv", index=False)
    Path("kinds.csv").write_text("attribute,category\n<b>bowl,<script>\nstep,grid\n")
    options = "--target DEC --target fec --id set --categories kinds.csv --out a.json --out a.html"
    result = cli("attributes", "two.csv", *options.split())
    assert result.exit_code == 0 and "MAIA chose 4 of 5" in result.stdout
    document = json.loads(Path("a.json").read_text())
    assert (
        {"<b>bowl", "step"} <= set(document["selected"]) <= {"line", "line_twin", "<b>bowl", "wave", "step"}
    )
    assert list(document["targets"]) == ["DEC", "FEC"]
    assert document["targets"]["DEC"]["category_shares"]["grid"] == {
        "maia": 0.25,
        "stepwise": 0.2,
        "all": 0.2,
    }
    page = Path("a.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 6 and "&lt;b&gt;bowl" in page
    assert not any(markup in page for markup in ("<b>", "<script", "http:", "https:"))


def test_attributes_is_deterministic_for_seed(cli):
    for name, seed in [("a", 1), ("b", 2), ("c", 1)]:
        cli("attributes", "sets.csv", "--target", "DEC", "--seed", seed, "--out", f"{name}.json")
    first, other, repeated = (json.loads(Path(f"{name}.json").read_text())["targets"] for name in "abc")
    assert first == repeated != other


def test_attributes_holds_out_groups(cli, sets_table):
    sets_table.assign(utility=sets_table.index % 10).to_csv("sets.csv", index=False)
    result = cli("attributes", "sets.csv", "--target", "DEC", "--groups", "utility", "--at-most", 2)
    assert "MAIA chose 2 of 5" in result.stdout and "whole groups of utility" in " ".join(
        result.stdout.split()
    )


def test_limits_preserves_ids_and_defaults_to_maia(cli, sets_table):
    result = cli(*LIMITS_ARGUMENTS, "--out", "limits.csv")
    assert "MAIA chose" in result.stdout and "not the regulator's" in result.stdout
    written = pd.read_csv("limits.csv", dtype={"set": "str"})
    assert written["set"].tolist() == sets_table["set"].tolist()
    assert written["limit"].notna().all() and "bowl" in written["attributes"][0]


def test_limits_explains_set_from_interruptions(cli):
    Path("sets.csv").write_text("set,rain,units,today\nA,0,10,5\nB,1,10,5\nC,3,20,5\n")
    Path("cuts.csv").write_text("set,affected,hours\nA,10,4\nB,5,2\nC,20,6\n")
    options = "--interruptions cuts.csv --consumers units --current-limit today --path-years 3 --explain A"
    result = cli(*LIMITS_ARGUMENTS, "--attributes", "rain", *options.split())
    output = " ".join(result.stdout.split())
    assert "Set A has a DEC limit of 2.00" in output
    assert "place 1.2, between set B (1.00) and set C (6.00)" in output
    assert "4.00, over the limit" in output and "year by year: 4, 3, 2." in output


def test_limits_reads_brazilian_formats(cli):
    Path("sets.csv").write_text("set;área;units\nSÃO;0,5;10\n007;1,5;10\nC;3,25;20\n", encoding="latin-1")
    interruption_lines = [
        "set;start;end;affected",
        *(f"{set_id};01/02/2020 23:00;02/02/2020 01:30;10" for set_id in ("SÃO", "007", "C")),
    ]
    Path("cuts.csv").write_text("\n".join(interruption_lines), encoding="latin-1")
    options = "--attributes area --interruptions cuts.csv --consumers units --out limits.csv"
    assert cli(*LIMITS_ARGUMENTS[:-1], "SET", *options.split()).exit_code == 0
    written = pd.read_csv("limits.csv").set_index("set")
    assert written["limit"].to_dict() == {"SÃO": 1.5, "007": 1.5, "C": 2.5}


def test_limits_with_attributes_does_not_import_sklearn():
    code = (
        "import sys; from midas_es.api.maia import limits;"
        "limits('sets.csv', 'DEC', 'set', attributes='line'); sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("attributes", "sets.csv", "--target", "DECC"), "Did you mean"),
        (
            ("attributes", "sets.csv", "--target", "DEC", "--categories", "sets.csv"),
            "`attribute` and `category`",
        ),
        ((*LIMITS_ARGUMENTS, "--out", "sets.csv"), "is an input"),
        ((*LIMITS_ARGUMENTS, "--attributes", "line", "--explain", "7"), "No set has the id `7`"),
        ((*LIMITS_ARGUMENTS, "--interruptions", "sets.csv"), "--consumers"),
    ],
)
def test_input_error_names_cause(cli, arguments, message):
    result = cli(*arguments)
    assert result.exit_code == 1 and message in result.stderr
