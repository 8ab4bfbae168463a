"""The dry run: what a sweep would cost if each model played as the `careful` reference agent does."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from toolmaze.agents import play
from toolmaze.llm import count_tokens
from toolmaze.prompts import system_prompt
from toolmaze.records import Episode, Json, ModelSettings, Scenario, Trial, content_id
from toolmaze.registry import family_of
from toolmaze.store import RunFolder, is_run_folder
from toolmaze.sweep.grid import Sweep
from toolmaze.threads import on_thread
from toolmaze.toolbox import GIVE_UP_SPEC

STAND_INS = ("careful", "oracle")
CRITIC_REPLY_TOKENS = 50
COUNTS = ["episodes", "to_run", "calls_alone", "calls", "calls_at_most", "prompt_tokens", "completion_tokens"]
FROM_STAND_IN = ["calls_alone", "calls", "prompt_tokens", "completion_tokens"]
COSTS = ["cost_alone_usd", "cost_usd"]

_tokens = lru_cache(maxsize=1024)(count_tokens)


class _Call(NamedTuple):
    model: ModelSettings
    conversation: int
    prompt_tokens: int
    completion_tokens: int


def _calls(trial: Trial, stand_in: Episode) -> Iterator[_Call]:
    tools = json.dumps([tool.openai() for tool in (*trial.scenario.tools, GIVE_UP_SPEC)])
    read = _tokens(system_prompt(trial.prompt, trial.prompt_text)) + _tokens(tools)
    conversation = hash((str(trial.model), trial.prompt, trial.repeat))
    critic = (trial.critic or trial.model) if "critic" in trial.guards else None
    scripted = sum(event.by == "script" for event in stand_in.events)
    for place, message in enumerate(stand_in.messages):
        text = json.dumps(message, ensure_ascii=False)
        if message["role"] == "assistant" and place > 2 * scripted:
            if trial.model:
                yield _Call(trial.model, conversation, read, _tokens(text))
            if critic:
                yield _Call(critic, ~conversation, read + _tokens(text), CRITIC_REPLY_TOKENS)
        read += _tokens(text)
        conversation = hash((conversation, text))


def _stand_in_name(scenario: Scenario) -> str | None:
    return next((name for name in STAND_INS if name in family_of(scenario).agents), None)


def previews(sweep: Sweep) -> list[str]:
    """What a family wants known before its tasks are played, such as the real tools that they would call."""
    found = []
    for suite, example in sweep.scenarios.examples.items():
        own = (one for task in sweep.scenarios.tasks() for one in task if one.suite == suite)
        found.append(family_of(example).preview(own))
    return list(filter(None, found))


async def _stand_in(trial: Trial, played: dict[str, Episode]) -> Episode:
    guards = tuple(guard for guard in trial.guards if guard != "critic")
    same = {
        "scenario": trial.scenario,
        "error_help": trial.error_help,
        "limits": trial.limits,
        "start": trial.start,
    }
    scripted = Trial.model_validate({"agent": _stand_in_name(trial.scenario), "guards": guards, **same})
    if scripted.id not in played:
        played[scripted.id] = await play(scripted)
    return played[scripted.id]


async def _totals(sweep: Sweep, done: set[str]) -> list[Json]:
    totals: list[Json] = [{"model": one.name, **dict.fromkeys(COUNTS + COSTS, 0)} for one in sweep.players]
    prices: dict[str, tuple[float, float] | None] = {}
    for task in sweep.scenarios.tasks():
        played: dict[str, Episode] = {}
        known = bool(_stand_in_name(task[0]))
        for player, total in zip(sweep.players, totals, strict=True):
            paid: set[int] = set()
            # Finished trials come first, because their replies are stored for the rest to share.
            for trial in sorted(player.trials(task), key=lambda trial: trial.id not in done):
                is_left = trial.id not in done
                add = Counter(episodes=1, to_run=is_left)
                calls = _calls(trial, await _stand_in(trial, played)) if trial.model and known else ()
                if trial.model and is_left and not known:
                    total |= dict.fromkeys([*FROM_STAND_IN, *COSTS], float("nan"))
                for call in calls:
                    is_new = call.conversation not in paid or not sweep.config.share
                    paid.add(call.conversation)
                    if (key := content_id([call.model.name, call.model.api_base])) not in prices:
                        prices[key] = sweep.config.budget.price(call.model)
                    price = prices[key] or (float("nan"), float("nan"))
                    usd = call.prompt_tokens * price[0] + call.completion_tokens * price[1]
                    if is_left:
                        add.update(calls_alone=1)
                        total["cost_alone_usd"] += usd
                    if is_left and is_new:
                        add.update(calls=1, prompt_tokens=call.prompt_tokens)
                        add.update(completion_tokens=call.completion_tokens)
                        total["cost_usd"] += usd
                if is_left:
                    askers = bool(trial.model) + ("critic" in trial.guards)
                    add.update(calls_at_most=trial.limits.max_steps * askers)
                for name, count in add.items():
                    total[name] += count
    return totals


def estimate(sweep: Sweep, out: str | Path | None) -> pd.DataFrame:
    """One row for each player. `calls`, the tokens and `cost_usd` are what would be paid for."""
    done = RunFolder(out).scored_ids() if out and is_run_folder(out) else set()
    return pd.DataFrame(on_thread(_totals(sweep, done))).astype(dict.fromkeys(COSTS, float))


def described(table: pd.DataFrame) -> str:
    lines = []
    for row in table.to_dict("records"):
        lines.append(f"{row['model']}: {row['to_run']:,} of {row['episodes']:,} episodes to run")
        if pd.isna(row["calls"]):
            lines.append(
                f"  calls   at most {row['calls_at_most']:,}; no script plays these tasks to tell more"
            )
        if not row["calls_alone"] > 0:
            continue
        cost = f"${row['cost_usd']:,.4f} (${row['cost_alone_usd']:,.4f} without sharing)"
        lines += [
            f"  calls   {row['calls']:,} ({row['calls_alone']:,} without sharing; "
            f"{row['calls_at_most']:,} if every episode reached its step limit)",
            f"  tokens  {row['prompt_tokens']:,} in, {row['completion_tokens']:,} out",
            f"  cost    {'unknown: give --price IN,OUT' if pd.isna(row['cost_usd']) else cost}",
        ]
    if table["calls_alone"].any():
        lines.append(
            "These figures are for a model that recovers from each fault and writes little.\n"
            "Reasoning tokens and loops cost more; a provider's prompt cache costs less."
        )
    return "\n".join(lines)
