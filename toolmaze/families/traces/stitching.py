"""Joins spans into conversations. A model call continues the one whose last reply it was shown."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from toolmaze.families.traces.dialects import Call, Ending, Message, text_of
from toolmaze.families.traces.parsing import Entry, Malformed
from toolmaze.families.traces.spans import Span

_NO_CONTENT = (
    "its spans hold no messages. Record again with content: set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, or unset OPENINFERENCE_HIDE_INPUTS. "
    "If the messages went to log records, name a folder that holds those too"
)
_NO_CALLS = "none of its spans is a model or tool call in the OpenInference or GenAI conventions"
_CUT_SHORT = (
    "a model call's span holds no reply. Record outputs too, and raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT "
    "if the conversation is long"
)


@dataclass(eq=False)
class _Turn:
    """One model call, and the tool spans that came of it."""

    span: Span
    inputs: list[Message]
    outputs: list[Message]
    ran: dict[int, Span] = field(default_factory=dict)  # by the call's place among `calls`
    unasked: list[Span] = field(default_factory=list)  # tools that ran with no call in the reply

    @property
    def calls(self) -> list[Call]:
        return [call for message in self.outputs for call in message.calls]


def _marks(messages: Iterable[Message]) -> tuple[Hashable, ...]:
    """What stays the same of messages when a client sends them back. A system prompt may hold the time."""
    marks: list[Hashable] = []
    for message in messages:
        if message.calls:
            marks += [(str(call.id), call.name) for call in message.calls]
        elif message.role != "system" and message.text.strip():
            marks.append((message.role, message.text.strip()))
    return tuple(marks)


def _keys(span: Span, history: list[Message]) -> list[Hashable]:
    """Ways to find a conversation by its messages so far, the surest first. A history may be trimmed."""
    whole, last = hash(_marks(history)), _marks(history)[-1:]
    return [
        (span.trace, whole),
        (span.session, whole),
        (span.trace, last),
        (span.session or span.trace, last),
    ]


def _without_doubles(turns: list[_Turn]) -> Iterator[_Turn]:
    """Leaves out a failed request that was sent again, and a second instrumentation's span of one call."""
    last_asked = {_marks(turn.inputs): turn for turn in turns}
    seen: dict[Hashable, Span] = {}
    for turn in turns:
        if not turn.outputs and last_asked[_marks(turn.inputs)] is not turn:
            continue
        outer = seen.get(key := _marks([*turn.inputs, *turn.outputs]))
        if not (outer and outer.name != turn.span.name and turn.span.end <= outer.end):
            seen[key] = turn.span
            yield turn


def _tool_name(span: Span) -> str:
    return str(span.get("gen_ai.tool.name", "tool.name") or span.name.removeprefix("execute_tool ") or "tool")


def _call_keys(span: Span, name: str, call_id: object) -> list[Hashable]:
    """Ways to find the call that a tool's span served, the surest first."""
    if not call_id:
        return [(span.trace, name)]
    return [(span.trace, name, str(call_id)), (name, str(call_id)), (span.trace, name)]


def _give_out_tools(turns: list[_Turn], spans: list[Span]) -> dict[str, list[Span]]:
    """Gives each tool span to the call that it served. Returns those that no model call came before."""
    by_span = {id(turn.span): turn for turn in turns}
    waiting: dict[Hashable, list[tuple[_Turn, int]]] = defaultdict(list)
    latest: dict[str, _Turn] = {}
    running: dict[tuple[str, str], Span] = {}
    alone: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        if turn := by_span.get(id(span)):
            latest[span.trace] = turn
            for place, call in reversed(list(enumerate(turn.calls))):
                for key in (*_call_keys(span, call.name, call.id), call.name):
                    waiting[key].append((turn, place))
        elif span.kind == "tool":
            name, call_id = _tool_name(span), span.get("gen_ai.tool.call.id", "tool.id", "tool_call.id")
            keys = _call_keys(span, name, call_id)
            if span.trace not in latest:  # the tool ran in a trace of its own
                keys.append(name)
            outer = running.get((span.trace, name))
            if found := _next_unserved(waiting[key] for key in keys):
                found[0].ran[found[1]] = span
            elif not (outer and outer.name != span.name and span.end <= outer.end):
                (latest[span.trace].unasked if span.trace in latest else alone[span.trace]).append(span)
            running[span.trace, name] = span
    return alone


def _next_unserved(queues: Iterable[list[tuple[_Turn, int]]]) -> tuple[_Turn, int] | None:
    for calls in queues:
        while calls:
            turn, place = calls.pop()
            if place not in turn.ran:
                return turn, place
    return None


def _exchanges(tools: Iterable[Span]) -> Iterator[Message]:
    for span in tools:
        yield Message("assistant", calls=(Call(span.id, _tool_name(span), span.arguments() or "{}"),))
        if result := span.result():
            yield result._replace(call_id=span.id)


