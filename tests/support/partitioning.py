"""A simulated region with data errors, and size limits that force many partitions."""

import numpy as np
import pandas as pd

import midas_es
from midas_es.common.concurrency import map_bounded
from midas_es.execution import shuffle
from midas_es.ingestion.formats import batching, discovery
from midas_es.pipeline import data_loading, partition_store

CUSTOMER_COUNT = 400


def make_dirty_dataset(seed=3):
    """Return the bills generated from `seed`, and the options with the other tables."""
    region, rng = midas_es.simulate(CUSTOMER_COUNT, 24, seed), np.random.default_rng(seed)
    bills = region.bills.astype(dict.fromkeys(region.bills.select_dtypes("category"), "str"))

    def sample_bills(count):
        return bills.sample(count, random_state=rng)

    # Anomalies in one partition that need a global decision: a changing tariff, a service, a mistyped year.
    bills.loc[sample_bills(1).index, "tariff"] = "night"
    water_bills = bills[bills["customer_id"] == "C00007"].assign(service="water")
    dirty_rows = [
        water_bills,
        sample_bills(20),
        sample_bills(10).assign(kwh=5.0),
        sample_bills(5).assign(kwh=np.nan, kwh_read=np.nan, index_start=np.nan, index_end=np.nan),
        sample_bills(3).assign(customer_id=None),
        sample_bills(1).assign(
            period_start=pd.Timestamp("2052-01-01"), period_end=pd.Timestamp("2052-01-31")
        ),
    ]
    loss_ids = region.truth["customer_id"][region.truth["loss"]].to_numpy(object)
    ids = np.append(loss_ids, rng.choice(bills["customer_id"].unique(), 200))
    peak_kwh = bills.groupby("customer_id")["kwh"].max()  # gives the miner a signal
    inspections = pd.DataFrame(
        {
            "customer_id": [*ids[:-1], "no bills"],
            "date": pd.Timestamp("2025-07-01") + pd.to_timedelta(rng.integers(0, 150, len(ids)), "D"),
            "result": np.where(
                np.isin(ids, [*loss_ids, *peak_kwh.index[peak_kwh > peak_kwh.median()]]), "fraud", "clean"
            ),
            "note": rng.choice(["", "precinto roto", "local cerrado", "sin anomalias"], len(ids)),
        }
    )
    options = {"inspections": pd.concat([inspections, inspections[:4]]), "transformers": region.transformers}
    options["events"] = region.events
    return pd.concat([bills, *dirty_rows], ignore_index=True), options


def force_small_partitions(monkeypatch, on_disk=True, executor=map_bounded):
    if not on_disk:
        monkeypatch.setattr(partition_store, "MAX_CUSTOMERS_PER_PARTITION", 170)
    else:
        monkeypatch.setattr(data_loading, "MAX_IN_MEMORY_ROW_COUNT", 3000)
        monkeypatch.setattr(data_loading, "map_in_processes", executor)
        monkeypatch.setattr(shuffle, "BUCKET_COUNT", 8)
        monkeypatch.setattr(shuffle, "MIN_ROWS_PER_PARTITION", 1200)
        monkeypatch.setattr(shuffle, "_MAX_DICTIONARY_SIZE", 100)
        monkeypatch.setattr(discovery, "PARQUET_BATCH_ROW_COUNT", 2500)
        monkeypatch.setattr(batching, "MAX_BATCH_CELL_COUNT", 1)


def assert_analyses_equal(actual, expected):
    pd.testing.assert_frame_equal(actual.results, expected.results, check_exact=True)
    assert actual.analysis_result.firing_counts == expected.analysis_result.firing_counts
    actual_report, expected_report = (
        actual.analysis_result.metadata.import_report,
        expected.analysis_result.metadata.import_report,
    )
    assert (actual_report.source_counts, actual_report.warnings) == (
        expected_report.source_counts,
        expected_report.warnings,
    )
    pd.testing.assert_frame_equal(actual_report.rejected_rows, expected_report.rejected_rows)
