"""Builds traces as users' logs hold them."""

import json
from pathlib import Path

import pytest

from toolmaze.families.traces.reader import read

SAMPLE = Path(__file__).parents[1] / "samples" / "traces.jsonl"
TAU_BENCH = Path(__file__).parents[3] / "shared" / "traces" / "tau-bench" / "gpt-4o-airline.json"
needs_tau_bench = pytest.mark.skipif(not TAU_BENCH.exists(), reason="the τ-bench file is absent")


def user(text):
    return {"role": "user", "content": text}


def chat(request, *turns):
    """OpenAI messages. A turn is the agent's text, a message, or a call as (tool, arguments, result)."""
    messages = [user(request)]
    for turn in turns:
        if isinstance(turn, tuple):
            name, *texts = (part if isinstance(part, str) else json.dumps(part) for part in turn)
            call = {"id": "same", "type": "function", "function": {"name": name, "arguments": texts[0]}}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": "same", "content": texts[1]})
        else:
            messages.append({"role": "assistant", "content": turn} if isinstance(turn, str) else turn)
    return messages


def saved(folder, content, name="traces.json"):
    path = folder / name
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def imported(folder, messages, **fields):
    (episode,) = read(saved(folder, {"messages": messages, **fields})).episodes
    return episode
