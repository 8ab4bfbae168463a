"""`toolmaze export`: a suite as a `datasets` folder."""

import argparse

from toolmaze.cli.selection import add_selection, selection_from
from toolmaze.suites import export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", required=True, help="the folder to write")
    add_selection(parser)


def main(args: argparse.Namespace) -> None:
    print(export(selection_from(args).scenarios(), args.out))
