"""What tests and benchmarks compare sweeps by."""

import json

from toolmaze.scoring import score
from toolmaze.store import RunFolder


def verdicts(folder):
    """Each episode's verdict and tool calls, under a key that leaves out the model's address."""
    found = {}
    for episode in RunFolder(folder).episodes():
        trial = episode.trial
        key = (trial.scenario.id, trial.agent, trial.prompt, trial.guards, trial.repeat)
        found[key] = (episode.outcome, score(episode), [(one.tool, one.arguments) for one in episode.events])
    return found


def distinct_conversations(folder):
    """How many different conversations a model was shown, counted from the transcripts alone."""
    shown = set()
    for episode in RunFolder(folder).episodes():
        so_far = hash((episode.trial.repeat, *episode.scenario.tool_names))
        for message in episode.messages:
            if message["role"] == "assistant":
                shown.add(so_far)
            so_far = hash((so_far, json.dumps(message, sort_keys=True)))
    return len(shown)
