"""`toolmaze diagnose`: the failures of a run or a trace file, explained."""

import argparse
import json
import sys

from toolmaze.errors import UserError

NAME = "diagnose"
SUMMARY = "explain the failures in a run or a trace file"
_MOST_SKIPPED = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", metavar="DIR|FILE", nargs="+", help="a run folder, or a file or folder of traces"
    )
    parser.add_argument("--json", action="store_true", help="print every episode's findings as JSON")
    traces = parser.add_argument_group("traces", "Say which tools change something, where a trace does not.")
    traces.add_argument("--action", metavar="TOOL", action="append", default=[], help="this one does")
    traces.add_argument("--read-only", metavar="TOOL", action="append", default=[], help="this one does not")
    judge = parser.add_argument_group("model judge", "Without --judge, no model is called.")
    judge.add_argument("--judge", metavar="MODEL", help="a litellm name; its findings are model-labelled")
    judge.add_argument("--api-base", metavar="URL", help="the judge's server")
    judge.add_argument("--api-key-env", metavar="NAME", help="the variable that holds that server's key")
    judge.add_argument("--max-cost", metavar="USD", type=float, help="stop the judge at this cost")


def main(args: argparse.Namespace) -> None:
    from toolmaze.diagnosis.examination import examine
    from toolmaze.diagnosis.overview import overview

    judge = None
    if args.judge is not None:
        from toolmaze.diagnosis.judge import judge_named

        judge = judge_named(args.judge, args.api_base)
    elif args.api_base or args.api_key_env or args.max_cost is not None:
        raise UserError("--api-base, --api-key-env and --max-cost need a model judge. Add --judge MODEL.")
    found = examine(
        *args.sources,
        judge=judge,
        max_cost=args.max_cost,
        api_key_env=args.api_key_env,
        actions=args.action,
        read_only=args.read_only,
    )
    # An imported episode that is unscored will never be played again.
    if found.run.folders and (warning := found.run.unfinished()):
        print(f"toolmaze: {warning}", file=sys.stderr)
    skipped = [f"Skipped {record}" for record in found.skipped]
    if len(skipped) > _MOST_SKIPPED:
        skipped = [f"Skipped {len(skipped):,} records, which --json lists. The first is {found.skipped[0]}"]
    for problem in (*skipped, *found.unjudged):
        print(problem if problem.isprintable() else repr(problem), file=sys.stderr)
    print(json.dumps(found.to_dict(), indent=2) if args.json else overview(found))
