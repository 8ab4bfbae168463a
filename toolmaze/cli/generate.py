"""`toolmaze generate`: scenarios as JSON Lines."""

import argparse

from toolmaze.cli.selection import add_selection, selection_from
from toolmaze.suites import write_scenarios


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="FILE", required=True, help="the JSON Lines file to write")
    add_selection(parser)


def main(args: argparse.Namespace) -> None:
    write_scenarios(selection_from(args).scenarios(), args.out)
