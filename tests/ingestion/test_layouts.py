import pandas as pd
import pytest

from tests.support.dataset_accessors import (
    format_bill_periods,
    get_customer_ids,
    get_kwh_values,
    get_rejection_reasons,
)
from tests.support.dataset_reader import read_dataset

BILLS_CSV = "id,date,kwh\nA,2024-01-31,1\nB,2024-01-31,2\n"


def test_wide_format_leaves_blank_month_missing(read_texts):
    dataset = read_texts(
        "Cliente;Barrio;Consumo dic-23 (Wh);Consumo ene-24 (Wh);Consumo feb-24 (Wh)\n"
        "01;Sur;500;;0\n02;Sur;;;\n"
    )
    assert (get_customer_ids(dataset), get_kwh_values(dataset)) == (["01", "02"], [0.5, 0])
    assert format_bill_periods(dataset) == ["2023-12-01 2023-12-31", "2024-02-01 2024-02-29"]


def test_wide_format_sums_days_to_months(read_texts):
    dataset = read_texts("""
        CONS_NO,FLAG,2024/2/1,2024/1/29,2024/1/30,2024/1/31
        A,1,8,1,,4
        A,1,8,1,,4
    """)
    assert (get_kwh_values(dataset), dataset.bills.days.tolist()) == ([5, 8], [2, 1])
    assert dataset.inspections.result.tolist() == ["ntl"]
    assert (get_rejection_reasons(dataset), dataset.import_report.source_counts[0].used_count) == (
        {3: "duplicate"},
        1,
    )


def test_daily_rows_are_summed_to_months(read_texts):
    days = pd.date_range("2024-01-01", "2024-02-29").delete([4, 5])
    dataset = read_texts("id,date,kwh,max_kw\n" + "".join(f"A,{day:%F},2,{day.day}\n" for day in days))
    assert format_bill_periods(dataset) == ["2024-01-01 2024-01-31", "2024-02-01 2024-02-29"]
    assert dataset.bills[["kwh", "days", "max_kw"]].to_numpy().tolist() == [[58, 29, 31], [58, 29, 29]]


def test_daily_indexes_give_monthly_energy(read_texts):
    days = pd.date_range("2024-01-10", "2024-02-29")
    dataset = read_texts(
        "id,date,reading\n" + "".join(f"A,{day:%F},{2 * day.day_of_year}\n" for day in days.delete(30))
    )
    assert (get_kwh_values(dataset), format_bill_periods(dataset)) == (
        [42, 58],
        ["2024-01-11 2024-01-31", "2024-02-01 2024-02-29"],
    )


@pytest.mark.parametrize(
    ("header", "format_time"),
    [
        ("Fecha;Hora", lambda start, end: f"{start:%Y/%m/%d};{start.hour + 1:02}:00"),
        ("Fecha;Hora", lambda start, end: f"{start:%d/%m/%Y};{start.hour + 1}"),
        ("date;time", lambda start, end: f"{end:%F};{end:%H:%M}"),
        ("timestamp", lambda start, end: f"{start:%FT%T}Z"),
        ("timestamp", lambda start, end: f"{end}"),
        ("start;end", lambda start, end: f"{start};{end}"),
    ],
)
def test_hourly_rows_fall_in_their_month_for_any_labeling(read_texts, header, format_time):
    starts = pd.date_range("2024-01-30", periods=48, freq="h")
    rows = [f"A;{format_time(start, start + pd.Timedelta(hours=1))};0,5\n" for start in starts]
    dataset = read_texts(f"CUPS;{header};Consumo_kWh\n" + "".join(rows[:5] + rows[11:]))
    assert (get_kwh_values(dataset), format_bill_periods(dataset)) == ([21], ["2024-01-30 2024-01-31"])
    assert dataset.bills.days.tolist() == [1.75]


def test_repeated_dst_hour_counts_twice(read_texts):
    rows = "".join(f"A;2024/10/27;{hour:02}:00;1\n" for hour in [*range(1, 25), 3])
    assert get_kwh_values(read_texts("CUPS;Fecha;Hora;Consumo\n" + rows)) == [25]


