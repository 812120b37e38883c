"""Tests the customer page on screen and in print."""

import datetime
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import midas_es
from midas_es.reports.html.consumption_chart import CHART_HEIGHT, compute_chart_geometry
from midas_es.reports.html.customer_pages import render_customer_pages
from midas_es.results.customer_detail import MonthlyConsumption, VisitRecord
from tests.support.report_dataset import MARKUP_TEXT


@pytest.fixture(scope="module")
def detail(analysis):
    return analysis.get_customer_details(["C01"])[0]


def test_customer_page_shows_chart_points_energy_notes_and_advice(browser, analysis, tmp_path):
    (explanation := analysis.explain("C01")).write(path := tmp_path / "C01.html")
    browser.open_page(path)
    assert browser.get_visible_texts("figcaption span") == [
        "Billed",
        "Billed on an estimate",
        "Expected",
        "Middle half of peers",
        "Peers’ median",
        "Onset",
        "Visit",
        "New meter",
    ]
    assert browser.get_visible_texts("mark") == ["seal broken"]
    text = browser.find_by_selector(".case").text
    for expected in (
        "May 2024",
        str(explanation.customer_detail.loss_estimate.calculation_text),
        "village.rules:5",
        "The seals.",
    ):
        assert expected in text


def test_chart_geometry_positions_markers_by_month(detail):
    geometry = compute_chart_geometry(detail)
    months = [
        round(x * 24 / 100, 1)
        for x in (*geometry.visit_positions, *geometry.meter_change_positions, geometry.onset_position)
    ]
    assert months == [9.5, 12.5, 16]
    assert geometry.svg_paths["estimate"].startswith("M45 ")


@given(st.lists(st.none() | st.floats(-1e3, 1e9), max_size=36))
def test_chart_geometry_keeps_bars_in_bounds(detail, daily_values):
    days = [datetime.date(2020 + index // 12, index % 12 + 1, 1) for index in range(len(daily_values))]
    months = tuple(
        MonthlyConsumption(day, daily_kwh, None, False, False)
        for day, daily_kwh in zip(days, daily_values, strict=True)
    )
    geometry = compute_chart_geometry(replace(detail, months=months))
    if all(daily_kwh is None for daily_kwh in daily_values):
        assert geometry is None
        return
    heights = [-int(bar.partition("v")[2]) for bar in geometry.svg_paths["read"].split("M")[1:]]
    assert len(heights) == sum(daily_kwh is not None for daily_kwh in daily_values)
    assert all(0 < height <= CHART_HEIGHT for height in heights)
    assert len({label for _, label in geometry.y_ticks}) == len(geometry.y_ticks)


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_customer_pages_print_one_sheet_each_after_front_matter(browser, analysis, tmp_path, paper):
    details = analysis.get_customer_details(["C02", "C20", MARKUP_TEXT])
    headings = {"C02": "Crew 2, stop 5", "C20": "<b>Crew</b>"}
    page = render_customer_pages(
        details, analysis.analysis_result.metadata, headings=headings, front_matter="<h1>Routes</h1>"
    )
    (path := tmp_path / "sheets.html").write_text(page, "utf-8")
    browser.open_page(path)
    front_matter, first, second, _ = browser.get_printed_page_texts(paper)
    assert front_matter == "Routes"
    assert "Crew 2, stop 5" in first and "C02" in first
    assert "<b>Crew</b>" in second and "C20" in second


@pytest.mark.parametrize("advice", ["", 'inspect "Part {} of the meter."'])
def test_customer_page_with_forty_rules_sums_points_and_fits_one_sheet(
    browser, dataset_directory, tmp_path, advice
):
    (mined_path := tmp_path / "mined.rules").write_text(
        "".join(
            f"rule mined_{index} when recent < {100 + index} and former > 0\n"
            f"  then {'add' if index % 3 else 'subtract'} {0.1 * (index + 1):.1f} points"
            f" {advice.format(index)}\n"
            for index in range(40)
        )
    )
    explanation = midas_es.explain(
        dataset_directory / "bills.csv", "C01", kb=dataset_directory / "kb", rules=mined_path
    )
    visits = tuple(
        VisitRecord(datetime.date(2000 + index, 1, 1), "clean", "Nothing seen. " * 12, ())
        for index in range(20)
    )
    replace(explanation, customer_detail=replace(explanation.customer_detail, visits=visits)).write(
        path := tmp_path / "mined.html"
    )
    browser.open_page(path)
    *points, score = (float(text.replace("−", "-")) for text in browser.get_visible_texts(".points th"))
    assert sum(points) == pytest.approx(score) == explanation.customer_detail.trace.score
    assert len(browser.find_elements("css selector", ".points a")) == 42
    [sheet] = browser.get_printed_page_texts("Letter")
    assert "And 14 earlier" in sheet and "never evidence" in sheet


def test_customer_page_shows_why_not_trace(browser, analysis, tmp_path):
    analysis.explain("C20", why_not="fell").write(path := tmp_path / "why.html")
    browser.open_page(path)
    assert "Why fell did not fire" in browser.get_visible_texts("h3")
    assert "no recent < former / 2" in browser.find_by_selector(".conditions").text
