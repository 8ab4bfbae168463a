"""`toolmaze sweep`: a config's run, and its report."""

import argparse

from toolmaze.cli.report import add_report_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config",
        nargs="?",
        default="quick",
        metavar="CONFIG",
        help="a shipped config's name (default: quick) or a file",
    )
    parser.add_argument(
        "--models", nargs="*", metavar="NAME", help="litellm names that replace the config's models"
    )
    parser.add_argument("--out", metavar="DIR", help="the report's folder (default: reports/<name>)")
    add_report_options(parser)


def main(args: argparse.Namespace) -> None:
    from toolmaze.report.building import sweep

    print(sweep(args.config, args.models, out=args.out, notebooks=args.notebooks, sizes=args.sizes))
