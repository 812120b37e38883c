"""Renders the README's picture of the report on the example: `python -m docs.generate_screenshot`."""

import tempfile
from pathlib import Path

import midas_es
from tests.support.browser import Browser

ROOT = Path(__file__).parents[1]
CUSTOMER_ID = "C00079"
PANE_WIDTH, PANE_HEIGHT, GAP = 1025, 1010, 20


def main() -> None:
    """Write the overview and one customer's page side by side to `docs/images/report.png`."""
    with tempfile.TemporaryDirectory() as directory, Browser() as browser:
        report_path, page_path = Path(directory, "report.html"), Path(directory, "panes.html")
        midas_es.analyze(ROOT / "examples/region.csv").write(report_path)
        browser.open_page(report_path, width=PANE_WIDTH, height=PANE_HEIGHT)
        images = [browser.get_screenshot_as_base64()]
        browser.find_element("link text", CUSTOMER_ID).click()
        browser.wait_for_texts(".case h2")
        images.append(browser.get_screenshot_as_base64())
        panes = "".join(f'<img src="data:image/png;base64,{image}">' for image in images)
        page_path.write_text(f'<body style="margin:0;display:flex;gap:{GAP}px;overflow:hidden">{panes}')
        browser.open_page(page_path, width=2 * PANE_WIDTH + GAP, height=PANE_HEIGHT)
        browser.save_screenshot(ROOT / "docs/images/report.png")


if __name__ == "__main__":
    main()
