"""Tests the region report in a browser."""

import hashlib

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import midas_es
from midas_es.reports.html import region_report
from tests.support.report_dataset import CONSUMPTION_DROP_IDS, FORMULA_TEXT, MARKUP_TEXT, STOPPED_METER_IDS

CUSTOMER_LINK_SELECTOR = "#table tbody a"


def send_keys(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def test_overview_counts_verdicts_kinds_zones_and_rules(browser, report_path):
    browser.open_page(report_path)
    assert browser.get_visible_texts(".tiles b")[:3] == ["7", "0", "53"]
    assert list(
        zip(browser.get_visible_texts(".bars a"), browser.get_visible_texts(".bars b"), strict=True)
    ) == [
        ("Tampering", "5"),
        ("Meter fault", "2"),
        ("Zone North", "4"),
        ("Zone South", "2"),
        ("Zone <u>Hill</u>", "1"),
        ("Use fell", "5"),
        ("A note reports tampering", "2"),
        ("Stopped <b>dead</b>", "2"),
    ]
    assert not browser.get_visible_texts("#left-out")
    assert set(browser.get_visible_texts("#table .badge")) == {"suspect", "clear"}


def test_data_view_shows_row_counts_and_checksum(browser, report_path, dataset_directory):
    browser.open_page(report_path, "#data")
    assert browser.get_visible_texts("#data td")[1:4] == ["1,440", "1,440", "0"]
    rules = (dataset_directory / "kb" / "village.rules").read_text("utf-8")
    assert hashlib.sha256(rules.encode()).hexdigest()[:12] in browser.get_visible_texts("#data code")


def test_multiple_notices_are_collapsed(browser, dataset_directory, tmp_path):
    (stale_rules_path := tmp_path / "stale.rules").write_text("weight gone = 3\nweight lost = 4\n")
    midas_es.analyze(
        dataset_directory / "bills.csv", kb=dataset_directory / "kb", rules=stale_rules_path
    ).write(path := tmp_path / "r.html")
    browser.open_page(path)
    assert browser.find_by_selector(".notice").text == "2 notices bear on these results"
    browser.find_by_selector(".notice summary").click()
    assert "`gone`" in browser.find_by_selector(".notice").text


def test_pagination_lists_all_customers_by_rank(browser, report_path, analysis):
    browser.open_page(report_path)
    listed_ids = browser.get_visible_texts(CUSTOMER_LINK_SELECTOR)
    while browser.find_by_selector("#next-page").is_enabled():
        browser.find_by_selector("#next-page").click()
        listed_ids += browser.get_visible_texts(CUSTOMER_LINK_SELECTOR)
    assert listed_ids == analysis.results["customer_id"].tolist()


def test_search_ignores_case_and_accents_and_ranks_exact_id_first(browser, report_path):
    browser.open_page(report_path)
    for query, expected_ids in ("NANDU", ["Ñandú"]), ("c1", ["C1", "C10", "C11"]), ("(.*", []):
        browser.find_by_selector("#reset").click()
        browser.find_by_selector("#search").send_keys(query)
        assert browser.get_visible_texts(CUSTOMER_LINK_SELECTOR) == expected_ids
    assert "No customer" in browser.find_by_selector("#count").text


def test_filters_combine(browser, report_path):
    browser.open_page(report_path)
    Select(browser.find_by_selector("#kind")).select_by_value("meter fault")
    assert sorted(browser.get_visible_texts(CUSTOMER_LINK_SELECTOR)) == STOPPED_METER_IDS
    browser.find_by_selector("#reset").click()
    Select(browser.find_by_selector("#rule")).select_by_value("fell")
    assert set(browser.get_visible_texts(CUSTOMER_LINK_SELECTOR)) == set(CONSUMPTION_DROP_IDS)
    Select(browser.find_by_selector("#zone")).select_by_value("North")
    assert set(browser.get_visible_texts(CUSTOMER_LINK_SELECTOR)) == {"C01", "C03", FORMULA_TEXT}
    browser.find_by_selector("[data-value=South]").click()
    assert browser.get_visible_texts(CUSTOMER_LINK_SELECTOR) == ["C02"]
    assert browser.get_visible_texts("#selection-name") == ["Verdict: suspect · Zone: South · Rule: Use fell"]


def test_filters_sort_and_page_survive_reload_and_customer_view(browser, report_path):
    browser.open_page(report_path)
    browser.find_by_selector("#search").send_keys("c")
    Select(browser.find_by_selector("#verdict")).select_by_value("clear")
    browser.find_by_selector("[data-column=score] button").click()
    browser.find_by_selector("#next-page").click()
    expected_ids = browser.get_visible_texts(CUSTOMER_LINK_SELECTOR)
    browser.refresh()
    assert browser.get_visible_texts(CUSTOMER_LINK_SELECTOR) == expected_ids
    browser.find_element("link text", expected_ids[0]).click()
    browser.wait_for_texts(".case bdi")
    browser.refresh()
    browser.find_by_selector("#back").click()
    assert browser.get_visible_texts(CUSTOMER_LINK_SELECTOR) == expected_ids
    browser.find_by_selector("#reset").click()
    browser.refresh()
    assert browser.get_visible_texts("#count") == ["1 to 25 of 60"]


def test_invalid_table_state_is_ignored(browser, report_path):
    browser.open_page(report_path, "#overview?sort=-absent&page=99&other=%")
    assert browser.get_visible_texts("#count") == ["1 to 25 of 60"]


def test_selection_totals_energy_and_prints_every_row_under_its_name(browser, report_path, analysis):
    browser.open_page(report_path, "#overview?zone=North")
    rows = analysis.results.query("zone == 'North'")
    total = f"Customers: 30. At stake: {rows['unbilled_kwh'].sum():,.0f} kWh, estimated for 4 of them."
    assert browser.get_visible_texts("#selection-total") == [total]
    text = " ".join(browser.get_printed_page_texts())
    assert f"Zone: North {total}" in text and "Suspects by zone" not in text
    assert [customer_id for customer_id in rows["customer_id"] if customer_id not in text] == []
    assert len(browser.get_visible_texts(CUSTOMER_LINK_SELECTOR)) == 25


@pytest.mark.parametrize(("query", "expected_ids"), [("nand", ["Ñandú"]), ("c1", ["C1"]), ("c0", [])])
def test_enter_opens_single_or_exact_match(browser, report_path, query, expected_ids):
    browser.open_page(report_path)
    browser.find_by_selector("#search").send_keys(query, Keys.ENTER)
    assert browser.get_visible_texts(".case h2 bdi") == expected_ids


@pytest.mark.parametrize("width", [1280, 360])
def test_numeric_columns_sort_with_missing_values_last(browser, report_path, analysis, width):
    browser.open_page(report_path, width=width)
    unbilled_kwh = analysis.results.set_index("customer_id")["unbilled_kwh"]
    for is_descending in True, False:
        browser.find_by_selector("[data-column=unbilled_kwh] button").click()
        expected = unbilled_kwh.sort_values(ascending=not is_descending, kind="stable")
        assert browser.get_visible_texts(CUSTOMER_LINK_SELECTOR) == expected.index[:25].tolist()


def test_keyboard_navigation_opens_and_closes_customer(browser, report_path):
    browser.open_page(report_path)
    for _ in range(30):
        if browser.switch_to.active_element.get_attribute("id") == "search":
            break
        send_keys(browser, Keys.TAB)
    send_keys(browser, "c0")
    for _ in range(30):
        if browser.switch_to.active_element.text == "C01":
            break
        send_keys(browser, Keys.TAB)
    send_keys(browser, Keys.ENTER)
    assert browser.wait_for_texts(".case bdi") == ["C01"]
    send_keys(browser, Keys.ARROW_RIGHT)
    assert browser.get_visible_texts(".case bdi") == ["C02"]
    send_keys(browser, Keys.ESCAPE)
    assert browser.switch_to.active_element.text == "C02"
    assert browser.get_visible_texts(CUSTOMER_LINK_SELECTOR) == ["C01", "C02", "C03"]


def test_customer_view_prints_alone_and_links_to_rules(browser, report_path):
    browser.open_page(report_path)
    browser.find_element("link text", "C01").click()
    assert browser.wait_for_texts(".points th") == ["+38.5", "38.5"]
    assert browser.get_visible_texts(".points i") == ["+30", "+10.5", "−2"]
    [sheet] = browser.get_printed_page_texts()
    assert "The seals." in sheet
    assert "C02" not in sheet and "Overview" not in sheet
    browser.find_element("link text", "fell").click()
    assert "when recent < former / 2" in browser.wait_for_texts("#rules pre")[0]
    browser.back()
    assert browser.wait_for_texts(".case bdi") == ["C01"]


def test_user_markup_is_escaped(browser, report_path):
    browser.open_page(report_path)
    assert "<u>Hill</u>" in browser.get_visible_texts("#table td")
    browser.find_element("link text", MARKUP_TEXT).click()
    assert browser.wait_for_texts(".case bdi") == [MARKUP_TEXT]
    assert browser.get_visible_texts(".case q") == [f"{MARKUP_TEXT} seal broken \ufffd[31m\ufffd end"]
    assert not browser.find_elements("css selector", "img, u")
    browser.open_page(report_path, "#rank-6")
    assert "Stopped <b>dead</b>. <script>alert(2)</script>" in browser.find_by_selector(".points").text
    assert browser.get_visible_texts(".checks li") == ["=1+1 <i>The display</i>."]


def test_content_security_policy_blocks_local_stylesheet(browser, report_path):
    (stylesheet_path := report_path.with_name("beside.css")).write_text("main { display: none }")
    browser.open_page(report_path)
    violated_directive = browser.execute_async_script(
        "addEventListener('securitypolicyviolation', event => arguments[1](event.effectiveDirective));"
        "document.head.append(Object.assign(document.createElement('link'),"
        "  {rel: 'stylesheet', href: arguments[0]}))",
        stylesheet_path.name,
    )
    assert violated_directive == "style-src-elem"
    assert browser.find_by_selector("main").is_displayed()
    browser.get_log("browser")
    browser.collect_request_urls()


@pytest.mark.parametrize("view", ["", "#rank-1", "#rule-fell", "#data"])
def test_views_fit_phone_width(browser, report_path, view):
    browser.open_page(report_path, view, width=360, height=740)
    assert browser.execute_script(
        "const page = document.documentElement; return page.scrollWidth <= page.clientWidth"
    )


def test_truncated_report_states_omitted_counts(browser, analysis, tmp_path, monkeypatch):
    monkeypatch.setattr(region_report, "MAX_LISTED_CUSTOMERS", 40)
    monkeypatch.setattr(region_report, "MAX_DETAILED_CUSTOMERS", 5)
    analysis.write(path := tmp_path / "large.html")
    browser.open_page(path)
    notice = browser.find_by_selector("#left-out").text
    assert "first 5 customers" in notice and "other 55, with 2 suspects" in notice
    assert "stop at rank 40, and leave out 20 customers" in notice
    assert browser.get_visible_texts(".tiles b")[:3] == ["7", "0", "53"]
    browser.open_page(path, "#rank-7")
    assert "leaves out" in browser.find_by_selector(".case").text
    assert [points for points in browser.get_visible_texts(".points th") if points] == ["+23", "23"]
    assert browser.get_visible_texts(".points div") == ["Stopped <b>dead</b> (+25)", "Northern (−2)"]


def test_customer_data_respects_byte_limits(analysis, report_path, tmp_path, monkeypatch):
    def measure_report_size(max_payload_bytes, max_data_bytes):
        monkeypatch.setattr(region_report, "_MAX_TABLE_PAYLOAD_BYTES", max_payload_bytes)
        monkeypatch.setattr(region_report, "_MAX_CUSTOMER_DATA_BYTES", max_data_bytes)
        analysis.write(path := tmp_path / "small.html")
        return path.stat().st_size

    empty_size = measure_report_size(0, 0)
    assert (
        empty_size + 10_000
        < measure_report_size(1_500, 20_000)
        < empty_size + 20_500
        < report_path.stat().st_size
    )
    assert "stop at rank" in (tmp_path / "small.html").read_text("utf-8")


@pytest.mark.parametrize("where", ['zone = "Nowhere"', 'customer_id = "C20"'])
def test_report_renders_without_suspects_or_customers(browser, dataset_directory, tmp_path, where):
    analysis = midas_es.analyze(dataset_directory / "bills.csv", kb=dataset_directory / "kb", where=where)
    analysis.write(tmp_path / "none.xlsx")
    analysis.write(path := tmp_path / "none.html")
    browser.open_page(path)
    assert "selected of 60" in browser.find_by_selector(".masthead").text
    assert browser.get_visible_texts(CUSTOMER_LINK_SELECTOR) == analysis.results["customer_id"].tolist()
