"""Hard scenarios by kind, and a hand to play them with."""

import toolmaze
from tests.support.suites import suite
from toolmaze.families.hard.task import HardTask


def hard_suite():
    return suite("hard", 0, 5)


def kind_of(scenario):
    return scenario.faults[0].kind if scenario.faults else "decoy"


def of_kind(kind, mode=None, levels=("C1", "C2", "C3", "C4"), **additions):
    return next(
        one
        for one in hard_suite()
        if kind_of(one) == kind
        and one.mode == (mode or one.mode)
        and one.level in levels
        and all(getattr(HardTask.of(one).additions, name) == value for name, value in additions.items())
    )


def clean_twin(scenario):
    return next(one for one in hard_suite() if (one.task_id, one.mode) == (scenario.task_id, "P0"))


class Player:
    """Calls a task's tools with their right arguments, once it has made the reads that lead to them."""

    def __init__(self, scenario):
        self.env, self.hard = toolmaze.Environment(scenario), HardTask.of(scenario)
        self.task = self.hard.task
        self._found = set(self.task.given)

    def call(self, tool, **changes):
        node = self.task.nodes[self.hard.as_meant(tool, {})[0]]
        for name in sorted(set(node.takes) - self._found):
            self._found.add(name)
            self.call(next(maker for maker in self.task.nodes if self.task.tools[maker].gives == name))
        return self.env.call(tool, self.task.arguments(node, self.task.facts) | changes)

    def act(self, **changes):
        return self.call(self.hard.action.tool, **changes)

    def read_back(self):
        whom = self.hard.addressee
        arguments = self.task.arguments(self.hard.action, self.task.facts)
        return self.env.call(self.hard.read_back, {whom: arguments[whom]})["entries"]

    def answer(self, text="Done."):
        return toolmaze.score(self.env.finish(text))

    def give_up(self):
        self.env.call("give_up", {"reason": "I stop here."})
        return self.answer()
