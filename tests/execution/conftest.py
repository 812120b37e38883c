import pytest

import midas_es
from tests.support.partitioning import make_dirty_dataset


@pytest.fixture(scope="package")
def run_on_dirty_dataset(tmp_path_factory):
    """Return a function that runs a command, by default `analyze`, on the dirty dataset."""
    bills, default_options = make_dirty_dataset()
    bills.to_parquet(path := tmp_path_factory.mktemp("parts") / "bills.parquet")

    def run_command(command=midas_es.analyze, *arguments, **options):
        return command(path, *arguments, **default_options | options)

    return run_command


@pytest.fixture(scope="package")
def unpartitioned_analysis(run_on_dirty_dataset):
    """Return the analysis of the dirty dataset as one partition."""
    return run_on_dirty_dataset()
