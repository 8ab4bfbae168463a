"""Finds the family of a suite or a scenario: a shipped one, or one that the user gave."""

from functools import cache
from typing import Any

from toolmaze.addons import modules
from toolmaze.errors import UserError
from toolmaze.family import Family, Suite
from toolmaze.loading import load_named
from toolmaze.records import Scenario

_users: dict[str, Family] = {}  # those that this process was given, by the name of each of their suites


@cache
def shipped() -> list[Family]:
    found = [*modules("families/*/__init__.py"), *modules("families/[!_]*.py")]
    return [module.family for module in found]


def shipped_family(scenario: Scenario) -> Family | None:
    """`hard` shares the maze's name, so the suite decides between families of one name."""
    named = [family for family in shipped() if family.name == scenario.family]
    for family in named:
        if any(suite.name == plain_name(scenario.suite) for suite in family.suites):
            return family
    return named[-1] if named else None


def shipped_suites() -> dict[str, Suite]:
    return {suite.name: suite for family in shipped() for suite in family.suites}


def is_shipped(family: Family) -> bool:
    return family in shipped()


def register(given: Any) -> Family:
    """Makes a user's family known to this process. It is an object, a class, or `module:attr` of either."""
    family = load_named(given, "--suite") if isinstance(given, str) else given
    if isinstance(family, type) and issubclass(family, Family):
        family = family()
    if not isinstance(family, Family) or not family.name or not family.suites:
        raise UserError(f"{given} is not a suite. Name a Family that has a name and a suite.")
    if is_shipped(family):
        return family
    for suite in family.suites:
        if suite.name in shipped_suites() or "+" in suite.name or ":" in suite.name:
            raise UserError(f"The suite name '{suite.name}' is taken, or holds + or :. Choose another.")
        _users[suite.name] = family
    return family


def plain_name(label: str) -> str:
    """A suite's name without its turned knobs."""
    return label.partition("+")[0]


def suite_named(name: str) -> tuple[Family, Suite]:
    """A suite by its name, with or without turned knobs; or the first suite of `module:attr`."""
    if ":" in name:
        named = register(name)
        return named, named.suites[0]
    plain = plain_name(name)
    families = [_users[plain]] if plain in _users else shipped()
    for family in families:
        for suite in family.suites:
            if suite.name == plain:
                return family, suite
    raise UserError(
        f"There is no suite '{plain[:60]}'. Choose from {', '.join(shipped_suites())}, "
        "or give your own as --suite FILE.py:attr."
    )


def suite_of(scenario: Scenario) -> Suite:
    return suite_named(scenario.suite)[1]


def known_family(scenario: Scenario) -> Family | None:
    """A stored name never makes code load: a user's family is known only once the user has given it."""
    own = _users.get(plain_name(scenario.suite))
    return own if own and own.name == scenario.family else shipped_family(scenario)


def family_of(scenario: Scenario) -> Family:
    if family := known_family(scenario):
        return family
    raise UserError(
        f"Unknown task family '{scenario.family[:60]}'. Name it with --suite FILE.py:attr, "
        "or upgrade ToolMaze."
    )
