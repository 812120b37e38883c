import numpy as np
import pandas as pd
import pytest

from midas_es.ingestion.cleaning import bills as bill_cleaning
from midas_es.ingestion.cleaning.resampling import resample_intervals_to_months
from midas_es.ingestion.formats import batching, decompression
from tests.ingestion.samples import join_rows, list_headers
from tests.ingestion.suggested_maps import get_suggested_map
from tests.support.dataset_accessors import get_kwh_values

STEP = pd.Timedelta(minutes=30)
STARTS = pd.date_range("2024-01-31", periods=96, freq=STEP)
ENERGY = np.random.default_rng(1).integers(1, 9, len(STARTS)) / 4


def make_rows(header, format_row):
    return join_rows(
        f"id,{header}", [f"A,{format_row(start, kwh)}" for start, kwh in zip(STARTS, ENERGY, strict=True)]
    )


def make_matrix(headers, factor=1, suffix=""):
    rows = [
        f"A,{day:%F},{','.join(map(str, kwh * factor))}{suffix}"
        for day, kwh in zip(STARTS[::48], ENERGY.reshape(2, -1), strict=True)
    ]
    return join_rows(f"id,date,{headers}", rows)


def get_slot(start):
    return (start - start.normalize()) // STEP + 1


LAYOUTS = {
    "start": make_rows("timestamp,kwh", lambda start, kwh: f"{start},{kwh}"),
    "end": make_rows("timestamp,kwh", lambda start, kwh: f"{start + STEP},{kwh}"),
    "slots": make_rows("Fecha,Hora,kwh", lambda start, kwh: f"{start:%F},{get_slot(start)},{kwh}"),
    "periods": make_rows("date,Period,kwh", lambda start, kwh: f"{start:%F},{get_slot(start)},{kwh}"),
    "hhmm": make_rows("date,time,kwh", lambda start, kwh: f"{start:%F,%H%M},{kwh}"),
    "clocks": make_rows(
        "Fecha,Hora inicio,Hora fin,kwh", lambda start, kwh: f"{start:%F,%R},{start + STEP:%R},{kwh}"
    ),
    "start clock": make_rows("Start date,Start time,kwh", lambda start, kwh: f"{start:%F,%R},{kwh}"),
    "power": make_rows("timestamp,Demand (W)", lambda start, kwh: f"{start},{kwh * 2000:.0f}"),
    "power unit": make_rows("timestamp,usage,unit", lambda start, kwh: f"{start},{kwh * 2},kW"),
    "tariff periods": make_rows(
        "timestamp,kwh,register", lambda start, kwh: f"{start},{kwh},P{start.hour // 8 + 1}"
    ),
    "running total": join_rows(
        "id,timestamp,Energy (kWh)",
        [f"A,{STARTS[0] + index * STEP},{total}" for index, total in enumerate(np.cumsum([900, *ENERGY]))],
    ),
    "numbered columns": make_matrix(list_headers("V{}", range(1, 51)), suffix=",0,0"),
    "clock columns": make_matrix(list_headers("{:%R} (kW)", STARTS[:48] + STEP), factor=2),
}


@pytest.fixture
def read_intervals(read_texts, monkeypatch):
    """Return a function that reads a text, and returns its long form and its bills."""

    def read_long_form(text):
        tables = []
        monkeypatch.setattr(
            bill_cleaning,
            "resample_intervals_to_months",
            lambda table: tables.append(table) or resample_intervals_to_months(table),
        )
        bills = read_texts(text).bills
        return tables[0], bills

    return read_long_form


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_same_intervals_and_months(read_intervals, name):
    intervals, bills = read_intervals(LAYOUTS[name])
    assert intervals[["period_start", "period_end", "kwh"]].to_numpy().tolist() == [
        [start, start + STEP, kwh] for start, kwh in zip(STARTS, ENERGY, strict=True)
    ]
    assert bills[["kwh", "days"]].to_numpy().tolist() == [[ENERGY[:48].sum(), 1], [ENERGY[48:].sum(), 1]]


