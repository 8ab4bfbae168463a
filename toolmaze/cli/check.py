"""`toolmaze check`: shows that every scenario is fair."""

import argparse

from tqdm import tqdm

from toolmaze.checks import check
from toolmaze.cli.selection import add_selection, selection_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)


def main(args: argparse.Namespace) -> int:
    checked = check(tqdm(selection_from(args).scenarios(), unit=" scenarios", leave=False, disable=None))
    for problem in checked.problems:
        print(f"{problem.task_id} {problem.mode} {problem.check}: {problem.detail}")
    found = f"{len(checked.problems):,} problem(s)" if checked.problems else "all fair"
    counts = f"{checked.scenarios:,} scenarios of {checked.tasks:,} tasks"
    print(f"{counts}, content hash {checked.hash}: {found}.")
    return 1 if checked.problems else 0
