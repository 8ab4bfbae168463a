"""Commands that were typed for the first release end as they did."""

import pytest

from tests.support.released import among_the_examples, expected
from toolmaze.cli import main


@pytest.mark.parametrize(("command", "status"), expected("statuses.json").items())
def test_the_exit_status(command, status, tmp_path):
    with among_the_examples(tmp_path):
        assert main(command.split()) == status


@pytest.mark.parametrize(
    ("flag", "text"), [("--help", "serve-mcp"), ("--help", "diagnose"), ("--version", ".")]
)
def test_the_flags_before_a_command(flag, text, capsys):
    with pytest.raises(SystemExit) as stop:
        main([flag])
    assert stop.value.code == 0 and text in capsys.readouterr().out
