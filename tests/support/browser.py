"""Headless Chromium, as found on PATH. Nothing is downloaded or reported."""

import base64
import io
import json
import os
import shutil

from pypdf import PdfReader
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM_PATH, CHROMEDRIVER_PATH = (
    shutil.which("chromium") or shutil.which("chromium-browser"),
    shutil.which("chromedriver"),
)
OFFLINE_FLAGS = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
PAPER_SIZES_INCHES = {"A4": (8.27, 11.69), "Letter": (8.5, 11)}


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = CHROMIUM_PATH
        for flag in ["headless", "disable-dev-shm-usage", "disable-sync", *OFFLINE_FLAGS.split()]:
            options.add_argument(f"--{flag}")
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # Chromium does not start as root without it
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        # Given the driver's path, Selenium does not run its manager, which downloads drivers.
        super().__init__(options, webdriver.ChromeService(CHROMEDRIVER_PATH))

    def open_page(self, path, fragment="", width=1280, height=900):
        self.get("about:blank")
        self.collect_request_urls()
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.get(path.resolve().as_uri() + fragment)

    def find_by_selector(self, selector):
        return self.find_element("css selector", selector)

    def get_visible_texts(self, selector):
        """Return the text of each visible element that matches `selector`."""
        return self.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(node => node.checkVisibility()).map(node => node.textContent.trim())",
            selector,
        )

    def wait_for_texts(self, selector):
        """Wait until a visible element matches `selector`, and return the texts."""
        return WebDriverWait(self, 10, 0.02).until(lambda _: self.get_visible_texts(selector))

    def collect_request_urls(self):
        """Return the URLs requested since the last call."""
        events = [json.loads(entry["message"])["message"] for entry in self.get_log("performance")]
        requests = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
        return [
            request["request"]["url"]
            for request in requests
            if not request["request"]["url"].startswith("data:")
        ]

    def print_to_pdf(self, paper="A4"):
        size = dict(zip(("paperWidth", "paperHeight"), PAPER_SIZES_INCHES[paper], strict=True))
        return base64.b64decode(self.execute_cdp_cmd("Page.printToPDF", size)["data"])

    def get_printed_page_texts(self, paper="A4"):
        """Return the text of each page when printed on `paper`."""
        return [
            " ".join(page.extract_text().split())
            for page in PdfReader(io.BytesIO(self.print_to_pdf(paper))).pages
        ]
