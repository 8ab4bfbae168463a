"""The trials of a sweep, streamed from scenarios that are generated once and kept on disk."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, product
from pathlib import Path
from typing import Any

from toolmaze.agents.custom import Agent
from toolmaze.errors import UserError
from toolmaze.llm import effective_settings
from toolmaze.records import MODEL_AGENT, Json, Limits, ModelSettings, Scenario, Trial
from toolmaze.store import TaskSet
from toolmaze.suites import Selection, protocol
from toolmaze.sweep.config import Config, Model


def _without_paths(value: Any) -> Any:
    return [_without_paths(item) for item in value] if isinstance(value, list) else Path(value).name


def _described(selection: Selection) -> Json:
    fields = selection.model_dump(mode="json", exclude_defaults=True, exclude={"suite", "seed"})
    return {
        key: _without_paths(value) if key in ("corpus", "file") else value for key, value in fields.items()
    }


class Scenarios:
    """Reads the scenarios once, so that a bad one is refused before any work, and repeats them at will."""

    def __init__(self, source: Selection | Iterable[Scenario]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.examples: dict[str, Scenario] = {}  # one of each suite
        try:
            self.task_sets = self._spool(source)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise UserError(
                    f"Cannot write to {tempfile.gettempdir()}: {error.strerror}. Make room, or set TMPDIR."
                ) from None
            raise

    def _spool(self, source: Selection | Iterable[Scenario]) -> list[TaskSet]:
        seen: dict[int, int] = {}  # hashes of a name and of its id: a long sweep should not cost memory
        counts: Counter[tuple[str, int, int]] = Counter()
        hashes: dict[tuple[str, int, int], Any] = {}
        for scenario in source.scenarios() if isinstance(source, Selection) else source:
            if not isinstance(scenario, Scenario):
                raise UserError(
                    f"Cannot run a {type(scenario).__name__}. Give scenarios from toolmaze.generate."
                )
            name = hash((scenario.suite, scenario.seed, scenario.task_id, scenario.mode))
            if seen.get(name, hash(scenario.id)) != hash(scenario.id):
                raise UserError(
                    f"Two different scenarios are both {scenario.task_id} ({scenario.mode}). "
                    "Run each into a folder of its own."
                )
            if name not in seen:
                seen[name] = hash(scenario.id)
                self._file.write(
                    f"{scenario.id} {scenario.model_dump_json(exclude_defaults=True)}\n".encode()
                )
                self.examples.setdefault(scenario.suite, scenario)
                origin = (scenario.suite, scenario.suite_version, scenario.seed)
                counts[origin] += 1
                hashes.setdefault(origin, hashlib.sha256()).update(scenario.id.encode())
        self._file.flush()
        if not seen:
            raise UserError("No scenario is selected. Choose other levels or modes.")
        selection = _described(source) if isinstance(source, Selection) else {}
        return [
            TaskSet(
                suite=suite,
                suite_version=version,
                seed=seed,
                scenarios=count,
                hash=hashes[suite, version, seed].hexdigest()[:24],
                selection=selection,
            )
            for (suite, version, seed), count in counts.items()
        ]

    def __iter__(self) -> Iterator[Scenario]:
        offset = 0
        while True:
            self._file.seek(offset)  # several iterators take turns at the one file
            if not (line := self._file.readline()):
                return
            offset += len(line)
            scenario_id, text = line.split(b" ", 1)
            scenario = Scenario.model_validate_json(text)
            vars(scenario)["id"] = scenario_id.decode()  # fills the cache: hashing costs more than parsing
            yield scenario

    def tasks(self) -> Iterator[list[Scenario]]:
        return (list(modes) for _, modes in groupby(self, lambda one: (one.suite, one.seed, one.task_id)))

    def close(self) -> None:
        self._file.close()


@dataclass
class Player:
    """One model or agent, with all the variants of a trial that it plays."""

    config: Config
    model: Model | None = None
    agent: str = MODEL_AGENT
    _variants: dict[str, list[Json]] = field(default_factory=dict)  # by suite

    @property
    def name(self) -> str:
        return self.model.name if self.model else self.agent

    def variants(self, scenario: Scenario) -> list[Json]:
        """A trial's fields but for its scenario and repeat, once for each combination of factors."""
        if scenario.suite not in self._variants:
            self._variants[scenario.suite] = list(self._combinations(scenario))
        return self._variants[scenario.suite]

    def trials(self, task: list[Scenario]) -> Iterator[Trial]:
        """One task's trials, with those that begin alike next to each other."""
        for repeat, variant, scenario in product(range(self.config.repeats), self.variants(task[0]), task):
            yield Trial(scenario=scenario, repeat=repeat, **variant)

    def all_trials(self, scenarios: Scenarios) -> Iterator[Trial]:
        return (trial for task in scenarios.tasks() for trial in self.trials(task))

    def _combinations(self, scenario: Scenario) -> Iterator[Json]:
        config, defaults = self.config, protocol(scenario)

        def settings(model: Model | None) -> ModelSettings | None:
            return model and effective_settings(model.settings(defaults.temperature, defaults.max_tokens))

        limits: Limits = defaults.limits
        if config.max_steps:
            limits = limits.model_copy(update={"max_steps": config.max_steps})
        prompts = config.prompts
        if self.model is None:  # an agent reads no prompt, so it plays once
            prompts = ("standard",) if "standard" in prompts else prompts[:1]
        for prompt, guards, error_help in product(prompts, config.guards, config.error_help):
            if "critic" in guards and self.model is None:
                continue  # the critic reviews a model's replies
            yield {
                "agent": self.agent,
                "model": settings(self.model),
                "prompt": prompt,
                "guards": guards,
                "critic": settings(config.critic) if "critic" in guards else None,
                "error_help": error_help,
                "limits": limits,
            }

    def endpoints(self, scenarios: Scenarios) -> list[ModelSettings]:
        """The settings of each model that this player's trials call, its own first."""
        variants = [variant for example in scenarios.examples.values() for variant in self.variants(example)]
        named = (variant[role] for role in ("model", "critic") for variant in variants if variant[role])
        return list({settings.model_dump_json(): settings for settings in named}.values())


@dataclass
class Sweep:
    """A config that has been checked, with its scenarios. `agent` is a callable given in place of a name."""

    config: Config
    scenarios: Scenarios
    players: list[Player]
    agent: Agent | None = None
