"""Tests the cycle of analysis, campaign, inspection results and mining."""

import pandas as pd

import midas_es
from midas_es.ingestion.generic_tables import read_table


def test_campaign_results_feed_mining_and_next_campaign(cli):
    region = midas_es.simulate(1200, seed=4)
    region.bills.to_parquet("bills.parquet")

    def run_command(command, *options):
        result = cli(command, "bills.parquet", *options)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    run_command("analyze", "--out", "before.csv")
    run_command("campaign", "--visits", 30, "--crews", 3, "--out", "visits.csv", "--plan-out", "plan.csv")
    initial_results = read_table("before.csv").set_index("customer_id")
    visits = pd.read_csv("visits.csv", dtype=str)
    is_suspect = visits["customer_id"].map(initial_results["verdict"]) == "suspect"
    assert is_suspect.equals(pd.read_csv("plan.csv")["chosen_as"] == "suspect")

    losses = region.truth.set_index("customer_id")["loss"]
    visits["result"] = visits["customer_id"].map(losses).map({True: "fraud", False: "clean"})
    visits.loc[:4, ["result", "note"]] = "no_access", "locked gate"
    visits.to_csv("visits.csv", index=False)
    inspection_options = "--inspections", "visits.csv"

    assert "visits.csv" in run_command("evaluate", *inspection_options)
    assert "30 rows of inspections, 30 used" in " ".join(
        run_command("mine", *inspection_options, "--out", "mined.rules").split()
    )
    run_command("analyze", *inspection_options, "--rules", "mined.rules", "--out", "after.csv")
    mined_results = read_table("after.csv").set_index("customer_id")
    assert initial_results["probability"].isna().all()
    assert mined_results["probability"].notna().all()

    run_command(
        "campaign", *inspection_options, "--rules", "mined.rules", "--visits", 30, "--out", "second.csv"
    )
    second_ids = set(pd.read_csv("second.csv")["customer_id"])
    assert second_ids
    assert not second_ids & set(visits["customer_id"])

    run_command("campaign", *inspection_options, "--date", "2026-02-15", "--visits", 30, "--out", "later.csv")
    revisited_ids = set(pd.read_csv("later.csv")["customer_id"]) & set(visits["customer_id"])
    assert revisited_ids
    assert revisited_ids <= set(visits["customer_id"][:5])
