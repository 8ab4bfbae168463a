"""One plain record as a trace, and a trace as an episode."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

from toolmaze.families.traces.conversation import Conversation
from toolmaze.families.traces.dialects import Ending, Message, plain_messages, text_of
from toolmaze.families.traces.parsing import Malformed, at, first, keyed, listed, parse
from toolmaze.families.traces.reference import Action, Reference, is_a_score
from toolmaze.families.traces.tools import finishes, hands_off
from toolmaze.records import Episode, Json, Outcome, Scenario, ToolSpec, Trial, Usage, content_id
from toolmaze.secrets import HIDDEN, hidden, secrets_in

MAX_MESSAGES = 10_000
MAX_ACTIONS = 1_000
MAX_NUMBER = 10**9
_ADDRESS = re.compile(r"""https?://[^\s"'\\<>),]*[^\s"'\\<>),./]""")
_MODEL_SERVER = re.compile(
    rf"(?:api[_-]?base|base[_-]?url|azure_endpoint)\W{{1,12}}({_ADDRESS.pattern})", re.I
)

_Hide = Callable[[Any], Any]


class Role(NamedTuple):
    """Whether a tool changes nothing. A score may rest only on a role that is known."""

    read_only: bool
    basis: Literal["known", "guessed", "unknown"]


class Trace(NamedTuple):
    task_id: str | None
    domain: str | None  # the set of tasks within which its id is unique
    trial: int | None
    model: str | None
    conversation: Conversation
    tools: dict[str, Json]
    reference: Reference | None
    reward: float | None
    ending: Ending | None

    @property
    def required(self) -> list[str]:
        return [action.name for action in self.reference.actions or ()] if self.reference else []


def _number(value: Any, name: str) -> float | None:
    try:
        number = None if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        number = float("nan")
    if number is not None and not abs(number) <= MAX_NUMBER:
        raise Malformed(f"its {name} {str(value)[:40]!r} is not a usable number")
    return number


def _action(given: Any, hide: _Hide) -> Action:
    function = first(given, "function") or given
    name, arguments = first(function, "name"), first(function, "kwargs", "arguments", "input", "args") or {}
    arguments = parse(arguments) if isinstance(arguments, str) else arguments
    if not isinstance(name, str) or not isinstance(arguments, dict):
        raise Malformed("an action of its reference lacks a name or an object of arguments")
    return Action(name=name, arguments=hide(arguments))


def _reference(record: Json, hide: _Hide) -> Reference | None:
    given = record.get("reference", at(record, "info", "task"))
    given = {"actions": given} if isinstance(given, list) else given
    actions, outputs = first(given, "actions"), first(given, "outputs")
    if actions is None and outputs is None:
        if record.get("reference"):
            raise Malformed("its reference has neither `actions` nor `outputs`")
        return None
    if not all(part is None or isinstance(part, list) for part in (actions, outputs)):
        raise Malformed("the `actions` and `outputs` of its reference must be lists")
    if len(actions or ()) > MAX_ACTIONS:
        raise Malformed(f"its reference has over {MAX_ACTIONS:,} actions")
    return Reference(
        actions=None if actions is None else tuple(_action(action, hide) for action in actions),
        outputs=tuple(hide(str(output)) for output in outputs or ()),
    )


def _declared_tools(record: Json, messages: list[Any], hide: _Hide) -> dict[str, Json]:
    holders = [record, *(item for item in messages if first(item, "type") == "mcp_list_tools")]
    functions = (
        first(tool, "function") or tool for holder in holders for tool in listed(holder.get("tools"))
    )
    return {tool["name"]: hide(tool) for tool in functions if isinstance(first(tool, "name"), str)}


def _messages(record: Json) -> list[Any] | None:
    """A conversation, or a logged request followed by its response."""
    given = first(record, "traj", "messages", "trajectory", "conversation", "history", "contents", "items")
    if given is not None and not isinstance(given, list):
        raise Malformed("its messages are not a list")
    response = keyed(record.get("response")) or record
    reply = listed(response.get("choices"))[:1]
    if not reply and response is not record and "role" in response:
        reply = [response]
    if given is not None:
        return [*given, *reply]
    asked, reply = record.get("input"), reply or listed(response.get("output"))
    if not reply and not listed(asked):
        return None
    return [*([{"role": "user", "content": asked}] if isinstance(asked, str) else listed(asked)), *reply]


