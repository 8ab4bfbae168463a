"""`inspect eval toolmaze/maze`. Inspect calls the model; the loop, the tools and the judge are ToolMaze's."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalLog, read_eval_log
from inspect_ai.model import (
    ChatMessageAssistant,
    GenerateConfig,
    ModelOutput,
    get_model,
    messages_from_openai,
)
from inspect_ai.scorer import Score, Scorer, Target, accuracy, grouped, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolInfo

from toolmaze.agents.play import play
from toolmaze.errors import UserError
from toolmaze.llm import Reply, Request
from toolmaze.records import MODEL_AGENT, Episode, Json, ModelSettings, Trial
from toolmaze.registry import family_of, suite_of
from toolmaze.scoring import score
from toolmaze.sweep.config import config_of
from toolmaze.sweep.prepare import outside_agent, prepared

EPISODE = "toolmaze.episode"  # its key in a sample's store
_FINISHES = {"max_tokens": "truncated", "model_length": "context_overflow", "content_filter": "refusal"}
_SAMPLING = {"top_p", "top_k", "seed", "effort", "reasoning_effort", "reasoning_tokens"}


def _reply(output: ModelOutput) -> Reply:
    fields: Json = {"message": {"role": "assistant", "content": output.completion}}
    if not output.empty:
        fields["finish"] = _FINISHES.get(output.stop_reason, "stop")
        for call in output.message.tool_calls or ():
            # Inspect keeps only its complaint about arguments that it could not read.
            function = {"name": call.function, "arguments": call.parse_error or json.dumps(call.arguments)}
            sent = {"id": call.id, "type": "function", "function": function}
            fields["message"].setdefault("tool_calls", []).append(sent)
    if usage := output.usage:
        cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
        fields |= {"prompt_tokens": usage.input_tokens + cached, "completion_tokens": usage.output_tokens}
        fields["cost_usd"] = usage.total_cost
    return Reply(**fields)


class _Conversation:
    """Asks Inspect's model. Its replies stay in Inspect's form, which keeps their signed reasoning."""

    def __init__(self, state: TaskState) -> None:
        self._state = state
        state.messages = []

    async def catch_up(self, messages: Sequence[Any]) -> None:
        held, converted = self._state.messages, await messages_from_openai(list(messages))
        # The loop may have mended the ids and names of the calls in the model's replies.
        for own, kept in zip(held, converted, strict=False):
            if isinstance(own, ChatMessageAssistant) and isinstance(kept, ChatMessageAssistant):
                for call, mended in zip(own.tool_calls or (), kept.tool_calls or (), strict=False):
                    call.id, call.function = mended.id, mended.function
        held.extend(converted[len(held) :])

    async def __call__(self, request: Request) -> Reply:
        await self.catch_up(request.messages)
        tools = [ToolInfo(**tool["function"]) for tool in request.tools]
        self._state.output = output = await get_model().generate(list(self._state.messages), tools)
        if not output.empty:
            self._state.messages.append(output.message)
        return _reply(output)


def _playing(trials: dict[str, Trial]) -> Solver:
    @solver
    def toolmaze_loop() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            conversation, settings = _Conversation(state), ModelSettings(name=str(state.model))
            player = {"agent": MODEL_AGENT, "model": settings, "repeat": state.epoch - 1}
            episode = await play(trials[str(state.sample_id)].model_copy(update=player), conversation)
            if episode.outcome == "world_error":
                raise RuntimeError(f"The task's own code failed.\n{episode.traceback}")
            state.store.set(EPISODE, episode.model_dump(mode="json", exclude_defaults=True))
            await conversation.catch_up(episode.messages)
            return state

        return solve

    return toolmaze_loop()


@scorer(metrics=[accuracy(), stderr(cluster="task"), grouped(accuracy(), "mode", all=False)])
def verdict() -> Scorer:
    async def judge(state: TaskState, target: Target) -> Score:
        if EPISODE not in state.store:
            return Score.unscored(explanation="A limit of Inspect's, or another solver, left no episode.")
        episode = Episode.model_validate(state.store.get(EPISODE))
        found = score(episode)
        if found.success is None:
            return Score.unscored(explanation=found.reason)
        metadata = {"outcome": episode.outcome, **found.model_dump(mode="json", exclude={"reason"})}
        return Score(
            value=int(found.success), answer=episode.answer, explanation=found.reason, metadata=metadata
        )

    return judge


def _sample(trial: Trial) -> Sample:
    scenario = trial.scenario
    name = "-".join(filter(None, (scenario.task_id, scenario.mode, scenario.variant)))
    place = {"task": scenario.task_id, "level": scenario.level, "mode": scenario.mode}
    return Sample(scenario.request, id=name, metadata=place)


@task
def maze(
    suite: str | None = None,
    prompt: str = "standard",
    start: str = "beginning",
    guards: str | Sequence[str] = (),
    error_help: str | Sequence[str] = (),
    max_steps: int | None = None,
    **selection: Any,
) -> Task:
    """The arguments are those of `toolmaze run`. Further ones, such as `modes`, select scenarios."""
    settings: Json = {"prompt": prompt, "start": start, "max_steps": max_steps}
    chosen = selection | ({"suite": suite} if suite else {})
    config = config_of(None, ["inspect"], guards, error_help, selection=chosen, **settings)
    if len(config.prompts) != 1:
        raise UserError("An Inspect task has one prompt. Run it once for each.")
    with prepared(config, agent=outside_agent) as sweep:
        trials = [trial for modes in sweep.scenarios.tasks() for trial in sweep.players[0].trials(modes)]
    example, samples = trials[0].scenario, list(map(_sample, trials))
    if family_of(example).aims_from_clean_run:
        raise UserError("A live suite takes its faults from its clean runs. Play it with `toolmaze run`.")
    by_id = {str(sample.id): trial for sample, trial in zip(samples, trials, strict=True)}
    if len(by_id) != len(trials):
        raise UserError("Two scenarios have one name. Give Inspect one suite and seed at a time.")
    protocol = suite_of(example)
    return Task(
        dataset=samples,
        solver=_playing(by_id),
        scorer=verdict(),
        config=GenerateConfig(temperature=protocol.temperature, max_tokens=protocol.max_tokens),
        version=example.suite_version,
    )


def episodes_of(log: str | Path | EvalLog) -> list[Episode]:
    """The episodes in a log of this task, for `toolmaze.Run.of`. A sample that ended early has none."""
    read = log if isinstance(log, EvalLog) else read_eval_log(log)
    # Only the log knows the model's settings. `harness` keeps them from being pooled with a run's.
    config = read.eval.model_generate_config.merge(read.plan.config)
    options = {"harness": "inspect", **config.model_dump(include=_SAMPLING, exclude_none=True)}
    limits = config.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
    model = ModelSettings(name=read.eval.model, options=options, **limits)
    stored = (
        Episode.model_validate(one.store[EPISODE]) for one in read.samples or () if EPISODE in one.store
    )
    return [one.model_copy(update={"trial": one.trial.model_copy(update={"model": model})}) for one in stored]
