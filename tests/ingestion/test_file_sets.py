import gzip
import uuid
import zipfile
from datetime import time
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from midas_es.common.errors import InputError
from tests.ingestion.samples import list_headers
from tests.ingestion.suggested_maps import get_suggested_map
from tests.support.dataset_accessors import (
    format_bill_periods,
    get_customer_ids,
    get_kwh_values,
    get_warnings_by_id,
)
from tests.support.dataset_reader import read_dataset

ROWS_WITHOUT_ID = "Date,Usage (kWh)\n2024-01-31,1\n\n2024-02-29,2\nTotal,3\n"


def test_directory_of_files_without_ids_is_region(write_file, tmp_path):
    write_file(ROWS_WITHOUT_ID, "in/north.csv")
    write_file(gzip.compress(ROWS_WITHOUT_ID.encode()), "in/south.csv.gz")
    write_file("Customer,Corner shop\nAccount No: 0042\n" + ROWS_WITHOUT_ID, "in/download.csv")
    dataset = read_dataset(tmp_path / "in")
    assert (get_customer_ids(dataset), get_kwh_values(dataset)) == (["0042", "north", "south"], [1, 2] * 3)


@pytest.mark.parametrize("day", ["01-31", "01-25"])
def test_file_of_several_customers_without_id_suggests_working_map(read_texts, capture_input_error, day):
    bills = f"Finca,date,kwh\nP1,2024-01-31,1\nP2,2024-{day},2\n"
    dataset = read_texts(bills, column_map=get_suggested_map(capture_input_error(bills), "Finca"))
    assert get_customer_ids(dataset) == ["P1", "P2"]


@pytest.mark.parametrize(
    ("column_map", "customer_id"),
    [('[title]\ncustomer_id = "Finca"', "F7"), ('[file_name]\ncustomer_id = "b{}s"', "ill")],
)
def test_column_map_takes_id_from_title_or_file_name(read_texts, column_map, customer_id):
    assert get_customer_ids(read_texts("Finca,F7\n" + ROWS_WITHOUT_ID, column_map=column_map)) == [
        customer_id
    ]


def test_missing_header_error_suggests_working_map(read_texts, capture_input_error):
    bills = "A1;2024-01-31;10\nA1;2024-02-29;20\n"
    message = capture_input_error(bills)
    assert message.id == "import.no-header"
    assert get_kwh_values(read_texts(bills, column_map=get_suggested_map(message, "1", "2", "3"))) == [10, 20]


def test_months_without_year_error_suggests_working_map(read_texts, capture_input_error):
    bills = f"id,{list_headers('ENE_{:02}', range(1, 13))}\nA,{list_headers('{}', range(12))}\n"
    dataset = read_texts(bills, column_map=get_suggested_map(capture_input_error(bills), "2023"))
    assert (get_kwh_values(dataset), format_bill_periods(dataset)[1]) == (
        [*range(12)],
        "2023-02-01 2023-02-28",
    )


@pytest.mark.parametrize(
    "bills",
    [
        f"UC;Ano;Jan;Fev;Mar;Abr;Mai;Jun;Jul;Ago;Set;Out;Nov;Dez;Total\nA;2023{';' * 10};1;2;3\n",
        "id,fecha,consumo_mes-1,consumo_mes-2,consumo_mes-3\nA,2024-01-20,2,1,\n",
        "id,as_of,2 months ago,1 months ago\nA,2024-01-20,1,2\n",
    ],
)
def test_month_series_is_dated_by_year_or_reference_date(read_texts, bills):
    dataset = read_texts(bills)
    assert (get_kwh_values(dataset), format_bill_periods(dataset)) == (
        [1, 2],
        ["2023-11-01 2023-11-30", "2023-12-01 2023-12-31"],
    )


def test_month_names_across_new_year_raise(capture_input_error):
    assert capture_input_error("id;Año;Mar;Abr;Ene;Feb\nA;2024;1;2;3;4\n").id == "import.missing-columns"


