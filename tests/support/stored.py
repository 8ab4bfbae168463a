"""Scripted episodes under other names, and run folders that hold them."""

from toolmaze.environment import scripted_episode
from toolmaze.records import MODEL_AGENT, ModelSettings, Usage
from toolmaze.store import Writer


def changed(episodes, **trial):
    """The episodes, with these fields of their trials changed."""
    return [one.model_copy(update={"trial": one.trial.model_copy(update=trial)}) for one in episodes]


def played(scenarios, script, **trial):
    return changed((scripted_episode(scenario, script) for scenario in scenarios), **trial)


def as_model(episode, name, **settings):
    """A scripted episode under a model's name, as the analysis would meet one."""
    trial = episode.trial.model_copy(
        update={"agent": MODEL_AGENT, "model": ModelSettings(name=name, **settings)}
    )
    return episode.model_copy(update={"trial": trial, "usage": Usage(model_calls=4, paid_calls=3)})


def stored(folder, episodes, waiting=(), **manifest):
    """The trials of the `waiting` episodes are planned and not run."""
    with Writer(folder) as writer:
        writer.plan([episode.trial for episode in (*episodes, *waiting)])
        for episode in episodes:
            writer.add(episode)
        writer.update(**manifest)
    return folder
