"""Tests of reading events, the user's dated tables and PRIME reports."""

import gzip

import pandas as pd
import pytest

from midas_es.common.errors import InputError
from midas_es.engine.symbols import DataType
from midas_es.ingestion import rejection_reasons as reasons
from midas_es.ingestion.context import IngestionContext
from midas_es.ingestion.formats import decompression
from midas_es.ingestion.mapping.config import load_column_map
from midas_es.ingestion.mapping.event_codes import load_event_codes, normalize_code
from midas_es.ingestion.reader import DatedInputs, build_dataset_from_batches, read_batches
from midas_es.pipeline.dated_inputs import get_shipped_event_codes

# M1 serves A, and from May on B. M2 replaces it at A. C and D share the placeholder M9.
BILLS = pd.DataFrame(
    [
        ("A", "2024-01-01", "2024-01-31", "M1"),
        ("A", "2024-02-01", "2024-02-29", "M1"),
        ("A", "2024-03-01", "2024-03-31", "M2"),
        ("B", "2024-05-01", "2024-05-31", "M1"),
        ("C", "2024-05-01", "2024-05-31", "M9"),
        ("D", "2024-05-01", "2024-05-31", "M9"),
        ("E", "2024-04-01", "2024-04-30", "007"),
        ("E", "2024-05-01", "2024-05-31", "M5"),
    ],
    columns=["customer_id", "period_start", "period_end", "meter_id"],
).assign(kwh=100)
S09 = """<Report IdRpt="S09" IdPet="0"><Cnc Id="K1"><Cnt Id="M2">
<S09 Fh="20240305101500000W" Et="4" C="7"><D1>00</D1></S09><S09 Fh="FFFFFFFFFFFFFF000W" Et="4" C="3"/>
<S09 Fh="20240306000000000W" Et="9" C="9"/></Cnt><Cnt Id="M5" ErrCat="3"/></Cnc></Report>"""


@pytest.fixture
def read_tables(tmp_path):
    """Return a function that reads tables, each a source or the text of a file, with a column map."""

    def save_text(name, content):
        if not isinstance(content, str):
            return content
        (path := tmp_path / name).write_text(content, "utf-8")
        return path

    def read(bills=BILLS, customers=None, column_map=None, declared_types=None, **tables):
        context = IngestionContext(load_column_map(save_text("map.toml", column_map)))
        sources = {name: [save_text(f"{name}.csv", content)] for name, content in tables.items()}
        inputs = DatedInputs(sources, declared_types or {}, load_event_codes(get_shipped_event_codes()))
        batches = read_batches(
            save_text("bills", bills), save_text("customers", customers), (), context, inputs
        )
        return build_dataset_from_batches(batches, context)

    return read


def list_rows(dataset, table, *columns):
    rows = dataset.dated_tables[table]
    customer_ids = dataset.customers["customer_id"].take(rows["customer"])
    return list(zip(customer_ids, rows["date"].dt.strftime("%m-%d"), *map(rows.get, columns), strict=True))


def build_s02(meter_id, magnitude, energy, first_status="00"):
    """Return a report of February 2024 on one line, with `energy` in every hour."""
    records = "".join(
        f'<S02 Fh="{end:%Y%m%d%H%M%S}000W" Bc="{"00" if index else first_status}" AI="{energy}"/>'
        for index, end in enumerate(pd.date_range("2024-02-01 01:00", "2024-03-01", freq="h"))
    )
    meter = f'<Cnt Id="{meter_id}" Magn="{magnitude}">{records}</Cnt>'
    return f'<Report IdRpt="S02"><Cnc Id="K1">{meter}</Cnc></Report>'


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("4:1",), "prime:4:1"),
        (("PRIME 04/01",), "prime:4:1"),
        (("1", "", "4"), "prime:4:1"),
        (("40", "DLMS", "4"), "dlms:40"),
        (("251.0", "IS 15959"), "is15959:251"),
        (("is15959:251", "dlms"), "is15959:251"),
        (("3.12.29.212",), "iec61968:3.12.29.212"),
        (("40",), None),
        (("cover opened", "dlms"), None),
    ],
)
def test_normalize_code_requires_standard_for_single_number(arguments, expected):
    assert normalize_code(*arguments) == expected


