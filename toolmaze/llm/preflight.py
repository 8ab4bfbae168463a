"""Two turns that show, before a run spends money, that an endpoint takes tools and their results."""

from toolmaze.errors import UserError
from toolmaze.llm.calls import call_id, is_written_call, read_calls, tool_result, with_calls
from toolmaze.llm.models import is_local
from toolmaze.llm.types import Complete, Reply, Request
from toolmaze.records import Json, ModelSettings, ToolSpec

PARSER_HINT = (
    "Turn on the server's tool parser (vLLM: --enable-auto-tool-choice --tool-call-parser; "
    "llama.cpp: --jinja), or use --tool-format json."
)
TOOL = ToolSpec(
    name="get_time",
    description="Gives the time in a city.",
    parameters={"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)
_OPENING: list[Json] = [
    {"role": "system", "content": "Use the tool, then answer briefly."},
    {"role": "user", "content": "What time is it in Oslo?"},
]
_FUNCTION = {"name": TOOL.name, "arguments": '{"city": "Oslo"}'}
_A_CALL: Json = {
    "role": "assistant",
    "content": None,
    "tool_calls": [{"id": call_id(1, 0), "function": _FUNCTION}],
}


async def two_turns(model: ModelSettings, complete: Complete) -> list[Reply]:
    """Tests the endpoint and not the model: one that calls no tool is still shown a call and its result."""
    tools = [TOOL.openai()]
    first = await complete(Request(model, _OPENING, tools))
    if first.finish == "context_overflow":
        raise UserError(
            f"{model.name} has no room for even a short request ({first.detail}). Lower --max-tokens."
        )
    called = first.finish == "stop" and bool(first.message.get("tool_calls"))
    if not called and not is_local(model) and is_written_call(first.text, [TOOL.name]):
        raise UserError(
            f"{model.name} wrote its tool call as text. {PARSER_HINT} --no-preflight skips this check."
        )
    message = first.message if called else _A_CALL
    calls = read_calls(message, _OPENING)
    results = [tool_result(call, {"time": "14:05"}) for call in calls]
    return [first, await complete(Request(model, [*_OPENING, with_calls(message, calls), *results], tools))]
