import pandas as pd
import pytest

import midas_es
from tests.ingestion.samples import join_rows, list_headers
from tests.ingestion.suggested_maps import get_suggested_map
from tests.support.dataset_accessors import format_bill_periods, get_kwh_values, get_rejection_reasons
from tests.support.partitioning import force_small_partitions

MONTH_ENDS = pd.date_range("2023-01-31", periods=14, freq="ME")


def make_labelled_bills(header, **kwh_by_label):
    rows = [
        f"A,2024-0{month},{kwh + month},{label}" for month in (1, 2, 3) for label, kwh in kwh_by_label.items()
    ]
    return join_rows(f"id,month,kwh,{header}", rows)


def make_readings(indexes):
    return join_rows(
        "id,date,reading", [f"A,{end:%F},{index}" for end, index in zip(MONTH_ENDS, indexes, strict=False)]
    )


@pytest.mark.parametrize(
    ("header", "kwh_by_label"),
    [
        ("register", {"Activa": 100, "Reactiva": 700}),
        ("register", {"Total": 100, "Punta": 30, "Valle": 70}),
        ("OBIS", {"1.8.0": 100, "1.8.1": 60, "2.8.0": 700}),
        ("Sentido", {"Consumo": 100, "Injeção": 700}),
        ("X", {"AE": 100, "AS": 700, "R1": 700}),
        ("X", {"E": 100, "G": 700}),
        ("X", {"AI": 100, "AE": 700}),
        ("X", {"Electric usage": 100, "Natural gas usage": 700}),
        ("X", {"Delivered": 100, "Received": 700}),
        ("UOM", {"kWh": 100, "kVArh": 700, "kW": 700, "m3": 700}),
    ],
)
def test_only_imported_active_energy_is_kwh(read_texts, header, kwh_by_label):
    assert get_kwh_values(read_texts(make_labelled_bills(header, **kwh_by_label))) == [101, 102, 103]


def test_customer_attribute_is_not_a_service(read_texts):
    assert get_kwh_values(read_texts("id,month,kwh,heating\nA,2024-01,1,gas\nB,2024-01,2,electric\n")) == [
        1,
        2,
    ]


def test_channel_decision_is_independent_of_partitioning(monkeypatch):
    rows = [(f"C{index}", end, 5, "GAS") for index in range(300) for end in MONTH_ENDS]
    rows += [(f"C{index}", end, 9, "ELEC") for index in range(200) for end in MONTH_ENDS]
    bills = pd.DataFrame(rows, columns=["id", "date", "kwh", "x"])
    force_small_partitions(monkeypatch)
    totals = midas_es.facts(bills, ["kwh_total"])["kwh_total"]
    assert totals[totals > 0].tolist() == [9 * 14] * 200


@pytest.mark.parametrize(
    ("header", "kwh_by_label"),
    [
        ("Clase", {"K": 100, "Z": 700}),
        ("flowDirection", {"1": 100, "19": 700}),
        ("register", {"Activa": 100, "Z": 700}),
    ],
)
def test_unknown_labels_error_suggests_working_map(read_texts, capture_input_error, header, kwh_by_label):
    bills = make_labelled_bills(header, **kwh_by_label)
    column_map = get_suggested_map(capture_input_error(bills), next(iter(kwh_by_label)))
    dataset = read_texts(bills, column_map=column_map)
    assert get_kwh_values(dataset) == [101, 102, 103]
    assert set(get_rejection_reasons(dataset).values()) == {"not selected by the map"}


def test_row_selection_by_absent_header_raises(capture_input_error):
    message = capture_input_error("id,month,kwh\nA,2024-01,1\n", column_map='[rows]\nKind = "x"')
    assert message.id == "import.selection-header-absent"


@pytest.mark.parametrize("header", ["Consumo,Unidad", "Consumo (Wh),Medido en"])
def test_unit_column_converts_each_row(read_texts, header):
    bills = f"id,month,{header}\nA,2024-01,2,MWh\nA,2024-02,3000,Wh\nA,2024-03,4,kWh\n"
    assert get_kwh_values(read_texts(bills)) == [2000, 3, 4]


def test_unit_column_of_apartments_is_ordinary_column(read_texts):
    assert get_kwh_values(read_texts("id,month,kwh,unit\nA,2024-01,2,3B\nB,2024-01,3,A\n")) == [2, 3]


