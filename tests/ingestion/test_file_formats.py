import bz2
import gzip
import lzma
import zipfile
from datetime import date

import pandas as pd
import pytest
import xlsxwriter

from midas_es.common.errors import InputError
from midas_es.ingestion import limits
from midas_es.ingestion.formats import decompression
from midas_es.ingestion.generic_tables import read_notes, read_table
from midas_es.ingestion.rejection_reasons import EXCESS_CELLS
from midas_es.reports.export.tables import write_table
from tests.support.dataset_accessors import (
    get_customer_ids,
    get_kwh_values,
    get_rejection_reasons,
    serialize_dataset,
)
from tests.support.dataset_reader import read_dataset

HEADER = "customer_id,period_end,kwh,activity\n"
BILLS_CSV = HEADER + "007,2024-01-31,10.5,Panadería\nNA,2024-01-31,20,Pensão\n"


def write_workbook(path, **rows_by_sheet):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as workbook:
        for name, rows in rows_by_sheet.items():
            sheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return path


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252", "cp850", "mac_roman"]
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_read_dataset_preserves_accents_and_ids_in_any_encoding(read_texts, encoding, line_end):
    dataset = read_texts(BILLS_CSV.replace("\n", line_end).encode(encoding))
    assert get_customer_ids(dataset) == ["007", "NA"]
    assert dataset.customers.activity.tolist() == ["Panadería", "Pensão"]


def test_column_map_selects_another_encoding(read_texts):
    note = "Счетчик остановлен и пломба сорвана"
    bills = "id,month,kwh,note\n" + "".join(f"A,2024-0{month},1,{note}\n" for month in range(1, 9))
    assert (
        read_texts(bills.encode("cp1251"), column_map='[format]\nencoding = "cp1251"').inspections.note[0]
        == note
    )


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_read_dataset_detects_compression_by_content(read_texts, compress):
    assert serialize_dataset(read_texts(compress(BILLS_CSV.encode()))) == serialize_dataset(
        read_texts(BILLS_CSV)
    )


def test_read_dataset_reads_all_tables_of_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "bills.zip", "w") as archive:
        archive.writestr("1.csv", BILLS_CSV)
        archive.writestr("2.csv", HEADER + "007,2024-02-29,30,Panadería")
        archive.writestr("__MACOSX/._1.csv", "\0\0\0\0")
    assert get_kwh_values(read_dataset(tmp_path / "bills.zip")) == [10.5, 30, 20]


def test_read_dataset_reads_directory_of_mixed_formats(write_file, tmp_path):
    write_file(BILLS_CSV, "in/a.csv")
    write_file("CUPS;Fecha;Consumo;Estimada\n007;29/02/2024;1,5;Sí\n", "in/b.csv")
    write_file("not a table", "in/~$c.xlsx")
    write_workbook(
        tmp_path / "in/c.xlsx", one=[["customer_id", "period_end", "kwh"], ["007", date(2024, 3, 31), 1.234]]
    )
    dataset = read_dataset(tmp_path / "in")
    assert get_kwh_values(dataset) == [10.5, 1.5, 1.234, 20]
    assert dataset.bills.estimated.tolist() == [False, True, False, False]
    assert [source_counts.source for source_counts in dataset.import_report.source_counts] == [
        "a.csv",
        "b.csv",
        "c.xlsx",
    ]


def test_read_dataset_infers_date_order_across_files(write_file):
    files = [write_file(f"id,date,kwh\nA,05/0{month}/2024,1\n", f"{month}.csv") for month in (1, 2, 3)]
    assert read_dataset(files).bills.period_end.dt.month.tolist() == [1, 2, 3]


def test_read_dataset_selects_sheet_per_table(tmp_path):
    header = ["Cliente", "Fecha", "Consumo"]
    path = write_workbook(
        tmp_path / "all.xlsx",
        cover=[["Informe"]],
        first=[["Zona norte"], [], header, [12, date(2024, 1, 31), 1.234], ["A", "31/01/2024", "2,5"]],
        second=[header, [12, date(2024, 2, 29), 7], ["Total", "", 9]],
        visits=[["Cliente", "Fecha", "Resultado", "Nota"], [12, date(2024, 3, 1), "Fraude", "puente"]],
    )
    dataset = read_dataset(path, inspections=[path])
    assert (get_customer_ids(dataset), get_kwh_values(dataset), get_rejection_reasons(dataset)) == (
        ["12", "A"],
        [1.234, 7, 2.5],
        {3: "total"},
    )
    assert dataset.inspections.result.tolist() == ["fraud"]


def test_read_dataset_uses_data_frame_types_without_mutation():
    days = pd.to_datetime(["2024-01-31 23:30", "2024-02-29 23:30"]).tz_localize("America/Sao_Paulo")
    frame = pd.DataFrame({"customer_id": [7.0, 7.0], "period_end": days, "kwh": [1.234, "2"]}).set_index(
        "customer_id"
    )
    original_frame = frame.copy()
    dataset = read_dataset(frame)
    assert (get_customer_ids(dataset), get_kwh_values(dataset), dataset.bills.period_end.dt.day.tolist()) == (
        ["7"],
        [1.234, 2],
        [31, 29],
    )
    assert frame.equals(original_frame)


