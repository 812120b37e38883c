import numpy as np
import pandas as pd
import pytest

from midas_es.engine.evaluation.values import get_array
from midas_es.ingestion.cleaning.resampling import aggregate_runs
from midas_es.miners.facts.interval_table import IntervalTable
from tests.ingestion.samples import join_rows


def get_columns(dataset, *names):
    table = IntervalTable(dataset.dated_tables["intervals"])
    return [get_array(table.get_column(name)).tolist() for name in names]


def test_interval_table_derives_power_hour_and_weekday(read_texts):
    rows = [
        f"A,{start},0.5,{start.hour < 1},230"
        for start in pd.date_range("2024-01-07 23:00", periods=96, freq="30min")
    ]
    dataset = read_texts(join_rows("id,timestamp,kwh,estimated,voltage", rows))
    columns = get_columns(dataset, "kw", "hour", "weekday", "minutes", "estimated", "voltage")
    assert [column[:3] for column in columns] == [
        [1] * 3,
        [23, 23, 0],
        [7, 7, 1],
        [30] * 3,
        [-1, -1, 1],
        [230] * 3,
    ]


@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
@pytest.mark.parametrize("meters", [["M1"], ["M1", "M2"]])
def test_interval_table_adds_parallel_meters_and_keeps_repeated_hour(read_texts, day, meters):
    starts = pd.date_range(day, periods=48, freq="h", tz="Europe/Madrid")
    rows = [f"A,{meter},{start:%F %R},1" for meter in meters for start in starts]
    hours, kw = get_columns(read_texts(join_rows("id,meter_id,timestamp,kwh", rows)), "hour", "kw")
    assert (hours, set(kw)) == (starts.hour.tolist(), {len(meters)})


def test_column_per_day_gives_daily_intervals_and_months(read_texts):
    dataset = read_texts("CONS_NO,FLAG,2024/1/30,2024/1/31,2024/2/1\nA,0,1,2,\nB,1,,4,8\n")
    assert get_columns(dataset, "kwh", "minutes") == [[1, 2, 4, 8], [1440] * 4]
    assert np.isnan(get_columns(dataset, "hour")).all()
    assert dataset.bills[["kwh", "days"]].to_numpy().tolist() == [[3, 2], [4, 1], [8, 1]]


def test_monthly_bills_give_no_interval_table(read_texts):
    assert read_texts("id,month,kwh\nA,2024-01,5\nA,2024-02,6\n").dated_tables == {}


def test_aggregate_runs_matches_groupby():
    rng = np.random.default_rng(0)
    functions = {
        "index_start": "first",
        "index_end": "last",
        "max_kw": "max",
        "kwh": lambda run: run.sum(min_count=1),
    }
    rows = pd.DataFrame(rng.choice([1, 2, 5, np.nan, np.nan], (200, 4)), columns=list(functions))
    is_run_start = np.append(True, rng.random(199) < 0.4)
    expected = rows.groupby(is_run_start.cumsum() - 1).agg(functions)
    pd.testing.assert_frame_equal(aggregate_runs(rows, is_run_start), expected)
