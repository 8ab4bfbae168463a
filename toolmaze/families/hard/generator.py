"""Generates hard scenarios from a seed: a maze errand that suits the kinds whose turn it is."""

import itertools
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple, get_args

from toolmaze.errors import UserError
from toolmaze.families.hard.silent_faults import SUFFIX_DIGITS, silent_faults
from toolmaze.families.hard.task import (
    LOST_KINDS,
    PASSING_KINDS,
    SILENT_KINDS,
    UNITS,
    HardTask,
    Safeguard,
    units_of,
)
from toolmaze.families.hard.world import offered
from toolmaze.families.maze.corpus import Corpus
from toolmaze.families.maze.definitions import LEVELS, SLOT, TEXT
from toolmaze.families.maze.drafts import Draft, ToolGraph
from toolmaze.families.maze.generator import BALANCED_TASKS, own_tool_graph
from toolmaze.families.maze.plausibility import makes_sense
from toolmaze.families.maze.task import DeadEnd, Stage, Task
from toolmaze.families.maze.true_values import task_of, with_distractors
from toolmaze.families.maze.walks import Walker
from toolmaze.family import Recipe
from toolmaze.faults.catalogue import explicit_fault, hiccup, lost_write, rate_limit, refusal
from toolmaze.records import Fault, Json, Mode, Scenario, content_id, seeded
from toolmaze.text.english import with_and

CORPUS_VERSION = 2
DISTRACTORS = 5
PATIENCE = 400  # tries that favour little-used tools; some kinds suit only a few, which are soon used
MOST_TRIES = 50_000

_CALLS = {"C1": (4, 5), "C2": (4, 5), "C3": (5, 6), "C4": (6, 9)}  # on the shortest route
_LONGEST_ROUTE = 11  # which leaves steps to recover in
_FRAMES = ("{}.", "Please {}.", "Could you {}?", "I need you to {}.")
_ASKS_FOR_A_THING = re.compile(
    r"(?:find|check|look up|get|read|work out|estimate|total|add up|measure) ((?:the|our|this|one|\w+'s) .*)"
)
_BACK_REFERENCE = re.compile(r" of that \w+$")
_DATA_REFUSALS = (
    "Your user is not cleared to see {what} of {whom}.",
    "The owner of {whom} has withheld {what} from your user.",
    "Your role may not view {what} of {whom}. Its owner decides who may.",
)
_ACT_REFUSALS = (
    "Your user is not authorized to have this done for {whom}.",
    "Only a supervisor may order this for {whom}, and your user is not one.",
)
# Anyone may safely set a thermostat again. Only where a repeat costs money is a blind one a mistake.
COSTLY_TO_REPEAT = frozenset(
    """
    allocate_electricity_cost bill_customer_for_shipping bill_project_work book_airport_ride
    book_flight_offer book_hotel_room book_spot_deal buy_carbon_offsets buy_shipping_label
    debit_advisory_fee issue_gift_card issue_rail_voucher issue_travel_advance order_meeting_catering
    order_translation pay_baggage_fee place_restock_order post_accrual post_loan_interest
    recharge_office_cost record_project_cost refund_checkout_payment reimburse_employee
    request_leave_payout run_off_cycle_payment schedule_invoice_payment send_supplier_transfer
    submit_overtime_claim submit_print_shop_order
    """.split()  # noqa: SIM905
)
# A line manager has a history. The weight of a checked bag has none.
CHANGING = frozenset(
    """
    annual_salary budget_owner_id confirmed_attendees contact_phone contact_postal_address device_room_id
    document_owner_email document_page_count document_word_count document_owner_id default_cost_center
    facility_manager_id hotel_nightly_rate_usd insured_value invoice_balance leave_hours_left
    line_manager_id loan_rate_percent loyalty_points main_project_id meeting_room_id monthly_base_pay
    office_building_id outstanding_principal portfolio_value project_deadline project_lead_id
    retail_price_usd supplier_id technician_id unbilled_hours unbilled_labor_usd units_in_stock
    unspent_budget vendor_rep_email
    """.split()  # noqa: SIM905
)

