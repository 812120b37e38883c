import pytest

import midas_es
from tests.support.browser import CHROMEDRIVER_PATH, CHROMIUM_PATH, Browser
from tests.support.report_dataset import write_report_dataset


@pytest.fixture(scope="session")
def chromium():
    if not (CHROMIUM_PATH and CHROMEDRIVER_PATH):
        pytest.skip("needs chromium and chromedriver on PATH")
    with Browser() as driver:
        yield driver


@pytest.fixture
def browser(chromium):
    """Yield the browser, then assert that the page logged no error and requested no other URL."""
    yield chromium
    assert chromium.get_log("browser") == []
    assert {url.partition("#")[0] for url in chromium.collect_request_urls()} <= {
        chromium.current_url.partition("#")[0]
    }


@pytest.fixture(scope="session")
def dataset_directory(tmp_path_factory):
    return write_report_dataset(tmp_path_factory.mktemp("village"))


@pytest.fixture(scope="session")
def analysis(dataset_directory):
    return midas_es.analyze(
        dataset_directory / "bills.csv",
        inspections=dataset_directory / "visits.csv",
        kb=dataset_directory / "kb",
    )


@pytest.fixture(scope="session")
def report_path(analysis, tmp_path_factory):
    analysis.write(path := tmp_path_factory.mktemp("report") / "report.html")
    return path
