"""Tests that results do not depend on the partitioning or on the row order."""

import numpy as np
import pandas as pd
import pytest

import midas_es
from midas_es.execution.process_executor import map_in_processes
from tests.support.partitioning import (
    CUSTOMER_COUNT,
    assert_analyses_equal,
    force_small_partitions,
    make_dirty_dataset,
)


def get_partition_sizes(store):
    return list(store.map_partitions(lambda partition: partition.customer_count))


def test_dirty_dataset_covers_rejection_reasons(unpartitioned_analysis):
    import_report = unpartitioned_analysis.analysis_result.metadata.import_report
    assert get_partition_sizes(unpartitioned_analysis.prepared_run.store) == [CUSTOMER_COUNT + 1]
    assert {"duplicate", "stray date", "no customer id", "no energy"} <= set(
        import_report.rejected_rows["reason"]
    )
    assert len(unpartitioned_analysis.suspects) > 5
    assert unpartitioned_analysis.analysis_result.firing_counts["fell_alone"]


@pytest.mark.parametrize("on_disk", [False, True])
def test_partitioned_analysis_equals_unpartitioned(
    run_on_dirty_dataset, unpartitioned_analysis, monkeypatch, on_disk
):
    force_small_partitions(monkeypatch, on_disk)
    actual = run_on_dirty_dataset()
    assert type(actual.prepared_run.store).__name__ == (
        "DiskPartitionStore" if on_disk else "MemoryPartitionStore"
    )
    assert len(get_partition_sizes(actual.prepared_run.store)) >= 3
    assert_analyses_equal(actual, unpartitioned_analysis)
    ids = [*unpartitioned_analysis.suspects["customer_id"][:4], "C00007", "no bills"]
    assert actual.get_customer_details(ids) == unpartitioned_analysis.get_customer_details(ids)
    assert str(actual.explain(ids[0], "fell_alone")) == str(
        unpartitioned_analysis.explain(ids[0], "fell_alone")
    )
    assert len(get_partition_sizes(actual.prepared_run.store.filter_by_customer_ids(ids[:1]))) == 1
    with pytest.raises(midas_es.InputError, match="no customer nobody"):
        actual.explain("nobody")


def test_shuffled_rows_in_worker_processes_give_same_results(unpartitioned_analysis, monkeypatch, tmp_path):
    bills, options = make_dirty_dataset()
    bills.sample(frac=1, random_state=1).to_parquet(tmp_path / "bills.parquet")
    force_small_partitions(monkeypatch, executor=map_in_processes)
    shuffled = {name: rows.sample(frac=1, random_state=2) for name, rows in options.items()}
    actual = midas_es.analyze(tmp_path / "bills.parquet", **shuffled)
    pd.testing.assert_frame_equal(actual.results, unpartitioned_analysis.results, check_exact=True)
    assert (
        actual.analysis_result.metadata.import_report.source_counts
        == unpartitioned_analysis.analysis_result.metadata.import_report.source_counts
    )


def test_mining_and_campaign_ignore_partitioning(run_on_dirty_dataset, monkeypatch, kb):
    rules = kb(
        "let fall = 1 - mean(daily_kwh, last 3 months) / mean(daily_kwh)\n"
        "rule alone when fall > median(fall among same transformer_id) + 20% then add 20 points and suspect"
    )

    def compute_outputs():
        mined_file = run_on_dirty_dataset(midas_es.mine, kb=rules, max_rules=5)
        return mined_file.text, run_on_dirty_dataset(midas_es.campaign, 12, 2, kb=rules).visits

    text, visits = compute_outputs()
    assert "\nrule " in text
    assert len(visits) == 12
    force_small_partitions(monkeypatch)
    actual = compute_outputs()
    assert actual[0] == text
    pd.testing.assert_frame_equal(actual[1], visits, check_exact=True)


@pytest.mark.parametrize(
    ("group", "has_own_as_of"), [("transformer_id", False), ("transformer_id", True), ("phases", True)]
)
def test_group_aggregate_spans_partitions_at_each_as_of(monkeypatch, kb, group, has_own_as_of):
    rng = np.random.default_rng(0)
    period_ends = pd.date_range("2024-01-31", periods=12, freq="ME")
    customers = pd.DataFrame({"customer_id": [f"c{number:03}" for number in range(300)]})
    customers["transformer_id"] = rng.choice(np.array(["T1", "t1", "T2", "T3", None]), len(customers))
    customers["phases"] = rng.choice([1, 3, np.nan], len(customers))
    customers["as_of"] = rng.choice(period_ends[3::4] + pd.Timedelta(days=1), len(customers))
    bills = customers[["customer_id"]].merge(pd.DataFrame({"period_end": period_ends}), how="cross")
    bills["kwh"] = rng.integers(1, 500, len(bills))
    force_small_partitions(monkeypatch)
    actual = midas_es.facts(
        bills,
        ["total"],
        customers=customers if has_own_as_of else customers.drop(columns="as_of"),
        kb=kb(f"let total = sum(sum(kwh) among same {group} where max(kwh) > 400)"),
    )
    groups = customers[group].astype("str").str.lower().set_axis(customers["customer_id"])
    totals = {}
    for day in set(
        days := customers["as_of"] if has_own_as_of else [pd.Timestamp("2025-01-01")] * len(customers)
    ):
        kwh_by_customer = bills[bills["period_end"] < day].groupby("customer_id")["kwh"]
        totals[day] = kwh_by_customer.sum()[kwh_by_customer.max() > 400].groupby(groups).sum()
    expected = [totals[day].get(group_key, np.nan) for day, group_key in zip(days, groups, strict=True)]
    np.testing.assert_array_equal(actual["total"], expected)


def test_billing_cycle_is_inferred_across_partitions_and_files(monkeypatch, tmp_path, kb):
    """Most customers have one bill, whose length is inferred from the only customer with several."""
    single_bills = pd.DataFrame({"customer_id": [f"c{n}" for n in range(3500)], "period_end": "2024-12-31"})
    period_ends = pd.date_range("2023-12-31", periods=5, freq="QE")
    single_bills.assign(kwh=np.arange(3500)).to_csv(tmp_path / "a.csv", index=False)
    quarterly_bills = pd.DataFrame(
        {"customer_id": "many", "period_end": period_ends, "kwh": 9, "kwh_read": 8, "estimated": True}
    )
    quarterly_bills.assign(colour="red").to_csv(tmp_path / "b.csv", index=False)
    rules = kb("let use = mean(daily_kwh)\nlet read = mean(daily_kwh_read)\nlet guesses = share(estimated)")

    def compute_outputs():
        files = [tmp_path / "a.csv", tmp_path / "b.csv"]
        return midas_es.facts(files, ["use", "read", "guesses", "colour"], kb=rules).set_index("customer_id")

    expected = compute_outputs()
    assert expected.loc["c920", "use"] == pytest.approx(10, 0.02)
    force_small_partitions(monkeypatch)
    pd.testing.assert_frame_equal(compute_outputs(), expected, check_exact=True)


def test_lost_leading_zeros_are_rejected_across_partitions(monkeypatch):
    ids = pd.Series(range(1, 3500))
    bills = pd.DataFrame({"customer_id": "00" + ids.astype(str), "period_end": "2024-12-31", "kwh": 1})
    force_small_partitions(monkeypatch)
    with pytest.raises(midas_es.InputError, match="write the same ids differently"):
        midas_es.analyze(bills, customers=pd.DataFrame({"customer_id": ids.astype(str), "zone": "a"}))
