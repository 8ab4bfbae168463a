"""The commands that play: `run` and `sweep`."""

import argparse
import shlex
import sys

from toolmaze.cli.flags import add_all_settings, config_from
from toolmaze.cli.reading import add_report_options, report_options
from toolmaze.errors import UserError
from toolmaze.sweep.config import load_config
from toolmaze.sweep.execute import execute
from toolmaze.sweep.prepare import prepared


def run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="the run folder; the same command resumes it")
    parser.add_argument("--dry-run", action="store_true", help="print the calls, tokens and cost to expect")
    add_all_settings(parser)


def run_command(args: argparse.Namespace) -> int:
    if not (args.out or args.dry_run):
        raise UserError("No run folder is given. Add --out DIR.")
    with prepared(config_from(args), out=args.out, remote=args.dry_run) as ready:
        if args.dry_run:
            from toolmaze.sweep.estimate import estimate, in_words, previews

            print(*in_words(estimate(ready, args.out)), *previews(ready), sep="\n")
            return 0
        verdicts = execute(ready, args.out)
    for verdict in verdicts:
        print(verdict)
    out = shlex.quote(args.out)
    print(f"Next: toolmaze results {out}, or toolmaze report {out} --out DIR", file=sys.stderr)
    return verdicts[0].exit_status if verdicts else 0


def sweep_arguments(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag(
        "config",
        nargs="?",
        default="quick",
        metavar="CONFIG",
        help="a shipped config (default: quick) or a file",
    )
    flag("--models", nargs="*", metavar="NAME", help="litellm names that replace the config's models")
    flag("--out", metavar="DIR", help="the report's folder (default: reports/<name>)")
    add_report_options(parser)


def sweep_command(args: argparse.Namespace) -> int:
    from toolmaze.report import building
    from toolmaze.sweep.against import verdicts

    print(building.sweep(args.config, args.models, **report_options(args)))
    config = load_config(args.config, args.models)
    if not config.against:
        return 0
    with prepared(config, out=config.out, remote=True, play_again=False) as played:
        found = verdicts(played, config.against, config.out)
    for verdict in found:
        print(verdict, file=sys.stderr)
    return found[0].exit_status if found else 0
