"""Rule mining uses only what was known before each inspection."""

import pandas as pd
import pytest

import midas_es
from midas_es.miners.rules.task import MINING_METHODS
from tests.support.planted_region import (
    HANDWRITTEN_RULES,
    INSPECTION_DATE,
    get_bill_loss_mask,
    make_planted_dataset,
)


def make_dataset_with_post_visit_signal():
    """Return tables in which only the inspection's own note and later records predict a loss."""
    tables, _ = make_planted_dataset(500, signal=False)
    bills, visits = tables["bills"], tables["inspections"]
    is_post_visit_loss = get_bill_loss_mask(tables) & (bills["period_end"] > INSPECTION_DATE)
    bills.loc[is_post_visit_loss, "kwh"] *= 9
    bills.loc[is_post_visit_loss, "meter_status"] = "S9"
    visits["note"] = visits["result"].map({"fraud": "seal broken", "clean": "fine"})
    tables["customers"]["contract_end"] = pd.Series(pd.Timestamp("2024-03-01"), visits.index).where(
        visits["result"] == "fraud"
    )
    return tables


@pytest.mark.parametrize("method", MINING_METHODS)
def test_mine_ignores_post_visit_signal(kb, method):
    tables = make_dataset_with_post_visit_signal()
    text = midas_es.mine(**tables, kb=kb(HANDWRITTEN_RULES), method=method).text
    assert "nothing to learn" in text
    assert all(line.startswith("#") for line in text.splitlines())


def test_mine_excludes_features_that_give_result_away(kb):
    tables = make_dataset_with_post_visit_signal()
    tables["inspections"]["date"] = pd.Timestamp("2024-03-05")
    mined_file = midas_es.mine(**tables, kb=kb(HANDWRITTEN_RULES), method="gri")
    assert mined_file.summary.result.excluded_features["meter_status"].id == "screening.leakage"
    assert "confidence 100.0%" not in mined_file.text


def test_evaluate_fires_rules_only_on_earlier_notes(kb):
    tables = make_dataset_with_post_visit_signal()
    earlier_inspection = pd.DataFrame(
        {"customer_id": ["0C0001"], "date": INSPECTION_DATE - pd.Timedelta(days=1), "note": "seal broken"}
    )
    tables["inspections"] = pd.concat([tables["inspections"], earlier_inspection])
    assert (
        midas_es.evaluate(**tables, kb=kb(HANDWRITTEN_RULES)).rules.set_index("rule").at["noted", "fired"]
        == 1
    )


def test_labels_require_result_unless_uninspected_clean(kb):
    tables, _ = make_planted_dataset(200)
    visits = tables["inspections"] = tables["inspections"].iloc[:150].copy()
    visits.loc[100:, "result"] = ["no_access", "pending"] * 25
    assert midas_es.evaluate(**tables, kb=kb(HANDWRITTEN_RULES)).metrics.inspections == 100
    assert midas_es.mine(**tables, kb=kb(HANDWRITTEN_RULES)).summary.inspection_count == 100
    assert (
        midas_es.evaluate(**tables, kb=kb(HANDWRITTEN_RULES), uninspected_clean=True).metrics.inspections
        == 200
    )


@pytest.mark.parametrize("command", ["mine", "evaluate"])
def test_undated_results_require_as_of(kb, command):
    tables, _ = make_planted_dataset(100)
    del tables["inspections"]["date"]
    with pytest.raises(midas_es.InputError, match="--as-of"):
        getattr(midas_es, command)(**tables, kb=kb(HANDWRITTEN_RULES))
    getattr(midas_es, command)(**tables, kb=kb(HANDWRITTEN_RULES), as_of="2024-01-10")


def test_undated_result_uses_customer_as_of_date(kb):
    tables = make_dataset_with_post_visit_signal()
    del tables["inspections"]["date"]
    tables["customers"]["as_of"] = INSPECTION_DATE
    assert "nothing to learn" in midas_es.mine(**tables, kb=kb(HANDWRITTEN_RULES), as_of="2024-06-01").text
