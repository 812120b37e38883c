"""The example region gives the same dataset however it is saved."""

import gzip
from functools import cache
from pathlib import Path

import pandas as pd
import xlsxwriter
from hypothesis import example, given, settings
from hypothesis import strategies as st

from midas_es.common.categoricals import concat_batches
from midas_es.ingestion.context import IngestionContext
from midas_es.ingestion.formats import batching, decompression
from midas_es.ingestion.parsing.batch_parser import parse_batches
from midas_es.ingestion.reader import build_dataset
from midas_es.schema.tables import EMBEDDED_INSPECTION_COLUMN_NAMES
from tests.support.dataset_accessors import serialize_dataset
from tests.support.dataset_reader import read_dataset

EXAMPLE_PATH = Path(__file__).parents[2] / "examples" / "region.csv"
DATE_COLUMNS = [
    "period_start",
    "period_end",
    "contract_start",
    "contract_end",
    "holder_since",
    "inspection_date",
]
CUSTOMER_ATTRIBUTE_COLUMNS = [
    "activity",
    "zone",
    "phases",
    "contract_start",
    "transformer_id",
    "latitude",
    "longitude",
]
TRANSLATIONS = {
    "en": {},
    "es": {
        "customer_id": "CUPS",
        "period_start": "Fecha desde",
        "period_end": "FECHA HASTA",
        "kwh": "Energía (Wh)",
        "index_start": "Lectura anterior",
        "index_end": "Lectura actual",
        "estimated": "Tipo de lectura",
        "contracted_kw": "Potencia contratada (W)",
        "inspection_result": "Resultado",
        "note": "Observaciones",
        "inspection_date": "Fecha de inspección",
        "True": "Estimada",
        "False": "Real",
        "fraud": "FRAUDE",
        "fault": "Avería",
        "clean": "Correcto",
        "no_access": "Sin acceso",
        "cancelled": "Anulada",
    },
    "pt": {
        "customer_id": "Unidade consumidora",
        "period_start": "Data de início",
        "period_end": "Data da leitura",
        "kwh": "Consumo faturado (kWh)",
        "meter_id": "Medidor",
        "activity": "Atividade",
        "note": "Observação",
        "True": "Sim",
        "False": "Não",
        "fault": "Defeito",
        "clean": "Sem irregularidade",
        "cancelled": "Estornada",
    },
}
EXPORT_OPTIONS = {
    "format": ["csv", "csv", "csv.gz", "xlsx", "parquet"],
    "language": list(TRANSLATIONS),
    "encoding": ["utf-8", "utf-8-sig", "cp1252", "utf-16"],
    "separator": [",", ";", "\t", "|"],
    "line_end": ["\n", "\r\n"],
    "separators": [("", "."), ("", ","), (".", ","), (",", "."), (" ", ",")],
    "dates": ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y%m%d", "%d.%m.%Y 00:00"],
    "shared_day": [False, True],
    "title_and_total_rows": [False, True],
    "files": ["one", "three", "directory"],
    "shuffled": [False, True],
}


@cache
def load_example_sample():
    """Every sixth customer, and those with a cancelled bill."""
    rows = pd.read_csv(EXAMPLE_PATH, parse_dates=DATE_COLUMNS)
    selected_ids = {*rows.customer_id.unique()[::6], *rows.customer_id[rows.bill_status == "cancelled"]}
    rows = rows[rows.customer_id.isin(selected_ids)]
    return rows, serialize_dataset(read_dataset(rows))


def translate_table(rows, translations):
    rows = rows.copy()
    for name in rows.columns.intersection(["estimated", "inspection_result", "bill_status"]):
        rows[name] = rows[name].map(lambda value: translations.get(str(value), value))
    for name in rows.columns:
        if translations.get(name, "").endswith(("(Wh)", "(W)")):
            rows[name] = (rows[name] * 1000).round(6)
    return rows.rename(columns=translations)


