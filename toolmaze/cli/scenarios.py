"""The commands that make scenarios: `generate`, `check` and `export`."""

import argparse

from tqdm import tqdm

from toolmaze.checks import check
from toolmaze.cli.flags import add_selection, selection_from
from toolmaze.errors import UserError
from toolmaze.registry import family_of
from toolmaze.suites import export, write_scenarios


def generate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="FILE", required=True, help="the JSON Lines file to write")
    parser.add_argument("--reword", metavar="LITELLM_NAME", help="have this model reword the requests")
    parser.add_argument("--api-base", metavar="URL", help="the server of the rewording model")
    add_selection(parser)


def generate_command(args: argparse.Namespace) -> None:
    scenarios = selection_from(args).scenarios()
    if args.reword:
        plain = list(scenarios)
        if len(families := set(map(family_of, plain))) != 1:
            raise UserError("The scenarios are of no family, or of several. Reword one suite at a time.")
        scenarios = iter(families.pop().reworded(plain, args.reword, args.api_base))
    elif args.api_base:
        raise UserError("--api-base is the server of the rewording model. Name one with --reword.")
    write_scenarios(scenarios, args.out)


def check_command(args: argparse.Namespace) -> int:
    checked = check(tqdm(selection_from(args).scenarios(), unit=" scenarios", leave=False, disable=None))
    for problem in checked.problems:
        print(f"{problem.task_id} {problem.mode} {problem.check}: {problem.detail}")
    found = f"{len(checked.problems):,} problem(s)" if checked.problems else "all fair"
    print(
        f"{checked.scenarios:,} scenarios of {checked.tasks:,} tasks, content hash {checked.hash}: {found}."
    )
    return 1 if checked.problems else 0


def export_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", required=True, help="the folder to write")
    add_selection(parser)


def export_command(args: argparse.Namespace) -> None:
    print(export(selection_from(args).scenarios(), args.out))