def test_read_dataset_rejects_titles_totals_and_repeated_headers(read_texts):
    dataset = read_texts("""
        Billing, north
        Customer;all

        customer_id;period_end;kwh
        A;2024-01-31;1

        customer_id;period_end;kwh
        TOTAL;2024-01-31;2
        Total general;;3
        ;Subtotal;3
        Printed on 1 March
    """)
    assert (get_customer_ids(dataset), get_kwh_values(dataset)) == (["A", "TOTAL"], [1, 2])
    assert get_rejection_reasons(dataset) == {
        7: "repeated header",
        9: "total",
        10: "total",
        11: "title or footnote",
    }


@pytest.mark.parametrize("chunk_bytes", [2**22, 100])
def test_read_dataset_rejects_malformed_rows_with_line_numbers(read_texts, monkeypatch, chunk_bytes):
    monkeypatch.setattr(decompression, "CHUNK_BYTES", chunk_bytes)
    valid_rows = "".join(f"G{index},x,2024-01-31,1,4.6\n" for index in range(5))
    dataset = read_texts(
        "customer_id,note,period_end,kwh,contracted_kw\n"
        'A,"two\nlines",2024-01-31,1,4.6\n'
        "B,x,2024-01-31,1,5,4.6\n"
        f'C,"never closed,2024-01-31,1,4.6\n{valid_rows}'
        "D,x,2024-01-31,abc,4.6\n"
        "E,x,2024-01-31,12"
    )
    assert get_rejection_reasons(dataset) == {
        4: "more cells than the header",
        11: "unreadable energy",
        12: "fewer cells than the header",
    }
    assert len(dataset.bills) == 7
    assert dataset.import_report.rejected_rows.kwh.tolist() == ["1", "abc", "12"]
    assert dataset.inspections.note[0] == "two\nlines"


def test_read_dataset_accepts_omitted_or_extra_trailing_cells(read_texts):
    assert get_kwh_values(read_texts("id,date,kwh,note\nA,2024-01-31,1\nB,2024-01-31,2\n")) == [1, 2]
    assert get_kwh_values(read_texts("id,date,kwh\nA,2024-01-31,1,\nB,2024-01-31,2,\n")) == [1, 2]


@pytest.mark.parametrize(
    ("content", "message_id"),
    [
        (b"", "import.empty-file"),
        (HEADER.encode(), "import.no-bill-rows"),
        (gzip.compress(BILLS_CSV.encode())[:-20], "import.unreadable-file"),
        (b"PK\x03\x04 cut short", "import.unreadable-file"),
        (b"PAR1 cut short", "import.unreadable-file"),
        (b"\xd0\xcf\x11\xe0 cut short", "import.unreadable-file"),
        (b"%PDF-1.7\n", "import.not-a-table"),
        (bytes(range(256)) * 9, "import.not-a-table"),
        (b"a," * (limits.MAX_COLUMN_COUNT + 1), "import.too-many-columns"),
        (gzip.compress(b"a" * 2**23), "import.line-too-long"),
    ],
    ids=range(10),
)
def test_read_dataset_names_cause_for_non_table(capture_input_error, content, message_id):
    assert capture_input_error(content).id == message_id


def test_read_dataset_limits_compression_ratio(capture_input_error, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNCHECKED_DECOMPRESSED_BYTES", 1000)
    content = gzip.compress((HEADER + "A,2024-01-31,1,x\n" * 10**5).encode())
    assert capture_input_error(content).id == "import.compression-ratio"


def test_read_dataset_limits_workbook_cell_count(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError) as error_info:
        read_dataset(tmp_path / "far.xlsx")
    assert error_info.value.message.id == "import.workbook-too-large"


def test_read_dataset_suggests_similar_file_name(write_file, tmp_path):
    write_file(BILLS_CSV)
    with pytest.raises(InputError) as error_info:
        read_dataset(tmp_path / "bils.csv")
    problem, hint = error_info.value.message.messages
    assert (problem.id, hint.parameters) == ("import.file-not-found", {"name": "bills.csv"})


def test_read_table_keeps_headers_and_infers_types(write_file):
    text = "Conjuntos\nId;Área (km2);CP;Día;Urbano;Uf\n"
    text += "1;1.250,5;01002;31/01/2024;sí;SP\n2;;28001;29/02/2024;no;NA\n"
    table = read_table(write_file(text, encoding="cp1252"), text_columns=["Id"])
    assert table.iloc[0].to_dict() == {
        "Id": "1",
        "Área (km2)": 1250.5,
        "CP": "01002",
        "Día": pd.Timestamp("2024-01-31"),
        "Urbano": True,
        "Uf": "SP",
    }
    assert table["Uf"][1] == "NA"


def test_read_notes_preserves_text_and_order(tmp_path):
    notes = pd.DataFrame(
        {"id": ["2", "01", "2"], "Observaciones": ["=1+1", " a\nb ", ""], "kwh": ["1.50", "", "-"]}
    )
    write_table(notes, tmp_path / "notes.csv")
    table, header = read_notes(tmp_path / "notes.csv")
    assert (table.to_dict(), header) == (notes.to_dict(), "Observaciones")


def test_read_notes_raises_on_malformed_row(write_file):
    with pytest.raises(InputError) as error_info:
        read_notes(write_file("id,note\nA,x\nB,one, two\n"))
    message = error_info.value.message
    assert message.id == "import.malformed-row"
    assert message.parameters == {"line": 3, "source": "bills.csv", "reason": EXCESS_CELLS}
