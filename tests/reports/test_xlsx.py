"""Tests workbooks by reading them with calamine."""

import datetime
import re
import tempfile
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from midas_es.common.errors import InputError
from midas_es.reports.export import xlsx
from midas_es.reports.export.tables import write_table
from midas_es.reports.export.xlsx import write_workbook_atomic
from tests.support.report_dataset import FORMULA_TEXT, MARKUP_TEXT

AUTO_CONVERTED_TEXTS = [
    "=1+1",
    "{=1+1}",
    "+1",
    "@A1",
    "http://example.org",
    "mailto:a",
    "<r><t>x</t></r>",
    "007",
    "1e5",
]


def read_workbook(path):
    workbook = CalamineWorkbook.from_path(path)
    return {
        name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in workbook.sheet_names
    }


def read_sheet_xml(path):
    with zipfile.ZipFile(path) as workbook:
        return workbook.read("xl/worksheets/sheet1.xml").decode()


def test_write_table_keeps_cell_types_and_freezes_header(tmp_path):
    frame = pd.DataFrame(
        {
            "id": ["007", None],
            "count": pd.array([None, 2**60], "Int64"),
            "kwh": [1.5, float("inf")],
            "day": pd.to_datetime(["2024-02-29", None]),
            "old": [datetime.date(1850, 1, 1), None],
            "solar": pd.array([None, True], "boolean"),
        }
    )
    write_table(frame, path := tmp_path / "t.xlsx")
    assert read_workbook(path)["Table"][1:] == [
        ["007", "", 1.5, datetime.date(2024, 2, 29), "1850-01-01", ""],
        ["", str(2**60), "inf", "", "", True],
    ]
    assert '<autoFilter ref="A1:F3"' in read_sheet_xml(path)
    assert re.search('<pane ySplit="1"[^>]*state="frozen"', read_sheet_xml(path))


@given(st.lists(st.text(st.sampled_from("=+-@'\"<>&_x01 a\x00\x1b\n\tñ\u202e"), min_size=1), max_size=8))
def test_write_workbook_round_trips_text_without_formulas_or_links(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "texts.xlsx"
    write_workbook_atomic(path, {"Texts": pd.DataFrame({"=header": [*texts, *AUTO_CONVERTED_TEXTS]})})
    assert [cell for [cell] in read_workbook(path)["Texts"]] == ["=header", *texts, *AUTO_CONVERTED_TEXTS]
    assert not re.search("<f[ >]|<hyperlink", read_sheet_xml(path))


def test_write_workbook_splits_long_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_SHEET_ROWS", 3)
    tables = {"Many": pd.DataFrame({"n": range(7)}), "Full": pd.DataFrame({"n": range(3)})}
    write_workbook_atomic(path := tmp_path / "t.xlsx", tables | {"Empty": pd.DataFrame({"n": []})})
    assert read_workbook(path) == {
        "Many (1 of 3)": [["n"], [0], [1], [2]],
        "Many (2 of 3)": [["n"], [3], [4], [5]],
        "Many (3 of 3)": [["n"], [6]],
        "Full": [["n"], [0], [1], [2]],
        "Empty": [["n"]],
    }


def test_write_workbook_marks_truncated_cells(tmp_path):
    write_workbook_atomic(
        path := tmp_path / "t.xlsx", {"Notes": pd.DataFrame({"note": ["a" * 32_767, "🔌" * 20_000]})}
    )
    _, [full_text], [truncated_text] = read_workbook(path)["Notes"]
    assert full_text == "a" * 32_767
    assert truncated_text.endswith("🔌 [cut: a cell holds no more]")


def test_write_workbook_on_full_disk_keeps_old_file(tmp_path, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    write_workbook_atomic(path := tmp_path / "t.xlsx", {"Old": pd.DataFrame({"n": [1]})})
    monkeypatch.setattr(zipfile.ZipFile, "write", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        write_workbook_atomic(path, {"New": pd.DataFrame({"n": [2]})})
    assert list(tmp_path.iterdir()) == [path]
    assert read_workbook(path) == {"Old": [["n"], [1]]}


def test_analysis_workbook_has_expected_sheets(analysis, tmp_path):
    analysis.write(path := tmp_path / "results.xlsx")
    workbook = {name: pd.DataFrame(rows[1:], columns=rows[0]) for name, rows in read_workbook(path).items()}
    assert list(workbook) == ["Suspects", "All customers", "Zones", "Rules", "Account of the data"]
    for column in "customer_id", "rank", "score", "reason":
        assert workbook["All customers"][column].tolist() == analysis.results[column].tolist()
    suspects = workbook["Suspects"].set_index("customer_id")
    assert len(suspects) == 7
    assert suspects.loc[[MARKUP_TEXT, FORMULA_TEXT], "zone"].tolist() == ["<u>Hill</u>", "North"]
    assert suspects.loc["C01", "onset"] == datetime.date(2024, 5, 1)
    assert workbook["Rules"].set_index("rule").loc["northern", ["suspects", "customers"]].tolist() == [4, 30]
    assert workbook["Account of the data"].query("item == 'Rows used'")["count"].tolist() == [1440, 3]


def test_write_table_escapes_csv_formulas(tmp_path):
    write_table(pd.DataFrame({"=id": ["=1+1", "@A1", "a=b"], "n": [-1, 2, 3]}), path := tmp_path / "t.csv")
    assert path.read_text().splitlines() == ['"\'=id","n"', '"\'=1+1",-1', '"\'@A1",2', '"a=b",3']
