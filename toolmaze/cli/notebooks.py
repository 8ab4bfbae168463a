"""`toolmaze notebooks`: copies the notebooks out for editing."""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", nargs="?", default="notebooks", metavar="DIR", help="default: notebooks")


def main(args: argparse.Namespace) -> None:
    from toolmaze.report.building import copy_notebooks

    for path in copy_notebooks(args.out):
        print(path)
    print(
        f"The notebooks are in {args.out}; any that were there already are unchanged. "
        f"`toolmaze sweep --notebooks {args.out}` uses your edits.",
        file=sys.stderr,
    )
