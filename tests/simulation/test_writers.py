"""Tests the simulate command and the files that it writes."""

from pathlib import Path

import pandas as pd
import pytest

from midas_es.api.simulation import write_simulation
from midas_es.simulation.generator import CUSTOMERS_PER_BLOCK, EXAMPLE_PARAMETERS, simulate


def test_example_file_matches_simulator_output(tmp_path):
    write_simulation(tmp_path / "region.csv", **EXAMPLE_PARAMETERS)
    example_path = Path(__file__).parents[2] / "examples/region.csv"
    actual_lines = (tmp_path / "region.csv").read_text(encoding="utf-8").splitlines()
    is_equal = actual_lines == example_path.read_text(encoding="utf-8").splitlines()  # avoids a 1 MB diff
    assert is_equal, f"Write examples/region.csv again, with {dict(EXAMPLE_PARAMETERS)}."


@pytest.mark.parametrize(("suffix", "read_table"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_simulate_command_writes_same_tables_as_python_api(cli, suffix, read_table):
    output_options = [f"--{option}={option}.{suffix}" for option in ("out", "truth", "transformers")]
    result = cli(
        "simulate", "--customers", CUSTOMERS_PER_BLOCK + 1, "--months", 6, "--seed", 4, *output_options
    )
    simulation = simulate(CUSTOMERS_PER_BLOCK + 1, 6, 4)
    assert result.exit_code == 0
    assert f"{len(simulation.bills):,} rows for 10,001 synthetic customers" in result.stdout
    for name, expected in (
        ("out", simulation.bills),
        ("truth", simulation.truth),
        ("transformers", simulation.transformers),
    ):
        actual = read_table(f"{name}.{suffix}").astype(expected.dtypes)
        pd.testing.assert_frame_equal(actual.replace("", None), expected.replace("", None))


@pytest.mark.parametrize(
    ("arguments", "exit_code", "expected_text"),
    [
        ("--customers 0 --out a.csv", 2, "from 1 to 50,000,000"),
        ("--customers 9 --months 999 --out a.csv", 2, "from 6 to 240"),
        ("--customers 9 --out a.xlsx", 2, "End its name in .csv, .parquet"),
        ("--customers 9 --out a.csv --truth nowhere/b.csv", 1, "does not exist"),
        ("--customers 9 --out a.csv --truth ./a.csv", 1, "different names"),
    ],
)
def test_simulate_command_rejects_invalid_options_without_output(cli, arguments, exit_code, expected_text):
    result = cli("simulate", *arguments.split())
    assert result.exit_code == exit_code
    assert expected_text in result.stderr
    assert list(Path().iterdir()) == []


def test_write_simulation_keeps_only_existing_file_when_interrupted(tmp_path):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    existing_path = tmp_path / "region.parquet"
    existing_path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_simulation(existing_path, 100, truth=tmp_path / "truth.csv", step=raise_interrupt)
    assert list(tmp_path.iterdir()) == [existing_path]
    assert existing_path.read_text() == "old"