def test_events_get_categories_and_unknown_codes_are_counted(read_tables):
    codes = ["4:7", "dlms:42", "is15959:65", "Apertura de tapa", "reconnect", "X1", "40", "40", "4:99"]
    lines = [f"A;{day}/01/2024;{code}" for day, code in enumerate(codes, 13)]
    dataset = read_tables(
        events="\n".join(["Cliente;Fecha;Evento", *lines]), column_map='[values.event]\ntamper = ["x1"]'
    )
    assert dataset.dated_tables["events"]["event"].tolist() == [
        *("terminal_cover_opened", "magnetic_field", "bypass", "cover_opened", "reconnect", "tamper"),
        *["unknown"] * 3,
    ]
    [warning] = [item for item in dataset.import_report.warnings if item.id == "import.unknown-event-codes"]
    assert warning.parameters == {"count": 3, "codes": ("40 (2)", "prime:4:99 (1)")}


@pytest.mark.parametrize(("standard", "expected"), [("dlms", "power_outage"), ("is15959", "phase_loss")])
def test_single_number_follows_mapped_standard(read_tables, standard, expected):
    dataset = read_tables(
        events="customer_id,date,code\nA,2024-01-05,1", column_map=f'[format]\nevent_codes = "{standard}"'
    )
    assert list_rows(dataset, "events", "event") == [("A", "01-05", expected)]


@pytest.mark.parametrize(
    "text", ["[dlms]\nlid_opened = [1]", "[dlms]\nbypass = [1]\ntamper = [1]", "[dlsm]", "[dlms"]
)
def test_load_event_codes_rejects_invalid_table(tmp_path, text):
    (path := tmp_path / "event_codes.toml").write_text(text)
    with pytest.raises(InputError) as raised:
        load_event_codes(path)
    assert raised.value.message.id == "import.event-codes-invalid"


def test_event_rows_are_sorted_by_time_and_accounted_for(read_tables):
    dataset = read_tables(
        events="customer_id,date,time,event\nA,2024-01-05,18:00,disconnect\nA,2024-01-05,09:30,reconnect\n"
        "A,2024-01-05,09:30,reconnect\nA,,,bypass\nA,soon,,bypass\nA,2024-01-06,,\nA,2099-01-01,,bypass\n"
        ",2024-01-07,,bypass"
    )
    expected = [("A", "01-05", "reconnect", 9), ("A", "01-05", "disconnect", 18)]
    assert list_rows(dataset, "events", "event", "hour") == expected
    counts = dataset.import_report.source_counts[-1]
    assert (counts.table, counts.read_count, counts.used_count) == ("events", 8, 2)
    assert len(counts.rejected_counts) == 6


def test_event_goes_to_customer_of_meter_on_its_date(read_tables):
    expected_customers = {
        ("M1", "2023-12-20"): "A",
        ("m1", "2024-02-29"): "A",
        ("M1", "2024-04-10"): None,  # between two supplies
        ("M1", "2024-05-01"): "B",
        ("M1", "2024-06-15"): "B",
        ("M2", "2024-02-10"): None,  # before it was installed
        ("M9", "2024-05-10"): None,
        ("7", "2024-05-12"): "E",  # the change may fall within the next bill
        ("7", "2024-06-12"): None,
        ("M6", "2024-06-13"): "C",  # only among the customers
        ("M8", "2024-05-10"): None,
    }
    lines = [f"{number},{meter},{date},bypass" for number, (meter, date) in enumerate(expected_customers)]
    dataset = read_tables(
        customers="customer_id,contador\nC,M6\nA,M2", events="\n".join(["id,medidor,fecha,evento", *lines])
    )
    expected = [(customer, date[5:]) for (_, date), customer in expected_customers.items() if customer]
    assert sorted(list_rows(dataset, "events")) == sorted(expected)
    assert dataset.import_report.source_counts[-1].rejected_counts == {reasons.UNASSIGNED_METER: 5}


def test_event_customer_id_has_priority_over_meter(read_tables):
    dataset = read_tables(
        events="customer_id,meter_id,date,event\nC,M1,2024-01-05,bypass\n,M1,2024-01-06,bypass"
    )
    assert list_rows(dataset, "events") == [("A", "01-06"), ("C", "01-05")]


