import tomllib
from pathlib import Path

import pytest

from midas_es.engine.symbols import DataType
from midas_es.ingestion.mapping.config import FORMAT_CHOICES, load_column_map
from midas_es.ingestion.mapping.headers import match_header
from midas_es.ingestion.mapping.synonyms import SYNONYMS, build_synonym_index
from tests.ingestion.suggested_maps import get_suggested_map
from tests.support.dataset_accessors import (
    format_period_ends,
    get_kwh_values,
    get_rejection_reasons,
    get_warnings_by_id,
)


def make_energy_csv(*cells, separator=";"):
    rows = [
        ("id", "date", "kwh"),
        *((f"C{index:02}", "2024-01-31", cell) for index, cell in enumerate(cells)),
    ]
    return "".join(separator.join(row) + "\n" for row in rows)


def make_date_csv(*cells):
    return "id;date;kwh\n" + "".join(f"A;{cell};1\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.250,5", "1.100"], [1250.5, 1100]),
        (["1,250.5", "1,100"], [1250.5, 1100]),
        (["1 250,5", "1\xa0100", "1'000"], [1250.5, 1100, 1000]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["0.125", "1.234"], [0.125, 1.234]),
        (["980", "1.100"], [980, 1100]),
        (["980", "1,234"], [980, 1234]),
        (["1250", "1.234"], [1250, 1.234]),
        (["(12)", "12-", "−12", "1e3", " 7 kWh"], [-12, -12, -12, 1000, 7]),
    ],
)
def test_decimal_separator_is_detected_from_column(read_texts, cells, values):
    assert get_kwh_values(read_texts(make_energy_csv(*cells))) == values


def test_decimal_separator_is_detected_from_other_column(read_texts):
    assert get_kwh_values(read_texts("id;date;kwh;max_kw\nA;2024-01-31;1.234;4,6\n")) == [1234]
    indexes = "id;month;index_start;index_end\nA;2024-01;980;1.100\nA;2024-02;1.100;2.200\n"
    assert get_kwh_values(read_texts(indexes)) == [120, 1100]


def test_unit_row_error_suggests_working_map(read_texts, capture_input_error):
    bills = "id,date,Consumo\n,,Wh\nA,2024-01-31,500\n"
    column_map = get_suggested_map(capture_input_error(bills))
    assert get_kwh_values(read_texts(bills, column_map=column_map)) == [0.5]


def test_decimal_separator_is_inferred_for_watt_hours_and_coordinates(read_texts):
    dataset = read_texts("id;month;Consumo (Wh);lat\nA;2024-01;60.000;38.902\n")
    assert (get_kwh_values(dataset), dataset.customers.latitude[0]) == ([60], 38.902)


def test_decimal_separator_is_point_in_comma_separated_file(read_texts):
    assert get_kwh_values(read_texts(make_energy_csv("1.234", "100", separator=","))) == [1.234, 100]


def test_ambiguous_decimal_separator_requires_map(read_texts, capture_input_error):
    bills = make_energy_csv("1.234", "2.345")
    message = capture_input_error(bills)
    assert message.id == "import.ambiguous-number"
    assert 'decimal = ","' in get_suggested_map(message)
    assert get_kwh_values(read_texts(bills, column_map='[format]\ndecimal = ","')) == [1234, 2345]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.1.2024", "20240131", "31012024", "45322",
        "2024-01-31T23:30:00-03:00", "1/31/2024 11:30 PM", "31-ene-24", "31 de janeiro de 2024", "31JAN2024",
        "Wednesday, January 31st, 2024", "2024-01", "01/2024", "202401", "Enero 2024", "jan/24",
    ],
)  # fmt: skip
def test_parse_dates_accepts_common_formats(read_texts, cell):
    assert format_period_ends(read_texts(make_date_csv(cell))) == ["2024-01-31"]


@pytest.mark.parametrize("cells", [["05/01/2024", "05/02/2024"], ["01/05/2024", "02/05/2024"]])
def test_date_order_is_inferred_from_monthly_intervals(read_texts, cells):
    assert format_period_ends(read_texts(make_date_csv(*cells))) == ["2024-01-05", "2024-02-05"]


