import pytest

from tests.support.loopback import Loopback
from tests.support.recovering import recovering
from toolmaze import sweep
from toolmaze.llm import retries
from toolmaze.suites import generate


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.01)


@pytest.fixture(scope="session")
def scenarios():
    """Two tasks in five modes."""
    return generate("short", tasks_per_level=1, levels="C1,C2")


@pytest.fixture
def server(scenarios):
    with Loopback(recovering(scenarios)) as running:
        yield running


@pytest.fixture
def run(server, scenarios, tmp_path):
    """Runs the recovering model, by default on all scenarios into one folder and without a preflight."""

    def run_model(some=scenarios, out="run", **settings):
        settings = {"model": server.model(), "preflight": False} | settings
        return sweep.run(some, out=tmp_path / out, **settings)

    return run_model