def test_own_table_uses_its_map_section_and_declared_types(read_tables):
    dataset = read_tables(
        orders="Póliza;Cierre;Kind;Days;kwh\nB;14/05/2024;1;3;2,5\nA;15/05/2024;2;4;7",
        payments="cliente,fecha de pago,importe\nA,2024-02-03,20",
        column_map='[tables.orders]\ndate = "Cierre"',
        declared_types={"orders": {"kind": DataType.TEXT}},
    )
    expected = [("A", "05-15", "2", 4, 7), ("B", "05-14", "1", 3, 2.5)]
    assert list_rows(dataset, "orders", "kind", "days", "kwh") == expected
    assert list_rows(dataset, "payments", "importe") == [("A", "02-03", 20)]


@pytest.mark.parametrize(
    ("inputs", "message_id"),
    [
        ({"orders": "customer_id,kind\nA,cut"}, "import.missing-columns"),
        ({"events": "customer_id,date\nA,2024-01-05"}, "import.missing-columns"),
        ({"events": S09, "bills": BILLS.drop(columns="meter_id")}, "import.no-meter-assignments"),
        ({"events": S09[:-20]}, "import.unreadable-file"),
        ({"events": S09.replace("M2", "&meter;")}, "import.unreadable-file"),
        ({"events": f'<!DOCTYPE Report [<!ENTITY meter "M2">]>{S09}'}, "import.xml-doctype"),
        ({"events": S09.replace("S09", "S05")}, "import.unexpected-prime-report"),
        ({"bills": S09}, "import.unexpected-prime-report"),
    ],
)
def test_invalid_dated_input_raises_input_error(read_tables, inputs, message_id):
    with pytest.raises(InputError) as raised:
        read_tables(**inputs)
    assert raised.value.message.id == message_id


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_s09_gives_events_of_its_meters(read_tables, tmp_path, encoding):
    (path := tmp_path / "K1_0_S09_0").write_bytes(gzip.compress(f"\n{S09}".encode(encoding)))
    dataset = read_tables(events=path)
    assert list_rows(dataset, "events", "event", "code") == [
        ("A", "03-05", "terminal_cover_opened", "prime:4:7"),
        ("A", "03-06", "unknown", "prime:9:9"),
    ]
    assert dataset.import_report.source_counts[-1].rejected_counts == {reasons.INVALID_DATE: 1}


def test_directory_of_prime_reports_gives_bills_and_events(read_tables, tmp_path, monkeypatch):
    monkeypatch.setattr(decompression, "CHUNK_BYTES", 5000)
    (directory := tmp_path / "reports").mkdir()
    reports = {"a": build_s02("M2", 1, 500), "b": build_s02("M3", 1000, 2), "c": S09}
    for name, text in reports.items():
        (directory / name).write_text(text)
    dataset = read_tables(directory, "customer_id,meter_id\nA,M2\nB,M3", events=directory)
    assert dataset.customers["customer_id"].tolist() == ["A", "B"]
    assert dataset.bills["kwh"].tolist() == [29 * 24 * 0.5, 29 * 24 * 2]
    assert dataset.bills["period_end"].tolist() == [pd.Timestamp("2024-02-29")] * 2
    assert list_rows(dataset, "events") == [("A", "03-05"), ("A", "03-06")]


def test_s02_hour_that_ends_at_midnight_belongs_to_previous_day(read_tables, tmp_path):
    (path := tmp_path / "curve.xml").write_text(build_s02("M1", 1, 500))
    counts = read_tables([BILLS, path]).import_report.source_counts[-1]
    assert reasons.UNASSIGNED_METER not in counts.rejected_counts


@pytest.mark.parametrize("header", ["NIF del titular", "CPF/CNPJ do titular", "Código do titular"])
def test_holder_id_is_recognized_in_spanish_and_portuguese(read_tables, header):
    assert read_tables(customers=f"cliente;{header}\nA;017").customers["holder_id"][0] == "017"


def test_s02_without_customers_is_keyed_by_meter_and_skips_invalid_hours(read_tables):
    dataset = read_tables(build_s02("M2", 1, 500, first_status="82"), events=S09)
    assert list_rows(dataset, "events") == [("M2", "03-05"), ("M2", "03-06")]
    assert dataset.import_report.source_counts[0].rejected_counts == {reasons.FAILED_READING: 1}
    assert "import.meters-as-customers" in [warning.id for warning in dataset.import_report.warnings]
