"""Runs six simulated months, from `init`."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import midas_es
from tests.support.workspace import dump_history

# A cache of one page makes SQLite write to the file before the commit, so the kill leaves it half changed.
KILLED_RECORD_SCRIPT = """
import os, signal, sys
import midas_es
from midas_es.workspace import recording

append_result = recording.append_result

def append_until_killed(connection, visit_id, result, source_path):
    connection.execute("PRAGMA cache_size = 1")
    append_result(connection, visit_id, result, source_path + " " * 20_000)
    if connection.total_changes == 4:
        os.kill(os.getpid(), signal.SIGKILL)

recording.append_result = append_until_killed
midas_es.record(sys.argv[1])
"""
MONTHS = pd.period_range("2025-07", "2025-12", freq="M")


def fill_in_visits(path, truth, rng):
    """Fill in the list at `path` from `truth`, as a spreadsheet in Spain saves it. Return its visits."""
    visits = pd.read_csv(path, parse_dates=["date"]).assign(chosen_as=pd.read_csv("plan.csv")["chosen_as"])
    is_loss = visits["customer_id"].map(truth["loss"])
    visits["result"] = np.select([rng.random(len(visits)) < 0.25, is_loss], ["no_access", "fraud"], "clean")
    visits["recovered_kwh"] = (
        visits["customer_id"].map(truth["lost_kwh"]).round(1).where(visits["result"] == "fraud")
    )
    visits["planned"] = visits["date"]
    visits["date"] += pd.to_timedelta(rng.integers(0, 10, len(visits)), "D")
    columns = visits.drop(columns=["chosen_as", "planned"])
    columns.to_csv(path, sep=";", decimal=",", date_format="%d/%m/%Y", index=False)
    return visits


def kill_record_midway(path):
    dump, content = dump_history(), Path("history.sqlite").read_bytes()
    process = subprocess.run([sys.executable, "-c", KILLED_RECORD_SCRIPT, path], check=False)
    assert process.returncode == -signal.SIGKILL
    assert Path("history.sqlite").read_bytes() != content
    assert dump_history() == dump


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_six_months_revisit_only_after_no_access_and_total_the_truth(cli, monkeypatch):
    def run_command(*arguments):
        result = cli(*arguments)
        assert result.exit_code == 0, result.stderr

    run_command("init", "utility")
    monkeypatch.chdir("utility")
    config_path = Path("midas.toml")
    config_path.write_text(
        config_path.read_text().replace('"region.csv"', '"bills/"').replace("# price", "price")
    )
    region, rng = midas_es.simulate(500, 24, seed=2), np.random.default_rng(0)
    truth = region.truth.set_index("customer_id")
    bills = region.bills.drop(
        columns=["inspection_date", "inspection_result", "note", "recovered_kwh"], errors="ignore"
    )
    bill_months = pd.to_datetime(bills["period_end"]).dt.to_period("M").clip(MONTHS[0])
    Path("bills").mkdir()
    campaigns, previous_suspects = [], set()
    for month in MONTHS:
        bills[bill_months == month].to_parquet(f"bills/{month}.parquet")
        results = midas_es.analyze().results
        assert (
            set(results["customer_id"][results["change"].isin(["persisting", "dropped"])])
            == previous_suspects
        )
        previous_suspects = set(results["customer_id"][results["verdict"] == "suspect"])
        run_command(
            "campaign",
            "--visits",
            8,
            "--crews",
            2,
            "--random-share",
            0.25,
            "--out",
            f"{month}.csv",
            "--plan-out",
            "plan.csv",
        )
        campaigns.append(fill_in_visits(f"{month}.csv", truth, rng))
        if month == MONTHS[2]:
            kill_record_midway(f"{month}.csv")
        run_command("record", f"{month}.csv")

    visits = pd.concat(campaigns, ignore_index=True)
    earlier_visits = visits.groupby("customer_id")[["date", "result"]].shift().dropna()
    assert set(earlier_visits["result"]) == {"no_access"}
    assert (visits["planned"] - earlier_visits["date"]).min().days >= 30
    run_command("performance", "--out", "performance.json")
    document = json.loads(Path("performance.json").read_text())
    assert [(row["visits"], row["losses"], row["recovered_kwh"]) for row in document["campaigns"]] == [
        (len(rows), (rows["result"] == "fraud").sum(), pytest.approx(rows["recovered_kwh"].sum()))
        for rows in campaigns
    ]
    recovered_kwh = truth["lost_kwh"][visits["customer_id"][visits["result"] == "fraud"]].round(1).sum()
    assert document["total"]["recovered_money"] == pytest.approx(recovered_kwh * 0.18, abs=0.01)
    assert recovered_kwh > 0
    selection_counts = {row["chosen_as"]: row["visits"] for row in document["selections"]}
    assert selection_counts == visits["chosen_as"].value_counts().to_dict()
