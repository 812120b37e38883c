import pytest

from midas_es.miners.attributes import forest


@pytest.fixture(autouse=True)
def single_worker(monkeypatch):
    """Use one worker, because starting processes takes longer than fitting these small forests."""
    monkeypatch.setattr(forest, "WORKER_COUNT", 1)
