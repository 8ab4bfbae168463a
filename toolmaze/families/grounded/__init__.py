"""Tasks over real files, CSVs and SQLite, on which agents fail of their own accord."""

from toolmaze.families.grounded.agents import AGENTS
from toolmaze.families.grounded.checks import flaws
from toolmaze.families.grounded.facts import facts
from toolmaze.families.grounded.faults import victims
from toolmaze.families.grounded.generator import HINT_PAIRS, LEVEL_MAKERS, LEVELS, tasks
from toolmaze.families.grounded.inspection import inspect
from toolmaze.families.grounded.observation import habits
from toolmaze.families.grounded.sandbox import require_sandbox
from toolmaze.families.grounded.task import Task
from toolmaze.families.grounded.world import GroundedWorld
from toolmaze.family import Family, Suite, World
from toolmaze.records import Limits, Scenario


class Grounded(Family):
    name = "grounded"
    suites = (
        Suite(
            "grounded",
            LEVELS,
            tasks_per_level=10,
            limits=Limits(max_steps=20, calls_per_step=1),
            temperature=0.4,
            max_tokens=8_000,
            versions=(1, 2),
            knobs=("fault_duration",),
            same_data={level: maker.data_of for level, maker in LEVEL_MAKERS.items() if maker.data_of},
            titles={level: maker.title for level, maker in LEVEL_MAKERS.items()},
            hint_pairs=HINT_PAIRS,
        ),
    )
    agents = AGENTS
    has_own_section = True
    repeatable = ("run_python", "write_file")  # they touch only a scratch folder
    habits = staticmethod(habits)
    tasks = staticmethod(tasks)
    facts = staticmethod(facts)
    inspect = staticmethod(inspect)
    flaws = staticmethod(flaws)

    def require(self) -> None:
        require_sandbox()

    def victims(self, scenario: Scenario) -> tuple[str, ...]:
        return victims(Task.of(scenario))

    def open_world(self, scenario: Scenario) -> World:
        return GroundedWorld(scenario)


family = Grounded()
