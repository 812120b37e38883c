"""Tests inputs that must give the right energy, or an error whose suggested map gives it."""

import numpy as np
import pandas as pd
import pytest

from midas_es.common.errors import InputError
from tests.ingestion.samples import join_rows
from tests.ingestion.suggested_maps import get_suggested_map
from tests.support.dataset_accessors import get_customer_ids, get_kwh_values
from tests.support.dataset_reader import read_dataset

MONTH_ENDS = pd.date_range("2023-01-31", periods=24, freq="ME")


def make_parallel_bills(header, first_labels, second_labels):
    rows = [
        f"A,2024-0{month},{kwh + month},{labels}"
        for month in (1, 2, 3)
        for labels, kwh in ((first_labels, 100), (second_labels, 700))
    ]
    return join_rows(f"id,month,kwh,{header}", rows)


def make_readings(indexes, dates=MONTH_ENDS):
    rows = [f"A,{date:%F},{index}" for date, index in zip(dates, indexes, strict=False)]
    return join_rows("id,date,reading", rows)


def get_warning_ids(dataset):
    return [warning.id for warning in dataset.import_report.warnings]


@pytest.mark.parametrize("title", ["Account Number,{}", "Report\nCUPS: {}\n", "Account Number,{},,\nName,x"])
def test_stacked_tables_have_own_ids(read_texts, title):
    dataset = read_texts(
        "\n".join(
            f"{title.format(number)}\nDate,kWh\n2024-01-31,{number}\n2024-02-29,1\n"
            for number in (52, 41, 63)
        )
    )
    assert get_customer_ids(dataset) == ["41", "52", "63"]
    assert get_kwh_values(dataset) == [41, 1, 52, 1, 63, 1]


def test_stacked_tables_have_own_service_and_unit(read_texts):
    table = "Account Number,7\nService,{}\nValues in {}\nMonth,Usage\n2024-0{},5\n"
    sections = [("Electric", "MWh", 1), ("Gas", "kWh", 1), ("Electric", "kWh", 2)]
    assert get_kwh_values(read_texts("".join(table.format(*section) for section in sections))) == [5000, 5]


@pytest.mark.parametrize(
    ("title", "header", "expected_kwh"),
    [
        ("Datos en Wh", "Consumo", 2),
        ("Consumo en Wh - 01/2024", "Consumo", 2),
        ("Informe de consumo (MWh)", "Consumo", 2_000_000),
        ("Datos en Wh", "Consumo (kWh)", 2000),
        ("Precio en EUR/MWh", "Consumo", 2000),
        ("Total anual 2 MWh", "Consumo", 2000),
        ("Potencia contratada en kW", "Consumo", 2000),
    ],
)
def test_title_unit_converts_energy(read_texts, title, header, expected_kwh):
    assert get_kwh_values(read_texts(f"{title}\nid;mes;{header}\nA;2024-01;2000\n")) == [expected_kwh]


def test_ambiguous_title_unit_error_suggests_working_map(read_texts, capture_input_error):
    bills = "Datos en Wh\nResumen en MWh\nid;mes;Consumo\nA;2024-01;2000\n"
    column_map = get_suggested_map(capture_input_error(bills), "Wh")
    assert get_kwh_values(read_texts(bills, column_map=column_map)) == [2]


@pytest.mark.parametrize(
    "header",
    ["Consumo Punta;Intermedia;Valle", "Alta;Baja;Valle", "Punta;Alta;Baja", "kWh punta;Baja;kWh valle"],
)
def test_unknown_period_error_lists_all_columns(read_texts, capture_input_error, header):
    bills = f"id;month;{header};Importe\nA;2024-01;10;{30 if 'Intermedia' in header else 35};20;9\n"
    dataset = read_texts(bills, column_map=get_suggested_map(capture_input_error(bills)))
    assert get_kwh_values(dataset) == [60 if "Intermedia" in header else 65]


