"""A campaign's workbook is filled in, saved as Excel saves it in several locales, and read back."""

import csv
import datetime
from pathlib import Path

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import midas_es
from midas_es.reports.export.xlsx import write_workbook
from tests.support.monthly_bills import make_monthly_bills
from tests.support.workspace import read_stored_rows

RULES = """
rule all when customer_id != "" then suspect
rule short when customer_id = "desk" then conclude possible_billing_error
"""
PLANNED_DATE = datetime.date(2025, 10, 6)
# The separator, decimal mark, date format and encoding of a CSV file.
CSV_LOCALES = {
    "es_ES": (";", ",", "{0:%d/%m/%Y}", "cp1252"),
    "es_MX": (",", ".", "{0:%d/%m/%Y}", "cp1252"),
    "pt_PT": (";", ",", "{0:%d-%m-%Y}", "utf-8-sig"),
    "pt_BR": (";", ",", "{0:%d/%m/%y}", "cp1252"),
    "en_US": (",", ".", "{0.month}/{0.day}/{0.year}", "cp1252"),
}


def read_sheet(name):
    header, *rows = (
        CalamineWorkbook.from_path(name).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    return pd.DataFrame(rows, columns=header, dtype=object)


def save_sheet(sheet, locale):
    """Save `sheet` as the CSV of `locale`, or else as a workbook, and return the file name."""
    if locale not in CSV_LOCALES:
        write_workbook(Path("filled.xlsx"), {"Hoja1": sheet})
        return "filled.xlsx"
    separator, decimal, date_format, encoding = CSV_LOCALES[locale]

    def format_cell(cell):
        if isinstance(cell, datetime.date):
            return date_format.format(cell)
        return f"{cell:.10g}".replace(".", decimal) if isinstance(cell, float) else cell

    with Path("filled.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows([list(sheet), *sheet.map(format_cell).to_numpy()])
    return "filled.csv"


def fill_in_list(visit_date):
    sheet = read_sheet("visits.xlsx")
    names = ["date", "result", "note", "reading_found", "recovered_kwh"]
    sheet.loc[0, names] = [visit_date, "fraud", "imán; sí, ligação", 4321.0, 1234.5]
    sheet.loc[1, "result"] = "clean"
    return sheet


@pytest.fixture(autouse=True)
def campaign(workspace_directory):
    bills = pd.concat(
        make_monthly_bills(name, [10] * 33, address="Peña, 3") for name in ("007", "B", "C", "desk")
    )
    bills.to_csv("region.csv", index=False)
    Path("kb").mkdir()
    Path("kb/own.rules").write_text(RULES)
    return midas_es.campaign(None, 3, date=PLANNED_DATE, out="visits.xlsx", desk_out="desk.xlsx")


# In the last case, a spreadsheet in the US took a typed 08/10/2025 for 10 August.
LOCALE_CASES = pytest.mark.parametrize(
    ("locale", "cell_date"),
    [
        *((locale, datetime.date(2025, 10, 8)) for locale in (*CSV_LOCALES, "xlsx")),
        ("xlsx", datetime.date(2025, 8, 10)),
    ],
)


@LOCALE_CASES
def test_record_reads_filled_workbook(locale, cell_date):
    midas_es.record(save_sheet(fill_in_list(cell_date), locale))
    assert read_stored_rows("customer_id", "date", "result", "note", "reading_found", "recovered_kwh") == [
        ("007", "2025-10-08", "fraud", "imán; sí, ligação", 4321, 1234.5),
        ("B", "2025-10-06", "clean", None, None, None),
        ("C", "2025-10-06", "pending", None, None, None),
    ]


def test_recorded_desk_check_leaves_the_list_and_is_never_overwritten():
    sheet = read_sheet("desk.xlsx").assign(result="fault", recovered_kwh=90.0)
    midas_es.record(name := save_sheet(sheet, "xlsx"))
    assert ("desk", "fault", 90) in read_stored_rows("customer_id", "result", "recovered_kwh")
    assert midas_es.campaign(None, 3, dry_run=True).desk_checks.empty
    with pytest.raises(midas_es.InputError) as raised:
        midas_es.campaign(None, 3, desk_out=name)
    assert raised.value.message.id == "campaign.completed-visit-file"


@LOCALE_CASES
def test_inspections_option_reads_filled_workbook(locale, cell_date):
    name = save_sheet(fill_in_list(cell_date), locale)
    first, second = midas_es.analyze("region.csv", inspections=name).get_customer_details(["007", "B"])
    assert [
        (str(visit.date), visit.result, visit.note, visit.reading_found, visit.recovered_kwh)
        for visit in first.visits + second.visits
    ] == [("2025-10-08", "fraud", "imán; sí, ligação", 4321, 1234.5), ("2025-10-06", "clean", "", None, None)]


def test_inspections_option_resolves_unchanged_dates_of_each_file():
    sheet = read_sheet("visits.xlsx").assign(result="clean")
    paths = [
        Path(save_sheet(sheet[index : index + 1], locale)).rename(f"{locale}.csv")
        for index, locale in enumerate(["es_MX", "en_US"])
    ]
    details = midas_es.analyze("region.csv", inspections=paths).get_customer_details(["007", "B"])
    assert [detail.visits[0].date for detail in details] == [PLANNED_DATE] * 2


def test_crew_list_keeps_house_number_with_letter():
    customers = pd.DataFrame({"customer_id": ["007", *range(20)], "Número": ["12B", *range(20)]})
    customers.to_csv("customers.csv", index=False)
    visits = midas_es.campaign("region.csv", 30, customers="customers.csv").visits
    assert visits.set_index("customer_id")["numero"]["007"] == "12B"
