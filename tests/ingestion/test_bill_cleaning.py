import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.dataset_accessors import (
    format_bill_periods,
    get_kwh_values,
    get_rejection_reasons,
    get_warnings_by_id,
    serialize_dataset,
)
from tests.support.dataset_reader import read_dataset

FEBRUARY_ROW_PREFIX = "A,2024-02-01,2024-02-29"
INDEX_HEADER = "id,date,index_start,index_end,meter_id\n"


@pytest.mark.parametrize(
    ("column", "rows", "expected_kwh"),
    [
        ("bill_status", ["300,", "300,"], [300]),
        ("Estado", ["9000,Anulada", "280,"], [280]),
        ("Anulada", ["9000,S", "280,N"], [280]),
        ("bill_status", ["9000,", "-9000,", "280,"], [280]),
        ("bill_status", ["9000,cancelled", "-9000,", "280,"], [280]),
        ("bill_status", ["9000,", "-9000,cancelled", "280,"], [280]),
        ("bill_status", ["300,", "-300,", "300,"], [300]),
        ("bill_status", ["9000,", "280,rectificativa"], [280]),
        ("Fecha de emisión", ["9000,2024-03-01", "280,2024-03-20"], [280]),
        ("estimated", ["9000,yes", "280,no"], [280]),
        ("invoice", ["300,F1", "280,F2"], [300]),
        ("invoice", ["300,F1", "-50,F2"], [300, -50]),
        ("meter_id", ["300,M1", "300,M2"], [300, 300]),
    ],
)
def test_clean_bills_counts_repeated_period_once(read_texts, column, rows, expected_kwh):
    dataset = read_texts(
        f"id,from,to,kwh,{column}\n" + "".join(f"{FEBRUARY_ROW_PREFIX},{row}\n" for row in rows)
    )
    assert (get_kwh_values(dataset), len(get_rejection_reasons(dataset))) == (
        expected_kwh,
        len(rows) - len(expected_kwh),
    )


def test_clean_bills_infers_parallel_meters_unless_map_says_replace(read_texts):
    bills = "id,date,kwh\nA,2024-01-31,1\nA,2024-01-31,20\nA,2024-02-29,2\nA,2024-02-29,30\n"
    assert (get_kwh_values(read_texts(bills)), read_texts(bills).bills.chain.tolist()) == (
        [1, 20, 2, 30],
        [0, 1, 0, 1],
    )
    assert get_kwh_values(read_texts(bills, column_map='[format]\nsame_period = "replace"')) == [20, 30]


@pytest.mark.parametrize(
    "dates",
    [
        ["2024-01-01,2024-01-31", "2024-02-01,2024-02-29"],
        ["2023-12-31,2024-01-31", "2024-01-31,2024-02-29"],
        ["2024-01-01,2024-02-01", "2024-02-01,2024-03-01"],
        ["2024-01-01,2024-01-31", "2024-01-25,2024-02-29"],
        ["2024-01-01,2024-01-31", "1900-01-01,2024-02-29"],
        [",2024-01-31", ",2024-02-29"],
    ],
)
def test_clean_bills_assigns_each_day_to_one_bill(read_texts, dates):
    dataset = read_texts("id,from,to,kwh\n" + "".join(f"A,{pair},10\n" for pair in dates))
    assert (format_bill_periods(dataset), get_kwh_values(dataset)) == (
        ["2024-01-01 2024-01-31", "2024-02-01 2024-02-29"],
        [10, 10],
    )


@pytest.mark.parametrize(("billed", "expected_kwh"), [(650, 350), (320, 320)])
def test_clean_bills_deducts_rebilled_energy(read_texts, billed, expected_kwh):
    dataset = read_texts(f"id,from,to,kwh\nA,2024-01-01,2024-01-31,300\nA,2024-01-01,2024-02-29,{billed}\n")
    assert (get_kwh_values(dataset), format_bill_periods(dataset)[1]) == (
        [300, expected_kwh],
        "2024-02-01 2024-02-29",
    )


def test_clean_bills_keeps_gaps_and_infers_interval_per_customer(read_texts):
    monthly = "".join(f"A,2024-{month:02},1\n" for month in (1, 2, 3, 4, 6, 7))
    bimonthly = "".join(f"B,2024-{month:02},1\n" for month in (2, 4, 6, 8))
    actual = format_bill_periods(read_texts("id,month,kwh\n" + monthly + bimonthly))
    assert actual[4:8] == [
        "2024-06-01 2024-06-30",
        "2024-07-01 2024-07-31",
        "2024-01-01 2024-02-29",
        "2024-03-01 2024-04-30",
    ]


def test_clean_bills_bridges_long_gap_only_with_continuous_index(read_texts):
    dataset = read_texts("""
        id,date,period_months,index_start,index_end
        A,2020-04-10,4,0,100
        A,2021-04-10,4,100,400
        A,2022-04-10,4,600,700
        A,2022-08-01,9999,700,800
    """)
    assert [period[:10] for period in format_bill_periods(dataset)] == [
        "2019-12-11",
        "2020-04-11",
        "2021-12-11",
        "2022-04-11",
    ]


@pytest.mark.parametrize(
    ("start", "end", "billed", "advance"),
    [
        (99950, 120, "", 170),
        (9990, 5, "", 15),
        (41000, 40500, "", -500),
        (950, 20, "", -930),
        (39900, 50, 150, 150),
        (41000, 40500, 90, -500),
    ],
)
def test_clean_bills_distinguishes_rollover_from_rollback(read_texts, start, end, billed, advance):
    bills = read_texts(f"id,date,index_start,index_end,kwh\nA,2024-01-31,{start},{end},{billed}\n").bills
    assert (bills.index_advance[0], bills.kwh[0]) == (advance, billed or advance)