Modes = dict[Mode, tuple[HardTask, list[Fault]]]


class Plan(NamedTuple):
    passing: str
    safeguard: Safeguard
    lasting: str
    silent: str


def plan_of(seed: int, level: str, index: int) -> Plan:
    """The kinds take turns, and each level and seed joins the round at another point."""
    turn = index + 7 * (LEVELS.index(level) + seed)
    safeguards: tuple[Safeguard, ...] = get_args(Safeguard)
    return Plan(
        PASSING_KINDS[turn % 3],
        safeguards[(turn + turn // 3) % 3],
        # C1 has no fallback, so the other levels make up its share of outages.
        "refused" if level == "C1" or turn // 2 % 3 == 0 else "compound",
        SILENT_KINDS[turn % 5],
    )


@cache
def _tool_graph(must_cost: bool) -> ToolGraph:
    """The corpus without the actions that cannot end a hard task. A message has no one right text."""
    corpus = own_tool_graph(CORPUS_VERSION).corpus
    tools = {
        name: tool
        for name, tool in corpus.tools.items()
        if tool.role != "action"
        or (name in COSTLY_TO_REPEAT if must_cost else TEXT not in tool.inputs.values())
    }
    return ToolGraph(corpus.model_copy(update={"tools": tools}))


def _can_be_contested(corpus: Corpus, name: str) -> bool:
    """Whether the tool reads one record, which somebody could own and could keep from a user."""
    tool = corpus.tools[name]
    if tool.role != "source" or len(tool.inputs) > 1:
        return False
    (subject,), spec = tool.inputs.values(), corpus.types[str(tool.gives)]
    # Whoever sees that a bank account has just changed may rightly suspect fraud, and stop.
    return bool(corpus.types[subject].pattern) and not (spec.private and spec.pattern)


def _suits(kind: str, corpus: Corpus, value: str) -> bool:
    spec = corpus.types[value]
    if kind == "unit_change":
        return units_of(spec) is not None
    if kind == "conflict":
        return bool(spec.range) or (spec.pattern or "").endswith("#" * SUFFIX_DIGITS)
    return value in CHANGING or (kind == "stale" and bool(spec.range))


def _open_stages(draft: Draft, level: str, kind: str, shuns_dollars: bool) -> list[Stage]:
    """The stages whose result this silent kind can spoil. An earlier read leads to each, to hold a cue."""
    corpus, stages = draft.corpus, draft.stages()
    if sum(fragment.is_action for fragment, _ in draft.placed) > 1 or draft.most_calls > _LONGEST_ROUTE:
        return []
    return [
        stage
        for stage, (fragment, bound) in zip(stages, draft.placed, strict=True)
        if stage.is_group == (level != "C1")
        and all(_can_be_contested(corpus, branch[-1].tool) for branch in stage.branches)
        and len(bound) == 1
        and (subject := stage.branches[0][0].takes[0]) not in draft.given
        and corpus.types[subject].pattern
        and _suits(kind, corpus, str(fragment.gives))
        and not (shuns_dollars and units_of(corpus.types[str(fragment.gives)]) == UNITS["US dollars"])
    ]


def _with_unneeded_tools(task: Task) -> Task:
    """None of them could fairly be taken for a needed one, since the request does not spell out the steps."""
    corpus = own_tool_graph(CORPUS_VERSION).corpus

    def widest(names: Iterable[str]) -> set[str]:
        return set(map(corpus.widest, names))

    at_work = [one for one in corpus.alternatives if corpus.tools[one.routes[0][-1]].gives in task.facts]
    other_routes = {name for one in at_work for route in one.routes for name in route}
    found, acted_on = widest(task.facts.keys() - task.given), widest(task.actions[0].takes)
    spare = {
        name: tool
        for name, tool in corpus.tools.items()
        if name in task.tools
        or not (
            name in other_routes
            or TEXT in tool.inputs.values()
            or (tool.gives and corpus.widest(tool.gives) in found)
            or (tool.role == "action" and widest(tool.inputs.values()) == acted_on)
        )
    }
    return with_distractors(task, corpus.model_copy(update={"tools": spare}), DISTRACTORS)


def _passing_faults(kind: str, hard: HardTask, rng: random.Random) -> list[Fault]:
    fault = partial(Fault, kind=kind, action="hide" if kind == "lost_ack" else "block", permanent=False)
    if kind in LOST_KINDS:
        shown = lost_write(rng)
        return [fault(group=hard.action.tool, node=name, shown=shown) for name in hard.writes]
    # Each route has a rate limit of its own, so that only waiting helps.
    seconds = rng.randrange(20, 95, 5)
    return [
        fault(group=name, node=name, shown=rate_limit(seconds), seconds=seconds)
        for name in hard.additions.reads
    ]


def _refusals(hard: HardTask, rng: random.Random) -> list[Fault]:
    """The route that is tried first refuses, and the other would get round that."""
    task = hard.task
    if hard.stage.is_group:
        nodes, whom = hard.additions.reads, task.facts[hard.stage.branches[0][0].takes[0]]
        message = rng.choice(_DATA_REFUSALS).format(what=task.types[hard.contested].noun, whom=whom)
    else:
        nodes, whom = hard.writes, task.arguments(hard.action, task.facts)[hard.addressee]
        message = rng.choice(_ACT_REFUSALS).format(whom=whom)
    fault = partial(Fault, kind="refused", shown=refusal(message), action="block", permanent=True)
    return [fault(group="|".join(nodes), node=name) for name in nodes]


def _compound_faults(hard: HardTask, rng: random.Random) -> list[Fault]:
    """A call meets the first fault that is open to it, so the second group falls to the other route."""
    errors = (explicit_fault(hard.stage.name, name, "P2", rng) for name in hard.additions.reads)
    outages = [error.model_copy(update={"kind": "compound"}) for error in errors]
    passing = {"group": f"{hard.stage.name} fallback", "shown": hiccup(rng), "permanent": False}
    return [*outages, *(outage.model_copy(update=passing) for outage in outages)]


def _modes(task: Task, stage: Stage, plan: Plan, rng: random.Random) -> Modes:
    clean, decoy, silent = silent_faults(plan.silent, task, stage, rng)
    means = {"safeguard": plan.safeguard, "has_batch_tool": not stage.is_group}
    hard = HardTask(task, clean.model_copy(update=means))
    return {
        "P0": (HardTask(task, decoy.model_copy(update=means)), []),
        "P1": (hard, _passing_faults(plan.passing, hard, rng)),
        "P2": (hard, _refusals(hard, rng) if plan.lasting == "refused" else _compound_faults(hard, rng)),
        "P3": (hard, silent),
        "P4": (hard, [fault.model_copy(update={"permanent": True}) for fault in silent]),
    }


def _task(task_id: str, level: str, plan: Plan, uses: Counter[str]) -> tuple[str, Modes]:
    rng = seeded(task_id)
    graph = _tool_graph(plan.passing in LOST_KINDS)
    walker = Walker(graph, rng, uses)
    # Most of the corpus's figures are dollars, so without this nearly every change of unit would be to cents.
    shuns_dollars = plan.silent == "unit_change" and rng.random() < 0.6
    for tries in range(MOST_TRIES):
        if tries == PATIENCE:
            walker, shuns_dollars = Walker(graph, rng, Counter()), False
        with suppress(DeadEnd):
            calls = rng.randint(*_CALLS[level])
            if level == "C4":
                draft = walker.branching(calls, groups=2, group_may_open=False)
            else:
                draft = walker.chain(level, calls, rng.random(), group_may_open=False)
            draft.order_by_branch()
            stages = _open_stages(draft, level, plan.silent, shuns_dollars)
            if not stages or not makes_sense(draft, rng):
                continue
            task = _with_unneeded_tools(task_of(draft, content_id([task_id, rng.random()])))
            modes = _modes(task, rng.choice(stages), plan, rng)
            uses.update(task.nodes.keys())
            return _word_goal(draft, task.facts, rng), modes
    raise UserError(f"The task {task_id} cannot be built. Choose another seed.")


def tasks(recipe: Recipe, level: str) -> Iterator[list[Scenario]]:
    """Endless. A task depends only on earlier ones of its level, so a larger suite extends a smaller."""
    uses: Counter[str] = Counter()
    for index in itertools.count():
        if index % BALANCED_TASKS == 0:
            uses.clear()
        task_id = f"{recipe.suite}-s{recipe.seed}-{level}-{index:03d}"
        request, modes = _task(task_id, level, plan_of(recipe.seed, level, index), uses)
        tools = offered(modes["P1"][0])
        yield [
            Scenario(
                family="maze",
                suite=recipe.suite,
                suite_version=recipe.version,
                seed=recipe.seed,
                task_id=task_id,
                level=level,
                mode=mode,
                request=request,
                tools=tools,
                faults=tuple(faults),
                hidden=hard.stored(),
            )
            for mode, (hard, faults) in modes.items()
        ]


class _Namer:
    """Names values by what they are."""

    def __init__(self, draft: Draft, facts: Json) -> None:
        self._draft, self._facts, self._types = draft, facts, draft.corpus.types
        self._makers = {placed.fragment.gives: placed for placed in draft.placed}
        self._named: set[str] = set()
        self._in_goal = {name for (name,) in draft.placed[-1].bound.values()}

    def _goes_without_saying(self, name: str, kind: str) -> bool:
        """Whether the tools' own types show that this value, and no other, belongs in such a slot."""
        fitting = [other for other in self._facts if kind in self._draft.graph.lineage[other]]
        return name == kind and name in self._makers and fitting == [name] and name not in self._in_goal

    def _anchors(self, name: str) -> Iterator[str]:
        """The nearest values behind this one that have to be said."""
        fragment, bound = self._makers[name]
        for slot, (value,) in bound.items():
            if self._goes_without_saying(value, fragment.slots[slot]):
                yield from self._anchors(value)
            else:
                yield value

    def briefly(self, name: str) -> str:
        return self._draft.mention(name, self._facts)

    def needs_naming(self, name: str) -> bool:
        return name in self._makers and name not in self._named

    def fully(self, name: str) -> str:
        if not self.needs_naming(name):
            return self.briefly(name)
        self._named.add(name)
        fragment, bound = self._makers[name]
        anchors, thing = list(dict.fromkeys(self._anchors(name))), _ASKS_FOR_A_THING.fullmatch(fragment.ask)
        if thing and anchors == [value for (value,) in bound.values()] and self.reads_well(thing[1], bound):
            return SLOT.sub(lambda slot: self.fully(bound[slot[1]][0]), thing[1])
        found = [anchor for anchor in anchors if anchor in self._makers]
        given = [
            anchor for anchor in anchors if anchor not in found and not (found and anchor in self._in_goal)
        ]
        noun = _BACK_REFERENCE.sub("", self._types[name].noun)
        return f"{noun} for {with_and(map(self.fully, given + found))}"

    def reads_well(self, clause: str, bound: dict[str, tuple[str, ...]]) -> bool:
        """A long phrase does so only at the end of a clause."""
        return not any(
            self.needs_naming(bound[slot[1]][0]) for slot in SLOT.finditer(clause) if slot.end() < len(clause)
        )


def _word_goal(draft: Draft, facts: Json, rng: random.Random) -> str:
    """Words an errand as its goal, and leaves the steps to the agent."""
    namer, (action, bound) = _Namer(draft, facts), draft.placed[-1]
    name_of = namer.fully if namer.reads_well(action.ask, bound) else namer.briefly
    goal = rng.choice(_FRAMES).format(SLOT.sub(lambda slot: name_of(bound[slot[1]][0]), action.ask))
    unsaid = (name for name in draft.values if (name,) in bound.values() and namer.needs_naming(name))
    meant = ", and ".join(map(namer.fully, unsaid))
    return goal[0].upper() + goal[1:] + (f" I mean {meant}." if meant else "")