@pytest.mark.parametrize("name", ["end", "slots", "power", "running total"])
def test_intervals_are_independent_of_batching(read_texts, monkeypatch, name):
    monkeypatch.setattr(decompression, "CHUNK_BYTES", 700)
    monkeypatch.setattr(batching, "MAX_BATCH_CELL_COUNT", 1)
    assert get_kwh_values(read_texts(LAYOUTS[name])) == [ENERGY[:48].sum(), ENERGY[48:].sum()]


def test_export_rows_become_export_column(read_intervals):
    intervals, _ = read_intervals(
        make_rows("timestamp,kwh,flow", lambda start, kwh: f"{start},{kwh},in\nA,{start},7,out")
    )
    assert (intervals.kwh.tolist(), set(intervals.kwh_export)) == (ENERGY.tolist(), {7})


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("America/Chicago", "2024-11-02"),
        ("America/Santiago", "2024-04-06"),
        ("Australia/Sydney", "2024-04-06"),
    ],
)
def test_repeated_hour_counts_in_any_time_zone(read_texts, zone, day):
    starts = pd.date_range(day, periods=4 * 49, freq="15min", tz=zone)
    assert get_kwh_values(
        read_texts(join_rows("id,time,kwh", [f"A,{start:%F %R},1" for start in starts]))
    ) == [4 * 49]


def test_repeated_hour_on_ordinary_night_is_duplicate(read_texts):
    rows = [f"A,2024-07-17 {hour:02}:00,1" for hour in [*range(24), 2]]
    assert get_kwh_values(read_texts(join_rows("id,time,kwh", rows))) == [24]


@pytest.mark.parametrize(
    ("day", "hours"), [("2024-03-31", [0, 1, *range(3, 24)]), ("2024-10-27", [0, 1, 2, *range(2, 24)])]
)
def test_ordinal_hours_follow_clock_change(read_intervals, day, hours):
    intervals, _ = read_intervals(
        join_rows("id,date,hour,kwh", [f"A,{day},{slot + 1},1" for slot in range(len(hours))])
    )
    assert intervals.period_start.dt.hour.tolist() == hours


def test_slots_may_change_length_between_days(read_texts):
    rows = [f"A,2025-09-{day},{slot + 1},2" for day, count in ((20, 24), (21, 96)) for slot in range(count)]
    assert get_kwh_values(read_texts(join_rows("id,date,hour,Power (kW)", rows))) == [96]


def test_missing_energy_error_suggests_power_column(read_texts, capture_input_error):
    bills = LAYOUTS["power"].replace("Demand", "Feeder A")
    column_map = get_suggested_map(capture_input_error(bills), "Feeder A (W)")
    assert sum(get_kwh_values(read_texts(bills, column_map=column_map))) == ENERGY.sum()


def test_power_of_bills_or_irregular_times_raises(capture_input_error):
    assert capture_input_error("id,month,Consumo (kW)\nA,2024-01,5\n").id == "import.power-without-intervals"
    rows = [f"A,2024-01-31 10:{minute:02},1" for minute in (0, 7, 20)]
    assert capture_input_error(join_rows("id,time,kW", rows)).id == "import.irregular-power-intervals"


def test_several_powers_per_hour_raise(capture_input_error):
    rows = [f"A,2024-01-31,{hour},{quarter},{quarter}" for hour in range(1, 25) for quarter in range(1, 5)]
    assert capture_input_error(join_rows("id,date,hour,part,kW", rows)).id == "import.repeated-power-times"


def test_unreadable_hours_raise(capture_input_error):
    rows = [f"A,2024-01-{day},slot {hour},1" for day in (30, 31) for hour in range(24)]
    assert capture_input_error(join_rows("id,date,hour,kwh", rows)).id == "import.invalid-column"
