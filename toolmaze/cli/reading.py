"""The commands that read stored runs. Each imports pandas only when chosen, so that others start fast."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from toolmaze.errors import UserError
from toolmaze.records import Json

if TYPE_CHECKING:
    from toolmaze.analysis import Run


def _opened(folders: list[str]) -> "Run":
    from toolmaze.analysis import load

    run = load(*folders)
    for warning in filter(None, (run.unfinished(), run.unknown())):
        print(f"toolmaze: {warning}", file=sys.stderr)
    return run


def results_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", metavar="DIR", nargs="+", help="a run folder")


def results_command(args: argparse.Namespace) -> None:
    from toolmaze.analysis import to_csv

    sys.stdout.write(to_csv(_opened(args.folders).results()))


def compare_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits 0 if NEW is better or no worse than the margin, 3 if it is worse, 4 if it cannot tell."
    )
    flag = parser.add_argument
    flag("old", metavar="OLD", help="the run folder to compare against")
    flag("new", metavar="NEW", help="the run folder of the change")
    flag(
        "--margin",
        metavar="POINTS",
        type=float,
        help="the loss that is accepted (5, or that of NEW's --against)",
    )
    flag("--old-condition", metavar="NAME", help="one of several conditions in OLD")
    flag("--new-condition", metavar="NAME", help="one of several conditions in NEW")
    flag("--json", action="store_true", help="print the comparison as JSON")


def compare_command(args: argparse.Namespace) -> int:
    from toolmaze.analysis.comparison import compare

    found = compare(
        args.old, args.new, args.margin, old_condition=args.old_condition, new_condition=args.new_condition
    )
    print(json.dumps(found.to_json(), indent=2, allow_nan=False) if args.json else found)
    return found.exit_status


def scaling_arguments(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag(
        "paths",
        metavar="TABLE",
        nargs="+",
        help="a CSV or xlsx table with the columns model, params_b, tsr and prr (percent); or run folders",
    )
    flag("--sizes", metavar="FILE", help="for run folders: a table with model and params_b")
    flag(
        "--measure", default="prr", help="of recovery: prr (the default), twin_success or shared_twin_success"
    )
    flag("--json", action="store_true", help="print the fit as JSON")


def scaling_command(args: argparse.Namespace) -> None:
    from toolmaze.analysis import fit_scaling, scale_run

    if any(Path(path).is_dir() for path in args.paths):
        fits = scale_run(_opened(args.paths).results(), args.sizes, measure=args.measure)
        if not fits:
            raise UserError(
                "No model has a scored episode there, and agents have no size. Give a model's run."
            )
    elif len(args.paths) > 1 or args.sizes:
        raise UserError("Give one table, which holds its own sizes, or else run folders.")
    else:
        fits = {"": fit_scaling(args.paths[0], args.measure)}
    if args.json:
        first, *others = (fit.to_json() | ({"series": name} if name else {}) for name, fit in fits.items())
        print(json.dumps(first | ({"other_series": others} if others else {}), indent=2, allow_nan=False))
    else:
        parts = ([f"{name}:", *fit.findings()] if name else fit.findings() for name, fit in fits.items())
        print("\n\n".join(map("\n".join, parts)))


def add_report_options(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("--notebooks", metavar="DIR", help="your edited or added notebooks")
    flag("--sizes", metavar="TABLE", help="further models' sizes, for the scale fit")
    flag("--with-recorded", action="store_true", help="add the runs that ship, and the paper's results")


def report_options(args: argparse.Namespace) -> Json:
    return {name: getattr(args, name) for name in ("out", "notebooks", "sizes", "with_recorded")}


def report_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="DIR", help="run folders, or trace files")
    parser.add_argument("--out", required=True, metavar="DIR", help="where index.html is written")
    add_report_options(parser)


def report_command(args: argparse.Namespace) -> None:
    from toolmaze.report.building import build

    print(build(*args.runs, **report_options(args)))


def notebooks_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", nargs="?", default="notebooks", metavar="DIR", help="default: notebooks")


def notebooks_command(args: argparse.Namespace) -> None:
    from toolmaze.report.building import copy_notebooks

    for path in copy_notebooks(args.out):
        print(path)
    print(
        f"The notebooks are in {args.out}; any that were there already are unchanged. "
        f"`toolmaze sweep --notebooks {args.out}` uses your edits.",
        file=sys.stderr,
    )
