"""Brings a conversation into OpenAI's form, and pairs each call with its result."""

from collections.abc import Iterator
from typing import Any

from toolmaze.families.traces.dialects import Call, Message, plain_messages, text_of
from toolmaze.families.traces.fields import Ending, decoded
from toolmaze.families.traces.hiding import Hide
from toolmaze.families.traces.splitting import Malformed
from toolmaze.families.traces.tool_results import result_of
from toolmaze.families.traces.written_calls import with_written_calls
from toolmaze.records import Event, Json


def all_plain(messages: list[Any]) -> Iterator[Message]:
    for number, message in enumerate(messages, 1):
        try:
            yield from plain_messages(message)
        except Malformed as problem:
            raise Malformed(f"message {number} {problem}") from None


class Conversation:
    """Messages in OpenAI form, and their calls. A step is one message of the assistant."""

    def __init__(self, messages: list[Any], system: Any, hide: Hide) -> None:
        self.messages: list[Json] = [{"role": "system", "content": hide(text_of(system))}] if system else []
        self.events: list[Event] = []
        self.model: str | None = None
        self.ending: Ending | None = None  # of the last reply
        self._step = 0
        # The calls without a result so far: their place among the events, and the id that they came with.
        self._waiting: dict[int, Any] = {}
        for message in with_written_calls(list(all_plain(messages))):
            text = hide(message.text)
            if message.role == "tool":
                self._add_result(message.call_id, text, message.failed)
            elif message.role != "assistant":
                self.messages.append({"role": message.role, "content": text})
            else:
                if not (message.joins and self.messages and self.messages[-1]["role"] == "assistant"):
                    self._step += 1
                    self.messages.append({"role": "assistant", "content": text or None})
                self.model, self.ending = self.model or message.model, message.ending
                for call in message.calls:
                    self._add_call(call._replace(arguments=hide(call.arguments)))

    def _add_call(self, call: Call) -> None:
        arguments = decoded(call.arguments.strip() or "{}")
        fields: Json = {"arguments": arguments}
        if not isinstance(arguments, dict):  # the agent's mistake, not the file's
            fields = {"arguments": {}, "raw_arguments": call.arguments}
        index = len(self.events)
        self.events.append(Event(step=self._step, tool=call.name, ran=False, result=None, shown={}, **fields))
        self._waiting[index] = call.id
        function = {"name": call.name, "arguments": call.arguments}
        asked = {"id": f"call_{index + 1}", "type": "function", "function": function}
        self.messages[-1].setdefault("tool_calls", []).append(asked)

    def _add_result(self, given_id: Any, text: str, flagged: bool) -> None:
        if not self._waiting:
            raise Malformed(f"after step {self._step} it has a tool result that no call asked for")
        # Real traces reuse and omit ids, so an id only chooses among waiting calls: the latest reply's first.
        same_id = [index for index, waiting_id in self._waiting.items() if waiting_id == given_id]
        index = min(same_id or self._waiting, key=lambda index: (-self.events[index].step, index))
        del self._waiting[index]
        result = result_of(self.events[index].tool, text, flagged)
        self.events[index] = self.events[index].model_copy(
            update={"ran": True, "result": result, "shown": result}
        )
        self.messages.append({"role": "tool", "tool_call_id": f"call_{index + 1}", "content": text})
