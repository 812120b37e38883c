"""Tests of a back-test's tables by threshold, zone and tariff."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

import midas_es
from midas_es.engine.explanation.summaries import SUSPECT_INDEX
from midas_es.miners.backtest.operating_points import build_group_tables, choose_thresholds
from midas_es.reports.export.json_documents import serialize_backtest
from midas_es.reports.terminal.operating_points import print_operating_points
from tests.support.planted_region import make_planted_dataset

RULES = """
let suspect_from = {threshold}
let reaches_threshold = score >= suspect_from
rule small then add up to 36 points as contracted_kw goes from 14 to 2
rule worth_a_visit when reaches_threshold and zone != "port" then suspect
"""


@pytest.fixture(scope="module")
def evaluate_rules(tmp_path_factory):
    tables, path = make_planted_dataset(200)[0], tmp_path_factory.mktemp("kb") / "own.rules"

    def evaluate_source(source, **options):
        path.write_text(source, "utf-8")
        return midas_es.evaluate(**tables, kb=path, **options)

    return evaluate_source


@pytest.fixture(scope="module")
def backtest(evaluate_rules):
    return evaluate_rules(RULES.format(threshold=22.5))


@given(st.lists(st.floats(-500, 500), min_size=1, max_size=50))
def test_choose_thresholds_gives_few_round_values_with_current(scores):
    thresholds = choose_thresholds(np.array(scores), 22.5)
    assert thresholds == sorted(set(thresholds)) and len(thresholds) <= 17
    assert thresholds[0] <= min(scores) + 1e-9
    assert [threshold for threshold in thresholds if threshold % 1] == [22.5]


@pytest.mark.parametrize("threshold", [18, 22.5, 30])
def test_threshold_row_equals_verdicts_with_edited_threshold(backtest, evaluate_rules, threshold):
    row = backtest.thresholds.set_index("threshold").loc[threshold]
    metrics = evaluate_rules(RULES.format(threshold=threshold)).metrics
    assert row["visits"] == metrics.tp + metrics.fp < (backtest.visits["score"] >= threshold).sum()
    assert row["hit_rate"] == metrics.tp / row["visits"]
    assert row["share_of_losses"] == metrics.tp / metrics.losses
    assert row["current"] == (threshold == 22.5)


def test_current_threshold_row_uses_out_of_fold_scores(evaluate_rules):
    result = evaluate_rules(RULES.format(threshold=10), method="tree", folds=2)
    [row] = result.thresholds.query("current").itertuples()
    assert (row.visits, row.hits) == (result.metrics.tp + result.metrics.fp, result.metrics.tp)


def test_thresholds_count_scores_without_plain_suspect_from(evaluate_rules):
    result = evaluate_rules(RULES.format(threshold="10 * phases"))
    expected_counts = [(result.visits["score"] >= value).sum() for value in result.thresholds["threshold"]]
    assert result.thresholds["visits"].tolist() == expected_counts
    assert not result.thresholds["current"].any()


def test_group_tables_count_missing_group_and_skip_absent_column():
    visits = pd.DataFrame(
        {
            "zone": ["A"] * 40 + [None] * 2,
            "tariff": None,
            "verdict": [SUSPECT_INDEX] * 10 + [SUSPECT_INDEX + 1] * 32,
            "loss": [True] * 4 + [False] * 37 + [True],
        }
    )
    [(column, table)] = build_group_tables(visits).items()
    assert column == "zone"
    assert table.to_numpy().tolist()[0] == ["A", 40, 4, 10, 4, 0.25, 0.4, False, True]
    assert table.drop(columns="group").fillna(-1).to_numpy().tolist()[1] == [2, 1, 0, 0, 0, -1, True, True]


def test_terminal_pools_many_groups_and_json_lists_all(backtest):
    visits = backtest.visits.assign(zone=[f"Z{index % 50}" for index in range(200)])
    result = replace(backtest, groups=build_group_tables(visits))
    print_operating_points(Console(file=(output := io.StringIO()), width=80), result)
    lines = output.getvalue().splitlines()
    [pooled_line] = [line for line in lines if line.startswith("39 others")]
    assert pooled_line.split()[4] == "156"
    assert [line.split()[0] for line in lines if "<- now" in line] == ["22.5"]
    assert all("*" in line for line in lines if line[:1] == "Z" and line[1].isdigit())
    document = json.loads(serialize_backtest(result))
    assert {column: len(rows) for column, rows in document["groups"].items()} == {"zone": 50}
    assert [row["threshold"] for row in document["thresholds"] if row["current"]] == [22.5]
