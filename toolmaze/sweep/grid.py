"""The trials of a sweep: each player on each scenario, under each combination of factors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product

from toolmaze.agents.custom import Agent
from toolmaze.llm import effective_settings
from toolmaze.prompts import STANDARD
from toolmaze.records import MODEL_AGENT, REFERENCE_AGENTS, Episode, Json, ModelSettings, Scenario, Trial
from toolmaze.registry import family_of, suite_of
from toolmaze.store import Condition, Manifest
from toolmaze.sweep.config import Config
from toolmaze.sweep.entries import Model
from toolmaze.sweep.identity import code_of, continued
from toolmaze.sweep.scenarios import Scenarios

Scored = Callable[[str], Episode | None]  # a trial's scored episode, by its id


@dataclass
class Player:
    """One model or agent, with all the variants of a trial that it plays."""

    config: Config
    manifest: Manifest | None  # of the folder that it resumes
    model: Model | None = None
    agent: str = MODEL_AGENT
    function: Agent | None = None  # a user's agent
    is_given: bool = False  # as a function, so that `agent` is only a name for it
    conditions: dict[str, tuple[Condition, dict[str, str]]] = field(
        default_factory=dict
    )  # with its true code
    _variants: dict[str, list[Json]] = field(default_factory=dict)  # by suite

    @property
    def label(self) -> str | None:
        own = self.model.label if self.model else self.config.agent_labels.get(self.agent)
        return own or (None if self.is_scripted and self.config.has_subjects else self.config.label)

    @property
    def name(self) -> str:
        return self.label or (self.model.name if self.model else self.agent)

    @property
    def is_scripted(self) -> bool:
        return self.agent in REFERENCE_AGENTS

    def variants(self, scenario: Scenario) -> list[Json]:
        """A trial's fields but for its scenario and repeat, once for each combination of factors."""
        if scenario.suite not in self._variants:
            self._variants[scenario.suite] = []
            for fields in self._combinations(scenario):
                wanted = Condition(suite=scenario.suite, **fields)
                condition = continued(wanted, self.manifest, self.is_given)
                self.conditions[condition.id] = condition, wanted.code
                self._variants[scenario.suite].append({name: getattr(condition, name) for name in fields})
        return self._variants[scenario.suite]

    def trials(self, task: list[Scenario]) -> Iterator[Trial]:
        """One task's trials, with those that begin alike next to each other."""
        for repeat, variant, scenario in product(range(self.config.repeats), self.variants(task[0]), task):
            yield Trial(scenario=scenario, repeat=repeat, **variant)

    def playable(self, task: list[Scenario], scored: Scored) -> Iterator[Trial]:
        """The trials that are known so far. Where a clean run chooses the faults, the rest wait for it."""
        family = family_of(task[0])
        if not family.aims_from_clean_run:
            yield from self.trials(task)
            return
        control = next((scenario for scenario in task if scenario.is_control), None)
        for trial in self.trials(task):
            if trial.scenario.is_control:
                yield trial
            elif clean := control and scored(trial.model_copy(update={"scenario": control}).id):
                aimed = tuple(family.aim(trial.scenario, clean))
                if aimed or trial.scenario.mode == "P0":
                    yield trial.model_copy(update={"aimed": aimed, "clean": family.recall(clean)})

    def _combinations(self, scenario: Scenario) -> Iterator[Json]:
        config, suite = self.config, suite_of(scenario)

        def settings(model: Model | None) -> ModelSettings | None:
            return effective_settings(model.settings(suite.temperature, suite.max_tokens)) if model else None

        limits = suite.limits.model_copy(update={"max_steps": config.max_steps or suite.limits.max_steps})
        prompts = (STANDARD,) if self.is_scripted else config.prompts  # a script reads none
        for prompt, guards, error_help in product(prompts, config.guards, config.error_help):
            if "critic" in guards and self.model is None:
                continue  # the critic reviews a model's replies
            yield {
                "agent": self.agent,
                "model": settings(self.model),
                "prompt": prompt,
                "prompt_text": config.prompt_texts.get(prompt),
                "guards": guards,
                "critic": settings(config.critic) if "critic" in guards else None,
                "error_help": error_help,
                "limits": limits,
                "start": config.start,
                "code": code_of(self.function, guards, scenario),
            }

    def endpoints(self, scenarios: Scenarios) -> list[ModelSettings]:
        """The settings of each model that this player's trials call, its own first."""
        variants = [variant for example in scenarios.examples.values() for variant in self.variants(example)]
        named = (variant[role] for role in ("model", "critic") for variant in variants if variant[role])
        return list({settings.model_dump_json(): settings for settings in named}.values())


@dataclass
class Sweep:
    """A config that has been checked, with its scenarios."""

    config: Config
    scenarios: Scenarios
    players: list[Player]
