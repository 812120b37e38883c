import gc
import os
from dataclasses import dataclass

import pytest
from hypothesis import settings

from midas_es.cli.app import main
from tests.support.sample_district import write_district

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
gc.set_threshold(200_000)  # as the command line does


def pytest_configure(config):
    """Give native libraries one thread in each parallel test worker, since idle ones spin."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Return a function that runs a command in `tmp_path`, on a terminal 80 columns wide."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run_command(*arguments):
        with pytest.raises(SystemExit) as raised:
            main([str(argument) for argument in arguments])
        return CommandResult(raised.value.code, *capsys.readouterr())

    return run_command


@pytest.fixture
def kb(tmp_path):
    """Return a function that writes a rule file and returns its path."""

    def write_rules(text="", name="test.rules"):
        (path := tmp_path / name).write_text(text, "utf-8")
        return path

    return write_rules


@pytest.fixture
def district(tmp_path):
    """Write region.csv, visits.csv and kb/own.rules to `tmp_path`."""
    write_district(tmp_path)
