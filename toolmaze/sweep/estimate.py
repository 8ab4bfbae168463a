"""The dry run: what a sweep would cost if each model played as the `careful` reference agent does."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from toolmaze.agents.judge import INSTRUCTIONS
from toolmaze.agents.play import play
from toolmaze.llm import count_tokens
from toolmaze.llm.budget import Budget
from toolmaze.prompts import system_prompt
from toolmaze.records import Episode, ModelSettings, Trial
from toolmaze.registry import family_of
from toolmaze.sweep.grid import Sweep, is_unread
from toolmaze.text.english import counted
from toolmaze.threads import on_thread
from toolmaze.toolbox import GIVE_UP_SPEC

STAND_INS = ("careful", "oracle")
CRITIC_REPLY_TOKENS, JUDGE_REPLY_TOKENS, ANSWER_TOKENS = 50, 10, 100

_tokens = lru_cache(maxsize=1024)(count_tokens)


class _Call(NamedTuple):
    model: ModelSettings
    conversation: int
    prompt_tokens: int
    completion_tokens: int


@dataclass
class _Row:
    """`calls`, the tokens and `cost_usd` are what would be paid for. The unknown is NaN."""

    model: str
    episodes: int = 0
    to_run: int = 0
    calls_alone: float = 0
    calls: float = 0
    calls_at_most: int = 0
    prompt_tokens: float = 0
    completion_tokens: float = 0
    cost_alone_usd: float = 0.0
    cost_usd: float = 0.0

    def add(self, call: _Call, budget: Budget, is_paid: bool = True) -> None:
        price = budget.price(call.model) or (math.nan, math.nan)
        usd = call.prompt_tokens * price[0] + call.completion_tokens * price[1]
        self.calls_alone += 1
        self.cost_alone_usd += usd
        if is_paid:
            self.calls += 1
            self.prompt_tokens += call.prompt_tokens
            self.completion_tokens += call.completion_tokens
            self.cost_usd += usd

    def add_unknown(self) -> None:
        self.calls_alone = self.calls = self.prompt_tokens = self.completion_tokens = math.nan
        self.cost_alone_usd = self.cost_usd = math.nan


def _calls(trial: Trial, model: ModelSettings, stand_in: Episode) -> Iterator[_Call]:
    tools = json.dumps([tool.openai() for tool in (*trial.scenario.tools, GIVE_UP_SPEC)])
    read = _tokens(system_prompt(trial.prompt, trial.prompt_text)) + _tokens(tools)
    conversation = hash((str(model), trial.prompt, trial.repeat))
    scripted = sum(event.by == "script" for event in stand_in.events)
    for place, message in enumerate(stand_in.messages):
        text = json.dumps(message, ensure_ascii=False)
        if message["role"] == "assistant" and place > 2 * scripted:
            yield _Call(model, conversation, read, _tokens(text))
            if "critic" in trial.guards:
                yield _Call(trial.critic or model, ~conversation, read + _tokens(text), CRITIC_REPLY_TOKENS)
        read += _tokens(text)
        conversation = hash((conversation, text))


async def _stand_in(trial: Trial, played: dict[str, Episode]) -> Episode | None:
    """The trial as a script plays it, if its family has one."""
    if not (names := [name for name in STAND_INS if name in family_of(trial.scenario).agents]):
        return None
    guards = tuple(guard for guard in trial.guards if guard != "critic")
    alike = {name: getattr(trial, name) for name in ("scenario", "error_help", "limits", "start")}
    scripted = Trial(agent=names[0], guards=guards, **alike)
    if scripted.id not in played:
        played[scripted.id] = await play(scripted)
    return played[scripted.id]


async def _rows_of_players(sweep: Sweep, done: set[str]) -> list[_Row]:
    rows, budget = [_Row(player.name) for player in sweep.players], sweep.config.budget
    for task in sweep.scenarios.tasks():
        played: dict[str, Episode] = {}
        for player, row in zip(sweep.players, rows, strict=True):
            asked: set[int] = set()
            # Finished trials come first, because their replies are stored for the rest to share.
            for trial in sorted(player.trials(task), key=lambda trial: trial.id not in done):
                is_left = trial.id not in done
                row.episodes += 1
                row.to_run += is_left
                if not trial.model:
                    continue
                if is_left:
                    limit = sweep.config.max_steps or family_of(trial.scenario).step_limit(None)
                    row.calls_at_most += (limit or trial.max_steps) * (2 if "critic" in trial.guards else 1)
                if stand_in := await _stand_in(trial, played):
                    for call in _calls(trial, trial.model, stand_in):
                        if is_left:
                            row.add(call, budget, call.conversation not in asked or not sweep.config.share)
                        asked.add(call.conversation)
                elif is_left:
                    row.add_unknown()
    return rows


def _row_of_judge(sweep: Sweep, judge: ModelSettings, done: set[str]) -> _Row:
    """One call for each episode that is left to play, or whose answer is stored and unread."""
    row, budget = _Row(f"{judge.name} (judge)"), sweep.config.budget
    for task in sweep.scenarios.tasks():
        for trial in (trial for player in sweep.players for trial in player.trials(task)):
            row.episodes += 1
            stored = sweep.folder.episode(trial.id) if sweep.folder and trial.id in done else None
            if stored is None or is_unread(stored, judge):
                answer = _tokens(stored.answer or "") if stored else ANSWER_TOKENS
                read = _tokens(INSTRUCTIONS) + _tokens(trial.scenario.request) + answer
                row.add(_Call(judge, 0, read, JUDGE_REPLY_TOKENS), budget)
                row.to_run += 1
                row.calls_at_most += 1
    return row


def estimate(sweep: Sweep) -> pd.DataFrame:
    """One row for each player, and one for the judge."""
    done = sweep.folder.scored_ids() if sweep.folder else set()
    rows = on_thread(_rows_of_players(sweep, done))
    if sweep.judge:
        rows.append(_row_of_judge(sweep, sweep.judge, done))
    return pd.DataFrame(map(asdict, rows))


def previews(sweep: Sweep) -> Iterator[str]:
    """What a family wants known before its tasks are played, such as the real tools that they would call."""
    for suite, example in sweep.scenarios.examples.items():
        own = (one for task in sweep.scenarios.tasks() for one in task if one.suite == suite)
        if preview := family_of(example).preview(own):
            yield preview


def in_words(table: pd.DataFrame) -> Iterator[str]:
    for row in table.to_dict("records"):
        yield f"{row['model']}: {row['to_run']:,} of {counted(row['episodes'], 'episode')} to run"
        if pd.isna(row["calls"]):
            yield f"  calls   at most {row['calls_at_most']:,}; no script plays these tasks to tell more"
        elif row["calls_alone"]:
            yield (
                f"  calls   {row['calls']:,.0f} ({row['calls_alone']:,.0f} without sharing; "
                f"{row['calls_at_most']:,} if every episode reached its step limit)"
            )
            yield f"  tokens  {row['prompt_tokens']:,.0f} in, {row['completion_tokens']:,.0f} out"
            cost = f"${row['cost_usd']:,.4f} (${row['cost_alone_usd']:,.4f} without sharing)"
            yield f"  cost    {'unknown: give --price IN,OUT' if pd.isna(row['cost_usd']) else cost}"
    if table["calls_alone"].any():
        yield "These figures are for a model that recovers from each fault and writes little."
        yield "Reasoning tokens and loops cost more; a provider's prompt cache costs less."