def test_attribute_beside_energy_headers_is_no_period(read_texts):
    assert get_kwh_values(read_texts("id;month;kWh punta;kWh valle;Pisos\nA;2024-01;10;20;4\n")) == [30]


@pytest.mark.parametrize(
    ("header", "first_labels", "second_labels", "selected_label"),
    [
        ("register", "HT", "Erzeugung", "HT"),
        ("registro", "Activa suministrada", "Activa devuelta", "Activa suministrada"),
        ("Grandeza", "Consumo Ponta", "Compensada Ponta", "Consumo Ponta"),
        ("meter,Sparte", "M1,Strom", "M2,Erdgas", "Strom"),
        ("meter,Clase", "M1,EL", "M2,GN", "EL"),
        ("tariff", "Peak", "Buyback", "Peak"),
    ],
)
def test_parallel_labels_error_suggests_working_map(
    read_texts, capture_input_error, header, first_labels, second_labels, selected_label
):
    bills = make_parallel_bills(header, first_labels, second_labels)
    column_map = get_suggested_map(capture_input_error(bills), selected_label)
    assert get_kwh_values(read_texts(bills, column_map=column_map)) == [101, 102, 103]


@pytest.mark.parametrize(
    ("header", "first_labels", "second_labels", "expected_kwh"),
    [
        ("register", "HT", "NT", 2412),
        ("register", "1", "2", 2412),
        ("Posto", "Consumo Ponta", "Fora de Ponta", 2412),
        ("meter,Brand", "M1,Alpha", "M2,Beta", 2412),
        ("meter,tariff", "M1,Home", "M2,Shop", 2412),
        ("meter,Name", "M1,Main meter", "M2,Meter 2", 2412),
        ("Grandeza", "Consumo Ponta", "UFER Ponta", 306),
        ("register", "HT", "Einspeisung", 306),
    ],
)
def test_known_parallel_labels_need_no_map(read_texts, header, first_labels, second_labels, expected_kwh):
    dataset = read_texts(make_parallel_bills(header, first_labels, second_labels))
    assert sum(get_kwh_values(dataset)) == expected_kwh


def write_service_files(write_file, gas_name):
    return [
        write_file(f"id,month,kwh\nA,2024-01,{kwh}\nA,2024-02,{kwh}\n", f"{name}.csv")
        for name, kwh in (("luz", 3), (gas_name, 9))
    ]


def test_labels_of_one_customer_with_two_meters_do_not_stop_a_region(read_texts):
    rows = [f"C{index},2024-0{month},50,M{index},X{index % 2}" for index in range(100) for month in (1, 2, 3)]
    rows += [f"C0,2024-0{month},70,second,X1" for month in (1, 2, 3)]
    assert sum(get_kwh_values(read_texts(join_rows("id,month,kwh,meter_id,variant", rows)))) == 15_210


@pytest.mark.parametrize("header", ["meter_code", "marca", "route"])
def test_descriptive_column_of_unnamed_parallel_meters_needs_no_map(read_texts, header):
    assert sum(get_kwh_values(read_texts(make_parallel_bills(header, "K1", "K2")))) == 2412


def test_file_name_gives_service(write_file):
    assert get_kwh_values(read_dataset(write_service_files(write_file, "Facturas_gas_2024"))) == [3, 3]


def test_parallel_files_error_suggests_working_map(write_file):
    paths = write_service_files(write_file, "gn")
    with pytest.raises(InputError) as error_info:
        read_dataset(paths)
    column_map = write_file(get_suggested_map(error_info.value.message, "gn"), "map.toml")
    assert get_kwh_values(read_dataset(paths, columns=column_map)) == [3, 3]
    additive_map = write_file('[format]\nsame_period = "add"', "map.toml")
    assert sum(get_kwh_values(read_dataset(paths, columns=additive_map))) == 24


@pytest.mark.parametrize(
    ("month_indices", "expected_kwh"), [([0, 1, 2, 3], [250, 250]), ([0, 12, 13, 14], [3000, 250, 250])]
)
def test_opening_zero_is_judged_by_rate(read_texts, month_indices, expected_kwh):
    bills = make_readings([0, 3000, 3250, 3500], MONTH_ENDS[month_indices])
    assert get_kwh_values(read_texts(bills)) == expected_kwh


