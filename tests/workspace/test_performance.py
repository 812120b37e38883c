import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import midas_es
from midas_es.results.performance import RuleDecline, find_rule_declines
from tests.support.workspace import record_lines, store_visits


def record_month(month, results, **columns):
    """Store a campaign in `month` of 2025, and record `results` for it."""
    customer_ids = [f"{month}-{index}" for index in range(len(results))]
    store_visits(customer_ids, date := datetime.date(2025, month, 1), **columns)
    record_lines(*(f"{name},,,{date},{result},," for name, result in zip(customer_ids, results, strict=True)))


def read_document():
    midas_es.performance().write("performance.json")
    return json.loads(Path("performance.json").read_text("utf-8"))


def test_performance_computes_known_metrics():
    store_visits(
        list("ABCDEF"),
        crew=[2, 2, 10, 10, 10, 10],
        zone=["=N", "=N", "S", "S", "S", None],
        chosen_as=["suspect"] * 5 + ["random"],
        unbilled_kwh=[1000, 400, 700, 50, 50, None],
        rules=["drop zero", "drop", "drop", "zero", "zero", "zero"],
    )
    record_lines(
        "A,,,2025-10-07,fraud,,800",
        "B,,,2025-11-03,fault,,",
        "C,,,2025-10-07,clean,,",
        "D,,,2025-10-07,no_access,,",
        "F,,,2025-10-07,ntl,,100",
        "X,,,2025-10-07,clean,,",
    )
    document = read_document()
    assert document["campaigns"] == [
        {
            "date": "2025-10-06",
            "visits": 6,
            "pending": 1,
            "no_access": 1,
            "clean": 1,
            "losses": 3,
            "hit_rate": 0.75,
            "hit_rate_low": pytest.approx(0.3006, abs=1e-4),
            "hit_rate_high": pytest.approx(0.9544, abs=1e-4),
            "recovered_kwh": 900,
            "recovered_money": 180,
            "losses_without_kwh": 1,
            "compared_losses": 1,
            "compared_estimated_kwh": 1000,
            "compared_recovered_kwh": 800,
        }
    ]
    expected_rows = {
        "months": [("2025-10", 6, 900), ("2025-11", 1, None)],
        "crews": [("2", 2, 800), ("10", 4, 100)],
        "zones": [("S", 3, 0), ("=N", 2, 800)],
        "rules": [("drop", 3, 800), ("zero", 3, 800)],
        "selections": [("suspect", 5, 800), ("random", 1, 100), ("unplanned", 1, 0)],
    }
    assert {
        name: [(next(iter(row.values())), row["visits"], row["recovered_kwh"]) for row in document[name]]
        for name in expected_rows
    } == expected_rows
    assert not document["suspects_beat_random"]
    midas_es.performance(price=1).write("performance.xlsx")
    zone_rows = (
        CalamineWorkbook.from_path("performance.xlsx")
        .get_sheet_by_name("By zone", load_merged_cells=False)
        .to_python()
    )
    assert (zone_rows[2][0], zone_rows[2][zone_rows[0].index("recovered_money")]) == ("=N", 800)


@pytest.mark.parametrize("state", ["empty", "pending", "unplanned"])
def test_performance_writes_every_format_without_campaign_results(cli, state):
    if state == "pending":
        store_visits(["A"])
    elif state == "unplanned":
        record_lines("A,,,2025-10-07,fraud,,")
    result = cli("performance", "--out", "p.html", "--out", "p.xlsx", "--out", "p.json")
    assert result.exit_code == 0
    assert " nan" not in result.stdout + Path("p.html").read_text("utf-8")
    assert len(json.loads(Path("p.json").read_text())["campaigns"]) == (state == "pending")


def test_performance_reports_fallen_rule_and_random_comparison(cli):
    columns = {"rules": ["fallen"] * 15 + ["stable"] * 25, "chosen_as": ["suspect"] * 30 + ["random"] * 10}
    other_results = ["fraud"] * 10 + ["clean"] * 15
    record_month(3, ["fraud"] * 13 + ["clean"] * 2 + other_results, **columns)
    record_month(4, ["fraud"] * 3 + ["clean"] * 12 + other_results, **columns)
    result = midas_es.performance().result
    assert result.declines == [RuleDecline("fallen", datetime.date(2025, 4, 1), 13, 15, 3, 15)]
    assert result.are_suspects_better
    assert "`fallen` has fallen" in cli("performance").stdout


def test_find_rule_declines_seldom_reports_constant_rates():
    rng, row_count = np.random.default_rng(0), 1200
    months = pd.date_range("2025-01-01", periods=12, freq="MS")
    columns = {"rule": rng.integers(0, 6, row_count), "date": rng.choice(months, row_count)}
    reports = [
        find_rule_declines(pd.DataFrame(columns | {"is_loss": rng.random(row_count) < 0.4}))
        for _ in range(20)
    ]
    assert sum(map(bool, reports)) <= 2


def test_mining_is_due_after_enough_results_since_the_mined_file():
    record_month(3, ["fraud"] * 20 + ["clean"] * 19 + ["no_access"])
    assert read_document()["mining"] == {"due": False, "since": None, "losses": 20, "clean": 19}
    record_month(4, ["clean"])
    assert read_document()["mining"]["due"]
    Path("kb").mkdir()
    Path("kb/mined.rules").write_text("# Mined from inspections 0123456789ab, the last of 2025-03-01.\n")
    assert read_document()["mining"] == {"due": False, "since": "2025-03-01", "losses": 0, "clean": 1}
