import datetime
from pathlib import Path

import pytest

import midas_es
from tests.support.workspace import record_lines, store_visits

MARKUP = "<img src=x>"


@pytest.mark.parametrize("width", [1280, 390])
def test_performance_page_fits_and_shows_texts_literally(browser, tmp_path, monkeypatch, width):
    monkeypatch.chdir(tmp_path)
    Path("midas.toml").write_text(f'[options]\nprice = 0.5\ncurrency = "{MARKUP}"')
    for month in (3, 5):
        store_visits([f"A{month}", f"B{month}"], datetime.date(2025, month, 1), zone=MARKUP, unbilled_kwh=400)
        record_lines(f"A{month},,,,fraud,,{month}00", f"B{month},,,,clean,,")
    midas_es.performance().write(path := tmp_path / "performance.html")
    browser.open_page(path, width=width)
    assert browser.get_visible_texts(".totals dd") == ["4", "2", "50% (15-85%)", "800", "400"]
    assert browser.get_visible_texts("#zones tbody th") == [MARKUP]
    assert browser.get_visible_texts("img") == []
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    heights = browser.execute_script(
        "return [...document.querySelectorAll('rect')].map(bar => bar.getBBox().height)"
    )
    assert [round(400 * height / heights[0]) for height in heights] == [400, 300, 400, 500]
    assert "2025-05-01 2 0 1 50% (9-91%) 500 250 125%" in " ".join(browser.get_printed_page_texts())
