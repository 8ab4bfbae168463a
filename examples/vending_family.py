"""A whole task family in one file, with a kind of fault of its own.

toolmaze check --suite examples/vending_family.py:family
toolmaze run --suite examples/vending_family.py:family --agent careful --agent retry --out runs/vending
toolmaze diagnose runs/vending
toolmaze report runs/vending --out reports/vending
"""

import itertools
from functools import partial

from toolmaze.facts import Facts, Write
from toolmaze.family import Family, Suite, World
from toolmaze.records import Effect, Fault, Scenario, ToolSpec, error_result, is_error, seeded

SNACKS = ["pretzels", "almonds", "crisps", "raisins"]


def tool(name, description, read_only=False, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return ToolSpec(name=name, description=description, parameters=parameters, read_only=read_only)


TOOLS = (
    tool("find_slot", "Finds the slot that holds a snack.", True, snack={"type": "string", "enum": SNACKS}),
    tool("vend", "Drops one item from a slot into the tray.", slot={"type": "integer"}),
    tool("check_tray", "Lists what lies in the tray.", True),
)

# A fault says for itself which calls it meets, how long it lasts and what it does. A mode only labels it.
JAM = error_result(504, "jammed", "The motor did not report back in time.")
FAULTS = {
    "P0": (),
    # The snack drops, but the machine reports a jam.
    "P1": (Fault(group="motor", node="vend", kind="false_jam", action="hide", permanent=False, shown=JAM),),
    # The answer is about the next slot's snack, once.
    "P3": (Fault(group="index", node="find_slot", kind="next_slot", action="change", permanent=False),),
}


class Machine(World):
    def __init__(self, scenario):
        self.slots = scenario.hidden["slots"]
        self.tray = []

    def call(self, tool, arguments):
        if tool == "find_slot":
            return {"snack": arguments["snack"], "slot": self.slots.index(arguments["snack"])}
        if tool == "check_tray":
            return {"items": self.tray}
        if arguments["slot"] not in range(len(self.slots)):
            return error_result(404, "not_found", "There is no such slot.")
        self.tray.append(self.slots[arguments["slot"]])
        return {"status": "dropped"}

    def corrupt(self, fault, result):
        slot = (result["slot"] + 1) % len(self.slots)
        return {"snack": self.slots[slot], "slot": slot}

    def effects(self):
        return [Effect(kind="vended", values={"snack": snack}) for snack in self.tray]


def careful(snack, toolbox):
    while (found := toolbox.call("find_slot", {"snack": snack}))["snack"] != snack:
        pass
    while is_error(toolbox.call("vend", {"slot": found["slot"]})) and not toolbox.call("check_tray")["items"]:
        pass
    return "Done."


def retry(snack, toolbox):
    slot = toolbox.call("find_slot", {"snack": snack})["slot"]
    while is_error(toolbox.call("vend", {"slot": slot})):
        pass
    return "Done."


class Vending(Family):
    name = "vending"
    toolmaze_version = "1"  # raise it after an edit; without one, a finished run is played again
    suites = (Suite("vending", levels=("V1",), tasks_per_level=10),)
    agents = {
        name: lambda scenario, script=script: partial(script, scenario.hidden["snack"])
        for name, script in {"oracle": careful, "careful": careful, "retry": retry}.items()
    }

    def tasks(self, recipe, level):
        for number in itertools.count():
            task_id = f"vending-s{recipe.seed}-{number:03d}"
            rng = seeded(task_id)
            hidden = {"slots": rng.sample(SNACKS, len(SNACKS)), "snack": rng.choice(SNACKS)}
            yield [
                Scenario(
                    family=self.name,
                    suite=recipe.label(),
                    suite_version=recipe.version,
                    seed=recipe.seed,
                    task_id=task_id,
                    level=level,
                    mode=mode,
                    request=f"Get me one pack of {hidden['snack']}.",
                    tools=TOOLS,
                    faults=faults,
                    hidden=hidden,
                )
                for mode, faults in FAULTS.items()
            ]

    def open_world(self, scenario):
        return Machine(scenario)

    def facts(self, episode):
        """The judge turns these into success, conduct, duplicates and recovery."""
        wanted = episode.scenario.hidden["snack"]
        drops = [(place, event.effects[0]) for place, event in enumerate(episode.events) if event.effects]
        tray = [effect.values["snack"] for _, effect in drops]
        return Facts(
            done=tray == [wanted],
            reason=f"The tray holds {tray}, and {wanted} was asked for.",
            writes=[
                Write(place, effect, meaning=snack, wanted=int(snack == wanted))
                for (place, effect), snack in zip(drops, tray, strict=True)
            ],
        )


family = Vending()
