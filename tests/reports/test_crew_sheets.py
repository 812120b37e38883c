"""Tests that the crews' files can be worked, and that they hide why each customer is visited."""

import re
import zipfile

import pandas as pd
import pytest

import midas_es
from midas_es.reports.campaign_view import CREW_CHECKLIST
from tests.support.monthly_bills import make_monthly_bills
from tests.support.report_dataset import MARKUP_TEXT

RULES = """
rule named when customer_id in [{ids}] then add 20 points and conclude possible_tampering and suspect
  inspect "The seals of {{customer_id}}."
rule short when customer_id = "E" then conclude possible_billing_error and suspect
rule metered "A meter" when kwh >= 0 then add 10 points inspect "The cover."
"""
ADDRESS = {"Dirección": MARKUP_TEXT, "Nº": 12, "Localidad": "Town"}


def plan_visits(directory, suspect_ids):
    """Plan visits to A, B, C and D, of which those that are not in `suspect_ids` are drawn at random."""
    (rules_path := directory / "own.rules").write_text(RULES.format(ids=suspect_ids))
    bills = pd.concat(make_monthly_bills(name, [10] * 24 + [1] * 12, zone="Z", **ADDRESS) for name in "ABCDE")
    return midas_es.campaign(bills, 4, 2, kb=rules_path, random_share=0.5, per_day=1, price=0.2, cost=0)


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    return plan_visits(tmp_path_factory.mktemp("campaign"), '"A", "C"')


def test_crew_files_are_identical_whichever_visits_are_random(campaign, tmp_path):
    opposite = plan_visits(tmp_path, '"B", "D"')
    assert (campaign.visits["chosen_as"] != opposite.visits["chosen_as"]).all()
    for suffix in ".xlsx", ".html":
        campaign.write(first_path := tmp_path / f"first{suffix}")
        opposite.write(second_path := tmp_path / f"second{suffix}")
        assert first_path.read_bytes() == second_path.read_bytes(), suffix


def test_crew_workbook_has_result_list_and_entry_columns(campaign, tmp_path):
    campaign.write(path := tmp_path / "visits.xlsx")
    with zipfile.ZipFile(path) as workbook:
        sheet_xml = workbook.read("xl/worksheets/sheet1.xml").decode()
    assert re.search(r'type="list"[^>]*sqref="E2:E5"><formula1>"ntl,fraud,fault,clean,no_access,', sheet_xml)
    assert re.findall("<t>(.*?)</t>", sheet_xml)[4:8] == ["result", "note", "reading_found", "recovered_kwh"]


@pytest.mark.parametrize("width", [1280, 360])
def test_every_stop_has_labelled_address_and_checklist(browser, campaign, tmp_path, width):
    campaign.write(path := tmp_path / "sheets.html")
    browser.open_page(path, width=width)
    address = [f"Address {MARKUP_TEXT}", "Number 12", "Town Town"]
    assert browser.get_visible_texts(".crew .contact span") == address * 4
    assert browser.get_visible_texts(".case .contact span") == address * 4
    assert browser.get_visible_texts(".halves .checks li") == list(map(str, CREW_CHECKLIST)) * 4
    assert browser.get_visible_texts(".crew > h3") == ["2026-01-01", "2026-01-02"] * 2
    assert browser.get_visible_texts(".signs p") == ["A meter: The cover."] * 2
    assert not re.search("suspect|random|score|undecided", browser.find_by_selector("body").text, re.I)
    assert browser.find_by_selector(".crew td:nth-child(3)").rect["width"] > 240
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert len(browser.get_printed_page_texts("Letter")) == 2 + 4


@pytest.mark.parametrize("width", [1280, 360])
def test_office_pages_show_random_visits_and_desk_checks(browser, campaign, tmp_path, width):
    campaign.write_plan(plan_path := tmp_path / "plan.html")
    browser.open_page(plan_path, width=width)
    headings = browser.get_visible_texts(".case .heading")
    assert [heading.endswith("drawn at random") for heading in headings] == [False, True, False, True]
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    campaign.write_desk_checks(desk_path := tmp_path / "desk.html")
    browser.open_page(desk_path, width=width)
    assert browser.get_visible_texts(".case h2 bdi") == ["E"]