def test_index_jump_gives_no_bill(read_texts):
    dataset = read_texts(make_readings([500, 700, 900, 21000, 21200, 21400]))
    assert get_kwh_values(dataset) == [200] * 4
    assert "import.index-jumps" in get_warning_ids(dataset)


@pytest.mark.parametrize("advances", [[200, 200, 0, 0, 9000, 200], ([20] * 6 + [9000] + [20] * 5) * 2])
def test_catch_up_and_yearly_peak_are_no_jumps(read_texts, advances):
    bills = make_readings(np.cumsum([50_000, *advances[:23]]))
    assert get_kwh_values(read_texts(bills)) == advances[:23]


@pytest.mark.parametrize(
    ("start", "frequency", "cycle_lengths"),
    [
        ("2024-04-01 00:00", "h", [24] * 3),
        ("2024-04-01 01:00", "h", [24] * 3),
        ("2024-04-01", "D", [30, 31]),
        ("2023-01-31", "ME", [12, 12]),
    ],
)
def test_resetting_total_error_suggests_working_map(
    read_texts, capture_input_error, start, frequency, cycle_lengths
):
    rng = np.random.default_rng(0)
    cycles = [rng.integers(20, 60, length).cumsum() for length in cycle_lengths]
    times = pd.date_range(start, periods=sum(cycle_lengths), freq=frequency)
    rows = [f"A,{time},{total}" for time, total in zip(times, np.concatenate(cycles), strict=True)]
    bills = join_rows("id,timestamp,kwh", [*rows, rows[9]])
    dataset = read_texts(bills, column_map=get_suggested_map(capture_input_error(bills)))
    assert sum(get_kwh_values(dataset)) == sum(cycle[-1] for cycle in cycles)


@pytest.mark.parametrize(
    ("times", "setting"),
    [
        (["2024-06-30", "2024-07-31", "2024-08-31"], "year-to-date"),
        (["2024-06-03 10:00", "2024-06-03 11:00", "2024-06-03 12:00"], "day-to-date"),
    ],
)
def test_resetting_total_omits_first_row_within_cycle(read_texts, times, setting):
    rows = [f"A,{time},{total}" for time, total in zip(times, (600, 700, 810), strict=True)]
    dataset = read_texts(join_rows("id,timestamp,kwh", rows), column_map=f'[format]\nenergy = "{setting}"')
    assert sum(get_kwh_values(dataset)) == 210


def test_stacked_table_with_unapplied_title_raises(capture_input_error):
    bills = "Report 2024\nAccount,7\nMonth,kWh\n2024-01,5\nReport of gas,\nAccount,7,Service,Gas\n2024-02,5\n"
    assert capture_input_error(bills).id == "import.stacked-tables"


def test_similar_ids_in_one_file_give_warning(read_texts):
    bills = "id,month,kwh\nxy7,2024-01,1\nXY7,2024-02,2\n"
    assert get_warning_ids(read_texts(bills)).count("import.similar-ids-in-file") == 1
    assert get_customer_ids(read_texts(bills, column_map='[format]\nids = "normalized"')) == ["XY7"]


@pytest.mark.parametrize("energy", ["250", "0,25"])
def test_header_added_to_hourly_curve_keeps_unit(read_texts, energy):
    rows = [f"ES0999000000000001AA;2024/04/01 0{hour}:00;1;{energy};30" for hour in range(1, 5)]
    assert get_kwh_values(read_texts(join_rows("CUPS;Fecha;Verano;AE;AS", rows))) == [1]


def test_slot_column_takes_date_from_unknown_header(read_texts):
    rows = [f"A,2024-04-01,{slot},0.5" for slot in range(1, 49)]
    assert get_kwh_values(read_texts(join_rows("id,Trading Day,Trading Period,kWh", rows))) == [24]