def trace_of(given: Any) -> Trace:
    if isinstance(given, Malformed):
        raise given
    record = keyed({"messages": given} if isinstance(given, list) else given)
    record = keyed(record.get("request")) | record
    messages, crash = _messages(record), at(record, "info", "error")
    ending = record.get("ending") if isinstance(record.get("ending"), Ending) else None
    ending = ending if crash is None else Ending("agent_error", str(crash))
    # A harness records an episode that crashed with no messages.
    if not messages and ending is None:
        keys = ", ".join(key[:20] for key in list(record)[:6])
        only = f", only {keys}" if keys and messages is None else ""
        raise Malformed(f"it has no `messages` or `traj`{only}")
    messages = messages or []
    if len(messages) > MAX_MESSAGES:
        raise Malformed(f"it has over {MAX_MESSAGES:,} messages")
    trial = _number(first(record, "trial", "repeat"), "trial")
    if trial is not None and not trial.is_integer():
        raise Malformed(f"its trial {trial} is not a whole number")
    # Settings are not imported, but a key or a server that they name may turn up in an error.
    hide = partial(hidden, secrets={*secrets_in(record), *_MODEL_SERVER.findall(str(record))})
    plain = plain_messages(messages)
    if system := first(record, "system", "instructions"):
        plain.insert(0, Message("system", text_of(system)))
    conversation = Conversation(plain, hide)
    task_id, model, domain = first(record, "task_id", "id"), record.get("model"), record.get("domain")
    model = model if isinstance(model, str) else conversation.model
    return Trace(
        task_id=None if task_id is None else hide(str(task_id)),
        domain=domain if isinstance(domain, str) else None,
        trial=None if trial is None else int(trial),
        model=model and hide(model),
        conversation=conversation,
        tools=_declared_tools(record, messages, hide),
        reference=_reference(record, hide),
        reward=_number(first(record, "reward", "success"), "reward"),
        ending=ending and ending._replace(detail=_ADDRESS.sub(HIDDEN, hide(ending.detail))),
    )


def _specs(trace: Trace, roles: dict[str, Role]) -> Iterator[ToolSpec]:
    called = (event.tool for event in trace.conversation.events)
    for name in dict.fromkeys([*trace.tools, *called, *trace.required]):
        declared = trace.tools.get(name, {})
        schema = first(declared, "parameters", "input_schema", "inputSchema", "params")
        yield ToolSpec(
            name=name,
            description=str(first(declared, "description", "doc") or ""),
            parameters=schema if isinstance(schema, dict) else {},
            read_only=roles[name].read_only,
        )


def _ending(trace: Trace) -> tuple[Outcome, str | None, str | None]:
    """The outcome, the answer and the detail."""
    replies = [message for message in trace.conversation.messages if message["role"] == "assistant"]
    if ending := trace.ending or trace.conversation.ending:
        said = replies[-1]["content"] if replies and ending.outcome == "refusal" else None
        return ending.outcome, said, ending.detail or None
    if not replies:
        return "empty_reply", None, "The trace has no reply of the agent."
    events = trace.conversation.events
    if events and events[-1].step >= len(replies) - 1 and hands_off(events[-1].tool):
        return "gave_up", " ".join(map(str, events[-1].arguments.values())), None
    if replies[-1].get("tool_calls") and finishes(events[-1].tool):
        return "answered", " ".join(map(str, events[-1].arguments.values())), None
    if replies[-1].get("tool_calls"):
        return "step_limit", None, "The trace ends on a tool call, with no reply after it."
    return "answered", replies[-1]["content"] or "", None


def episode_of(trace: Trace, agent: str, task_id: str, repeat: int, roles: dict[str, Role]) -> Episode:
    messages, tools = trace.conversation.messages, tuple(_specs(trace, roles))
    reference = trace.reference and trace.reference.model_dump(mode="json")
    # The digest keeps apart two traces that claim the same task and trial.
    known: Json = {"reference": reference, "reward": trace.reward, "digest": content_id(messages)}
    if unknown := [tool.name for tool in tools if roles[tool.name].basis == "unknown"]:
        known["unknown_roles"] = unknown
    guessed = [tool.name for tool in tools if roles[tool.name].basis == "guessed"]
    if guessed and reference and not is_a_score(trace.reward):
        known["guessed_roles"] = guessed
    scenario = Scenario(
        family="trace",
        suite="trace",
        suite_version=1,
        seed=0,
        task_id=task_id,
        level="trace",
        mode="P0",
        request=next((message["content"] for message in messages if message["role"] == "user"), ""),
        tools=tools,
        hidden=known,
    )
    outcome, answer, detail = _ending(trace)
    return Episode(
        trial=Trial(scenario=scenario, agent=agent, repeat=repeat),
        messages=tuple(messages),
        events=tuple(trace.conversation.events),
        outcome=outcome,
        answer=answer,
        detail=detail,
        usage=Usage(model_calls=sum(message["role"] == "assistant" for message in messages)),
    )
