"""Tests the bills, contact fields and stake of a customer's case file."""

import datetime
import json

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import midas_es
from midas_es.pipeline import partition_store
from midas_es.reports.case_view import build_bill_columns, find_last_reading
from midas_es.reports.html import region_report, table_payload
from midas_es.reports.html.consumption_chart import compute_chart_geometry
from midas_es.schema.addresses import select_address_columns
from tests.support.monthly_bills import SUSPECT_ALL_RULE, make_monthly_bills
from tests.support.report_dataset import FORMULA_TEXT, MARKUP_TEXT

HOLDER_TEXT = f"{FORMULA_TEXT} [red]{MARKUP_TEXT}\x1b"
SHOW_COLUMNS = ["Titular", "score", "phone", "Tarifa"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Return the arguments for `A`, whose two estimates a reading settles and whose last bill is another."""
    (rules_path := tmp_path_factory.mktemp("case") / "all.rules").write_text(SUSPECT_ALL_RULE)
    bills = make_monthly_bills("A", [10] * 20 + [16, 16, 1] + [10] + [2] * 12, multiplier=2)
    bills["estimated"] = bills.index.isin([20, 21, 35])
    bills["index_end"] = 1_000_000 + bills["kwh"].cumsum() / 2
    bills["Titular"] = ["former"] * 30 + [HOLDER_TEXT] * 5 + [None]
    customers = pd.DataFrame(
        {"customer_id": ["A", "B"], "score": ["high", None], "phone": [34600000001, 5], "Tarifa": "2.0TD"}
    ).assign(Municipio="Town", CP=28001, Calle="Mayor", zona="North")
    bills = pd.concat([bills, make_monthly_bills("B", [5] * 36, estimated=False)])
    return {"bills": bills, "customers": customers, "kb": rules_path, "show_columns": SHOW_COLUMNS}


@pytest.fixture(scope="module")
def case_analysis(inputs):
    return midas_es.analyze(**inputs, price=0.25)


@pytest.fixture(scope="module")
def detail(case_analysis):
    return case_analysis.get_customer_details(["A"])[0]


def test_bill_table_shows_estimates_and_indexes_as_billed(detail):
    cells = {column.header.id: column.cells[::-1] for column in build_bill_columns(detail.bills)}
    assert cells["bill-table.kwh"][20:23] == ["480", "496", "30"]
    assert cells["bill-table.reading-type"][20:23] == ["estimated", "estimated", ""]
    assert (cells["bill-table.index-end"][0], cells["bill-table.multiplier"][0]) == ("1,000,155", "2")
    assert find_last_reading(detail.bills).period_end == datetime.date(2025, 11, 30)


def test_chart_separates_averaged_months_from_billed_ones(detail):
    paths = compute_chart_geometry(detail).svg_paths
    indices = {
        name: [int(bar.split()[0]) // 10 for bar in paths[name].split("M")[1:]]
        for name in ("read", "averaged", "estimate")
    }
    assert (indices["averaged"], indices["estimate"]) == ([20, 21, 22], [35])
    for index in indices["read"]:
        bill = detail.bills[index]
        assert detail.months[index].daily_kwh == pytest.approx(bill.kwh / bill.day_count)


def test_case_file_sees_no_record_from_its_day_on(inputs):
    detail = midas_es.explain(customer="A", as_of="2024-10-31", **inputs).customer_detail
    assert (len(detail.bills), detail.contact_fields["titular"]) == (21, "former")
    assert not any(month.is_averaged for month in detail.months)
    assert midas_es.explain(customer="A", as_of="2023-01-02", **inputs).customer_detail.bills == ()


def test_results_end_with_zone_and_shown_columns_in_any_partitioning(case_analysis, inputs, monkeypatch):
    rows = case_analysis.results.set_index("customer_id").loc[:, "zone":]
    assert list(rows) == ["zone", "titular", "customer_score", "phone", "tariff"]
    assert rows.loc["A"].tolist() == ["North", HOLDER_TEXT, "high", "34600000001", "2.0TD"]
    assert rows.loc["B"].isna().tolist() == [False, True, True, False, False]
    monkeypatch.setattr(partition_store, "MAX_CUSTOMERS_PER_PARTITION", 1)
    pd.testing.assert_frame_equal(midas_es.analyze(**inputs).results, case_analysis.results)


def test_report_formats_shown_booleans_dates_and_numbers(inputs):
    result = midas_es.analyze(**inputs | {"show_columns": ["estimated", "period_end", "index_end"]})
    payload = json.loads(table_payload.serialize_customer_table(result.analysis_result, 2))
    assert payload["contacts"] == ["yes, 2025-12-31, 1004068", "no, 2025-12-31"]


def test_show_columns_accepts_mapped_header(inputs, tmp_path):
    (map_path := tmp_path / "map.toml").write_text('[customers]\nactivity = "Municipio"\n')
    metadata = midas_es.explain(
        customer="B", columns=map_path, **inputs | {"show_columns": ["Municipio"]}
    ).metadata
    assert metadata.display.show_columns == ("activity",)


def test_unknown_show_column_gives_notice(inputs):
    metadata = midas_es.explain(customer="B", **inputs | {"show_columns": ["titlar", "step_drop"]}).metadata
    names = [
        notice.parameters["name"] for notice in metadata.notices if notice.id == "notice.unknown-show-column"
    ]
    assert (names, metadata.display.show_columns) == (["titlar", "step_drop"], ())


@pytest.mark.parametrize("price", [0, -1, float("nan")])
def test_analyze_rejects_invalid_price(inputs, price):
    with pytest.raises(midas_es.InputError) as raised:
        midas_es.analyze(**inputs, price=price)
    assert raised.value.message.id == "campaign-config.invalid-price"


def test_select_address_columns_orders_components_and_skips_other_addresses():
    names = ["cep", "email_address", "cidade", "numero", "billing_address", "endereco_da_instalacao", "nota"]
    assert select_address_columns(names) == ["endereco_da_instalacao", "numero", "cep", "cidade"]
    assert select_address_columns(["no", "town"]) == ["town"]


def test_holder_stays_text_in_terminal_and_spreadsheets(case_analysis, tmp_path):
    text = str(case_analysis.explain("A"))
    assert "[red]" in text and "\x1b" not in text
    case_analysis.write(tmp_path / "results.csv")
    assert "\"'=HYPERLINK" in (tmp_path / "results.csv").read_text("utf-8")
    case_analysis.write(tmp_path / "results.xlsx")
    sheet = CalamineWorkbook.from_path(tmp_path / "results.xlsx").get_sheet_by_index(
        0, load_merged_cells=False
    )
    assert HOLDER_TEXT in sheet.to_python()[1]


@pytest.mark.parametrize("width", [1280, 360])
def test_case_page_shows_contact_value_and_bills(browser, case_analysis, detail, tmp_path, width):
    case_analysis.write(path := tmp_path / "report.html")
    browser.open_page(path, width=width)
    browser.find_by_selector("#search").send_keys("hyperlink\n")
    fields = browser.get_visible_texts(".contact span")
    assert fields[0] == f"Titular {HOLDER_TEXT[:-1]}\ufffd"
    assert fields[-3:] == ["Street Mayor", "Postcode 28001", "Town Town"]
    assert f"{detail.loss_estimate.kwh / 4:,.0f}" in browser.get_visible_texts("dd")
    assert "Average between real readings" in browser.get_visible_texts("figcaption span")
    assert len(browser.get_visible_texts(".bills tbody tr")) == 12
    browser.find_by_selector(".bill-history summary").click()
    assert len(browser.get_visible_texts(".bills tbody tr")) == 36
    energy_cell = browser.find_by_selector(".bills td:nth-child(4)").rect
    assert energy_cell["x"] + energy_cell["width"] < width - 40
    [sheet] = browser.get_printed_page_texts("Letter")
    assert "2025-01-31" in sheet and "2024-12-31" not in sheet


def test_explanation_with_bills_prints_all_of_them(browser, case_analysis, tmp_path):
    (explanation := case_analysis.explain("A", show_bills=True)).write(path := tmp_path / "A.html")
    browser.open_page(path)
    for text in str(explanation), " ".join(browser.get_printed_page_texts()):
        assert "2023-01-01 2023-01-31 31 310" in " ".join(text.split())


def test_region_report_bounds_bills_and_contacts(browser, case_analysis, tmp_path, monkeypatch):
    monkeypatch.setattr(region_report, "_FULL_HISTORY_PAGE_COUNT", 1)
    monkeypatch.setattr(table_payload, "_MAX_CONTACT_BYTES", len(HOLDER_TEXT) + 30)
    case_analysis.write(path := tmp_path / "report.html")
    browser.open_page(path, "#rank-2?search=b")
    assert len(browser.find_elements("css selector", ".bills tbody tr")) == 12
    assert "24 older bills are left out" in browser.find_by_selector(".case").text
    browser.find_by_selector("#back").click()
    assert "After rank 1," in browser.find_by_selector("#selection").text