@pytest.mark.parametrize(
    ("cells", "order", "first"),
    [
        (["01/02/2024"], "month-first", "2024-01-02"),
        (["24-01-05", "24-02-28", "24-03-30"], "year-first", "2024-01-05"),
        (["13/01/2024", "13/02/2024", "03/13/2024", "04/13/2024"], "day-first", "2024-01-13"),
    ],
)
def test_ambiguous_date_order_requires_map(read_texts, capture_input_error, cells, order, first):
    assert "dates = " in get_suggested_map(capture_input_error(make_date_csv(*cells)))
    assert (
        format_period_ends(read_texts(make_date_csv(*cells), column_map=f'[format]\ndates = "{order}"'))[0]
        == first
    )


def test_year_and_month_columns_are_combined(read_texts):
    assert format_period_ends(read_texts("uc;ano;mês;consumo\nA;2024;1;5\nA;2024;fev;5\n")) == [
        "2024-01-31",
        "2024-02-29",
    ]


def test_invalid_cell_rejects_row_and_invalid_column_raises(read_texts, capture_input_error):
    assert get_rejection_reasons(read_texts(make_energy_csv("1", "x", "", "inf", "2", "3"))) == {
        3: "unreadable energy",
        4: "no energy",
        5: "unreadable energy",
    }
    assert get_rejection_reasons(read_texts(make_date_csv("2024-01-31", "2024-02-30", "2024-03-31"))) == {
        3: "unreadable date"
    }
    message = capture_input_error(make_energy_csv("1", "x", "y"))
    assert message.id == "import.invalid-column"
    assert message.parameters.items() >= {"value": "x", "line": 3, "source": "bills.csv"}.items()
    message = capture_input_error(make_date_csv("x", "y", "2024-01-31"))
    assert (message.id, message.parameters["expected"].id) == (
        "import.invalid-column",
        "import.expected-dates",
    )


def test_invalid_optional_cell_is_missing_and_reported(read_texts):
    dataset = read_texts("id,date,kwh,max_kw\nA,2024-01-31,1,high\nB,2024-01-31,1,3\n")
    assert dataset.bills.max_kw.isna().tolist() == [True, False]
    parameters = get_warnings_by_id(dataset)["import.invalid-cells"]
    assert (parameters["value"], parameters["line"]) == ("high", 2)


@pytest.mark.parametrize("ids", [["7.2E+12", "7.3E+12", "A"], ["4103770000000", "4103780000000"]])
def test_read_dataset_rejects_rounded_ids(capture_input_error, ids):
    message = capture_input_error(
        "id,month,kwh\n" + "".join(f"{customer_id},2024-01,1\n" for customer_id in ids)
    )
    assert (message.id, message.parameters["value"]) == ("import.rounded-ids", ids[0])


def test_read_dataset_rejects_ids_without_leading_zeros(capture_input_error):
    message = capture_input_error("id,date,kwh\n007,2024-01-31,1\n", inspections=["id,result\n7,fraud\n"])
    assert (message.id, message.parameters) == (
        "import.inconsistent-ids",
        {"bill_id": "007", "other_id": "7"},
    )


@pytest.mark.parametrize(
    ("header", "name", "exponent"),
    [
        ("ENERGÍA ACTIVA [MWh]", "kwh", 3),
        ("consumptionKWh", "kwh", 0),
        ("Consumo em Wh", "kwh", -3),
        ("Potência contratada (W)", "contracted_kw", -3),
        ("potenciaDemandadaEnWP4", "max_kw", -3),
        ("consumoEnergiaReactivaInductivaEnVArhP1", "kvarh", -3),
        ("FechaDeAlta", "contract_start", 0),
        ("Nº de contador", "meter_id", 0),
        ("Demand (kWh)", None, 0),
        ("Consumo (m3)", None, 0),
    ],
)
def test_match_header_returns_column_and_unit(header, name, exponent):
    match = match_header(header, "bills")
    assert (match and match.name, match.unit_exponent if match else 0) == (name, exponent)


def test_synonyms_are_unambiguous():
    for groups in (SYNONYMS["headers"], *SYNONYMS["values"].values()):
        spellings = [spelling for name in groups for spelling in build_synonym_index({name: groups[name]})]
        assert len(spellings) == len(set(spellings))


def test_ambiguous_headers_require_map(read_texts, capture_input_error):
    bills = "id,date,Consumo,Energía\nA,2024-01-31,1,2\n"
    message = capture_input_error(bills)
    assert message.id == "import.ambiguous-headers"
    assert message.parameters == {
        "source": "bills.csv",
        "headers": ("`Consumo`",),
        "last_header": "`Energía`",
        "name": "kwh",
    }
    dataset = read_texts(bills, column_map='[columns]\nkwh = "energia"')
    assert (get_kwh_values(dataset), dataset.bills.consumo.tolist()) == ([2], [1])
    message = capture_input_error("id,date,kwh,kwh\nA,2024-01-31,1,2\n")
    assert message.id == "import.repeated-header"
    assert message.parameters == {"count": 2, "source": "bills.csv", "header": "kwh"}