def write_export_file(rows, path, export_options):
    rows = translate_table(rows, TRANSLATIONS[export_options["language"]])
    if export_options["format"] == "parquet":
        rows.to_parquet(path)
        return
    if export_options["format"] != "xlsx":
        separators = str.maketrans(dict(zip(",.", export_options["separators"], strict=True)))
        for name in rows.select_dtypes("number"):
            rows[name] = rows[name].map(lambda number: f"{number:,.10g}".translate(separators), "ignore")
        for name in rows.select_dtypes("datetime"):
            rows[name] = rows[name].dt.strftime(export_options["dates"])
    header, *body = [list(rows.columns), *rows.astype(object).where(rows.notna(), None).to_numpy().tolist()]
    grid = [header, *body]
    if export_options["title_and_total_rows"]:
        grid = [
            ["Facturación, zona norte"],
            [],
            header,
            *body[:5],
            [],
            header,
            *body[5:],
            ["Total", None, None, "1"],
        ]
    if export_options["format"] == "xlsx":
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as workbook:
            sheet = workbook.add_worksheet()
            for index, row in enumerate(grid):
                sheet.write_row(index, 0, row)
        return
    text = pd.DataFrame([row + [None] * (len(header) - len(row)) for row in grid]).to_csv(
        sep=export_options["separator"], lineterminator=export_options["line_end"], header=False, index=False
    )
    data = text.encode(export_options["encoding"])
    path.write_bytes(gzip.compress(data, 1) if export_options["format"] == "csv.gz" else data)


@settings(max_examples=12)
@given(st.fixed_dictionaries({name: st.sampled_from(choices) for name, choices in EXPORT_OPTIONS.items()}))
@example(
    {name: choices[-1] for name, choices in EXPORT_OPTIONS.items()} | {"format": "xlsx", "files": "three"}
)
def test_read_dataset_is_invariant_to_export_format(tmp_path_factory, export_options):
    rows, expected = load_example_sample()
    directory = tmp_path_factory.mktemp("saved")
    rows = rows.sample(frac=1, random_state=1) if export_options["shuffled"] else rows
    rows = rows.assign(period_start=rows.period_start - pd.Timedelta(days=int(export_options["shared_day"])))
    tables = [rows]
    if export_options["files"] == "three":
        inspection_columns = list(rows.columns.intersection(list(EMBEDDED_INSPECTION_COLUMN_NAMES)))
        tables = [
            rows.drop(columns=CUSTOMER_ATTRIBUTE_COLUMNS + inspection_columns),
            rows[["customer_id", *CUSTOMER_ATTRIBUTE_COLUMNS]].drop_duplicates(),
            rows[["customer_id", *inspection_columns]].dropna(subset=inspection_columns, how="all"),
        ]
    elif export_options["files"] == "directory":
        tables = [rows[::2], rows[1::2]]
    paths = [directory / f"{index}.{export_options['format']}" for index in range(len(tables))]
    for table, path in zip(tables, paths, strict=True):
        write_export_file(table, path, export_options)
    assert (
        serialize_dataset(
            read_dataset(directory) if export_options["files"] == "directory" else read_dataset(*paths)
        )
        == expected
    )


def test_build_dataset_is_invariant_to_batches_and_partitions(monkeypatch):
    complete = read_dataset(EXAMPLE_PATH)
    monkeypatch.setattr(decompression, "CHUNK_BYTES", 200_000)
    monkeypatch.setattr(batching, "MAX_BATCH_CELL_COUNT", 1)
    context = IngestionContext()
    batches = list(parse_batches([EXAMPLE_PATH], "bills", context))
    assert len(batches) > 3
    actual = []
    for is_first_partition in (True, False):
        rows = concat_batches(
            [batch[(batch.customer_id.astype(str) < "C001") == is_first_partition] for batch in batches]
        )
        actual.append(build_dataset(rows, None, None, context))
    columns = ["chain", "period_start", "period_end", "kwh", "index_advance"]
    assert pd.concat([dataset.bills[columns] for dataset in actual], ignore_index=True).equals(
        complete.bills[columns]
    )
    assert [
        name for dataset in actual for name in dataset.customers.customer_id
    ] == complete.customers.customer_id.tolist()
    assert context.import_log.build_report().source_counts == complete.import_report.source_counts
