"""The `toolmaze` command. Each subcommand is a module with `add_arguments(parser)` and `main(args)`."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn

from toolmaze.errors import Unfinished, UserError
from toolmaze.text.terminal import printable

COMMANDS = {
    "sweep": "run a config's models and build its report",
    "run": "run one model or agent on a selection of scenarios",
    "results": "print a run as CSV, one row per episode",
    "compare": "say whether a new run is better or worse than an old one",
    "report": "build the report of finished runs, without a model",
    "diagnose": "explain the failures in a run or a trace file",
    "scaling": "fit success and recovery against model size",
    "generate": "write scenarios to a JSON Lines file",
    "check": "show that every scenario of a suite is fair",
    "export": "write a suite as a `datasets` folder with a card",
    "serve-mcp": "let an MCP client take the benchmark",
    "notebooks": "copy the notebooks out for editing",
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
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        # Only the chosen command is imported, which keeps start-up quick.
        if name in argv[:1]:
            elsewhere = {"diagnose": "diagnosis.command", "serve-mcp": "adapters.command"}
            chosen = import_module(f"toolmaze.{elsewhere.get(name, f'cli.{name}')}")
            chosen.add_arguments(subparser)
    args = parser.parse_args(argv)
    return chosen.main(args) or 0


def command() -> int:
    """The entry point of a process that runs nothing else."""
    from toolmaze.llm.litellm_adapter import own_the_process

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