def test_clean_bills_accepts_rollover_of_large_consumer(read_texts):
    assert get_kwh_values(
        read_texts(INDEX_HEADER + "A,2024-01-31,6000,8900,M\nA,2024-02-29,8900,1800,M\n")
    ) == [
        2900,
        2900,
    ]


def test_clean_bills_does_not_treat_reissues_as_parallel_meters(read_texts):
    rows = [
        f"A,2024-{month},{kwh},2024-{issued}-05\n"
        for month in (10, 11)
        for kwh, issued in ((9, month), (5, 12))
    ]
    assert get_kwh_values(read_texts("id,month,kwh,issue_date\n" + "".join(rows))) == [5, 5]


def test_clean_bills_derives_energy_from_indexes_across_meter_change(read_texts):
    dataset = read_texts("""
        id,date,lectura,constante,contador
        A,2024-01-31,5000,40,M1
        A,2024-02-15,5010,40,M1
        A,2024-02-15,3,40,M2
        A,2024-02-29,8,40,M2
        A,2024-06-30,28,40,M2
    """)
    assert (get_kwh_values(dataset), dataset.bills.chain.tolist(), get_rejection_reasons(dataset)) == (
        [400, 200, 800],
        [0, 0, 0],
        {},
    )
    assert format_bill_periods(dataset) == [
        "2024-02-01 2024-02-15",
        "2024-02-16 2024-02-29",
        "2024-03-01 2024-06-30",
    ]


@pytest.mark.parametrize(
    ("months", "chains"),
    [
        (["1", "1", "2", "2", "3"], "00000"),
        (["12", "12", "2", "12"], "0101101"),
        (["2", "12", "12", "12"], "0010101"),
        (["1", "12", "2", "2"], "00100"),
        (["1", "1", "", "1"], "0000"),
    ],
)
def test_clean_bills_chains_replaced_and_parallel_meters(read_texts, months, chains):
    rows = [
        f"A,2024-{month:02},1,{meter}\n" for month, meters in enumerate(months, 1) for meter in meters or [""]
    ]
    assert "".join(map(str, read_texts("id,month,kwh,meter\n" + "".join(rows)).bills.chain)) == chains


@pytest.mark.parametrize("year", [2025, 2042, 9024, 1924])
def test_read_dataset_rejects_mistyped_year(read_texts, year):
    rows = "".join(f"C{customer},2024-{month:02}-28,1\n" for customer in range(6) for month in (1, 2, 3))
    visits = f"id,date,result\nC1,2024-06-01,clean\nC2,{max(year, 2025)}-06-01,clean\n"
    dataset = read_texts(f"id,date,kwh\nC0,{year}-04-28,1\n{rows}", inspections=[visits])
    assert (get_rejection_reasons(dataset), len(dataset.bills), len(dataset.inspections)) == (
        {2: "stray date", 3: "stray date"},
        18,
        1,
    )


def test_read_dataset_warns_of_rollover(read_texts):
    dataset = read_texts(INDEX_HEADER + "A,2024-01-31,99990,5,M\n")
    assert get_warnings_by_id(dataset)["import.index-rollovers"] == {"count": 1}


def test_read_dataset_rejects_history_over_limit(capture_input_error):
    message = capture_input_error(
        "id,date,kwh\n" + "".join(f"A,{year}-01-31,1\n" for year in range(1950, 2100))
    )
    assert (message.id, message.parameters) == ("import.history-too-long", {"limit": 100})


@st.composite
def draw_conflicting_bills(draw):
    choices = {
        "customer_id": "AB",
        "period_end": range(13),
        "period_days": [15, 30, 90],
        "kwh": [-9, 0, 9, 50],
        "meter_id": ["M1", "M1", "M2", "M3", None],
        "register": ["T1", "T1", "T2"],
        "bill_status": ["valid", "valid", "valid", "cancelled"],
        "index_start": range(3),
    }
    row = st.fixed_dictionaries({name: st.sampled_from(values) for name, values in choices.items()})
    bills = pd.DataFrame(draw(st.lists(row, min_size=1, max_size=30)))
    bills["period_end"] = pd.Timestamp("2024-01-10") + pd.to_timedelta(bills.period_end * 15, "D")
    return bills.assign(index_end=bills.index_start + bills.kwh)


@given(draw_conflicting_bills(), st.integers(0, 99))
def test_clean_bills_accounts_for_conflicting_rows_in_any_order(bills, seed):
    dataset = read_dataset(bills)
    assert (
        len(dataset.bills) + len(get_rejection_reasons(dataset))
        == len(bills)
        == dataset.import_report.source_counts[0].read_count
    )
    actual = dataset.bills
    previous_ends = actual.groupby(["customer", "chain"]).period_end.shift()
    assert (actual.period_start <= actual.period_end).all() and not (
        actual.period_start <= previous_ends
    ).any()
    assert actual.equals(actual.sort_values(["customer", "period_end", "chain"]))
    assert serialize_dataset(read_dataset(bills.sample(frac=1, random_state=seed))) == serialize_dataset(
        dataset
    )


@given(draw_conflicting_bills(), st.data())
def test_clean_bills_ignores_later_bills_for_earlier_ones(bills, data):
    bills["customer_id"] = "A"
    day = data.draw(st.sampled_from(sorted(bills.period_end)))
    complete, earlier = read_dataset(bills).bills, read_dataset(bills[bills.period_end <= day]).bills
    assert complete[complete.period_end <= day].to_csv() == earlier.to_csv()