def _after(turn: _Turn, following: list[Message]) -> Iterator[Message]:
    """The results of a turn's calls as the model saw them, else as the tools' spans hold them."""
    calls, shown = turn.calls, [message for message in following if message.role == "tool"]
    has_ids = {str(message.call_id) for message in shown} <= {str(call.id) for call in calls}
    for place, call in enumerate(calls):
        recorded = turn.ran[place].result() if place in turn.ran else None
        seen = next((m for m in shown if not has_ids or str(m.call_id) == str(call.id)), None)
        if seen:
            shown.remove(seen)
            yield seen._replace(call_id=call.id, failed=seen.failed or bool(recorded and recorded.failed))
        elif recorded:
            yield recorded._replace(call_id=call.id)
    yield from _exchanges(turn.unasked)
    if not turn.unasked:  # else what follows is the framework's retelling of those results
        yield from shown
    yield from (message for message in following if message.role in ("user", "assistant"))


def _threads(turns: list[_Turn]) -> list[list[tuple[_Turn, list[Message]]]]:
    """Each conversation's turns, with the messages that were new in each."""
    threads: list[list[tuple[_Turn, list[Message]]]] = []
    tips: dict[Hashable, list[tuple[int, _Turn]]] = defaultdict(list)
    for turn in turns:
        cut = max((n for n, message in enumerate(turn.inputs, 1) if message.role == "assistant"), default=0)
        # Where the server keeps the history, a request holds only the results.
        answered = [("call", str(m.call_id)) for m in turn.inputs if m.role == "tool" and m.call_id]
        keys = _keys(turn.span, turn.inputs[:cut]) if cut else answered[:1]
        found = (n for key in keys for n, tip in reversed(tips[key]) if threads[n][-1][0] is tip)
        if (number := next(found, None)) is None:
            number, cut = len(threads), 0
            threads.append([])
        threads[number].append((turn, turn.inputs[cut:]))
        if turn.outputs:
            asked = [("call", str(call.id)) for call in turn.calls]
            for key in (*_keys(turn.span, [*turn.inputs, *turn.outputs]), *asked):
                tips[key].append((number, turn))
    return threads


def _conversation(thread: list[tuple[_Turn, list[Message]]], before: list[Span]) -> Entry:
    messages = [*thread[0][1], *_exchanges(before)]
    for (turn, _), following in zip(thread, [*(new for _, new in thread[1:]), []], strict=True):
        messages += [*turn.outputs, *_after(turn, following)]
    opening, last = thread[0][0].span, thread[-1][0]
    record = {
        "messages": messages,
        "model": opening.model,
        "tools": [tool for turn, _ in thread for tool in turn.span.tools],
        "settings": opening.get("llm.invocation_parameters"),
    }
    if last.span.error and not last.outputs:
        record["ending"] = Ending("provider_error", last.span.error)
    return Entry(f"trace {opening.trace}", record)


def _of_tools_alone(tools: list[Span], outermost: Span) -> Entry:
    """No model call was recorded, so the request and the answer are those of the span around the tools."""
    place = f"trace {outermost.trace}"
    if all(span.arguments() is None for span in tools):
        return Entry(place, Malformed(_NO_CONTENT))
    messages = list(_exchanges(tools))
    if outermost.kind != "tool":
        if request := outermost.get("input.value"):
            messages.insert(0, Message("user", text_of(request)))
        if answer := outermost.get("output.value"):
            messages.append(Message("assistant", text_of(answer)))
    return Entry(place, {"messages": messages})


def _is_recorded(messages: list[Message]) -> bool:
    return any(message.text not in ("", "__REDACTED__") for message in messages)


def conversations(spans: list[Span]) -> Iterator[Entry]:
    turns, problems = [], {}
    for span in (span for span in spans if span.kind == "model"):
        try:
            turn = _Turn(span, span.inputs(), span.outputs())
            if not _is_recorded(turn.inputs) or not (turn.outputs or span.error):
                raise Malformed(_CUT_SHORT if _is_recorded(turn.inputs) else _NO_CONTENT)
            turns.append(turn)
        except Malformed as problem:
            problems[span.trace] = problem
    # A conversation with a hole in it would be misread.
    turns = list(_without_doubles([turn for turn in turns if turn.span.trace not in problems]))
    alone = _give_out_tools(turns, spans)
    for thread in _threads(turns):
        yield _conversation(thread, alone.pop(thread[0][0].span.trace, []))
    outermost = {span.trace: span for span in reversed(spans)}
    for trace, tools in alone.items():
        if trace not in problems:
            yield _of_tools_alone(tools, outermost[trace])
    yield from (Entry(f"trace {trace}", problem) for trace, problem in problems.items())
    if not any(span.kind for span in spans):
        yield Entry("", Malformed(_NO_CALLS))
