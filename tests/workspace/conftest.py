import pytest


@pytest.fixture(autouse=True)
def workspace_directory(tmp_path, monkeypatch):
    """Make `tmp_path` a workspace, and the current directory."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "midas.toml").write_text(
        '[inputs]\nbills = "region.csv"\n[options]\nprice = 0.2\ncurrency = "EUR"\n', "utf-8"
    )
