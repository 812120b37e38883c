import json
from pathlib import Path

import pandas as pd
import pytest

from midas_es.ingestion.generic_tables import read_table
from tests.support.monthly_bills import SUSPECT_ALL_RULE, make_inspections, make_monthly_bills

EXAMPLE_REGION_PATH = Path(__file__).parents[2] / "examples" / "region.csv"
SPECIAL_CHARACTER_IDS = ["007", "=1+1", "<img src=x>", "[red]\x1b[2J"]


def read_visit_list(name):
    return read_table(name, text_columns=["customer_id", "note"])


@pytest.fixture
def campaign_arguments(kb, tmp_path):
    """Return the arguments for a region of suspects with special characters in ids, and no coordinates."""
    bills = [
        make_monthly_bills(name, [10] * 24 + [1] * 12, zone="<b>", address="@home")
        for name in SPECIAL_CHARACTER_IDS
    ]
    pd.concat(bills).to_csv(tmp_path / "bills.csv", index=False)
    return "campaign", "bills.csv", "--kb", kb(SUSPECT_ALL_RULE), "--visits", 9


def test_campaign_writes_same_visits_in_each_format(cli):
    outputs = [
        argument for suffix in ("csv", "xlsx", "geojson", "html") for argument in ("--out", f"v.{suffix}")
    ]
    result = cli("campaign", EXAMPLE_REGION_PATH, "--visits", 7, "--crews", 2, *outputs)
    assert result.exit_code == 0
    assert "7 visits planned for 2026-01-01" in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80
    rows = read_visit_list("v.csv")
    assert rows.columns[:6].tolist() == ["customer_id", "crew", "stop", "date", "result", "note"]
    assert rows["crew"].tolist() == [1, 1, 1, 1, 2, 2, 2]
    assert set(rows["result"]) == {"pending"}
    assert rows["note"].isna().all()
    crew_rows = read_visit_list("v.xlsx")
    assert {"chosen_as", "score", "reason"} <= set(rows) - set(crew_rows)
    shared_columns = crew_rows.columns.intersection(rows.columns)
    assert {"customer_id", "crew", "stop", "date", "result", "planned_date"} <= set(shared_columns)
    pd.testing.assert_frame_equal(crew_rows[shared_columns], rows[shared_columns], check_dtype=False)
    features = json.loads(Path("v.geojson").read_text("utf-8"))["features"]
    assert [feature["properties"]["customer_id"] for feature in features] == rows["customer_id"].tolist()
    assert [feature["geometry"]["coordinates"] for feature in features] == rows[
        ["longitude", "latitude"]
    ].values.tolist()
    page = Path("v.html").read_text("utf-8")
    assert page.count('<article class="case') == 7
    assert page.index("Crew 2: 3 stops") < page.index("Crew 1, stop 4") < page.index("Crew 2, stop 1")


@pytest.mark.parametrize(
    ("first_list", "date_option"),
    [("v.csv", ("--as-of", "2026-01-01")), ("v.xlsx", ("--date", "2026-01-20"))],
)
def test_campaign_excludes_pending_visits(cli, campaign_arguments, first_list, date_option):
    cli(*campaign_arguments[:-1], 3, *date_option, "--out", first_list)
    result = cli(*campaign_arguments, *date_option, "--inspections", first_list, "--out", "w.csv")
    assert "3 with a visit pending" in result.stdout
    assert len(read_visit_list("w.csv")) == 1


def test_campaign_truncates_list_of_expired_visits(cli, kb):
    ids = [f"C{index:02}" for index in range(17)]
    pd.concat(make_monthly_bills(name, [10] * 36) for name in ids).to_csv("bills.csv", index=False)
    make_inspections(*((name, "2025-09-01", "pending") for name in ids)).to_csv("pending.csv", index=False)
    arguments = (
        "campaign",
        "bills.csv",
        "--kb",
        kb(SUSPECT_ALL_RULE),
        "--inspections",
        "pending.csv",
        "--visits",
        2,
    )
    output = " ".join(cli(*arguments, "--out", "v.csv", "--plan-out", "plan.html").stdout.split())
    for text in output, Path("plan.html").read_text("utf-8"):
        assert "Pending visits expired for 17 customers" in text
        assert f"{', '.join(ids[:15])} and 2 more." in text
    output = cli(*arguments, "--pending-days", 200, "--out", "v.csv").stdout
    assert "17 with a visit pending" in output
    assert "Pending visits expired" not in output


def test_campaign_escapes_ids_and_addresses(cli, campaign_arguments):
    result = cli(*campaign_arguments, "--out", "v.csv", "--out", "v.html", "--out", "v.geojson")
    assert "[red]" in result.stdout
    assert "\x1b" not in result.stdout
    table, page = (Path(name).read_text("utf-8") for name in ("v.csv", "v.html"))
    assert all(cell in table for cell in ('"\'=1+1"', '"007"', '"\'@home"'))
    assert "&lt;img src=x&gt;" in page
    assert "<img" not in page
    features = json.loads(Path("v.geojson").read_text("utf-8"))["features"]
    assert {
        feature["properties"]["customer_id"]: feature["geometry"] for feature in features
    } == dict.fromkeys(SPECIAL_CHARACTER_IDS)


def test_campaign_round_trips_empty_list(cli, campaign_arguments):
    empty_filter = "--where", "kwh < 0"
    result = cli(
        *campaign_arguments,
        *empty_filter,
        "--out",
        "v.csv",
        "--out",
        "v.xlsx",
        "--out",
        "v.html",
        "--out",
        "v.geojson",
    )
    assert "no suspect to visit" in result.stdout
    assert (
        cli(
            *campaign_arguments, "--inspections", "v.csv", "--inspections", "v.xlsx", "--out", "w.csv"
        ).exit_code
        == 0
    )


def test_campaign_keeps_inputs_and_completed_lists(cli, campaign_arguments):
    assert "is an input" in cli(*campaign_arguments, "--out", "bills.csv").stderr
    assert cli(*campaign_arguments, "--out", "v.csv", "--plan-out", "./v.csv").exit_code == 2
    assert (
        cli(*campaign_arguments, "--out", "v.csv").exit_code
        == cli(*campaign_arguments, "--out", "v.csv").exit_code
        == 0
    )
    Path("v.csv").write_text(completed_text := Path("v.csv").read_text().replace("pending", "clean", 1))
    result = cli(*campaign_arguments, "--out", "w.csv", "--out", "v.csv")
    assert (result.exit_code, "has been filled in" in result.stderr) == (1, True)
    assert Path("v.csv").read_text() == completed_text
    assert not Path("w.csv").exists()


def test_campaign_warns_of_stale_bills(cli, campaign_arguments):
    assert "Export newer bills" in " ".join(
        cli(*campaign_arguments, "--date", "2026-06-01", "--out", "v.csv").stdout.split()
    )
    assert read_visit_list("v.csv")["date"].unique().tolist() == [pd.Timestamp("2026-06-01")]
