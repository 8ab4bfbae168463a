import pytest

from tests.support.loopback import AWS_ENVIRONMENT


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("toolmaze.llm.retries.FIRST_WAIT", 0.001)


@pytest.fixture(autouse=True)
def made_up_aws_credentials(monkeypatch):
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in AWS_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
