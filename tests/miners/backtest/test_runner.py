import pandas as pd
import pytest

import midas_es
from midas_es.miners.rules.training import mine_rules
from tests.support.planted_region import HANDWRITTEN_RULES, INSPECTION_DATE, make_planted_dataset

EARLIER_INSPECTION_DATE = INSPECTION_DATE - pd.Timedelta(days=60)


@pytest.fixture
def training_visits(monkeypatch):
    """Return a list that receives the visits of each call of `mine_rules`."""
    recorded_visits = []

    def record_and_mine_rules(training_set, *arguments):
        recorded_visits.append(training_set.visits)
        return mine_rules(training_set, *arguments)

    monkeypatch.setattr("midas_es.miners.backtest.runner.mine_rules", record_and_mine_rules)
    return recorded_visits


@pytest.fixture
def twice_inspected_tables():
    """Return tables in which each customer was inspected twice, with the same result."""
    tables, _ = make_planted_dataset(400)
    return tables | {
        "inspections": pd.concat(
            [tables["inspections"], tables["inspections"].assign(date=EARLIER_INSPECTION_DATE)]
        )
    }


def test_evaluate_holds_out_each_customer_in_exactly_one_fold(kb, twice_inspected_tables, training_visits):
    kb_path = kb(HANDWRITTEN_RULES.replace("score >= 20", "score >= 10"))
    backtest = midas_es.evaluate(**twice_inspected_tables, kb=kb_path, method="gri", folds=3)
    training_rows = pd.concat([visits["customer_id"].value_counts() for visits in training_visits])
    assert (training_rows == 2).all()
    assert training_rows.index.value_counts().tolist() == [2] * 400
    assert backtest.is_held_out
    assert backtest.metrics.inspections == 800
    assert backtest.metrics.auc.value > 0.8
    assert backtest.metrics.tp + backtest.metrics.fp == (backtest.visits["score"] >= 10).sum() > 0


def test_evaluate_with_split_matches_rules_mined_from_earlier_visits(
    kb, twice_inspected_tables, training_visits
):
    backtest = midas_es.evaluate(
        **twice_inspected_tables,
        kb=(kb_path := kb(HANDWRITTEN_RULES)),
        method="scorecard",
        split="2024-01-10",
    )
    (training_rows,) = training_visits
    assert len(training_rows) == len(backtest.visits) == 400
    assert training_rows["day"].max() < backtest.visits["day"].min()

    inspections = twice_inspected_tables["inspections"]
    earlier_tables = twice_inspected_tables | {"inspections": inspections[inspections["date"] < "2024-01-10"]}
    path = kb(midas_es.mine(**earlier_tables, kb=kb_path).text, "mined.rules")
    file_backtest = midas_es.evaluate(**twice_inspected_tables, kb=kb_path, rules=path, split="2024-01-10")
    assert file_backtest.is_held_out
    pd.testing.assert_frame_equal(file_backtest.visits, backtest.visits)


def test_evaluate_never_reports_training_rows_as_held_out(kb):
    tables, kb_path = make_planted_dataset(400)[0], kb(HANDWRITTEN_RULES)
    text = midas_es.mine(**tables, kb=kb_path, method="gri").text
    visits = tables.pop("inspections")

    def evaluate_mined_rules(inspections, text=text, **options):
        return midas_es.evaluate(
            **tables, inspections=inspections, kb=kb_path, rules=kb(text, "mined.rules"), **options
        )

    assert str(evaluate_mined_rules(visits).holdout_description).startswith("NOT held out")
    assert not evaluate_mined_rules(visits).is_held_out
    assert not evaluate_mined_rules(visits.iloc[:300]).is_held_out
    assert not evaluate_mined_rules(visits, text.split("\n", 1)[1]).is_held_out
    assert not evaluate_mined_rules(visits.drop(columns="date"), as_of="2024-06-01").is_held_out


def test_evaluate_reports_folds_without_mined_rules(kb):
    backtest = midas_es.evaluate(**make_planted_dataset(60)[0], kb=kb(HANDWRITTEN_RULES), method="boost")
    assert "For 60 of them there was nothing to learn" in str(backtest.holdout_description)