def test_unclear_series_error_suggests_working_map(read_texts, capture_input_error):
    bills = f"id,date,{list_headers('kwh_{}', range(1, 25))}\nA,2024-01-20{',1' * 24}\n"
    column_map = get_suggested_map(capture_input_error(bills)).replace("intervals =", "#")
    assert format_bill_periods(read_texts(bills, column_map=column_map))[0] == "2022-01-01 2022-01-31"


@pytest.mark.parametrize(
    ("cells", "months"),
    [
        (",9,,9,,9,,9,,9,,9", [2] * 6),
        ("9,,9,,9,,9,,,,9,", [2] * 5),
        (",,9,,,9,,,9,,,9", [3] * 4),
        ("9,9,9,,9,9,,9,,9,9,9", [1] * 9),
    ],
)
def test_blanks_in_regular_cycle_extend_periods(read_texts, cells, months):
    bills = read_texts(f"id,{list_headers('{:02}/2023', range(1, 13))}\nA,{cells}\n").bills
    assert ((bills.period_end - bills.period_start).dt.days / 30).round().tolist() == months


@pytest.mark.parametrize(("old_id", "new_id"), [("007", "7"), ("AB1", "ab1")])
def test_respelled_ids_error_suggests_working_map(write_file, old_id, new_id):
    paths = [
        write_file(f"id,month,kwh\n{text},2024-0{month},1\n", f"{month}.csv")
        for month, text in ((1, old_id), (2, new_id))
    ]
    with pytest.raises(InputError) as error_info:
        read_dataset(paths)
    column_map = get_suggested_map(error_info.value.message)
    assert get_customer_ids(read_dataset(paths, columns=write_file(column_map, "map.toml"))) == [old_id]
    exact_map = write_file('[format]\nids = "exact"', "map.toml")
    assert get_customer_ids(read_dataset(paths, columns=exact_map)) == [old_id, new_id]


@pytest.mark.parametrize("name", ["in", "in.zip"])
def test_every_member_is_read_or_named_as_skipped(write_file, tmp_path, name):
    members = {
        "a.dat": b"id,month,kwh\nA,2024-01,1\n",
        "b.1": gzip.compress(b"id,month,kwh\nA,2024-02,2\n"),
        "c": pd.DataFrame({"id": ["A"], "month": "2024-03", "kwh": 3}).to_parquet(),
        "d.jsonl": b'{"id": "A", "month": "2024-04", "kwh": 4}\n{"id": "A", "month": "2024-05", "kwh": 5}',
        "letter.pdf": b"%PDF-1.7",
        "notes.txt": b"Exported on Monday.\nAsk billing, if in doubt.\nThanks\n",
    }
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        for member_name, content in members.items():
            archive.write(write_file(content, f"in/{member_name}"), member_name)
    dataset = read_dataset(tmp_path / name)
    assert get_kwh_values(dataset) == [1, 2, 3, 4, 5]
    assert get_warnings_by_id(dataset)["import.skipped-files"]["names"] == (
        f"{name}/letter.pdf",
        f"{name}/notes.txt",
    )


def test_parquet_has_partition_columns_and_any_arrow_type(tmp_path):
    columns = [
        pa.array([uuid.UUID(int=2**127).bytes], pa.uuid()),
        pa.array(["{}"], pa.json_()),
        *(
            pa.array([b"\xff"], data_type)
            for data_type in (pa.binary(1), pa.large_binary(), pa.binary_view())
        ),
        pa.array(["a"], pa.string_view()),
        pa.array([1.5], pa.float16()),
        pa.array([Decimal("1.5")], pa.decimal256(50, 1)),
        pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
        *(pa.array([value]) for value in (time(3), pd.Timedelta(1, "h"), [1], {"a": 1}, None, True)),
    ]
    table = pa.table({"kwh": [5]} | {f"x{index}": column for index, column in enumerate(columns)})
    (directory := tmp_path / "zone=Z%201/month=2024-01/id=007").mkdir(parents=True)
    pyarrow.parquet.write_table(table, directory / "part-0.parquet")
    dataset = read_dataset(tmp_path)
    assert (dataset.customers.to_numpy().tolist(), get_kwh_values(dataset)) == ([["007", "Z 1"]], [5])
