"""Has a model reword requests, and keeps a new text only if the task can still be read from it."""

import json
import sys
from collections.abc import Sequence

from toolmaze.families.maze.task import Task
from toolmaze.llm import Reply, Request, effective_settings
from toolmaze.llm.batch import ask_once, object_in
from toolmaze.records import ModelSettings, Scenario
from toolmaze.scoring.values import states, tools_named

MAX_TOKENS = 4_000

_REWORD = (
    "Rewrite the user's message as a colleague would say it, in other words. Keep every task, every "
    "identifier, number and date exactly as written, and which result each step uses. Add nothing. "
    'Reply with JSON alone: {"request": "the new text"}.'
)
_RECOVER = (
    "The user's message lists tools, then a request. Name the fewest tools that carry out the whole "
    'request, in an order in which they can be called. Reply with JSON alone: {"tools": ["first", "second"]}.'
)


def _asking(model: ModelSettings, instructions: str, text: str) -> Request:
    return Request(model, [{"role": "system", "content": instructions}, {"role": "user", "content": text}])


def _field(reply: Reply, key: str) -> object:
    return (object_in(reply.text, key) or {}).get(key)


def _keeps_the_values(scenario: Scenario, text: str) -> bool:
    task = Task.of(scenario)
    names_a_tool = tools_named(text, scenario.tool_names)
    return not names_a_tool and all(states(text, task.facts[name]) for name in task.given)


def _is_a_route(scenario: Scenario, tools: object) -> bool:
    named = sorted(map(str, tools)) if isinstance(tools, list) else None
    return any(named == sorted(node.tool for node in route) for route in Task.of(scenario).routes)


def _reading(model: ModelSettings, scenario: Scenario, text: str) -> Request:
    tools = json.dumps([tool.openai()["function"] for tool in scenario.tools])
    return _asking(model, _RECOVER, f"Tools: {tools}\nRequest: {text}")


def reword(
    scenarios: Sequence[Scenario], model: str, api_base: str | None, key_env: str | None
) -> list[Scenario]:
    """Two calls for each task, whose replies are stored. A task's modes keep one request."""
    settings = ModelSettings(name=model, api_base=api_base, temperature=None, max_tokens=MAX_TOKENS)
    settings = effective_settings(settings)
    tasks = {scenario.request: scenario for scenario in scenarios}

    rewordings = {old: _asking(settings, _REWORD, old) for old in tasks}
    replies = ask_once(settings, rewordings.values(), api_key_env=key_env)
    drafts = {}
    for old, request in rewordings.items():
        text = _field(replies[request.key], "request")
        if isinstance(text, str) and text.strip() != old and _keeps_the_values(tasks[old], text):
            drafts[old] = text.strip().encode(errors="replace").decode()

    readings = {old: _reading(settings, tasks[old], text) for old, text in drafts.items()}
    replies = ask_once(settings, readings.values(), api_key_env=key_env)
    kept = {
        old: drafts[old]
        for old, request in readings.items()
        if _is_a_route(tasks[old], _field(replies[request.key], "tools"))
    }
    print(f"{len(kept):,} of {len(tasks):,} requests were reworded.", file=sys.stderr)
    return [
        one.model_copy(
            update={"suite": f"{one.suite}+reworded", "request": kept.get(one.request, one.request)}
        )
        for one in scenarios
    ]