def test_missing_column_error_lists_headers_and_working_map(read_texts, capture_input_error):
    bills = "Ref,Cuando,Cant\nA,2024-01-31,5\n"
    message = capture_input_error(bills)
    assert (message.id, message.parameters["headers"]) == ("import.missing-columns", "Ref, Cuando, Cant")
    draft = get_suggested_map(message)
    assert list(tomllib.loads(draft)["bills"]) == ["customer_id", "period_end", "kwh"]
    for header in ("Ref", "Cuando", "Cant"):
        draft = draft.replace("...", header, 1)
    assert get_kwh_values(read_texts(bills, column_map=draft)) == [5]


def test_column_map_applies_sums_units_and_codes(read_texts, capture_input_error):
    bills = "id,date,T1,T2,Tipo de lectura,Resultado\nA,2024-01-31,500,250,40,X9\nB,2024-01-31,1000,,10,X0\n"
    column_map = (
        '[columns]\nkwh = ["T1", "T2"]\n[units]\nkwh = "Wh"\n[values.estimated]\nyes = 40\nno = [10]\n'
    )
    assert '["X0", "X9"]' in get_suggested_map(capture_input_error(bills, column_map=column_map))
    dataset = read_texts(bills, column_map=column_map + '[values.result]\nfraud = "x9"\nclean = ["X0"]')
    assert (get_kwh_values(dataset), dataset.bills.estimated.tolist()) == ([0.75, 1], [True, False])
    assert dataset.inspections.result.tolist() == ["fraud", "clean"]


@pytest.mark.parametrize(
    ("text", "message_id", "parameters"),
    [
        ("kwh = Consumo", "import.map-syntax", {}),
        ('[format]\nencoding = "klingon"', "import.map-invalid", {"cause": "unknown encoding: klingon"}),
        ('[bills]\nkwh = "Consumo"', "import.mapped-header-absent", {"header": "Consumo"}),
    ],
)
def test_load_column_map_reports_unusable_map(capture_input_error, text, message_id, parameters):
    message = capture_input_error(make_energy_csv("1"), column_map=text)
    assert message.id == message_id
    assert message.parameters.items() >= parameters.items()


@pytest.mark.parametrize(
    ("text", "cause_id", "parameters"),
    [
        (
            '[format]\ndates = "dmy"',
            "import.map-invalid-choice",
            {"choices": ('"day-first"', '"month-first"', '"year-first"')},
        ),
        ('[units]\nkwh = "kW"', "import.map-invalid-choice", {"choices": ('"kwh"', '"mwh"', '"wh"')}),
        ("values = 3", "import.map-section-expected", {"section": "[values]"}),
    ],
)
def test_load_column_map_reports_invalid_value(capture_input_error, text, cause_id, parameters):
    cause = capture_input_error(make_energy_csv("1"), column_map=text).parameters["cause"]
    assert cause.id == cause_id
    assert cause.parameters.items() >= parameters.items()


def test_load_column_map_suggests_similar_key(capture_input_error):
    message = capture_input_error(make_energy_csv("1"), column_map='[columns]\nkwhs = "a"')
    problem, hint = message.parameters["cause"].messages
    assert (problem.id, hint.parameters) == ("import.map-unknown-key", {"name": "kwh"})


def test_documented_column_map_is_valid(write_file):
    page = (Path(__file__).parents[2] / "docs" / "input.md").read_text("utf-8")
    column_map = load_column_map(write_file(page.split("```toml")[1].split("```")[0], "map.toml"))
    assert column_map.format.keys() == FORMAT_CHOICES.keys()


def test_extra_columns_get_names_and_types(read_texts):
    bills = """
        id,date,kwh,Meter Status,Importe €,Cut off?,Paid on,Postcode,Route,chain
        A,2024-01-31,1,S5,12.5,yes,13/02/2024,01002,12,x
    """
    column_types = read_texts(bills, column_types={"route": DataType.TEXT}).bills.dtypes.astype(str)
    assert column_types[5:].to_dict() == {
        "chain_2": "category", "cut_off": "bool", "importe": "float64", "meter_status": "category",
        "paid_on": "datetime64[s]", "postcode": "category", "route": "category",
    }  # fmt: skip
