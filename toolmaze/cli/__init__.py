"""The `toolmaze` command. An add-on's `command.py` has `NAME`, `SUMMARY`, `add_arguments` and `main`."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import NamedTuple, NoReturn

from toolmaze.addons import modules
from toolmaze.cli import playing, reading, scenarios
from toolmaze.cli.flags import add_selection
from toolmaze.errors import Unfinished, UserError
from toolmaze.llm.litellm_adapter import own_the_process
from toolmaze.text.terminal import printable


class Command(NamedTuple):
    summary: str
    add_arguments: Callable[[argparse.ArgumentParser], None]
    main: Callable[[argparse.Namespace], int | None]


COMMANDS = {
    "sweep": Command(
        "run a config's models and build its report", playing.sweep_arguments, playing.sweep_command
    ),
    "run": Command(
        "run one model or agent on a selection of scenarios", playing.run_arguments, playing.run_command
    ),
    "results": Command(
        "print a run as CSV, one row per episode", reading.results_arguments, reading.results_command
    ),
    "compare": Command(
        "say whether a new run is worse than an old", reading.compare_arguments, reading.compare_command
    ),
    "report": Command("build the report of finished runs", reading.report_arguments, reading.report_command),
    "scaling": Command(
        "fit success and recovery against size", reading.scaling_arguments, reading.scaling_command
    ),
    "notebooks": Command(
        "copy the notebooks out for editing", reading.notebooks_arguments, reading.notebooks_command
    ),
    "generate": Command(
        "write scenarios to a file", scenarios.generate_arguments, scenarios.generate_command
    ),
    "check": Command("show that every scenario of a suite is fair", add_selection, scenarios.check_command),
    "export": Command(
        "write a suite as a `datasets` folder", scenarios.export_arguments, scenarios.export_command
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")


def _run(argv: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a model may write letters that this terminal lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _Parser(prog="toolmaze", description="Measure what an LLM agent does when its tools fail.")
    parser.add_argument("--version", action="version", version=version("toolmaze"))
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    commands = dict(COMMANDS)
    if not (argv and argv[0] in commands):  # importing the add-ons would only slow it down
        for module in modules("*/command.py"):
            commands[module.NAME] = Command(module.SUMMARY, module.add_arguments, module.main)
    for name, (summary, add_arguments, _) in commands.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv[:1]:
            add_arguments(subparser)
    args = parser.parse_args(argv)
    return commands[argv[0]].main(args) or 0


def command() -> int:
    """The entry point of a process that runs nothing else."""
    own_the_process()
    return main()


def _complain(text: object) -> None:
    """In one line, and without the control codes that a server or a file may have put into it."""
    print(f"toolmaze: {printable(str(text))}", file=sys.stderr)


def _drop_stdout() -> None:
    """Or Python tries to write the rest as it exits, and complains again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    try:
        try:
            status = _run(sys.argv[1:] if argv is None else argv)
        finally:
            sys.stdout.flush()
    except (UserError, Unfinished) as error:
        _complain(error)
        return error.exit_status
    except KeyboardInterrupt:
        _complain("interrupted. Run the same command to go on.")
        return 1
    except BrokenPipeError:  # the reader (`| head`) has left
        _drop_stdout()
        return 0
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        _drop_stdout()
        _complain(
            f"Cannot write {error.filename or 'the output'}: {error.strerror}. Make room, and try again."
        )
        return 1
    return status
