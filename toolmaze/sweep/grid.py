"""The trials of a sweep: each player on each scenario, under each combination of factors."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from toolmaze.agents.custom import Agent
from toolmaze.agents.guarding import guard_versions
from toolmaze.llm import effective_settings
from toolmaze.records import MODEL_AGENT, REFERENCE_AGENTS, Episode, Json, ModelSettings, Scenario, Trial
from toolmaze.registry import family_of, suite_of
from toolmaze.store import Condition, Manifest, RunFolder, Writer
from toolmaze.sweep.config import Config
from toolmaze.sweep.entries import Model, Prompt
from toolmaze.sweep.progress import say
from toolmaze.sweep.resuming import Version, what_changed
from toolmaze.sweep.scenarios import Scenarios

Scored = Callable[[str], Episode | None]  # a trial's scored episode, by its id


@dataclass(eq=False)
class Player:
    """One model or agent, with the conditions that it plays."""

    config: Config
    model: Model | None = None
    agent: str = MODEL_AGENT
    function: Agent | None = None  # a user's agent
    own_label: str | None = None
    conditions: list[Condition] = field(default_factory=list)

    @property
    def is_context(self) -> bool:
        """Whether it is a reference agent beside a model or a user's agent."""
        return self.is_scripted and bool(self.config.models or self.config.own_agents)

    @property
    def label(self) -> str | None:
        return self.own_label or (None if self.is_context else self.config.label)

    @property
    def name(self) -> str:
        return self.label or (self.model.name if self.model else self.agent)

    @property
    def is_scripted(self) -> bool:
        return self.agent in REFERENCE_AGENTS

    @property
    def models(self) -> list[ModelSettings]:
        """The settings of each model that this player's trials call, its own first."""
        return distinct(model for condition in self.conditions for model in condition.models)

    def choose_conditions(self, examples: Iterable[Scenario], versions: list[Version]) -> None:
        self.conditions = []
        for example in examples:
            for condition in self._combinations(example):
                own = {one.part: one.value for one in versions if one.value and one.plays(condition)}
                self.conditions.append(condition.model_copy(update={"code": condition.code | own}))

    def trials(self, task: list[Scenario]) -> Iterator[Trial]:
        """One task's trials, with those that begin alike next to each other."""
        conditions = [condition for condition in self.conditions if condition.suite == task[0].suite]
        for repeat, condition, scenario in product(range(self.config.repeats), conditions, task):
            yield condition.trial(scenario, repeat)

    def playable(self, task: list[Scenario], scored: Scored) -> Iterator[Trial]:
        """The trials that are known so far. Where clean runs choose the faults, the rest wait for them."""
        family = family_of(task[0])
        if not family.aims_from_clean_run:
            yield from self.trials(task)
            return
        unfaulted = sorted((one for one in task if one.mode == "P0"), key=lambda one: not one.is_control)
        for trial in self.trials(task):
            scenario, is_faulted = trial.scenario, trial.scenario.mode != "P0"
            before = unfaulted if is_faulted else unfaulted[: unfaulted.index(scenario)]
            found = (scored(trial.model_copy(update={"scenario": one}).id) for one in before)
            clean = list(filter(None, found))
            if len(clean) < len(before) or (is_faulted and not clean):
                continue
            known: Json = {"clean": family.recall(*clean)} if clean else {}
            if self.config.max_steps is None:
                known["step_limit"] = family.step_limit(clean[0] if is_faulted else None)
            if is_faulted:
                known["aimed"] = tuple(family.aim(scenario, clean[0]))
            if not is_faulted or known["aimed"]:
                yield trial.model_copy(update=known)

    def _combinations(self, example: Scenario) -> Iterator[Condition]:
        config, suite = self.config, suite_of(example)

        def settings(model: Model | None) -> ModelSettings | None:
            return effective_settings(model.settings(suite.temperature, suite.max_tokens)) if model else None

        limits = suite.limits.model_copy(update={"max_steps": config.max_steps or suite.limits.max_steps})
        prompts = (Prompt(),) if self.is_scripted else config.prompts  # a script reads none
        for prompt, guards, error_help in product(prompts, config.guards, config.error_help):
            if "critic" in guards and self.model is None:
                continue  # the critic reviews a model's replies
            yield Condition(
                suite=example.suite,
                agent=self.agent,
                model=settings(self.model),
                prompt=prompt.name,
                prompt_text=prompt.text,
                guards=guards,
                critic=settings(config.critic) if "critic" in guards else None,
                error_help=error_help,
                limits=limits,
                start=config.start,
                code=guard_versions(guards, example),
            )


def distinct(models: Iterable[ModelSettings]) -> list[ModelSettings]:
    return list({model.model_dump_json(): model for model in models}.values())


def is_unread(episode: Episode, judge: ModelSettings) -> bool:
    return episode.outcome == "answered" and not (episode.reading and episode.reading.model == judge)


@dataclass
class Sweep:
    """A config that has been checked, with its scenarios."""

    config: Config
    scenarios: Scenarios
    folder: RunFolder | None  # the one that it resumes
    players: list[Player]
    versions: list[Version]  # of the users' agents and suites in it
    judge: ModelSettings | None

    def owner_of(self, trial: Trial) -> str:
        """The same trial in its first version, whose replies it may reuse even without sharing."""
        first = {one.part: one.first for one in self.versions if trial.code.get(one.part) == one.value}
        return trial.model_copy(update={"code": trial.code | first}).id if first else trial.id

    @contextmanager
    def writing(self, out: str | Path) -> Iterator[Writer]:
        """Opens the run folder, records what may change without a rerun, and says what runs anew and why."""
        with Writer(out) as writer:
            for line in dict.fromkeys(filter(None, self._news(writer.manifest))):
                say(line)
            self._describe(writer)
            try:
                yield writer
            finally:
                for version in self.versions:
                    version.save(writer, at_end=True)

    def _news(self, manifest: Manifest) -> Iterator[str | None]:
        for player in self.players:
            for condition in player.conditions:
                old = manifest.labels.get(condition.id, condition.name)
                if condition.id not in manifest.conditions:
                    yield what_changed(condition, manifest)
                elif player.label not in (None, old):
                    yield f"Nothing in {old} changed, so its results are now called {player.label}."
        yield from (version.news for version in self.versions)

    def _describe(self, writer: Writer) -> None:
        config, models, inherited = self.config, self.config.all_models, writer.manifest.inherited_addresses
        writer.merge(
            labels={one.id: who.label for who in self.players for one in who.conditions if who.label},
            prompt_labels={prompt.name: prompt.label for prompt in config.prompts if prompt.label},
            version_names={version.value: version.title for version in self.versions if version.value},
            sizes=config.sizes,
            moved={one.moved_to: one.api_base for one in models if one.api_base and one.moved_to},
            inherited_addresses={
                one.name: one.moved_to or "" for one in models if not one.api_base and one.name in inherited
            },
        )
        for version in self.versions:
            version.save(writer)
