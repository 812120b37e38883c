"""Any history gives a result or an InputError, in memory and in partitions."""

import pandas as pd
import pytest

import midas_es
from midas_es.common.messages import Message
from midas_es.ingestion.rejection_reasons import CANCELLED, DATE_OUTLIER
from tests.support.dataset_reader import read_dataset
from tests.support.dirty_histories import choose_columns, generate_bills
from tests.support.partitioning import force_small_partitions

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("seed", range(30))
def test_analyze_scores_dirty_history_unless_no_bill_is_usable(seed):
    bills = generate_bills([1, 2, 300][seed % 3], seed)[choose_columns(seed)]
    try:
        results = midas_es.analyze(bills).results
    except midas_es.InputError as error:
        assert error.message.id == "import.no-usable-bills"
        assert bills["customer_id"].nunique() <= 2
        return
    assert results["customer_id"].is_unique and results["score"].notna().all()
    cleaned = read_dataset(bills).bills
    previous_end = cleaned.groupby(["customer", "chain"])["period_end"].shift()
    assert (cleaned["period_start"] <= cleaned["period_end"]).all()
    assert not (cleaned["period_start"] <= previous_end).any()


@pytest.fixture(params=["in memory", "partitioned"])
def storage(request, monkeypatch):
    if request.param == "partitioned":
        force_small_partitions(monkeypatch)
        monkeypatch.setattr("midas_es.pipeline.data_loading.MAX_IN_MEMORY_ROW_COUNT", 0)
        monkeypatch.setattr("midas_es.execution.shuffle.MIN_ROWS_PER_PARTITION", 1)


def create_bills(**columns):
    ids = [f"C{index}" for index in range(12)]
    return pd.DataFrame({"customer_id": ids, "period_end": "2025-01-31", **columns})


def create_rejection_cause(reason, count):
    """Return the id and parameters of the message for `count` rows rejected for `reason`."""
    return "import.rows-rejected", {
        "counts": (Message("import.reason-count", "", reason=reason, count=count),)
    }


UNUSABLE_BILLS_BY_CAUSE = {
    "first readings": create_bills(index_end=100),
    "cancelled": create_bills(kwh=5, bill_status="cancelled"),
    "reversed": pd.concat([create_bills(kwh=5), create_bills(kwh=-5)], ignore_index=True),
    "date outliers": create_bills(kwh=5, period_end="2925-01-31"),
    "other service": create_bills(kwh=5, service="gas"),
}
EXPECTED_MESSAGES_BY_CAUSE = {
    "first readings": ("import.only-first-readings", {}),
    "cancelled": create_rejection_cause(CANCELLED, 12),
    "reversed": create_rejection_cause(CANCELLED, 24),
    "date outliers": create_rejection_cause(DATE_OUTLIER, 12),
    "other service": ("import.only-other-services", {"counts": ("gas: 12",)}),
}


@pytest.mark.parametrize("cause", UNUSABLE_BILLS_BY_CAUSE)
def test_analyze_reports_why_no_bill_is_usable(storage, cause):
    with pytest.raises(midas_es.InputError) as error_info:
        midas_es.analyze(UNUSABLE_BILLS_BY_CAUSE[cause])
    problem, *details = error_info.value.message.messages
    assert problem.id == "import.no-usable-bills"
    assert EXPECTED_MESSAGES_BY_CAUSE[cause] in [(detail.id, detail.parameters) for detail in details]


@pytest.mark.parametrize(
    "arguments",
    [
        "analyze",
        "explain C1",
        "facts",
        "check",
        "mine --out mined.rules",
        "evaluate",
        "campaign --visits 1 --out visits.csv",
    ],
)
def test_every_command_reports_that_no_bill_is_usable(cli, arguments):
    create_bills(index_end=100).to_csv("bills.csv", index=False)
    command, *rest = arguments.split()
    run = cli(command, "bills.csv", *rest)
    assert (run.exit_code, "No usable bill is left" in run.stderr) == (1, True)


@pytest.mark.parametrize("cause", UNUSABLE_BILLS_BY_CAUSE)
def test_analyze_scores_single_usable_bill(storage, cause):
    usable = pd.DataFrame({"customer_id": ["A"], "period_end": "2025-01-31", "kwh": 5})
    results = midas_es.analyze([UNUSABLE_BILLS_BY_CAUSE[cause], usable]).results
    assert "A" in results["customer_id"].tolist()
