"""`toolmaze generate`: scenarios as JSON Lines."""

import argparse

from toolmaze.cli.selection import add_selection, selection_from
from toolmaze.errors import UserError
from toolmaze.records import Scenario
from toolmaze.registry import family_of
from toolmaze.suites import write_scenarios


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="FILE", required=True, help="the JSON Lines file to write")
    parser.add_argument("--reword", metavar="LITELLM_NAME", help="have this model reword the requests")
    parser.add_argument("--api-base", metavar="URL", help="the server of the rewording model")
    add_selection(parser)


def _reworded(scenarios: list[Scenario], model: str, api_base: str | None) -> list[Scenario]:
    if len(families := set(map(family_of, scenarios))) != 1:
        raise UserError("The scenarios are of no family, or of several. Reword one suite at a time.")
    return families.pop().reworded(scenarios, model, api_base)


def main(args: argparse.Namespace) -> None:
    scenarios = selection_from(args).scenarios()
    if args.reword:
        scenarios = iter(_reworded(list(scenarios), args.reword, args.api_base))
    elif args.api_base:
        raise UserError("--api-base is the server of the rewording model. Name one with --reword.")
    write_scenarios(scenarios, args.out)