@pytest.mark.parametrize(
    "header",
    [
        "Vazio Normal;Super Vazio;Fora de Vazio",
        "Energia ativa em ponta (kWh);Energia ativa cheias (kWh);Energia ativa vazio (kWh)",
        "P1 (Punta);P2 (Llano);P3 (Valle)",
        "P1;P2;Supervalle",
    ],
)
def test_all_tariff_periods_are_added(read_texts, header):
    assert get_kwh_values(read_texts(f"id;month;{header};Importe\nA;2024-01;1;20;300;55\n")) == [321]


@pytest.mark.parametrize("header", ["Ponta;Vazio;Reservado", "kWh punta;kWh valle;kWh madrugada"])
def test_unknown_period_error_suggests_working_map(read_texts, capture_input_error, header):
    bills = f"id;month;{header}\nA;2024-01;1;20;300\n"
    assert get_kwh_values(read_texts(bills, column_map=get_suggested_map(capture_input_error(bills)))) == [
        321
    ]


@pytest.mark.parametrize("energy", ["36,298,210,0,0", "0,0,270,246,28", "0,36,28,270,210"])
def test_bill_across_seasons_has_both_peaks(read_texts, energy):
    bills = read_texts(f"id,month,{list_headers('P{}', range(1, 7))}\nA,2024-03,{energy},500\n").bills
    assert bills.kwh_peak[0] == 306


@pytest.mark.parametrize("period", ["2024-02-01,2024-02-29", "2024-01-01,2024-02-15"])
@pytest.mark.parametrize("header", ["Tipo de factura", "X"])
def test_supplementary_bill_adds_to_normal_bill(read_texts, header, period):
    rows = ["A,2024-01-01,2024-01-31,300,Normal", "A,2024-02-01,2024-02-29,280,Normal"]
    rows += [f"A,{period},40,Complementaria"] * 2
    assert get_kwh_values(read_texts(join_rows(f"id,from,to,kwh,{header}", rows))) == [300, 320]


@pytest.mark.parametrize(("meaning", "expected_kwh"), [("supplementary", 320), ("reissued", 40)])
def test_unknown_bill_type_error_suggests_working_map(read_texts, capture_input_error, meaning, expected_kwh):
    bills = "id,month,kwh,Tipo de factura\nA,2024-01,280,N\nA,2024-01,40,C\n"
    column_map = get_suggested_map(capture_input_error(bills)).replace(
        f"{meaning} = []", f'{meaning} = ["C"]'
    )
    assert get_kwh_values(read_texts(bills, column_map=column_map)) == [expected_kwh]


def test_few_bills_with_small_rises_raise(capture_input_error):
    bills = make_readings(range(70000, 71800, 300)).replace("reading", "kwh")
    assert capture_input_error(bills).id == "import.running-total"


def test_running_total_of_bills_suggests_working_map(read_texts, capture_input_error):
    bills = make_readings(5000 + 300 * index + 50 * (index % 2) for index in range(13)).replace(
        "reading", "kwh"
    )
    assert (
        get_kwh_values(read_texts(bills, column_map=get_suggested_map(capture_input_error(bills))))
        == [350, 250] * 6
    )


@pytest.mark.parametrize(
    ("indexes", "expected_kwh"),
    [
        ([91000, 91300, 0, 0, 92200], [300, 900]),
        ([91000, 91300, 9160, 91900], [300, 600]),
        ([41000, 41300, 416000, 41900], [300, 600]),
        ([0, 91000, 91300, 0], [300]),
        ([91000, 91300, 40, 350], [300, 310]),
        ([31000, 31300, 0, 350], [300, 350]),
        ([65100, 65400, 164, 500], [300, 300, 336]),
        ([39500, 39800, 100], [300, 300]),
        ([99500, 99800, 100], [300, 300]),
        ([41000, 41300, 40900], [300, -400]),
    ],
)
def test_indexes_allow_for_failed_reads_new_meters_and_wraps(read_texts, indexes, expected_kwh):
    assert get_kwh_values(read_texts(make_readings(indexes))) == expected_kwh


def test_failed_read_between_index_pairs_extends_next_bill(read_texts):
    dataset = read_texts("""
        id,from,to,index_start,index_end
        A,2024-01-01,2024-01-31,91000,91300
        A,2024-02-01,2024-02-29,91300,0
        A,2024-03-01,2024-03-31,0,91900
    """)
    assert (get_kwh_values(dataset), format_bill_periods(dataset)[1]) == ([300, 600], "2024-02-01 2024-03-31")


def test_placeholder_in_optional_column_is_blank(read_texts):
    dataset = read_texts("id,month,kwh,max_kw\nA,2024-01,1,unmetered\nA,2024-02,2,unmetered\n")
    assert (get_kwh_values(dataset), dataset.bills.max_kw.count()) == ([1, 2], 0)
