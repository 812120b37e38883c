"""Tests the files that `--out` writes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import midas_es
from midas_es.common.errors import InputError


def test_outputs_are_identical_across_processes(cli, dataset_directory):
    arguments = [
        "analyze",
        dataset_directory / "bills.csv",
        "--inspections",
        dataset_directory / "visits.csv",
        "--kb",
        dataset_directory / "kb",
    ]
    assert cli(*arguments, "--out", "a.html", "--out", "a.xlsx").exit_code == 0
    command = [sys.executable, "-m", "midas_es", *arguments, "--out", "b.HTML", "--out", "b.xlsx"]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert Path("a.html").read_bytes() == Path("b.HTML").read_bytes()
    assert Path("a.xlsx").read_bytes() == Path("b.xlsx").read_bytes()
    assert len(list(Path().iterdir())) == 4


def test_explain_writes_html_and_rejects_other_formats(cli, dataset_directory):
    arguments = ["explain", dataset_directory / "bills.csv", "C01", "--kb", dataset_directory / "kb", "--out"]
    assert "Wrote C01.html." in cli(*arguments, "C01.html").stdout
    assert "<title>Customer C01</title>" in Path("C01.html").read_text("utf-8")
    result = cli(*arguments, "C01.pdf")
    assert result.exit_code == 2 and "End its name in .html" in result.stderr


def test_write_rejects_input_path(dataset_directory, tmp_path):
    shutil.copy(dataset_directory / "kb" / "village.rules", rules := tmp_path / "rules.html")
    analysis = midas_es.analyze(dataset_directory / "bills.csv", kb=rules)
    for result in analysis, analysis.explain("C01"):
        with pytest.raises(InputError, match="is an input"):
            result.write(rules)


def test_analysis_api_imports_jinja_and_xlsxwriter_lazily():
    script = "import sys, midas_es.api.analysis; print({'jinja2', 'xlsxwriter'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
