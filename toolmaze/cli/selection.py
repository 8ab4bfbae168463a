"""The flags that choose scenarios."""

import argparse

from toolmaze.registry import shipped_suites
from toolmaze.suites import Selection


def add_selection(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument_group("selection").add_argument
    flag(
        "--suite",
        metavar="NAME",
        help=f"{', '.join(shipped_suites())}, or your own as FILE.py:attr (default: paper)",
    )
    flag(
        "--suite-version",
        metavar="N",
        help="default: the one that the run folder began with, or else the latest",
    )
    flag("--seed", metavar="N", help="default: 0")
    flag("--tasks-per-level", metavar="N", help="default: the suite's usual size, which it may exceed")
    flag("--levels", metavar="C1,C2", help="default: all")
    flag("--modes", metavar="P0,P3", help="default: all")
    flag("--file", metavar="PATH", help="take scenarios from a generated file or an exported folder")
    knob = parser.add_argument_group("knobs").add_argument
    knob("--distractors", metavar="N", help="add this many unneeded tools of the task's domains")
    knob("--route-length", metavar="N", help="calls on a task's shortest route")
    knob("--groups", metavar="N", help="groups of alternative routes in a C4 task")
    knob("--fault-duration", metavar="N", help="tries that a transient fault lasts (default: 1)")
    knob("--corpus", metavar="FILE", action="append", help="add your own tools; may be repeated")
    knob("--replace-corpus", action="store_true", help="use the tools of --corpus alone")


def selection_from(args: argparse.Namespace) -> Selection:
    return Selection.of(**{name: getattr(args, name) for name in Selection.model_fields})
