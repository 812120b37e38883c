from pathlib import Path

import pytest

import midas_es
from midas_es import InputError
from midas_es.workspace.config import Workspace, load_workspace


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_load_workspace_reads_every_key_relative_to_its_directory(tmp_path, encoding):
    Path("midas.toml").write_text(
        '[inputs]\nbills = ["a.csv", "años/"]\ncolumns = "map.toml"\n'
        '[options]\nlanguage = "es"\nprice = 1\ncurrency = "€"\nshow_columns = ["holder"]\n',
        encoding,
    )
    inputs = {"bills": (tmp_path / "a.csv", tmp_path / "años"), "columns": (tmp_path / "map.toml",)}
    assert load_workspace(tmp_path) == Workspace(tmp_path, inputs, "es", 1, "€", ("holder",))


@pytest.mark.parametrize(
    ("text", "expected_id"),
    [
        ('[inputs]\nbills = "C:\\data"', "workspace.config-syntax"),
        ('[inputs]\nbills = "data\\new.csv"', "workspace.invalid-value"),
        ('bills = "a.csv"', "workspace.unknown-key"),
        ('[inputs]\nbils = "a.csv"', "workspace.unknown-key"),
        ('inputs = "a.csv"', "workspace.invalid-value"),
        ("[inputs]\nbills = 3", "workspace.invalid-value"),
        ('[inputs]\nbills = ""', "workspace.invalid-value"),
        ('[inputs]\ncolumns = ["a", "b"]', "workspace.invalid-value"),
        ('[options]\nprice = "0,18"', "workspace.invalid-value"),
        ("[options]\nprice = nan", "workspace.invalid-value"),
        ("[options]\nprice = true", "workspace.invalid-value"),
        ('[options]\nlanguage = "fr"', "workspace.invalid-value"),
        ('[options]\nshow_columns = "holder"', "workspace.invalid-value"),
        ("[inputs]\nbills = []", "workspace.bills-not-configured"),
    ],
)
def test_analyze_rejects_invalid_config(text, expected_id):
    Path("midas.toml").write_text(text, "utf-8")
    with pytest.raises(InputError) as raised:
        midas_es.analyze()
    assert raised.value.message.id == expected_id


@pytest.mark.parametrize("command", ["analyze", "evaluate", "performance", "record list.csv"])
def test_command_without_bills_or_workspace_is_usage_error(cli, command):
    Path("midas.toml").unlink()
    result = cli(*command.split())
    assert (result.exit_code, "midas-es init" in result.stderr) == (2, True)
    assert list(Path().iterdir()) == []


def test_load_workspace_shows_valid_price_after_decimal_comma():
    Path("midas.toml").write_text("[options]\nprice = 0,18", "utf-8")
    with pytest.raises(InputError, match=r"price = 0\.18"):
        load_workspace()
