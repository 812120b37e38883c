"""Files of format version 1 load unchanged.

The release at commit 38aee88 wrote `kb.zip` (the output of `init`), `mined.rules` (from a simulated region)
and the visit lists (from the example). `map.toml` follows its manual.
"""

from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest

import midas_es

DIRECTORY = Path(__file__).with_name("version_1")
EXAMPLE_PATH = Path(__file__).parents[2] / "examples/region.csv"


@pytest.fixture(scope="module")
def kb_directory(tmp_path_factory):
    with ZipFile(DIRECTORY / "kb.zip") as archive:
        archive.extractall(directory := tmp_path_factory.mktemp("released"))
    return directory / "kb"


def test_check_accepts_released_rules_and_applies_their_weights(kb_directory):
    result = midas_es.check(kb=kb_directory, rules=DIRECTORY / "mined.rules")
    knowledge_base = result.knowledge_base
    assert not result.failed_examples
    assert len(knowledge_base.weights) == 19
    assert knowledge_base.fitted_points.keys() == knowledge_base.weights.keys()


def test_fmt_leaves_released_rules_unchanged(kb_directory):
    assert not any(midas_es.fmt([kb_directory, DIRECTORY / "mined.rules"], write=False).values())


def test_analyze_runs_released_rules(kb_directory):
    results = midas_es.analyze(EXAMPLE_PATH, kb=kb_directory).results.set_index("customer_id")
    planned = pd.read_csv(DIRECTORY / "visits.csv").query("chosen_as == 'suspect'")
    assert set(results["verdict"][planned["customer_id"]]) == {"suspect"}


@pytest.mark.parametrize("name", ["visits.csv", "visits.xlsx"])
def test_campaign_reads_released_visit_list(name):
    pending_ids = set(pd.read_csv(DIRECTORY / "visits.csv")["customer_id"])
    assert pending_ids <= set(midas_es.campaign(EXAMPLE_PATH, 50, desk_check=False).visits["customer_id"])
    visits = midas_es.campaign(EXAMPLE_PATH, 50, desk_check=False, inspections=DIRECTORY / name).visits
    assert pending_ids.isdisjoint(visits["customer_id"])


@pytest.mark.parametrize("name", ["visits.csv", "visits.xlsx"])
def test_record_reads_released_visit_list(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("midas.toml").touch()
    rows = midas_es.record(DIRECTORY / name).rows
    assert [row.customer_id for row in rows] == pd.read_csv(DIRECTORY / "visits.csv")["customer_id"].tolist()


def test_plan_has_columns_of_released_visit_list(tmp_path):
    midas_es.campaign(EXAMPLE_PATH, 5, out=tmp_path / "plan.csv")
    released_columns = list(pd.read_csv(DIRECTORY / "visits.csv"))
    assert list(pd.read_csv(tmp_path / "plan.csv"))[: len(released_columns)] == released_columns


def test_facts_applies_released_column_map(tmp_path):
    header = "Nº Póliza;Cierre;Tramo 1;Tramo 2;Clave\n"
    rows = header + "007;01/02/2025;1.500,0;500;10\n007;01/03/2025;2.500,5;500;40\n"
    (bills_path := tmp_path / "bills.csv").write_text(rows, "cp1252")
    facts = midas_es.facts(
        bills_path, ["kwh_total", "period_end", "estimated"], columns=DIRECTORY / "map.toml"
    )
    assert facts.to_numpy().tolist() == [["007", 5.0005, pd.Timestamp("2025-03-01"), True]]


def test_released_mined_file_loads_beside_shipped_rules_with_notices():
    analysis = midas_es.analyze(EXAMPLE_PATH, rules=DIRECTORY / "mined.rules")
    notices = analysis.analysis_result.metadata.notices
    assert {notice.parameters["name"] for notice in notices if notice.id == "lint.orphaned-weight"} == {
        "always_large",
        "sudden_fall",
        "uneven_use",
    }
    suspects = analysis.suspects
    customer_id = suspects["customer_id"][suspects["rules"].str.contains("low_peer_drop")].iloc[0]
    text = " ".join(str(analysis.explain(customer_id)).split())
    assert "Peer drop:" in text and "past visits like this" not in text
