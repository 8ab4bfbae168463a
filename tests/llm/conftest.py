import pytest


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("toolmaze.llm.endpoint.FIRST_WAIT", 0.001)
