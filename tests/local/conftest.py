import uuid

import pytest
from huggingface_hub import constants, hf_api

from tests.support.tiny_models import running_hub
from toolmaze.records import ModelSettings


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("TOOLMAZE_THREADS", "1")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on loopback with empty caches, for this process and its children. `hub.model` names its model."""
    with running_hub() as hub:
        monkeypatch.setenv("TOOLMAZE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(hf_api.api, "endpoint", hub.url)
        files = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        hub.model = ModelSettings(name=f"local/tiny/m{uuid.uuid4().hex}", tool_format="json")
        yield hub
