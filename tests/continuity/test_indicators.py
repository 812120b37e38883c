import pandas as pd
import pytest

from midas_es.common.errors import InputError
from midas_es.continuity.config import LimitConfig
from midas_es.continuity.indicators import compute_indicators

CONSUMER_COUNTS = pd.Series({"A": 4.0, "B": 10.0})


def compute_indicators_from_columns(**records):
    return compute_indicators(pd.DataFrame(records), "set", CONSUMER_COUNTS, LimitConfig())


def test_compute_indicators_averages_over_all_consumers():
    indicators, notes = compute_indicators_from_columns(
        set=list("AAAB"), affected=[1, 2, 4, 10], minutes=[120, 90, 2, 3]
    )
    assert indicators.to_dict("index") == {"A": {"DEC": 1.25, "FEC": 0.75}, "B": {"DEC": 0.05, "FEC": 1}}
    assert [(note.id, note.parameters) for note in notes] == [
        ("indicators.short-interruptions", {"count": 1, "minutes": 3})
    ]


def test_compute_indicators_accepts_day_first_timestamps():
    indicators, _ = compute_indicators_from_columns(
        set=["A", "B"],
        start=["1/2/2020 23:00", "2020-02-01 10:00:00"],
        end=["02/02/2020 01:00", "2020-02-01T15:00"],
    )
    assert indicators["DEC"].tolist() == [0.5, 0.5]


def test_compute_indicators_averages_last_three_years():
    indicators, _ = compute_indicators_from_columns(
        set=list("AAAA"), year=[2019, 2020, 2021, 2022], hours=[400, 4, 8, 12]
    )
    assert indicators.loc["A"].tolist() == [2, 0.25]


def test_compute_indicators_treats_set_without_records_as_missing():
    assert compute_indicators_from_columns(set=["A"], hours=[1])[0].loc["B"].isna().all()
    assert compute_indicators_from_columns(set=["A", "B"], hours=[1, 0])[0].loc["B"].tolist() == [0, 0]


def test_compute_indicators_excludes_and_counts_invalid_records():
    indicators, notes = compute_indicators_from_columns(
        set=list("AAAAZ"),
        customer_id=[1, 1, 2, 3, 4],
        start=["2020-01-01 10:00"] * 5,
        end=["2020-01-01 14:00", "2020-01-01 14:00", "2020-01-01 09:00", "soon", "2020-01-01 14:00"],
    )
    assert indicators.loc["A"].tolist() == [1, 0.25]
    assert [(note.id, note.parameters["count"]) for note in notes] == [
        ("indicators.unknown-sets", 1),
        ("indicators.invalid-records", 2),
        ("indicators.duplicate-records", 1),
    ]


def test_compute_indicators_excludes_partial_year():
    indicators, notes = compute_indicators_from_columns(
        set="A", date=pd.date_range("2021-01-01", "2022-04-30"), hours=4
    )
    assert indicators.loc["A", "DEC"] == 365
    assert (notes[0].id, notes[0].parameters) == ("indicators.partial-year", {"year": 2022})


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ({"hours": [1]}, "no column `set`"),
        ({"set": ["A"]}, "no duration"),
        ({"set": ["Z"], "hours": [1]}, "not in the"),
    ],
)
def test_compute_indicators_rejects_unusable_records(records, message):
    with pytest.raises(InputError, match=message):
        compute_indicators_from_columns(**records)


def test_compute_indicators_applies_utc_offsets():
    indicators, _ = compute_indicators_from_columns(
        set=["A", "B"],
        start=["15/02/2020 23:00-02:00", "31/02/2020 10:00"],
        end=["2020-02-15T23:00-03:00", "2020-03-03"],
    )
    assert indicators.loc["A", "DEC"] == 0.25
    assert indicators.loc["B"].isna().all()