def test_read_dataset_combines_bills_and_daily_readings(write_file):
    daily = "id,day,kwh\n" + "".join(f"A,2024-02-{day:02},1\n" for day in range(1, 30))
    dataset = read_dataset([write_file(BILLS_CSV), write_file(daily, "daily.csv")])
    assert (get_kwh_values(dataset), format_bill_periods(dataset)[1]) == ([1, 29, 2], "2024-02-01 2024-02-29")


def test_spanish_zones_map_to_peak_normal_and_cheap(read_texts):
    zones = ",".join(f"consumoEnergiaActivaEnWhP{zone}" for zone in range(1, 7))
    dataset = read_texts(f"""
        cups,fechaInicioMesConsumo,fechaFinMesConsumo,{zones},potenciaDemandadaEnWP1,potenciaDemandadaEnWP2
        A,2024-03-31,2024-04-30,1000,2000,4000,0,0,0,3300,4100
        B,2024-03-31,2024-04-30,0,0,0,1000,2000,4000,0,0
    """)
    assert (
        dataset.bills[["kwh", "kwh_peak", "kwh_normal", "kwh_cheap"]].to_numpy().tolist()
        == [[7, 1, 2, 4]] * 2
    )
    assert (dataset.bills.max_kw[0], format_bill_periods(dataset)[0]) == (4.1, "2024-04-01 2024-04-30")


def test_read_dataset_splits_one_file_into_three_tables(read_texts):
    dataset = read_texts("""
        id,date,kwh,zone,tariff,inspection_date,inspection_result,note
        A,2024-01-31,1,North,T1,2024-02-05,clean,
        A,2024-01-31,1,North,T1,2024-02-20,fraud,bypass
        A,2024-02-29,2,,T2,2024-02-20,fraud,bypass
        A,2024-03-31,3,North,T2,,,dog
        B,,,South,,,,
    """)
    assert (dataset.customers.zone.tolist(), dataset.bills.tariff.tolist()) == (
        ["North", "South"],
        ["T1", "T2", "T2"],
    )
    assert dataset.inspections.date.dt.strftime("%m-%d").tolist() == ["02-05", "02-20", "03-31"]
    assert (get_kwh_values(dataset), get_rejection_reasons(dataset)) == ([1, 2, 3], {})


def test_read_dataset_lists_customers_of_every_file(read_texts):
    dataset = read_texts(
        BILLS_CSV, "id,solar,fecha de alta\nC,sí,2020-01-01\nC,no,2021-01-01\n", ["id,result\n0,fraude\n"]
    )
    assert get_customer_ids(dataset) == ["0", "A", "B", "C"]
    assert (dataset.bills.customer.tolist(), dataset.customers.solar.tolist()) == ([1, 2], [False] * 4)
    assert get_rejection_reasons(dataset) == {2: "another row for the same customer"}
    assert dataset.inspections.date.isna().all()


def test_result_supersedes_pending_inspection_of_same_day(read_texts):
    campaign = (
        "customer_id,crew,stop,date,result,note\nA,1,1,2024-02-05,pending,\nB,1,2,2024-02-05,pending,\n"
    )
    dataset = read_texts(BILLS_CSV, inspections=[campaign, "CUPS;Fecha;Resultado\nA;2024-02-05;Sin acceso\n"])
    assert dataset.inspections.result.tolist() == ["no_access", "pending"]
    assert get_rejection_reasons(dataset) == {2: "pending, and since given a result"}


def test_read_dataset_separates_gas_from_electricity(read_texts):
    dataset = read_texts(
        "id,date,kwh,servicio\nA,2024-01-31,1,Luz\nA,2024-01-31,2,GAS\nB,2024-01-31,3,Alarma\n"
    )
    assert (get_kwh_values(dataset), dataset.other_bills["gas"].kwh.tolist()) == ([1], [2])
    assert (get_customer_ids(dataset), get_rejection_reasons(dataset)) == (["A", "B"], {4: "unknown service"})
